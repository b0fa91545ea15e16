# A task that a supervising agent has got verified.
git loop init --check 'test -s README.md'
git loop start euros "Say that prices are in euros" --command "echo 'Prices are in euros.' >>README.md" --run
