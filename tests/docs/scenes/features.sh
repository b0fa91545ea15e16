# A requirement, and a script that stands in for the agent: it drafts the packet, then does each task.
echo 'def test_nothing(): pass' > test_shop.py
echo 'A cart has lines, and its price is their sum in whole cents.' > requirement.md
git add . && git commit -qm 'Add a test and the requirement'
git loop init --check 'python -m pytest -q' --setup ''
git config loop.agent coder
git config loop.agent.coder.external false
git config loop.agent.coder.command "$(cat <<'AGENT'
case $GIT_LOOP_TASK in
shop-cart)
  echo 'def cart(*lines): return list(lines)' > cart.py
  printf 'from cart import cart\ndef test_lines(): assert cart(1, 2) == [1, 2]\n' > test_cart.py;;
shop-price)
  echo 'def price(cart): return sum(cart)' > price.py
  printf 'from price import price\ndef test_sum(): assert price([1, 2]) == 3\n' > test_price.py;;
*) echo '{"title": "Price a cart",
  "acceptance": [{"id": "AC1", "title": "A cart has lines"}, {"id": "AC2", "title": "A cart adds up"}],
  "tasks": [
    {"id": "cart", "title": "Hold the lines", "acceptance_refs": ["AC1"],
     "verify": {"commands": ["python -m pytest -q test_cart.py"]}},
    {"id": "price", "title": "Sum the lines", "acceptance_refs": ["AC2"], "depends_on": ["cart"],
     "verify": {"commands": ["python -m pytest -q test_price.py"]}}]}';;
esac
AGENT
)"
