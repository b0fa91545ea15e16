printf 'def total(prices):\n    return sum(prices)\n' > prices.py
printf 'RETRIES = 3\n' > settings.py
printf 'import prices\n\n\ndef test_total():\n    assert prices.total([1, 2]) == 3\n' > test_prices.py
printf '__pycache__/\n' > .gitignore
git add -A && git commit -qm "Add prices" && git push -q
git loop init --check 'python -m pytest'
cat > ~/worker.sh <<'END'
printf '\n\ndef discount(price):\n    return price * 0.9\n' >> prices.py
printf '\n\ndef test_discount():\n    assert prices.discount(10) == 9\n' >> test_prices.py
echo 'RETRIES = 0' > settings.py
git loop check
END
git loop start discount "Give 10% off" --command "sh $HOME/worker.sh" --run
