"""Finding a JavaScript project's checks, and the package manager that installs it."""

import re
from collections.abc import Mapping

from gitloop.checks.detect.files import Files, Suite

# The usual names of each kind of script.
_SCRIPTS = {
    "lint": ("lint", "check"),
    "types": ("typecheck", "type-check", "check-types", "check:types", "test:types", "types", "tsc"),
    "build": ("build",),
}
_IN_EVERY_MEMBER = {
    "npm": "npm test --workspaces --if-present",
    "pnpm": "pnpm --recursive --no-bail test",
    "yarn": "yarn workspaces foreach --all run test",
    "yarn 1": "yarn workspaces run test",
    "bun": "bun run --filter '*' test",
}


def find(project: Files) -> Suite | None:
    scripts = {name: str(line) for name, line in project.table("package.json", "scripts").items()}
    name = _test_script(scripts)
    members = any(
        _test_script(project.table(path, "scripts")) == "test" for path in project.matching(r".+/package\.json")[:200]
    )
    is_workspace = "pnpm-workspace.yaml" in project.files or "workspaces" in project.table("package.json")
    if not name and not (is_workspace and members):
        return None
    script = scripts.get(name, "")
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
    check = f"{tool} test" if name == "test" and tool != "bun" else f"{tool} run {name}"
    if not name:
        is_berry = "__metadata:" in project.text("yarn.lock")
        check = _IN_EVERY_MEMBER["yarn" if is_berry else tool.replace("yarn", "yarn 1")]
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
    others = _other_checks(project, tool, scripts, script)
    # Each check has a room of its own, so tests that CI runs after a build must build for themselves.
    built_at, tested_at = (_place_in_ci(project, step) for step in ("build", name or "test"))
    if "build" in others and built_at is not None and tested_at is not None and built_at < tested_at:
        check = f"{others.pop('build')} && {variables}{check}"
    return Suite(tool, check, setup, rf"\b{tool} (run )?test\b", variables, others)


def _test_script(scripts: Mapping[str, object]) -> str:
    """Return the name of the script that runs the tests once, or ""."""
    usable = (name for name in ("test", "test:unit", "test:ci", "test:run") if str(scripts.get(name, "")).strip())
    never_ends = r"no test specified|--watch(All)?(?![=\w-])"
    return next((name for name in usable if not re.search(never_ends, str(scripts[name]))), "")


def _other_checks(project: Files, tool: str, scripts: Mapping[str, str], test: str) -> dict[str, str]:
    """Return the scripts that CI runs beside the tests or, with no CI, those for lint and types."""
    found: dict[str, str] = {}
    for kind, names in _SCRIPTS.items():
        for name in names:
            is_used = name not in ("build", "check") if project.ci is None else _place_in_ci(project, name) is not None
            rewrites = re.search(r"--(fix|write|apply)\b", scripts.get(name, ""))
            if name in scripts and is_used and not rewrites and not re.search(rf"run {name}(?![\w:-])", test):
                found.setdefault(kind, f"{tool} run {name}")
    return found


def _place_in_ci(project: Files, script: str) -> int | None:
    found = re.search(rf"\b(npm|pnpm|yarn|bun|nr)( run)?( -\S+)* {re.escape(script)}(?![\w:-])", project.ci or "")
    return found.start() if found else None
