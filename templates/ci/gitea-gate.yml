# For Gitea and Forgejo. Save as .gitea/workflows/git-loop.yml. It holds no key. Name your protected branches below.
# Set the variables GIT_LOOP_ROOT (the root of trust) and GIT_LOOP_SOURCE (a git URL of git loop, pinned with @COMMIT).
# GIT_LOOP_POLICY, if set, is the oldest policy to believe: move it after a revocation.
# Beside gitea-check, which judges the requests, delete the line `pull_request:`.
name: git loop
on:
  pull_request:
  push:
    branches: [main, "release/**"]
    tags: ["**"]
jobs:
  gate:
    runs-on: ubuntu-latest
    env:
      ROOT: ${{ vars.GIT_LOOP_ROOT }}
      POLICY: ${{ vars.GIT_LOOP_POLICY }}
      SOURCE: ${{ vars.GIT_LOOP_SOURCE }}
      # The branch that a request is for. For a push there is none, and the whole history is judged.
      TARGET: ${{ github.base_ref }}
      PUSHED: ${{ github.ref_type == 'branch' && github.ref_name || '' }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: pipx install "git+$SOURCE"
      - name: Gate
        run: |
          BRANCH=${TARGET:-$PUSHED}
          git loop gate --trust "$ROOT" ${POLICY:+--policy "$POLICY"} \
            ${TARGET:+--since "origin/$TARGET"} ${BRANCH:+--base "$BRANCH"}
