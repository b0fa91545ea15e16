# A script stands in for the agent. It says that it is done after each round, and is right the second time.
printf 'def total(prices):\n    return sum(prices)\n' >shop.py
printf 'import shop\n\ndef test_total():\n    assert shop.total([1, 2]) == 3\n' >test_shop.py
git add . && git commit -qm "Add up prices" && git push -q
git loop init --check 'python -m pytest -q'
git config loop.agent coder
git config loop.agent.coder.external false
git config loop.agent.coder.command "$(cat <<'AGENT'
if test -f test_discount.py; then
  sed -i 's/price - 10/price * 0.9/' shop.py
else
  printf '\ndef discount(price):\n    return price - 10\n' >>shop.py
  printf 'import shop\n\ndef test_discount():\n    assert shop.discount(50) == 45\n' >test_discount.py
fi
AGENT
)"
