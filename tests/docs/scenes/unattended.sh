# A script stands in for the agent. It has a question about one of the tasks.
git loop init --check 'test -s README.md'
git config loop.agent coder
git config loop.agent.coder.external false
git config loop.agent.coder.command "$(cat <<'AGENT'
case $GIT_LOOP_TASK in
report) echo '{"status": "blocked", "summary": "Do weeks begin on Monday?"}';;
*) echo 'Weeks are as in ISO 8601.' >weeks.txt;;
esac
AGENT
)"
