"""Find the commands that test a project, and the setup that they need.

The lines go into the team's policy, so they name no path of this machine. Checks run offline in a fresh checkout,
which holds no ignored file that setup did not make.
"""

import re
import shlex
import shutil
from collections.abc import Callable, Collection
from typing import NamedTuple

from gitloop.base.programs import call
from gitloop.checks.dependencies import declared, requirements
from gitloop.checks.manifests import Table, table


class Detected(NamedTuple):
    checks: dict[str, str]
    setup: str | None


class _Project(NamedTuple):
    files: Collection[str]
    read: Callable[[str], str]
    which: Callable[[str], str | None]

    def text(self, *paths: str) -> str:
        return "\n".join(self.read(path) for path in paths if path in self.files)

    def table(self, path: str, *keys: str) -> Table:
        return table(path, self.text(path).encode(), *keys)

    def matching(self, pattern: str) -> list[str]:
        return sorted(filter(re.compile(pattern).fullmatch, self.files))

    def makefile(self) -> str:
        return self.text(*self.matching("GNUmakefile|[Mm]akefile"))


class _Suite(NamedTuple):
    name: str
    check: str
    setup: str | None
    # How a Makefile would run the same tests, and the variables that it then needs.
    runner: str
    variables: str = ""


def detect(
    files: Collection[str], read: Callable[[str], str], which: Callable[[str], str | None] = shutil.which
) -> Detected:
    project = _Project(files, read, which)
    finders = (_node, _python, _go, _cargo, _maven, _gradle, _dotnet)
    suites = [suite for find in finders if (suite := find(project))]
    checks = {suite.name: suite.variables + suite.check for suite in suites}
    if target := _make_target(project, bool(suites)):
        wrapped = [suite for suite in suites if re.search(suite.runner, project.makefile())]
        for suite in wrapped:
            del checks[suite.name]
        checks = {"make": "".join(suite.variables for suite in wrapped) + f"make {target}", **checks}
    if len(checks) == 1:
        checks = {"test": checks.popitem()[1]}
    return Detected(checks, " && ".join(suite.setup for suite in suites if suite.setup) or None)


def _make_target(project: _Project, has_other_way: bool) -> str | None:
    if not project.which("make"):
        return None
    for target in ("test", "tests", "check"):
        if rule := re.search(rf"(?m)^(?:[\w-]+ +)*{target}(?: +[\w-]+)* *::?(?![:=]).*(\n\t.*)*", project.makefile()):
            needs_network = re.search(r"\b(tox|nox|docker|pip3? install|(uv|poetry|hatch|pipenv) run)\b", rule[0])
            return None if needs_network and has_other_way else target
    return None


def _node(project: _Project) -> _Suite | None:
    script = project.table("package.json", "scripts").get("test")
    if not isinstance(script, str) or not script.strip() or "no test specified" in script:
        return None
    locks = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
    locks |= {"package-lock.json": "npm", "npm-shrinkwrap.json": "npm"}
    locked = [tool for lock, tool in locks.items() if lock in project.files]
    named = str(project.table("package.json").get("packageManager")).partition("@")[0]
    tool = next(filter(project.which, [named] if named in locks.values() else locked or ["npm"]), None)
    if tool is None:
        return None
    if tool == "npm":
        setup = f"npm {'ci' if tool in locked else 'install --no-package-lock'} --no-audit --no-fund"
    elif tool in locked:
        setup = f"{tool} install {'--immutable' if '__metadata:' in project.text('yarn.lock') else '--frozen-lockfile'}"
    else:
        setup = f"{tool} install"
    check = "bun run test" if tool == "bun" else f"{tool} test"
    # An audit of the dependencies asks the registry, which a check cannot reach.
    if tool == "npm" and re.search(r"\baud(it)?\b", str(project.table("package.json", "scripts").get("posttest"))):
        check = "npm run pretest --if-present && npm test --ignore-scripts"
    # These two name each test only when asked on the command line.
    if runner := re.fullmatch(r"(?:.*&& *)?(jest|vitest)(?: (?!.*(?:--verbose|--reporter))[^&|;]*)?", script):
        if tool == "npm":
            check += " --"
        check += " --verbose" if runner[1] == "jest" else " --reporter=verbose"
    # Without CI, react-scripts watches for changes and never ends.
    variables = "CI=true " if "react-scripts" in script else ""
    # Early nyc insists on writing to the home folder, which the sandbox keeps read-only.
    if re.match(r"[~^]?(\d|1[01])\.", str(project.table("package.json", "devDependencies").get("nyc"))):
        variables = f'export HOME="$(mktemp -d)"; {variables}'
    return _Suite(tool, check, setup, rf"\b{tool} (run )?test\b", variables)


def _python(project: _Project) -> _Suite | None:
    tests = project.matching(r"(.*/)?(test_[^/]*|[^/]*_test|tests?)\.py")
    python = next(filter(project.which, ("python3", "python")), None)
    if not tests or python is None:
        return None
    unittest = "manage.py test -v 2" if "django" in project.text("manage.py") else _unittest(project, tests)
    configured = project.text("pyproject.toml", "setup.cfg", "tox.ini", "setup.py", *_requirement_files(project))
    wants_pytest = not unittest or "pytest" in configured or project.matching(r"(.*/)?conftest\.py|\.?pytest\.\w+")
    setup = _python_setup(project, python, tests[0], bool(wants_pytest))
    # An editable install in the user's environment points at their checkout, and PYTHONPATH comes before it.
    roots = [f"$PWD/{root}" for root in ("src", "lib", "python") if _is_import_root(project, root)]
    variables = f'PYTHONPATH="{":".join([*roots, "$PWD"])}" ' if roots or _is_package(project) else ""
    if setup:
        variables = f'PATH="$PWD/.venv/bin:$PATH" {variables}'
        python = ".venv/bin/python"
    check = f"{python} {'-m pytest' if wants_pytest else unittest}"
    return _Suite("python", check, setup, r"(?i)pytest|unittest|manage\.py test", variables)


def _is_import_root(project: _Project, folder: str) -> bool:
    return bool(project.matching(rf"{folder}/.*\.py")) and f"{folder}/__init__.py" not in project.files


def _is_package(project: _Project) -> bool:
    return "setup.py" in project.files or bool({"project", "build-system"} & project.table("pyproject.toml").keys())


def _unittest(project: _Project, tests: list[str]) -> str | None:
    """Return arguments with which unittest finds all of these tests, if any do. It silently skips those it cannot."""
    for path in tests:
        text = project.read(path)
        if not re.search(r"unittest|TestCase", text) or re.search(r"(?m)^(async )?def test|pytest|^class \w+:", text):
            return None
    if not all(path.rpartition("/")[2].startswith("test") for path in tests):
        return None
    folders = {path.rpartition("/")[0] for path in tests}
    parents = {folder[: end.start()] for folder in folders if folder for end in re.finditer("/|$", folder)}
    if all(f"{parent}/__init__.py" in project.files for parent in parents):
        return "-m unittest discover -v"
    return f"-m unittest discover -v -s {shlex.quote(folders.pop())}" if len(folders) == 1 else None


def _requirement_files(project: _Project) -> list[str]:
    kind = "(dev|tests?|testing)"
    return project.matching(
        rf"(tests?/)?requirements\.txt|requirements[-_/]{kind}\.txt|{kind}[-_]requirements\.txt|requirements/base\.txt"
    )


def _for_tests(groups: Table) -> list[str]:
    names: list[str] = [name for name in ("test", "tests", "testing") if name in groups]
    return ["dev"] if not names and "dev" in groups else names


def _python_setup(project: _Project, python: str, test: str, wants_pytest: bool) -> str | None:
    """Return a line that builds .venv in the checkout, or None when this machine's Python is enough."""
    optional = project.table("pyproject.toml", "project", "optional-dependencies")
    optional |= project.table("setup.cfg", "options.extras_require")
    if "extras_require" in (script := project.text("setup.py")):
        optional |= {name: [] for name in re.findall(r"""["'](\w+)["']\s*:""", script)}
    grouped = project.table("pyproject.toml", "dependency-groups")
    extras, groups = _for_tests(optional), _for_tests(grouped)
    listed = _requirement_files(project)
    with_extras = "".join(f" --extra {name}" for name in extras)
    with_groups = "".join(f" --group {name}" for name in groups)

    def lacks_pytest(lock: str) -> bool:
        return wants_pytest and 'name = "pytest"' not in project.text(lock)

    # Both tools would otherwise install into the environment that the user has active or configured.
    if "uv.lock" in project.files and project.which("uv"):
        members = " --all-packages" if project.table("pyproject.toml", "tool", "uv", "workspace") else ""
        sync = f"UV_PROJECT_ENVIRONMENT=.venv uv sync --frozen{members}{with_extras}{with_groups}"
        return f"{sync} && uv pip install --python .venv pytest" if lacks_pytest("uv.lock") else sync
    steps = [f"{python} -m venv .venv", "echo '*' > .venv/.gitignore"]
    pip = ".venv/bin/python -m pip install -q"
    poetry = project.table("pyproject.toml", "tool", "poetry")
    if (poetry or "poetry.lock" in project.files) and project.which("poetry"):
        install = f'VIRTUAL_ENV="$PWD/.venv" poetry install --no-interaction{with_extras.replace("--extra", "-E")}'
        steps.append(install)
        if lacks_pytest("poetry.lock"):
            steps.append(f"{pip} pytest")
        return " && ".join(steps)

    needed = requirements(project.table("pyproject.toml", "project").get("dependencies", ()))
    needed |= poetry.get("dependencies", {}).keys()
    for lines in (*(optional[name] for name in extras), *(grouped[name] for name in groups)):
        needed |= requirements(lines.splitlines() if isinstance(lines, str) else lines)
    for path in ("setup.py", "setup.cfg", *listed):
        needed |= declared(path, project.text(path).encode())
    # Such a package cannot be imported until a build has made its version file or extension.
    built = re.search(r"(?i)[-_](scm|vcs)\b|cython|maturin|ext_modules", project.text("pyproject.toml", "setup.py"))
    needs_venv = needed - {"pytest", "python"} or built or ".venv/" in project.makefile()
    if not needs_venv and (not wants_pytest or _has_pytest(project.which(python) or python, test)):
        return None
    wanted = "".join(f" -r {path}" for path in listed) + with_groups
    if wants_pytest:
        wanted += " pytest"
    if _is_package(project) and poetry.get("package-mode", True):
        package = shlex.quote(f".[{','.join(extras)}]") if extras else "."
        wanted = f" -e {package}{wanted}"
    if groups:
        # The pip that comes with Python may be older than dependency groups.
        steps.append(f"{pip} 'pip>=25.1'")
    if wanted:
        steps.append(f"{pip}{wanted}")
    return " && ".join(steps)


def _has_pytest(python: str, tracked: str) -> bool:
    """Return True if this Python has pytest, unless it sits among the project's files: a fresh checkout lacks it."""
    probe = (
        "import importlib.util, os, sys; sys.path.remove('');"
        "beside = os.path.exists(os.path.join(sys.prefix, '..', sys.argv[1]));"
        "sys.exit(beside or not importlib.util.find_spec('pytest'))"
    )
    return call([python, "-E", "-c", probe, tracked]).returncode == 0


def _go(project: _Project) -> _Suite | None:
    if "go.mod" not in project.files or not project.matching(r".*_test\.go") or not project.which("go"):
        return None
    setup = None if "vendor/modules.txt" in project.files else "go mod download"
    return _Suite("go", "go test ./...", setup, r"(?i)\bgo\)? test\b")


def _cargo(project: _Project) -> _Suite | None:
    if "Cargo.toml" not in project.files or not project.which("cargo"):
        return None
    # Without --no-fail-fast, one failure on the base would hide the names of the tests after it.
    members = " --workspace" if "workspace" in project.table("Cargo.toml") else ""
    return _Suite("cargo", f"cargo test{members} --no-fail-fast", "cargo fetch", r"(?i)\bcargo\)? (nex)?test\b")


def _java_tool(project: _Project, name: str) -> str | None:
    if f"{name}w" in project.files and project.which("java"):
        return f"./{name}w"
    return name if project.which(name) else None


def _maven(project: _Project) -> _Suite | None:
    if "pom.xml" not in project.files or not (mvn := _java_tool(project, "mvn")):
        return None
    # Maven and Gradle fetch their test runners only when tests run, so setup runs them and ignores the result.
    return _Suite("maven", f"{mvn} -B -o test", f"{mvn} -B -q --fail-never test", r"\bmvnw?\b")


def _gradle(project: _Project) -> _Suite | None:
    if not project.matching(r"(build|settings)\.gradle(\.kts)?") or not (gradle := _java_tool(project, "gradle")):
        return None
    gradle += " --no-daemon"
    return _Suite(
        "gradle", f"{gradle} --offline cleanTest test", f"({gradle} --continue test || true)", r"\bgradlew?\b"
    )


def _dotnet(project: _Project) -> _Suite | None:
    if not project.which("dotnet"):
        return None
    projects = project.matching(r".*\.(cs|fs|vb)proj")
    tests = [path for path in projects if re.search(r"(?i)Test\.Sdk|MSTest|xunit|nunit", project.read(path))]
    if not tests:
        return None
    solutions = project.matching(r"[^/]*\.slnx?")
    targets = [shlex.quote(path) for path in (solutions if len(solutions) == 1 else tests)]
    check = " && ".join(f"dotnet test {target} --no-restore" for target in targets)
    return _Suite("dotnet", check, " && ".join(f"dotnet restore {target}" for target in targets), r"\bdotnet test\b")
