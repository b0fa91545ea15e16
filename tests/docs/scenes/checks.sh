# The worker breaks the code, and changes the test to match.
printf 'def total(prices):\n    return sum(prices)\n' >shop.py
printf 'import shop\n\ndef test_total():\n    assert shop.total([1, 2]) == 3\n' >test_shop.py
git add . && git commit -qm "Add up prices"
git loop init --check true
git config loop.agent coder
git config loop.agent.coder.external false
git config loop.agent.coder.command "sed -i 's/sum(/max(/' shop.py; sed -i 's/== 3/== 2/' test_shop.py"
