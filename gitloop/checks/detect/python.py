"""Finding a Python project's checks, and the setup that builds its environment."""

import re
import shlex

from gitloop.base.programs import call
from gitloop.checks.dependencies import declared, requirements
from gitloop.checks.detect.files import Files, Suite
from gitloop.checks.manifests import Table

# For each kind of check, how a CI file or a task runner calls it.
_TOOLS = {
    "lint": r"ruff check|flake8|pylint",
    "format": r"(?:ruff format|black|isort)(?=.* --(?:check|diff))",
    "types": r"mypy|pyright",
}


def find(project: Files) -> Suite | None:
    tests = project.matching(r"(.*/)?(test_[^/]*|[^/]*_test|tests?)\.py")
    python = _interpreter(project) if tests else None
    if python is None:
        return None
    unittest = "manage.py test -v 2" if "django" in project.text("manage.py") else _unittest(project, tests)
    configured = project.text("pyproject.toml", "setup.cfg", "tox.ini", "setup.py", *_requirement_files(project))
    wants_pytest = not unittest or "pytest" in configured or project.matching(r"(.*/)?conftest\.py|\.?pytest\.\w+")
    others = _other_checks(project, configured)
    tools = {line.split()[0] for line in others.values()}
    setup = _python_setup(project, python, tests[0], bool(wants_pytest), tools)
    if not setup:
        others = {name: line for name, line in others.items() if project.which(line.split()[0])}
    # An editable install in the user's environment points at their checkout, and PYTHONPATH comes before it.
    roots = [f"$PWD/{root}" for root in ("src", "lib", "python") if _is_import_root(project, root)]
    variables = f'PYTHONPATH="{":".join([*roots, "$PWD"])}" ' if roots or _is_package(project) else ""
    if setup:
        variables = f'PATH="$PWD/.venv/bin:$PATH" {variables}'
        python = ".venv/bin/python"
    if setup and (member := _member_with_the_tests(project, tests)):
        variables, python = f'cd {member} && PATH="$OLDPWD/.venv/bin:$PATH" ', "python"
    check = f"{python} {'-m pytest' if wants_pytest else unittest}"
    return Suite("python", check, setup, r"(?i)pytest|unittest|manage\.py test", variables, others)


def _interpreter(project: Files) -> str | None:
    """Return the usual Python or, if that is too old for the project, a newer one that is installed."""
    usual = next(filter(project.which, ("python3", "python")), None)
    needed = re.search(r"""(?m)^(?:requires-)?python *= *["'][>=^~ ]*3\.(\d+)""", project.text("pyproject.toml"))
    if usual is None or needed is None:
        return usual
    is_too_old = call(
        [project.which(usual) or usual, "-Ic", f"import sys; sys.exit(sys.version_info[1] < {needed[1]})"]
    )
    newer = (f"python3.{minor}" for minor in range(int(needed[1]), int(needed[1]) + 6))
    return next(filter(project.which, newer), usual) if is_too_old.returncode else usual


def _member_with_the_tests(project: Files, tests: list[str]) -> str | None:
    """Return the one member of a uv workspace that holds all the tests, which expect to be run from there."""
    members = (
        project.folders_with(r"pyproject\.toml") if project.table("pyproject.toml", "tool", "uv", "workspace") else []
    )
    return next((folder for folder in members if all(path.startswith(f"{folder}/") for path in tests)), None)


def _other_checks(project: Files, configured: str) -> dict[str, str]:
    """Return the lines with which CI or a task runner lints and checks types, if the project installs their tools."""
    runners = project.text(
        "tox.ini", "justfile", "scripts/lint.sh", "scripts/lint", "scripts/check", "scripts/check.sh"
    )
    text = "\n".join([project.ci or "", project.makefile(), runners])
    installable = {name for names in _extras_and_groups(project).values() for name in names}
    installable |= {
        name for path in _requirement_files(project) for name in requirements(project.text(path).splitlines())
    }
    found: dict[str, str] = {}
    for kind, pattern in _TOOLS.items():
        for line in re.findall(
            rf"(?m)(?:^\s*@?|run (?:--?\S+ )*|-m |commands = )((?:{pattern})(?: [\w =./,-]*)?)$", text
        ):
            # A tool's name alone may be a line of a list of dependencies.
            is_call = " " in line or f"[tool.{line}]" in configured or line == "flake8"
            if is_call and line.split()[0] in installable and "--fix" not in line:
                found.setdefault(kind, line.strip())
    return found


def _extras_and_groups(project: Files) -> dict[str, set[str]]:
    """Return the packages of each extra and dependency group, by the option that installs it."""
    tables = {
        "--extra": project.table("pyproject.toml", "project", "optional-dependencies"),
        "--group": project.table("pyproject.toml", "dependency-groups"),
    }
    found = {
        f"{option} {name}": requirements(lines) for option, table in tables.items() for name, lines in table.items()
    }
    poetry = project.table("pyproject.toml", "tool", "poetry")
    groups = [group.get("dependencies", {}) for group in poetry.get("group", {}).values() if not group.get("optional")]
    usual = {name for group in (*groups, poetry.get("dev-dependencies", {})) for name in group}
    return found | {"": usual | requirements(project.table("pyproject.toml", "tool", "uv").get("dev-dependencies", ()))}


def _is_import_root(project: Files, folder: str) -> bool:
    return bool(project.matching(rf"{folder}/.*\.py")) and f"{folder}/__init__.py" not in project.files


def _is_package(project: Files) -> bool:
    return "setup.py" in project.files or bool({"project", "build-system"} & project.table("pyproject.toml").keys())


def _unittest(project: Files, tests: list[str]) -> str | None:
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


def _requirement_files(project: Files) -> list[str]:
    kind = "(dev|tests?|testing)"
    installed = re.findall(r"pip3? install .*?(?:-r|--requirement) ([\w./-]+)", project.ci or "")
    if own := [path for path in dict.fromkeys(installed) if path in project.files and "doc" not in path]:
        return own
    return project.matching(
        rf"(tests?/)?requirements\.txt|requirements[-_/]{kind}\.txt|{kind}[-_]requirements\.txt|requirements/base\.txt"
    )


def _for_tests(groups: Table) -> list[str]:
    names: list[str] = [name for name in ("test", "tests", "testing") if name in groups]
    return ["dev"] if not names and "dev" in groups else names


def _python_setup(project: Files, python: str, test: str, wants_pytest: bool, tools: set[str]) -> str | None:
    """Return a line that builds .venv in the checkout, or None when this machine's Python is enough."""
    optional = project.table("pyproject.toml", "project", "optional-dependencies")
    optional |= project.table("setup.cfg", "options.extras_require")
    if "extras_require" in (script := project.text("setup.py")):
        optional |= {name: [] for name in re.findall(r"""["'](\w+)["']\s*:""", script)}
    grouped = project.table("pyproject.toml", "dependency-groups")
    extras, groups = _for_tests(optional), _for_tests(grouped)
    offered = _extras_and_groups(project)
    for tool in sorted(tools):
        chosen = ["", *(f"--extra {name}" for name in extras), *(f"--group {name}" for name in groups)]
        holders = [option for option, names in offered.items() if tool in names]
        if holders and not set(holders) & set(chosen):
            option, name = min(holders, key=lambda holder: len(offered[holder])).split(" ", 1)
            (extras if option == "--extra" else groups).append(name)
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
    needed |= requirements(project.text(*listed).splitlines())
    for path in ("setup.py", "setup.cfg"):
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
