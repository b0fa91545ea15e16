"""Measuring why a task failed, and recording its class with what is to be done."""

import re
import shlex
from collections.abc import Collection
from itertools import count

from gitloop.base.errors import Refused
from gitloop.base.programs import call
from gitloop.base.text import one_line, printable
from gitloop.checks import guarded_files, pre_commit_hook, runner
from gitloop.checks.job_settings import JobSettings
from gitloop.core import scope
from gitloop.core.checks import Check
from gitloop.core.limits import exhausted
from gitloop.core.paths import matcher
from gitloop.core.records.task import Advised, Checked, Result
from gitloop.core.task import Task
from gitloop.features import failures
from gitloop.features.failures import CheckFacts, FailureFacts
from gitloop.features.fold import Feature
from gitloop.features.ledger import FeatureLedger
from gitloop.features.records import Failed, FailureClass, Node
from gitloop.ledger.runs import Stop
from gitloop.ledger.tasks import TaskLedger
from gitloop.parsing.shell_syntax import Call, calls
from gitloop.sandbox.jobs import shell
from gitloop.tasks import preflight

_ASKS: dict[FailureClass, str] = {
    "ProductBug": "Find the fault in the product and mend it. Leave the checks as they are.",
    "TestBug": "The fault is in the tests that were written. Mend them without weakening them.",
    "FlakyTest": "A check both failed and passed on the same files. Find the cause, and make it steady.",
    "DependencyFailure": "A change to the dependencies broke the set-up or a check. Mend that.",
    "EnvFailure": "Something that the checks need was missing twice. If the project should provide it, add it.",
}


def record(ledger: FeatureLedger, member: TaskLedger, node: Node | None, stopping: Stop) -> None:
    """Find out why the task of `member` failed, and record that on the feature. `node` is None for the head."""
    with member.hold("diagnose"):
        task = member.load()
        facts = _measure(JobSettings.of(member, task, stopping), task)._replace(objection=_objection(task))
    feature = ledger.load()
    failure = failures.classify(facts)
    previous = next((past.event.failure for past in reversed(feature.failures) if past.event.task == task.name), None)
    remedy = failures.remedy(failure, previous)
    draft = _draft(feature, node or _whole(feature, task), failure, facts) if remedy == "draft" else None
    lines = tuple(printable(line)[:2000] for line in facts.lines)
    failed = Failed(
        node=node.id if node else "",
        task=task.name,
        at=task.history[-1].entry.oid,
        failure=failure,
        facts=lines,
        remedy=remedy,
        draft=draft,
    )
    ledger.append(failed)
    member.project.say(f"{task.name}: {failure}: {one_line(lines[0], 200)}")


def _objection(task: Task) -> str:
    audits = [step.entry.event for step in task.history if isinstance(step.entry.event, Advised)]
    if not audits or audits[-1].decision != "REWORK":
        return ""
    return f"{audits[-1].agent} last objected: {one_line(' '.join(audits[-1].reason.split()), 500)}"


def _measure(settings: JobSettings, task: Task) -> FailureFacts:
    last = task.last_round
    checked = task.checked
    said = one_line(task.reason, 500)
    if task.advice and task.advice.decision == "BLOCKED":
        return FailureFacts("audit", f"{task.advice.agent} blocked it: {one_line(task.advice.reason, 500)}")
    if task.state == "needs-review" and checked and (flaky := _flaky(checked)):
        return FailureFacts("check", checks=flaky)
    if task.state == "needs-review":
        return FailureFacts("review", said)
    if task.state == "blocked":
        return FailureFacts("worker", said, worker="blocked")
    if task.state == "failed" and last and last.outcome not in ("done", "in_progress"):
        return FailureFacts("worker", said, worker=last.outcome)
    if environment := _environment(settings, task):
        return environment
    if task.state == "verify-failed" and checked and checked.verdict == "verify-failed":
        return _of_verdict(settings, task, checked)
    if spent := exhausted(task):
        return FailureFacts("limit", spent[0])
    return FailureFacts("no-change" if last and task.commit == task.base else "other", said)


def _flaky(checked: Checked) -> list[CheckFacts]:
    """Return the checks that passed only on their second try, if those are all that needs review."""
    flaky = [result for result in checked.trial.results if result.flaky] if checked.trial else []
    found = [CheckFacts(result.command, "failed", "passed", on_base="steady", from_packet=False) for result in flaky]
    return found if len(found) == len(checked.test_changes) else []


def _environment(settings: JobSettings, task: Task) -> FailureFacts | None:
    """Return the facts of a failure that came from a missing program or from setup, or None if it did not."""
    try:
        preflight.require_programs(settings.project, task)
    except Refused as error:
        return FailureFacts("preflight", error.message)
    if settings.policy.setup:
        for commit in dict.fromkeys((task.base, task.commit)):
            try:
                runner.require_setup(settings, commit)
            except runner.SetupFailed as error:
                changed = commit != task.base
                where = "with the change, and works on the base" if changed else "on the base"
                return FailureFacts("setup", f"{error.run.outcome} {where}", setup_works_on_base=changed)
    if task.last_round is None and task.checked is None:
        return FailureFacts("preflight", one_line(task.reason, 500))
    return None


def _of_verdict(settings: JobSettings, task: Task, checked: Checked) -> FailureFacts:
    store = settings.project.store
    said = one_line(checked.reason, 500)
    changed = list(store.changes(store.tree(checked.base), store.tree(checked.commit)))
    if scope.out_of_scope(task, changed):
        return FailureFacts("scope", said)
    if checked.withheld:
        return FailureFacts("screening", said)
    if checked.problems:
        return FailureFacts("other" if changed else "no-change", said)
    found = [_of_check(settings, task, result) for result in checked.failed]
    if all(map(guarded_files.is_test, changed)):
        return FailureFacts("check", checks=found, only="tests")
    if all(map(matcher(guarded_files.SETUP_INPUTS), changed)):
        return FailureFacts("check", checks=found, only="manifests")
    return FailureFacts("check", checks=found)


def _of_check(settings: JobSettings, task: Task, result: Result) -> CheckFacts:
    hook = pre_commit_hook.find(settings.project, task.base).get(result.name)
    wanted = {result.name: hook or Check(result.command)}
    rerun = runner.run_all(settings, task.commit, wanted, fresh=True)[result.name].outcome
    on_base = runner.run_all(settings, task.base, wanted, fresh=True)[result.name].outcome
    return CheckFacts(
        line=result.command,
        outcome=result.outcome,
        rerun=rerun,
        on_base=on_base,
        from_packet=result.command in task.started.checks,
        missing=_missing_programs(result.command) if rerun in failures.NOT_STARTED else (),
    )


def _missing_programs(line: str) -> tuple[str, ...]:
    # A path may be what the task was to make; a bare name is for the machine to have.
    names = dict.fromkeys(found.path for found in calls(line) if isinstance(found, Call) and "/" not in found.path)
    return tuple(name for name in names if call(shell(f"command -v {shlex.quote(name)}")).returncode)


def _whole(feature: Feature, task: Task) -> Node:
    """Return the feature's head as a node.

    Any task may have broken another's check, so a fix may go wherever one of them could.
    """
    nodes = [part.node for part in feature.parts.values()]
    failed = {result.command for result in task.checked.failed} if task.checked else set()
    commands = {command.line: command for command in feature.commands if command.line in failed}
    allowed = [path for node in nodes for path in node.allowed] if all(node.allowed for node in nodes) else []
    return Node(
        id="head",
        title="Make the feature pass as a whole",
        priority="P0",
        allowed=tuple(dict.fromkeys(allowed)),
        forbidden=tuple(path for path in nodes[0].forbidden if all(path in node.forbidden for node in nodes)),
        commands=tuple(command.model_copy(update={"required": True}) for command in commands.values()),
    )


def _draft(feature: Feature, node: Node, failure: FailureClass, facts: FailureFacts) -> Node:
    """Return a follow-up to `node`. It has the same paths and checks, so that it is never a way to an easier test."""
    found = "\n".join(f"- {printable(line)[:2000]}" for line in facts.lines[:10])
    asked = f"This follows up a failure ({failure}), and begins with that attempt's work. {_ASKS[failure]}"
    description = "\n\n".join(filter(None, (node.description[:50_000], asked, found)))
    return node.model_copy(update={"id": _fresh_id(node.id, feature.parts), "description": description})


def _fresh_id(failed: str, taken: Collection[str]) -> str:
    found = re.fullmatch(r"(.+)-fix(\d{1,4})", failed)
    stem, last = (found[1], int(found[2])) if found else (failed, 0)
    names = (f"{stem[:55]}-fix{number}" for number in count(last + 1))
    return next(name for name in names if name not in taken)
