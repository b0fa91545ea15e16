# A script stands in for the agent. It does the work, and writes none of the files that the skill asks for.
git loop init --check 'test -s README.md'
git config loop.agent coder
git config loop.agent.coder.external false
git config loop.agent.coder.command 'echo "The order is 2." > order.txt'
