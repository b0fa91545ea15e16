"""Putting together the checks of each language and folder of a project."""

import re
import shutil
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from gitloop.checks.detect import ci, compiled, node, python, registries
from gitloop.checks.detect.files import Files, Suite

# For each language, what finds its checks, and the files that mark a project's folder.
_FINDERS: dict[Callable[[Files], Suite | None], str] = {
    node.find: r"package\.json",
    python.find: r"pyproject\.toml|setup\.py|requirements\.txt|manage\.py",
    compiled.go: r"go\.mod",
    compiled.cargo: r"Cargo\.toml",
    compiled.maven: r"pom\.xml",
    compiled.gradle: r"settings\.gradle(\.kts)?",
    compiled.dotnet: "",
    compiled.cmake: r"CMakeLists\.txt",
}
_MOST_FOLDERS = 4


class Detected(NamedTuple):
    checks: dict[str, str]
    setup: str | None
    network: tuple[str, ...] = ()
    services: tuple[str, ...] = ()


def detect(
    files: Collection[str], read: Callable[[str], str], which: Callable[[str], str | None] = shutil.which
) -> Detected:
    project = Files(files, read, which)
    jobs = ci.jobs(project)
    project = project._replace(ci=ci.commands_in(jobs, "."))
    suites = [suite for find in _FINDERS for suite in _suites(project, jobs, find)]
    if any(suite.name != "cmake" for suite in suites) and "ctest" not in (project.ci or ""):
        suites = [suite for suite in suites if suite.name != "cmake"]  # It builds an extension for one of the others.
    names = [suite.name for suite in suites]
    for at, name in enumerate(names):
        if name in names[:at]:
            suites[at] = suites[at]._replace(name=f"{name}-{at + 1}")
    checks = {suite.name: suite.variables + suite.check for suite in suites}
    if "cmake" not in checks and (target := _make_target(project, bool(suites))):
        wrapped = [suite for suite in suites if re.search(suite.runner, project.makefile())]
        for suite in wrapped:
            del checks[suite.name]
        checks = {"make": "".join(suite.variables for suite in wrapped) + f"make {target}", **checks}
    if len(checks) == 1:
        checks = {"test": checks.popitem()[1]}
    for suite in suites:
        prefix = f"{suite.name}-" if len(suites) > 1 else ""
        checks |= {prefix + kind: suite.variables + line for kind, line in suite.others.items()}
    if checks and not any(name.endswith("lint") for name in checks):
        checks |= _lint_task(project, suites)
    setup = " && ".join(suite.setup for suite in suites if suite.setup)
    return Detected(checks, setup or None, tuple(registries.find(project)), tuple(ci.services(project, jobs)))


def _suites(project: Files, jobs: list[ci.Job], find: Callable[[Files], Suite | None]) -> Iterator[Suite]:
    """Yield one language's suite at the root or, if the root is not its project, in each folder that is."""
    marker = _FINDERS[find]
    folders = project.folders_with(marker) if marker else []
    folders = [folder for folder in folders if folder.rpartition("/")[0] not in folders]
    if (project.matching(marker) or not folders) and (suite := find(project)):
        yield suite
        return
    # Of many, those that CI works in count most.
    folders.sort(key=lambda folder: not ci.commands_in(jobs, folder))
    inner = ((folder, find(project.inside(folder, ci.commands_in(jobs, folder)))) for folder in folders[:_MOST_FOLDERS])
    for folder, suite in inner:
        if suite:
            yield suite._replace(
                name=re.sub(r"^(?![A-Za-z])|[^\w-]+", "x", folder.rpartition("/")[2], flags=re.ASCII),
                setup=suite.setup and f"(cd {folder} && {suite.setup})",
                runner="(?!)",  # A Makefile at the root is not taken to run it.
                variables=f"cd {folder} && {suite.variables}",
            )


def _lint_task(project: Files, suites: list[Suite]) -> dict[str, str]:
    """Return the task runner's own `lint`, if CI runs it."""
    for tool in ("make", "just", "task"):
        if re.search(rf"(?m)\b{tool} lint\s*$", project.ci or "") and project.which(tool):
            return {
                "lint": "".join(suite.variables for suite in suites if "cd " not in suite.variables) + f"{tool} lint"
            }
    return {}


def _make_target(project: Files, has_other_way: bool) -> str | None:
    if not project.which("make"):
        return None
    for target in ("test", "tests", "check"):
        if rule := re.search(rf"(?m)^(?:[\w-]+ +)*{target}(?: +[\w-]+)* *::?(?![:=]).*(\n\t.*)*", project.makefile()):
            needs_network = re.search(r"\b(tox|nox|docker|pip3? install|(uv|poetry|hatch|pipenv) run)\b", rule[0])
            return None if needs_network and has_other_way else target
    return None
