"""A runner's own report of its tests: from our pytest plugin, or as JUnit XML. It is surer than what is printed."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gitloop.base.files import delete
from gitloop.base.places import shipped
from gitloop.checks.test_output import MOST_NAMES
from gitloop.core.checks import Check
from gitloop.core.test_results import RAN, SET_ASIDE, Results, count
from gitloop.worktrees.screening import read_untrusted

PLUGIN = shipped("templates/pytest")
_LARGEST = 64 << 20
_JUNIT = [
    f"{module}{place}.xml"
    for module in ("", "*/")
    for place in ("junit*", "target/*-reports/TEST-*", "build/test-results/*/*", "test-results/*", "reports/junit*")
]


class Reported(NamedTuple):
    tests: Results
    # Our plugin named every test, and they ran in the order that it was asked for.
    ordered: bool = False
    # The tests that it moved left something changed.
    left_state: bool = False


def ask_pytest(
    folder: Path, root: Path, check: Check, unwanted: Sequence[str], env: Mapping[str, str]
) -> dict[str, str]:
    """Leave a check's wishes in `folder`, and return the variables with which a pytest finds them."""
    delete(folder)
    folder.mkdir(parents=True)
    wishes = {"root": str(root), "last": check.last, "only": check.only, "unwanted": unwanted}
    (folder / "wishes.json").write_text(json.dumps(wishes))
    paths = filter(None, (env.get("PYTHONPATH"), str(PLUGIN)))
    return {"PYTHONPATH": os.pathsep.join(paths), "GIT_LOOP_PYTEST": str(folder)}


def read(folder: Path, root: Path, printed: Results, since: float) -> Reported:
    """Return the tests of a run that began at `since`. A failure counts whether it was printed or reported."""
    named, ordered, left_state = _from_plugin(folder / "report.jsonl")
    of_pytest = {key: outcome for key, outcome in printed.items() if key.startswith("pytest:")}
    if ordered is not None and len(named) >= sum(outcome in (*RAN, *SET_ASIDE) for outcome in of_pytest.values()):
        kept = {
            key: outcome
            for key, outcome in printed.items()
            if key not in of_pytest or outcome not in ("passed", *SET_ASIDE)
        }
        failed = {key: outcome for key, outcome in kept.items() if outcome == "failed"}
        return Reported(kept | named | failed | {"pytest:": "0 ran, 0 skipped"}, ordered, left_state)
    if {"passed", "failed"}.isdisjoint(printed.values()):
        named = dict(_from_junit(root, since))
        if named and count(named).ran >= count(printed).ran:
            return Reported({key: outcome for key, outcome in printed.items() if not key.endswith(":")} | named)
    failed = {key: outcome for key, outcome in named.items() if outcome == "failed"}
    return Reported(printed | failed, left_state=left_state)


def _from_plugin(report: Path) -> tuple[Results, bool | None, bool]:
    named: Results = {}
    left_state = False
    orders = set()
    for line in _content(report).splitlines():
        with suppress(ValueError, RecursionError):
            match json.loads(line):
                case {"ordered": bool(ordered)}:
                    orders.add(ordered)
                case {"left_state": True}:
                    left_state = True
                case {"test": str(name), "outcome": "passed" | "failed" | "skipped" | "xfailed" as outcome}:
                    earlier = named.get(key := f"pytest:{name}")
                    if len(named) < MOST_NAMES and (outcome == "failed" or earlier not in RAN):
                        named[key] = outcome
    return named, all(orders) if orders else None, left_state


def _from_junit(root: Path, since: float) -> Iterator[tuple[str, str]]:
    for file in sorted(file for pattern in _JUNIT for file in root.glob(pattern)):
        if file.resolve().is_relative_to(root.resolve()) and file.lstat().st_mtime >= since:
            from xml.etree import ElementTree

            with suppress(ElementTree.ParseError, ValueError, LookupError):
                for case in ElementTree.fromstring(_content(file)).iter("testcase"):
                    tags = {child.tag for child in case}
                    outcome = "failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"
                    yield f"junit:{case.get('classname', '')}.{case.get('name', '')}", outcome


def _content(file: Path) -> bytes:
    return read_untrusted(file, _LARGEST) or b""
