# A task whose branch of records has gained an unsigned commit.
git loop init --check 'test -s README.md'
git loop start euros "Say that prices are in euros" --command "echo 'Prices are in euros.' >>README.md" --run
ref=refs/loop/tasks/euros
git update-ref $ref "$(git commit-tree -p $ref -m 'Not signed' "$ref^{tree}")"
