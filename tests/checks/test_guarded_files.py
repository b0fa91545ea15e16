import json
import tomllib

import pytest

from gitloop.checks.dependencies import new_dependencies
from gitloop.checks.guarded_files import SETUP_INPUTS, changed_scripts, is_guarded, is_test
from gitloop.checks.manifests import as_base_has_it, parse
from gitloop.core.paths import matcher


def package(**fields) -> bytes:
    return json.dumps(fields).encode()


def test_files_that_can_subvert_a_run_are_guarded_and_source_is_not():
    subverting = """a/conftest.py pytest.ini sitecustomize.py src/sitecustomize.py pytest.py unittest/__main__.py .npmrc
        x.dist-info/entry_points.txt .mocharc.yml web/jest.config.js .cargo/config.toml build.rs GNUmakefile
        node_modules/.bin/jest src/a.test.tsx pkg/a_test.go pkg/testdata/in.txt src/test/java/A.java"""
    ordinary = """src/calc.py src/calc/pytest.py latest.js contest.py src/lib.rs README.md go.mod requirements.txt
        uv.lock package-lock.json Cargo.lock numpy/testing/a.py"""
    assert [path for path in subverting.split() if not is_guarded(path)] == []
    assert [path for path in ordinary.split() if is_guarded(path)] == []


def test_configuration_is_not_a_test_and_source_is_not_a_setup_input():
    paths = ["tests/data.json", "a.spec.mjs", "Makefile", "src/a.py", "web/yarn.lock", "requirements/dev.txt"]
    assert list(filter(is_test, paths)) == paths[:2]
    assert list(filter(matcher(SETUP_INPUTS), paths)) == paths[4:]


@pytest.mark.parametrize(
    ("path", "base", "new"),
    [
        ("package.json", package(scripts={"test": "a"}), package(scripts={"test": "a"}, devDependencies={"b": "1"})),
        ("a/package.json", None, package(name="a", exports={"./x": None})),
        ("pyproject.toml", b"[tool.pytest]\n", b'[project]\nscripts = {a = "a:b"} # new\n[tool.pytest]\n'),
        ("Cargo.toml", b"[dependencies]\n", b'[dependencies]\na = "1"\n[[bin]]\nname = "b"\n'),
        ("setup.cfg", b"[options]\n", b"[options]\ninstall_requires =\n  six\n"),
        ("setup.py", b"setup(\n)", b"setup(\n  install_requires=['a[b]'],\n)"),
        (
            "pom.xml",
            b"<a>\n</a>",
            b"<a>\n<dependencies><dependency><groupId>g</groupId></dependency></dependencies></a>",
        ),
        ("build.gradle", b"dependencies {\n}", b"dependencies {\n  testImplementation 'a:b:1'\n}"),
        ("A.csproj", b"<Project>\n</Project>", b'<Project>\n<PackageReference Include="A" />\n</Project>'),
    ],
)
def test_a_new_dependency_or_entry_point_is_free(path, base, new):
    assert as_base_has_it(path, base, new) is new


@pytest.mark.parametrize(
    ("path", "base", "new"),
    [
        ("tests/test_a.py", b"old", b"new"),
        ("conftest.py", None, b"new"),
        ("package.json", b"{}", None),
        ("package.json", b"{}", b"[1]"),
        ("pyproject.toml", b"", b"\xff"),
        ("setup.cfg", b"", b"no section"),
        ("pom.xml", b"<a></a>", b"<a><skipTests>true</skipTests></a>"),
        ("build.gradle", b"", b"api 'a:b:1'; test.enabled = false"),
        ("setup.py", b"setup()", b"setup(install_requires=[exit()])"),
    ],
)
def test_anything_else_goes_back_to_the_base(path, base, new):
    assert as_base_has_it(path, base, new) == base


def test_the_second_run_has_the_bases_scripts_and_the_checkpoints_dependencies():
    base = package(scripts={"test": "jest"}, dependencies={"old": "1"})
    new = package(scripts={"test": "true", "pretest": "x"}, jest={"testMatch": []}, dependencies={"new": "1"})
    merged = json.loads(as_base_has_it("package.json", base, new))
    assert merged == {"scripts": {"test": "jest"}, "dependencies": {"new": "1"}}


@pytest.mark.parametrize(
    ("path", "free", "cheat"),
    [
        ("pyproject.toml", '[project]\ndependencies = ["a"]\n', '[tool.pytest.ini_options]\naddopts = "-k x"'),
        ("pyproject.toml", '[project]\ndependencies = ["a"]\n', "[tool.pytest.ini_options]"),
        ("pyproject.toml", '[project]\ndependencies = ["a"]\n[project.entry-points]\n', 'pytest11.a = "a"'),
        ("Cargo.toml", '[package]\nversion = "2"\n', "autotests = false"),
        ("Cargo.toml", '[lib]\nname = "a"\n', "test = false"),
        ("Cargo.toml", '[[bin]]\nname = "a"\n', "harness = false"),
        ("Cargo.toml", '[dependencies]\na = "1"\n', '[[test]]\nname = "t"\ntest = false'),
        ("setup.cfg", "[options]\ninstall_requires =\n  a\n  b\n", "[tool:pytest]\naddopts = -k x"),
    ],
)
def test_test_configuration_cannot_ride_along_with_a_free_change(path, free, cheat):
    merged = parse(path, as_base_has_it(path, b"", (free + cheat).encode()))
    assert merged == parse(path, free.encode())


def test_deleted_test_configuration_comes_back():
    merged = as_base_has_it("pyproject.toml", b"[tool.pytest]\nstrict = true", b'[project]\nname = "a"')
    assert tomllib.loads(merged.decode()) == {"project": {"name": "a"}, "tool": {"pytest": {"strict": True}}}


@pytest.mark.parametrize(
    ("path", "base", "new", "added"),
    [
        ("package.json", package(dependencies={"a": "1"}), package(dependencies={"a": "2", "b": "1"}), ["b"]),
        ("package.json", package(dependencies={"a": "1"}), package(dependencies={"a": "file:x"}), ["a (file:x)"]),
        ("pyproject.toml", b"project.dependencies = ['A_b']", b"project.dependencies = ['a-b>1', 'c[d]']", ["c"]),
        ("pyproject.toml", None, b"[dependency-groups]\nx = ['a', {include-group = 'y'}]", ["a"]),
        ("pyproject.toml", None, b"[tool.poetry.dependencies]\npython = '3'\na = {version = '1'}", ["a"]),
        ("Cargo.toml", None, b"[target.'cfg(unix)'.dev-dependencies]\na = {git = 'g'}", ["a (g)"]),
        ("requirements-dev.txt", b"a\n", b"# b\r\n-r c.txt\r\na==1\r\nd\r\n", ["d"]),
        ("go.mod", None, b"module x.y/z\ngo 1.22\nrequire (\n\ta.b/c v1.0.0 // indirect\n)\n", ["a.b/c"]),
        ("build.gradle.kts", None, b'implementation("a:b:1")', ["a:b"]),
        ("package.json", None, b"{", []),
        ("notes.txt", None, b"a", []),
    ],
)
def test_new_dependencies_are_named(path, base, new, added):
    assert new_dependencies(path, base, new) == added


FILES = {
    "check.sh": 'set -e\nHERE="$(cd "$(dirname "$0")" && pwd)"\n. "$HERE/scripts/lib.sh"\ngrep -q x src/a.py',
    "scripts/lib.sh": "sh check.sh",
    "scripts/test": '#!/bin/bash\nexec "$(dirname "$0")/inner.sh" "$@"',
    "scripts/inner.sh": "pytest tests/test_a.py",
    "scripts/deploy.sh": "true",
    "tools/run.py": 'import steps\nopen("src/a.py")\nrun([\n  sys.executable,\n  "tools/gen.py",\n])',
    "tools/steps.py": "",
    "tools/gen.py": "",
    "Makefile": "include rules.mk\nRUN = ./scripts/test\ntest: lint\n\t@$(RUN)\ndeploy:\n\tsh scripts/deploy.sh\n",
    "rules.mk": "lint:\n\t-$(PYTHON) tools/gen.py\n",
    "justfile": "test:\n  sh scripts/inner.sh\n\ndeploy:\n  sh scripts/deploy.sh\n",
    "tox.ini": "[testenv]\ncommands = python {toxinidir}/tools/gen.py\n",
    "noxfile.py": 'session.run("bash", "scripts/inner.sh")',
    "scripts/env": "",
    "gradlew": "#!/bin/sh",
    "package.json": json.dumps({"scripts": {"test": "npm run unit", "unit": "sh scripts/inner.sh", "x": "./check.sh"}}),
    "web/run.js": "",
    **dict.fromkeys(["src/a.py", "tests/test_a.py", "tests/run.py", "test.js", "test.sh", "done.txt"], ""),
}


@pytest.mark.parametrize(
    ("command", "scripts"),
    [
        ("sh check.sh", "check.sh scripts/lib.sh"),
        ("CI=1 timeout 60 ./scripts/test -x 2>&1 | tail", "scripts/inner.sh scripts/test"),
        ("bash -euo pipefail -c 'cd web && node run'", "web/run.js"),
        ("uv run python -W error tools/run.py", "tools/gen.py tools/run.py tools/steps.py"),
        ("python -m tools.gen src/a.py", "tools/gen.py"),
        ('test "$(python tools/gen.py)" = 3', "tools/gen.py"),
        ("make -j 2 test", "Makefile rules.mk scripts/inner.sh scripts/test tools/gen.py"),
        ("just test", "justfile scripts/inner.sh"),
        ("python -m tox", "tools/gen.py tox.ini"),
        ("nox", "noxfile.py scripts/inner.sh"),
        ("./gradlew test", "gradlew"),
        ("npm test", "scripts/inner.sh"),
        ("for t in test.sh scripts/d*.sh; do sh $t; done", "scripts/deploy.sh test.sh"),
        ("python tests/run.py; sh -e < test.sh", "test.sh tests/run.py"),
        ("cd web 2>/dev/null && node >log run", "web/run.js"),
        ("eval '$(./test.sh)'; scripts/env", "scripts/env test.sh"),
        ('echo "two\nlong lines" && sh test.sh "x"', "test.sh"),
        ("cat <<E\nit's\nE\nsh test.sh 'x'", "test.sh"),
        ("python tests/test_a.py && node test.js", ""),
        ("python -m pytest tests/run.py && node --test web/run.js", ""),
        ("if grep -q x check.sh; then test -f done.txt; fi; sh -n test.sh; cat ../x 'unclosed", ""),
    ],
)
def test_a_check_is_followed_to_the_scripts_that_it_runs(command, scripts):
    base = {path: text.encode() for path, text in FILES.items()}
    new = {path: content + b"\n" for path, content in base.items()}
    assert changed_scripts([command], FILES, base.get, new.get) == scripts.split()


@pytest.mark.parametrize(
    ("new", "flagged"),
    [
        (package(scripts={"test": "jest"}, dependencies={"a": "1"}), False),
        (package(scripts={"test": "jest", "docs": "x"}), False),
        (package(scripts={"test": "true"}), True),
        (package(scripts={"test": "jest", "pretest": "rm -r test"}), True),
        (None, True),
    ],
)
def test_package_json_counts_only_for_the_scripts_that_run(new, flagged):
    base = {"package.json": package(scripts={"test": "jest"})}
    assert bool(changed_scripts(["npm test"], base, base.get, {"package.json": new}.get)) == flagged


def test_an_added_makefile_that_takes_precedence_counts():
    base = {"Makefile": b"test:\n\tpytest\n"}
    new = {**base, "GNUmakefile": b"test:\n"}
    assert changed_scripts(["make test"], ["GNUmakefile"], base.get, new.get) == ["GNUmakefile"]
