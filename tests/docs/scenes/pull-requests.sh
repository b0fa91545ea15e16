# Carol's pull request, and a script that stands in for `gh`.
echo 'tea 3' >prices.txt
git add . && git commit -qm "List the prices" && git push -q
git loop init --check 'test -s prices.txt'
git loop sync
git clone -q "$(git remote get-url origin)" ../carol
cd ../carol
echo 'coffee 4' >>prices.txt
git -c user.name=carol -c user.email=carol@example.com commit -qam "Add coffee"
git push -q origin HEAD:refs/heads/coffee HEAD:refs/pull/1/head
mkdir ~/bin
cat >~/bin/gh <<END
#!/bin/sh
case "\$1 \$2" in
"pr view") echo '{"url": "https://github.example/owner/shop/pull/1", "number": 1, "title": "Add coffee", "state": "OPEN",
  "author": {"login": "carol"}, "headRefName": "coffee", "headRefOid": "$(git rev-parse HEAD)", "baseRefName": "main",
  "isDraft": false, "isCrossRepository": false, "mergeable": "MERGEABLE", "statusCheckRollup": []}';;
"api user") echo '{"login": "dev"}';;
*) echo '[]';;
esac
END
chmod +x ~/bin/gh
