# Save as .github/workflows/git-loop.yml. It holds no key. Name your protected branches below.
# Set the repository variables GIT_LOOP_ROOT (the root of trust) and GIT_LOOP_SOURCE (a git URL of git loop, pinned
# with @COMMIT). GIT_LOOP_POLICY, if set, is the oldest policy to believe: move it after a revocation.
# Variables, not files, because a pull request can change any file.
#
# Alone, its job `git loop` is the check to require. Beside github-check, set GIT_LOOP_PR_CHECK to true: that workflow
# then gives each request the status `git loop`, and this one judges only the merge queue, the branches and the tags.
name: git loop
on:
  pull_request:
    types: [opened, reopened, synchronize, edited]
  pull_request_review:
  merge_group:
  push:
    branches: [main, "release/**"]
    tags: ["**"]
permissions:
  contents: read
jobs:
  gate:
    # A job that does nothing passes, so then it must not have the name that is required.
    name: ${{ github.event.pull_request && vars.GIT_LOOP_PR_CHECK == 'true' && 'git loop wake-up' || 'git loop' }}
    runs-on: ubuntu-latest
    env:
      ROOT: ${{ vars.GIT_LOOP_ROOT }}
      POLICY: ${{ vars.GIT_LOOP_POLICY }}
      SOURCE: ${{ vars.GIT_LOOP_SOURCE }}
      LEFT_TO_CHECK: ${{ github.event.pull_request && vars.GIT_LOOP_PR_CHECK == 'true' }}
      # The branch that a request or a queue is for. For a push there is none, and the whole history is judged.
      TARGET: ${{ github.event.pull_request.base.ref || github.event.merge_group.base_ref }}
      PUSHED: ${{ github.ref_type == 'branch' && github.ref_name || '' }}
    steps:
      - if: env.LEFT_TO_CHECK != 'true'
        uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - if: env.LEFT_TO_CHECK != 'true'
        run: pipx install "git+$SOURCE"
      - if: env.LEFT_TO_CHECK != 'true'
        name: Gate
        run: |
          TARGET=${TARGET#refs/heads/}
          BRANCH=${TARGET:-$PUSHED}
          git loop gate --trust "$ROOT" ${POLICY:+--policy "$POLICY"} \
            ${TARGET:+--since "origin/$TARGET"} ${BRANCH:+--base "$BRANCH"}
