# Scripts stand in for two agents. Both pass their own tests, and only `careful` is right.
printf 'def total(prices):\n    return sum(prices)\n' >shop.py
printf 'import shop\n\ndef test_total():\n    assert shop.total([1, 2]) == 3\n' >test_shop.py
git add . && git commit -qm "Add up prices"
git loop init --check 'python -m pytest -q'
agent() {
    git config "loop.agent.$1.external" false
    git config "loop.agent.$1.command" "case \$GIT_LOOP_TASK in
say-*) echo 'Prices are in euros.' >>README.md ;;
*) printf '\ndef discount(price):\n    return $2\n' >>shop.py
   printf 'import shop\n\ndef test_discount():\n    assert shop.discount($3) == $4\n' >test_discount.py ;;
esac"
}
agent hasty 'price - 10' 100 90
agent careful 'price * 9 / 10' 50 45
git config loop.agent careful
