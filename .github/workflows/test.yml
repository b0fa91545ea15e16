# docs/systems.md says which of these jobs' commands have been run, and where.
name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install what some tests need
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap socat iproute2 openssh-client git-lfs man-db
          # Ubuntu keeps user namespaces, which bubblewrap needs, from ordinary programs.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: make test

  macos:
    runs-on: macos-15
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      # Not `make test`: the agent CLIs that it installs are Linux builds, run in a network namespace.
      - run: make lint
      - run: .venv/bin/pytest -n auto

  windows:
    runs-on: windows-2025
    timeout-minutes: 45
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Test the core story on Windows itself, without a sandbox
        shell: bash
        run: |
          python -m venv "$RUNNER_TEMP/env"
          "$RUNNER_TEMP/env/Scripts/python" -m pip install --quiet . pytest
          "$RUNNER_TEMP/env/Scripts/python" -X utf8 -m pytest tests/sandbox/test_windows.py
      - name: Install WSL
        run: wsl --install --distribution Ubuntu-24.04 --no-launch
      - name: Test inside WSL, on its own file system
        run: >
          wsl --distribution Ubuntu-24.04 --user root --exec sh -ec
          'apt-get update -qq;
          apt-get install -y -qq make python3-venv bubblewrap socat iproute2 openssh-client git-lfs man-db;
          cp -r . /srv/project; cd /srv/project; make lint; .venv/bin/pytest -n auto'
