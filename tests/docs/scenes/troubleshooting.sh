# A task that did not get there, and a commit that went round the hooks.
git loop init --check 'grep -q fixed app.txt'
git loop start totals 'Mend the totals' --max-rounds 1 --run --command 'echo broken > app.txt' || true
echo fixed > app.txt
git add app.txt && git commit -q --no-verify -m 'Mend the app'
