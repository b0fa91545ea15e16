# Runs each named task on a machine of its own. Start the tasks, `git loop sync`, then:
#   gh workflow run git-loop-tasks.yml -f tasks='["fix-login", "fix-logout"]'
# It needs the variables of the gate's workflow, and the secret GIT_LOOP_MACHINE_KEY: a private key whose only role is
# verifier, so that it cannot accept. Add a step that installs your agent, and its login.
name: git loop tasks
on:
  workflow_dispatch:
    inputs:
      tasks:
        description: Task names, as a JSON list
        required: true
permissions:
  contents: write
jobs:
  run:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        task: ${{ fromJSON(inputs.tasks) }}
    env:
      ROOT: ${{ vars.GIT_LOOP_ROOT }}
      SOURCE: ${{ vars.GIT_LOOP_SOURCE }}
      TASK: ${{ matrix.task }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - run: pipx install "git+$SOURCE"
      - name: Join the ledger
        env:
          KEY: ${{ secrets.GIT_LOOP_MACHINE_KEY }}
        run: |
          printf '%s\n' "$KEY" | install -D -m 600 /dev/stdin ~/.config/git-loop/keys/machine
          git config user.name "git loop"
          git config user.email git-loop@example.com
          git loop init --trust "$ROOT"
      # A re-run of this job has the same ticket, and so takes over from a machine that died.
      - run: git loop claim "$TASK" --ticket "$GITHUB_RUN_ID" --allow-external
