# Save as .gitlab-ci.yml in a project of its own, which only owners can write to, and run it on a schedule.
# A merge request can change its own pipeline, so the project itself must not hold this key.
#
# Variables: GIT_LOOP_PROJECT (the project's https address), GIT_LOOP_ROOT (the root of trust) and GIT_LOOP_SOURCE (a git
# URL of git loop, pinned with @COMMIT). Protected variables: GIT_LOOP_CI_KEY, of type File (a private key with the roles
# ci, supervisor and verifier), and GITLAB_TOKEN (an access token for the project, with the scope api).
# The runner must allow bubblewrap its namespaces, or have Landlock.
git-loop-check:
  image: python:3.13-trixie
  resource_group: git-loop-check
  variables:
    GIT_STRATEGY: none
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "web"
  script:
    # Install here whatever the project's checks need.
    - apt-get update -q && apt-get install -qy bubblewrap glab
    - pip install "git+$GIT_LOOP_SOURCE"
    # The sandbox hides the key in its usual place, so no copy may stay elsewhere.
    - install -D -m 600 "$GIT_LOOP_CI_KEY" ~/.config/git-loop/keys/machine && rm "$GIT_LOOP_CI_KEY"
    - git config --global credential.helper store
    - printf 'url=%s\nusername=oauth2\npassword=%s\n' "$GIT_LOOP_PROJECT" "$GITLAB_TOKEN" | git credential approve
    - cd "$(mktemp -d)" && git clone -q "$GIT_LOOP_PROJECT" .
    - git config user.name "git loop" && git config user.email git-loop@example.com && git config loop.forge gitlab
    - git loop init --trust "$GIT_LOOP_ROOT"
    - GITLAB_HOST="$CI_SERVER_URL" git loop pr check ${REQUEST:+"$REQUEST"}
