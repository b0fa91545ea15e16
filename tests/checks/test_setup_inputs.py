import pytest

from gitloop.checks import setup_inputs

PIP = "python3 -m venv .venv && echo '*' > .venv/.gitignore && .venv/bin/python -m pip install -q"


def inputs(command, files):
    files = {"app.py": "", **files}
    return setup_inputs.inputs(command, (), files, lambda path: files[path].encode())


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("npm ci --no-audit", {"package.json": '{"scripts": {"prepare": "husky"}}'}),
        ("UV_PROJECT_ENVIRONMENT=.venv uv sync --frozen && uv pip install --python .venv pytest", {"uv.lock": ""}),
        (f"{PIP} -e '.[test]' pytest", {"setup.py": "import os\nfrom setuptools import setup"}),
        (f"{PIP} -r deps/all.txt", {"deps/all.txt": "-r pins.txt\n-e .", "deps/pins.txt": "six==1.0  # via ./a"}),
        ("npm ci", {"package.json": '{"scripts": {"prepublish": "not-in-publish || npm run build"}}'}),
        ("cargo fetch", {"Cargo.toml": ""}),
    ],
)
def test_an_install_depends_on_its_manifests_alone(command, files):
    assert inputs(command, files) == list(files)


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("npm ci && npm run build", {}),
        ("npm ci --silent\nnpm run build", {}),
        ("npm ci", {"package.json": '{"scripts": {"prepare": "husky && tsc"}}'}),
        ("npm ci", {"binding.gyp": "{}"}),
        (f"{PIP} .", {}),
        (f"{PIP} -e . libs/core", {}),
        (f"{PIP} -r requirements.txt", {"requirements.txt": "six\n./libs/core\n"}),
        (f"{PIP} -e .", {"setup.py": "import app"}),
        ("uv sync --no-editable", {}),
        ("uv sync", {"pyproject.toml": '[tool.uv.sources]\ncore = { path = "libs/core" }'}),
        ("uv sync", {"pyproject.toml": "[tool.hatch.build.hooks.custom]"}),
    ],
)
def test_a_setup_that_builds_copies_or_runs_the_projects_code_depends_on_every_file(command, files):
    assert "app.py" in inputs(command, files)
