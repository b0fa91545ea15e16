# A script stands in for the agent. As a reviewer it objects until the key is gone; as a writer it heeds that.
git loop init --check 'test -s README.md'
cat > ../agent.sh <<'END'
case $(cat) in
*"Your stage: review"*) grep -q sk-test pay.txt && printf 'Decision: REWORK\nFinding: pay.txt holds the key\n' || echo 'Decision: ACCEPTED';;
*"objected to"*) echo 'Pay with $KEY' > pay.txt;;
*"Your stage: write"*) echo 'Pay with sk-test' > pay.txt;;
*"This round: step 1"*) echo 'Tea: 3' > prices.txt;;
*) echo 'See prices.txt.' >> README.md;;
esac
END
git config loop.agent coder
git config loop.agent.coder.external false
git config loop.agent.coder.command "$(cat ../agent.sh)"
cat > plan.yaml <<'END'
goal: List the prices
plan_steps:
  - {action: Add prices.txt, verification: test -s prices.txt}
  - {action: Mention it in the README, verification: all}
END
cat > graph.yaml <<'END'
nodes:
  - {id: write, role: implementer}
  - {id: review, role: reviewer, depends_on: [write]}
END
