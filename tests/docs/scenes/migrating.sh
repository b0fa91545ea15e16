# A branch that another tool left unfinished.
git switch -qc agent/fix-login
echo 'Log in with your email.' > login.txt
git add . && git commit -qm 'Log in by email'
git switch -q main
printf 'test:\n\ttest -s README.md\n' > Makefile
git add . && git commit -qm 'Add a test' && git rebase -q main agent/fix-login && git switch -q main
