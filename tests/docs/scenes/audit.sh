# A script stands in for the agent.
printf 'def labels(items):\n    return [item.title() for item in items]\n' >printer.py
git add . && git commit -qm "feat: print labels"
git loop init --check 'python3 -c "import printer"'
git config loop.agent coder
git config loop.agent.coder.external false
git config loop.agent.coder.command "sed -i 's/in items]/in items if item]/' printer.py
echo '{\"status\": \"done\", \"summary\": \"Empty items are left out.\", \"message\": \"fix: skip empty items\"}'"
git loop start empty-items "the printer blows up on empty items and the customer is furious, have a look" --run
