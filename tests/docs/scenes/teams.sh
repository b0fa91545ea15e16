# Bob has a clone and a home of his own.
echo '/api/ bob@example.com' >CODEOWNERS
git add . && git commit -qm "Name the owners" && git push -q
git loop init --check 'test -s api/prices'
git loop sync
mkdir ../bob
sed 's/dev/bob/' ../.gitconfig >../bob/.gitconfig
git clone -q "$(git remote get-url origin)" ../bob/shop
echo 'HOME=$HOME/bob; cd ~/shop && eval "$1"' >../as-bob
root=$(git loop policy show | sed -n '1s/.* //p')
eval "$(sh ../as-bob "git loop init --trust $root" | tail -n 1)"
git loop start prices "List the prices" --command 'mkdir api && echo 5 >api/prices' --run
