# For Gitea and Forgejo. Save as .gitea/workflows/check.yml in a repository of its own, which only owners can write to.
# There, a workflow on any branch can read a repository's secrets, so the project itself must not hold this key.
#
# Variables: GIT_LOOP_PROJECT (the project's https address), GIT_LOOP_ROOT (the root of trust) and GIT_LOOP_SOURCE (a git
# URL of git loop, pinned with @COMMIT). Secrets: GIT_LOOP_CI_KEY (a private key with the roles ci, supervisor and
# verifier) and GIT_LOOP_TOKEN (an access token that may write to the project, and read its issues).
# In the project, require the status `git loop`. Use a runner that serves no other repository.
name: git loop check
on:
  schedule:
    - cron: "*/5 * * * *"
  workflow_dispatch:
    inputs:
      request:
        description: The number of a request whose checks are to run again
jobs:
  check:
    runs-on: ubuntu-latest
    env:
      PROJECT: ${{ vars.GIT_LOOP_PROJECT }}
      ROOT: ${{ vars.GIT_LOOP_ROOT }}
      SOURCE: ${{ vars.GIT_LOOP_SOURCE }}
    steps:
      # Install here whatever the project's checks need.
      - run: |
          apt-get update -q && apt-get install -qy bubblewrap
          pipx install "git+$SOURCE"
      - name: Join the ledger
        env:
          KEY: ${{ secrets.GIT_LOOP_CI_KEY }}
          TOKEN: ${{ secrets.GIT_LOOP_TOKEN }}
        run: |
          printf '%s\n' "$KEY" | install -D -m 600 /dev/stdin ~/.config/git-loop/keys/machine
          git config --global credential.helper store
          printf 'url=%s\nusername=git-loop\npassword=%s\n' "$PROJECT" "$TOKEN" | git credential approve
          git clone -q "$PROJECT" project && cd project
          git config user.name "git loop"
          git config user.email git-loop@example.com
          git config loop.forge gitea
          git loop init --trust "$ROOT"
      - name: Check the requests
        env:
          REQUEST: ${{ inputs.request }}
        run: cd project && git loop pr check ${REQUEST:+"$REQUEST"}
