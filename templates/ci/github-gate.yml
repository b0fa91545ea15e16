# Save as .github/workflows/git-loop.yml, and make the job a required check.
# Set the repository variables GIT_LOOP_ROOT (the root of trust) and GIT_LOOP_SOURCE (a git URL of git loop, pinned
# with @COMMIT). GIT_LOOP_POLICY, if set, is the oldest policy to believe: move it after a revocation.
# Variables, not files, because a pull request can change any file.
name: git loop
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    env:
      ROOT: ${{ vars.GIT_LOOP_ROOT }}
      POLICY: ${{ vars.GIT_LOOP_POLICY }}
      SOURCE: ${{ vars.GIT_LOOP_SOURCE }}
      SINCE: ${{ github.event.pull_request.base.sha }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - run: pipx install "git+$SOURCE"
      - run: git loop gate --trust "$ROOT" ${POLICY:+--policy "$POLICY"} ${SINCE:+--since "$SINCE"}
