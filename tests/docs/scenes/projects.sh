# A check that needs an ignored file, and a script that stands in for the agent.
echo 'CURRENCY=EUR' >.env
echo .env >>.gitignore
git commit -qam "Ignore the settings"
git loop init --check 'grep -q CURRENCY .env'
git loop start euros "Say that prices are in euros" --command "echo 'Prices are in euros.' >>README.md"
