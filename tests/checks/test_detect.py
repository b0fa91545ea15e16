import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from gitloop.checks.detect import Detected, detect
from tests.support.repo import BIN

PYTEST_STYLE = "import calc\n\ndef test_add():\n    assert calc.add(1, 2) == 3\n"
UNITTEST_STYLE = "import unittest\n\nclass T(unittest.TestCase):\n    def test_it(self):\n        self.fail('ran')\n"
PACKAGE = '[project]\nname = "calc"\nversion = "1"\n'


def found(files: dict[str, str], *installed: str, python: str = sys.executable) -> Detected:
    return detect(files, files.__getitem__, lambda name: python if name in installed else None)._replace(network=())


def package(test: str, **more: str) -> str:
    return json.dumps({"scripts": {"test": test}, **more})


def run(line: str, files: dict[str, str], folder: Path, **env: str) -> subprocess.CompletedProcess[str]:
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    env["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    return subprocess.run(line, shell=True, cwd=folder, env=env, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("files", "tool", "check", "setup"),
    [
        ({"package.json": package("mocha"), "package-lock.json": ""}, "npm", "npm test", "npm ci"),
        ({"package.json": package("tsc && jest")}, "npm", "npm test -- --verbose", "npm install --no-package-lock"),
        ({"package.json": package("jest && eslint .")}, "npm", "npm test", "npm install"),
        ({"package.json": package("ava"), "pnpm-lock.yaml": ""}, "pnpm", "pnpm test", "pnpm install --frozen"),
        ({"package.json": package("ava"), "yarn.lock": "__metadata:"}, "yarn", "yarn test", "yarn install --immutable"),
        ({"package.json": package("ava", packageManager="bun@1")}, "bun", "bun run test", "bun install"),
        ({"go.mod": "", "a/a_test.go": ""}, "go", "go test ./...", "go mod download"),
        ({"Cargo.toml": "[workspace]"}, "cargo", "cargo test --workspace --no-fail-fast", "cargo fetch"),
        ({"pom.xml": ""}, "mvn", "mvn -B -o test", "mvn -B"),
        ({"build.gradle": "", "gradlew": ""}, "java", "./gradlew --no-daemon --offline cleanTest test", "(./gradlew"),
        ({"a b/T.csproj": "xunit"}, "dotnet", "dotnet test 'a b/T.csproj' --no-restore", "dotnet restore"),
    ],
)
def test_each_ecosystem_is_found_only_when_its_tool_is_installed(files, tool, check, setup):
    detected = found(files, tool)
    assert detected.checks == {"test": check}
    assert detected.setup.startswith(setup)
    assert found(files) == Detected({}, None)


@pytest.mark.parametrize(
    "files",
    [
        {"package.json": package('echo "Error: no test specified" && exit 1')},
        {"package.json": "{broken"},
        {"package.json": package("ava"), "pnpm-lock.yaml": ""},
        {"Makefile": "test := 1\n.PHONY: test\nunit-test:\n\ttrue\n"},
        {"pyproject.toml": PACKAGE, "calc.py": ""},
    ],
)
def test_nothing_is_invented(files):
    assert found(files, "npm", "make", "python3") == Detected({}, None)


def test_make_replaces_only_the_suites_that_it_runs():
    files = {"Makefile": "test:\n\tcargo test\n", "Cargo.toml": "", "package.json": package("ava")}
    detected = found(files, "make", "cargo", "npm")
    assert detected.checks == {"make": "make test", "npm": "npm test"}
    assert detected.setup.endswith(" && cargo fetch")


def test_an_audit_after_the_tests_is_left_out_since_it_needs_the_network():
    files = {"package.json": json.dumps({"scripts": {"test": "tape", "posttest": "npm audit --production"}})}
    assert found(files, "npm").checks == {"test": "npm run pretest --if-present && npm test --ignore-scripts"}


def workflow(*lines, **job):
    return json.dumps({"jobs": {"test": {"steps": [{"run": line} for line in lines], **job}}})


CTEST = "ctest --test-dir build --output-on-failure"
CI = ".github/workflows/ci.yml"
SCRIPTS = json.dumps({"scripts": {"test": "tape", "lint": "eslint .", "typecheck": "tsc", "build": "tsup"}})


@pytest.mark.parametrize(
    ("files", "checks"),
    [
        ({"package.json": SCRIPTS}, {"test": "npm test", "lint": "npm run lint", "types": "npm run typecheck"}),
        (
            {"package.json": SCRIPTS, CI: workflow("npm run lint", "npm test")},
            {"test": "npm test", "lint": "npm run lint"},
        ),
        ({"package.json": SCRIPTS, CI: workflow("npm run build", "npm test")}, {"test": "npm run build && npm test"}),
        (
            {"package.json": SCRIPTS.replace("eslint", "eslint --fix"), CI: "{"},
            {"test": "npm test", "types": "npm run typecheck"},
        ),
        (
            {"web/package.json": package("tape"), "examples/a/package.json": package("tape")},
            {"test": "cd web && npm test"},
        ),
        (
            {"package.json": '{"workspaces": ["a"]}', "a/package.json": package("tape")},
            {"test": "npm test --workspaces --if-present"},
        ),
        (
            {"web/package.json": SCRIPTS, "api/go.mod": "", "api/a_test.go": "", CI: workflow("cd api\ngo vet ./...")},
            {"web": "cd web && npm test", "api": "cd api && go test ./...", "api-lint": "cd api && go vet ./..."},
        ),
        (
            {"CMakeLists.txt": "enable_testing()", "Makefile": "test:\n\t./old\n"},
            {"test": f"cmake -S . -B build && cmake --build build --parallel 4 && {CTEST}"},
        ),
    ],
)
def test_what_the_project_itself_checks_is_found_in_its_folder(files, checks):
    assert found(files, "npm", "go", "make", "cmake").checks == checks


def test_python_gets_the_linters_and_servers_of_its_ci():
    server = {"image": "postgres:16", "env": {"POSTGRES_USER": "shop", "POSTGRES_PASSWORD": "Xk29fjq7Lm"}}
    env = {"DATABASE_URL": "postgres://shop:Xk29fjq7Lm@localhost/shop", "DB_TOKEN": "${{ secrets.A }}"}
    lines = ("pip install -r needs/ci.txt", "ruff check src", "mypy src", "pytest")
    files = {"test_a.py": "", "needs/ci.txt": "ruff==1\npytest", CI: workflow(*lines, services={"db": server}, env=env)}
    detected = found(files, "python3", "initdb")
    assert list(detected.checks) == ["test", "lint"] and detected.checks["lint"].endswith(" ruff check src")
    assert "-r needs/ci.txt" in detected.setup
    assert detected.services == ("start_postgres shop shop", "export DATABASE_URL=postgres://shop@localhost/shop")


def test_the_registries_are_the_public_ones_and_those_that_are_configured(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path), "PIP_INDEX_URL": "https://me:pw@pip.test:8443/simple"})
    (tmp_path / ".npmrc").write_text("@own:registry=https://npm.test/\n# registry=https://old.test/\n")
    files = {"package.json": "{}", "api/pyproject.toml": 'Homepage = "https://home.test"', "tests/a/go.mod": ""}
    expected = ("pypi.org", "files.pythonhosted.org", "pip.test:8443", "registry.npmjs.org", "npm.test")
    assert detect(files, files.__getitem__, lambda name: None).network == expected


def test_a_make_target_that_needs_the_network_gives_way():
    files = {"Makefile": "test:\n\ttox\n", "test_calc.py": PYTEST_STYLE}
    assert found(files, "make", "python3").checks == {"test": "python3 -m pytest"}


def test_the_checkout_is_tested_and_not_the_users_editable_install(tmp_path):
    (tmp_path / "calc.py").write_text("def add(a, b): return a + b\n")
    files = {"pyproject.toml": PACKAGE, "src/calc.py": "def add(a, b): return 0\n", "tests/test_calc.py": PYTEST_STYLE}
    detected = found(files, "python3")
    assert detected.setup is None
    result = run(detected.checks["test"], files, tmp_path / "fresh checkout", PYTHONPATH=str(tmp_path))
    assert "assert 0 == 3" in result.stdout


@pytest.mark.parametrize(
    "paths",
    [["test_a.py"], ["tests/test_a.py"], ["tests/__init__.py", "tests/test_a.py"], ["a/test_a.py", "b/test_b.py"]],
)
def test_unittest_layouts_get_a_check_that_reaches_every_test(paths, tmp_path):
    files = {path: UNITTEST_STYLE if "test_" in path else "" for path in paths}
    result = run(found(files, "python3").checks["test"], files, tmp_path)
    assert result.returncode == 1
    assert all(Path(path).stem in result.stdout + result.stderr for path in paths if "test_" in path)


@pytest.mark.parametrize(
    ("files", "tool", "installs"),
    [
        ({"requirements.txt": "six\n"}, "", "-r requirements.txt pytest"),
        ({"pyproject.toml": PACKAGE + 'dependencies = ["six"]'}, "", "-e . pytest"),
        ({"pyproject.toml": PACKAGE + 'optional-dependencies = {test = ["six"], docs = []}'}, "", "-e '.[test]'"),
        ({"pyproject.toml": PACKAGE + '[dependency-groups]\ndev = ["six"]'}, "", "--group dev"),
        ({"pyproject.toml": PACKAGE, "uv.lock": ""}, "uv", "uv sync --frozen && uv pip install"),
        ({"pyproject.toml": PACKAGE, "poetry.lock": ""}, "poetry", "poetry install"),
    ],
)
def test_dependencies_are_installed_into_the_checkout(files, tool, installs):
    detected = found({**files, "test_calc.py": PYTEST_STYLE}, "python3", tool)
    assert installs in detected.setup
    assert detected.checks["test"].endswith(" .venv/bin/python -m pytest")


def test_pytest_in_the_projects_own_environment_is_not_relied_on(tmp_path):
    venv.create(tmp_path / ".venv", symlinks=True)
    (next(tmp_path.glob(".venv/lib/*/site-packages")) / "pytest.py").touch()
    files, python = {"test_calc.py": PYTEST_STYLE}, str(tmp_path / ".venv/bin/python")
    assert found(files, "python3", python=python).setup is None
    (tmp_path / "test_calc.py").touch()
    assert found(files, "python3", python=python).setup.endswith("pip install -q pytest")


def test_init_says_how_to_use_tests_whose_runner_is_not_installed(home):
    manifest = '{"packageManager": "bun@1.1.0", "scripts": {"test": "ava"}}'
    repo = home.project(files={"package.json": manifest})
    said = repo.loop("init", env={"PATH": f"{BIN}:/usr/bin:/bin"}).stdout
    line = "git loop init --check 'bun run test' --setup 'bun install'"
    assert f"install what its tests run with, then: {line}" in said
    repo.run("sh", "-c", line)
    assert "bun install" in repo.loop("policy", "show").stdout


def test_a_project_that_needs_a_newer_python_gets_one():
    files = {"pyproject.toml": f'{PACKAGE}requires-python = ">=3.98"\ndependencies = ["a"]\n', "test_a.py": ""}
    assert found(files, "python3", "python3.99").setup.startswith("python3.99 -m venv")
