# Save as .github/workflows/git-loop-check.yml, beside github-gate, whose variables it needs. Set GIT_LOOP_PR_CHECK to
# true, and require the status `git loop`.
#
# Make an environment `git-loop` that only the default branch may use, and give it the secret GIT_LOOP_CI_KEY: a private
# key with the roles ci, supervisor and verifier. As a secret of the repository, any branch's workflow could read it.
# This file always runs as the default branch has it. Add no step that checks out or runs a request's code.
name: git loop check
on:
  workflow_run:
    workflows: [git loop]
    types: [completed]
  workflow_dispatch:
    inputs:
      request:
        description: The number of a request whose checks are to run again
        type: number
permissions:
  actions: read
  checks: read
  contents: write
  issues: read
  pull-requests: read
  statuses: write
# Each run checks every open request, so nothing is lost when a newer run replaces one that waits.
concurrency: git-loop-check
jobs:
  check:
    name: git loop check
    runs-on: ubuntu-latest
    environment: git-loop
    env:
      ROOT: ${{ vars.GIT_LOOP_ROOT }}
      SOURCE: ${{ vars.GIT_LOOP_SOURCE }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      # Install here whatever the project's checks need.
      - run: |
          sudo apt-get update -q && sudo apt-get install -qy bubblewrap
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          pipx install "git+$SOURCE"
      - name: Join the ledger
        env:
          KEY: ${{ secrets.GIT_LOOP_CI_KEY }}
        run: |
          printf '%s\n' "$KEY" | install -D -m 600 /dev/stdin ~/.config/git-loop/keys/machine
          git config user.name "git loop"
          git config user.email git-loop@example.com
          git loop init --trust "$ROOT"
      - name: Check the requests
        env:
          GH_TOKEN: ${{ github.token }}
          REQUEST: ${{ inputs.request }}
        run: git loop pr check ${REQUEST:+"$REQUEST"}
