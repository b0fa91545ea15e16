"""The pack that an auditor reads."""

import re
from collections.abc import Iterator
from typing import Any

from gitloop.model import guarded
from gitloop.model import records as r
from gitloop.model.errors import Refused
from gitloop.model.paths import matcher
from gitloop.model.progress import next_command
from gitloop.model.task import Task
from gitloop.model.text import listing, printable, tail
from gitloop.repo.diffs import changed_files, diff
from gitloop.repo.project import Project
from gitloop.repo.store import GITLINK, Change
from gitloop.repo.tasks import TaskLedger
from gitloop.workflows import status

Pack = dict[str, Any]


def build(project: Project, name: str, *, for_person: bool = True) -> Pack:
    """With `for_person`, the checkpoint is noted as shown, and `accept` refuses any later one."""
    ledger = TaskLedger.named(project, name)
    task, store = ledger.load(), project.store
    checked = task.checked
    if task.commit == task.base and checked is None:
        raise Refused(f"{name} has no checkpoint to audit yet", status.of_task(ledger, task)["next_command"])
    ledger.evidence.require(checked.evidence if checked else ())
    changes = store.changes(store.tree(task.base), store.tree(task.commit))
    old_tests = [path for path, change in changes.items() if change.old and guarded.is_test(path)]
    patches = re.split(r"(?m)^(?=diff --git )", project.redactor.text(diff(project, task.base, task.commit)))
    first = {f"diff --git a/{path} " for path in old_tests}
    patches.sort(key=lambda patch: patch[: patch.find(" b/") + 1] not in first)
    report = task.last_round.report if task.last_round else None
    earlier = _last_audited(project, task)
    pack = status.of_task(ledger, task) | {
        "brief": task.started.brief,
        "verdict": checked.verdict if checked else None,
        "manifest": checked.manifest if checked else None,
        "evidence": [f"{ledger.evidence.ref}:{file.path}" for file in (checked.evidence if checked else ())],
        "problems": checked.problems if checked else (),
        "test_changes": checked.test_changes if checked else (),
        "changed_tests": old_tests,
        "new_tests_fail_on_base": checked.new_tests_fail_on_base if checked else None,
        "checks_as_base": [each.model_dump(exclude={"log"}) for each in checked.as_base.results]
        if checked and checked.as_base
        else [],
        "failures": {each.name: tail(ledger.evidence.text(checked.evidence, each.log), 20) for each in checked.failed}
        if checked
        else {},
        "claims": report.model_dump() if report else None,
        "flags": [printable(flag) for flag in _flags(project, task, changes, patches)],
        "files": changed_files(changes).splitlines(),
        "advice": task.advice.model_dump(include={"agent", "decision", "reason"}) if task.advice else None,
        "last_audited": earlier,
        "since_last_audit": project.redactor.text(diff(project, earlier, task.commit)) if earlier else None,
        "diff": "".join(patches),
        "accept_command": _accept_command(ledger, task),
    }
    if for_person:
        if earlier:
            project.remember(f"run/{name}/shown-before", earlier)
        project.remember(f"run/{name}/shown", task.commit)
    return pack


def _last_audited(project: Project, task: Task) -> str | None:
    decided = [event.commit for step in task.steps if isinstance(event := step.entry.event, r.Decided | r.Advised)]
    shown = [project.recall(f"run/{task.name}/{each}") for each in ("shown", "shown-before")]
    earlier = (each for each in (*shown, *reversed(decided)) if each and each not in (task.commit, task.base))
    return next(filter(project.store.has, earlier), None)


def _flags(project: Project, task: Task, changes: dict[str, Change], patches: list[str]) -> Iterator[str]:
    store, checked = project.store, task.checked
    is_guarded = matcher((*guarded.DEFAULT_GUARDED, *project.policy.guarded))
    pairs = changes.items()
    added = [
        each
        for path, (old, new) in pairs
        for each in guarded.new_dependencies(path, store.content(old), store.content(new))
    ]
    rounds = [event for step in task.steps if isinstance(event := step.entry.event, r.RoundEnded)]
    enforced = [each.enforced for each in rounds] + [checked.trial.enforced if checked and checked.trial else ""]
    claimed = (
        {each.path for each in report.changes} if task.last_round and (report := task.last_round.report) else set()
    )
    flags = {
        "guarded files": list(filter(is_guarded, changes)),
        "new dependencies": added,
        "binary files": re.findall(r"(?m)^Binary files .* and (?:b/)?(.*) differ$", "".join(patches)),
        "mode changes": [
            f"{path} ({old.mode} to {new.mode})" for path, (old, new) in pairs if old and new and old.mode != new.mode
        ],
        "symlinks and submodules": [path for path, (_, new) in pairs if new and new.mode in ("120000", GITLINK)],
        "flaky checks": [each.name for each in checked.trial.results if each.flaky]
        if checked and checked.trial
        else [],
        "changed but not in the worker's report": sorted(changes.keys() - claimed) if claimed else [],
        "in the worker's report but not changed": sorted(claimed - changes.keys()),
    }
    yield from (f"{label}: {listing(items)}" for label, items in flags.items() if items)
    if any(line.lower().startswith("no sandbox") for line in enforced):
        yield "no sandbox: the worker or the checks ran unconfined"
    if task.worker.network:
        yield "network: the worker and the checks could reach it"


def _accept_command(ledger: TaskLedger, task: Task) -> str:
    checked, state = task.checked, ledger.state(task)
    if checked is None or state not in ("verified", "needs-review"):
        return next_command(task, state)
    allow = " --allow-test-changes" if checked.test_changes else ""
    return f"git loop accept {task.name} --commit {task.commit[:12]}{allow} --land"


def sections(pack: Pack) -> Iterator[tuple[str, list[str] | str]]:
    """The pack in reading order: a title, then lines or a diff."""

    def results(key: str, note: str = "") -> list[str]:
        return [
            f"{c['name']}{note}: {c['outcome']}{', flaky' * c['flaky']} ({c['seconds']:.1f} s): {c['command']}"
            for c in pack[key]
        ]

    yield "Goal", pack["goal"].splitlines()
    yield "Brief", pack["brief"].splitlines()
    bites = {
        True: ["the new tests fail without the change"],
        False: ["the new tests also pass without the change"],
        None: [],
    }
    measured = [*pack["problems"], *results("checks"), *results("checks_as_base", ", with the base's tests")]
    yield "Measured", [*(measured or ["no check ran"]), *bites[pack["new_tests_fail_on_base"]]]
    for name, log in pack["failures"].items():
        yield f"Log of {name}", log.splitlines()
    yield (
        "Needs your judgement",
        [*pack["test_changes"], *([f"override: {pack['override']}"] if pack["override"] else [])],
    )
    claims = pack["claims"] or {}
    said = [
        *claims.get("summary", "").splitlines(),
        *(f"ran {each['command']}: {each['result']}" for each in claims.get("tests", ())),
    ]
    lists = {"unfinished": "unfinished", "risks": "risk", "manual_checks": "check by hand"}
    yield (
        "The worker claims",
        said + [f"{label}: {each}" for key, label in lists.items() for each in claims.get(key, ())],
    )
    if advice := pack["advice"]:
        yield f"{advice['agent']} advises {advice['decision']}", advice["reason"].splitlines() or ["no findings"]
    yield "Flags", pack["flags"]
    yield "Files", pack["files"]
    if pack["since_last_audit"]:
        yield f"Since the last audit, of {pack['last_audited'][:7]}", pack["since_last_audit"]
    yield "Diff" + ", existing tests first" * bool(pack["changed_tests"]), pack["diff"]


def headline(pack: Pack) -> str:
    cost = f", ${pack['cost']:.2f}" if pack["cost"] else ""
    spent = (
        f"{pack['agent']}: {pack['rounds']} round{'s' * (pack['rounds'] != 1)}, {pack['tokens']:,} tokens{cost}"
        if pack["rounds"]
        else "by hand"
    )
    return f"{pack['name']}: {pack['state']} at {(pack['commit'] or pack['base'])[:7]}, for {pack['target']} ({spent})"


def markdown(pack: Pack) -> str:
    """Everyone's words go in fences, so that none can pose as a heading, a link or a decision."""
    parts = [f"# {headline(pack)}"]
    for title, body in sections(pack):
        if text := printable(body if isinstance(body, str) else "\n".join(body)).rstrip():
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            parts.append(f"## {title}\n\n{fence}{'diff' if isinstance(body, str) else 'text'}\n{text}\n{fence}")
    return "\n\n".join([*parts, f"`{pack['accept_command']}`"]) + "\n"
