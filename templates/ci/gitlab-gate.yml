# Add to .gitlab-ci.yml. Set the CI/CD variables GIT_LOOP_ROOT (the root of trust) and GIT_LOOP_SOURCE (a git URL of
# git loop, pinned with @COMMIT). GIT_LOOP_POLICY, if set, is the oldest policy to believe.
# It judges merge requests and merge trains, protected branches, and tags.
git-loop-gate:
  image: python:3.12
  variables:
    GIT_DEPTH: "0"
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_TAG
    - if: $CI_COMMIT_REF_PROTECTED == "true"
  script:
    - pip install "git+$GIT_LOOP_SOURCE"
    - git fetch -q origin '+refs/heads/*:refs/remotes/origin/*'
    - TARGET=$CI_MERGE_REQUEST_TARGET_BRANCH_NAME
    - BRANCH=${TARGET:-$CI_COMMIT_BRANCH}
    - >-
      git loop gate --trust "$GIT_LOOP_ROOT" ${GIT_LOOP_POLICY:+--policy "$GIT_LOOP_POLICY"}
      ${TARGET:+--since "origin/$TARGET"} ${BRANCH:+--base "$BRANCH"}
