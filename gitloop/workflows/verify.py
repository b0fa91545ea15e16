"""Judging a checkpoint. Every verdict, on an agent's work or a person's, is reached here."""

import hashlib
import re
import shlex
from collections.abc import Callable, Iterator, Sequence

from gitloop.model.paths import outside
from gitloop.model.records import Checked, Verdict
from gitloop.model.task import Task
from gitloop.model.text import listing, printable
from gitloop.repo import checkpoints, hooks
from gitloop.repo.checkpoints import Checkpoint
from gitloop.repo.diffs import changed_files, diff
from gitloop.repo.evidence import Bundle
from gitloop.repo.project import Project
from gitloop.repo.store import Change
from gitloop.repo.tasks import TaskLedger
from gitloop.repo.worktrees import Worktree
from gitloop.workflows import checks, goalposts
from gitloop.workflows.confinement import Terms
from gitloop.workflows.guards import require_unfinished
from gitloop.workflows.ranges import own_commits


def verify(project: Project, name: str, *, fresh: bool = False) -> Task:
    """Checkpoint the work as it is, and judge it. The person at the keyboard is the worker, and gets the feedback."""
    ledger = TaskLedger.named(project, name)
    with ledger.hold("verify"):
        task = ledger.load()
        require_unfinished(task, landed_is_fine=True)
        if task.state == "landed":
            return task
        for text in task.feedback.values():
            project.say(f"{name}: feedback: {text}")
        worktree, last = Worktree(project, name), task.checked
        follows = project.store.ref(f"refs/heads/{task.started.follows}") if task.started.follows else None
        if worktree.exists or not (follows or (last and last.adopted)):
            checkpoint = checkpoints.take(worktree, task, by_agent=False)
            adopted = bool(last and last.adopted and checkpoint.commit == last.commit)
        else:
            adopted = True
            moved_on = follows and follows != task.commit
            checkpoint = (
                own_commits(project, str(follows), task.started.target)
                if moved_on
                else Checkpoint(task.base, task.commit)
            )
        if not fresh and _stands(ledger, task, checkpoint):
            return task
        return judge(ledger, task, checkpoint, adopted=adopted, delivered=list(task.feedback), fresh=fresh)


def _stands(ledger: TaskLedger, task: Task, checkpoint: Checkpoint) -> bool:
    last = task.checked
    return (
        last is not None
        and task.state in ("verified", "needs-review", "accepted")
        and checkpoint[:3] == (last.base, last.commit, ())
        and (last.trial is None or last.trial.suite == ledger.project.policy.suite)
        and not ledger.evidence.faults(last.evidence)
    )


def judge(
    ledger: TaskLedger,
    task: Task,
    checkpoint: Checkpoint,
    *,
    adopted: bool = False,
    delivered: Sequence[str] = (),
    fresh: bool = False,
    stopping: Callable[[], bool] = lambda: False,
) -> Task:
    project, store = ledger.project, ledger.project.store
    base, commit = checkpoint.base, checkpoint.commit
    changes = store.changes(store.tree(base), store.tree(commit))
    bundle = Bundle(project, "verify")
    bundle.add("changed-files.txt", changed_files(changes) or "none\n")
    bundle.add("diff.patch", diff(project, base, commit) or "no change\n")
    problems = [*checkpoint.withheld, *_problems(project, task, commit, changes, bundle)]
    if not changes and not adopted and not problems:
        problems.append("nothing was changed")

    wanted = checks.applicable(project.policy, task.started.checks, changes)
    trial = as_base = None
    found = goalposts.Findings()
    if not problems:
        terms = Terms.of(ledger, task, stopping)
        everything = wanted | _hook(project, base)
        if everything:
            project.say(f"{task.name}: checking {commit[:7]}: {listing(everything)}")
        try:
            runs = checks.run_all(terms, commit, everything, fresh=fresh)
        except checks.SetupFailed as error:
            checks.run(terms, base, checks.Check("true"))  # If it fails on the base too, the worker is not to blame.
            problems.append(f"setup works on the base, but with this change {error.message}")
        else:
            trial = checks.trial(project, commit, everything, runs, bundle)
            if passed := {name: check for name, check in wanted.items() if runs[name].outcome == "passed"}:
                found = goalposts.inspect(terms, base, commit, passed, runs)
            if found.restored:
                as_base = checks.trial(project, found.restored, wanted, found.runs, bundle, "checks-as-base")

    failed = problems or (trial and trial.failed)
    verdict: Verdict = "verify-failed" if failed else "needs-review" if found.test_changes or not wanted else "verified"
    last_round = task.last_round.evidence if task.last_round else ()
    checked = Checked(
        base=base,
        commit=commit,
        verdict=verdict,
        problems=tuple(map(printable, problems)),
        test_changes=found.test_changes,
        new_tests_fail_on_base=found.new_tests_fail_on_base,
        trial=trial,
        as_base=as_base,
        adopted=adopted,
        delivered=tuple(delivered),
        evidence=tuple(file for file in last_round if file in task.manifest),
    )
    return ledger.append(checked, bundle)


def _problems(project: Project, task: Task, commit: str, changes: dict[str, Change], bundle: Bundle) -> Iterator[str]:
    store, tree = project.store, project.store.tree(commit)
    if strays := outside(task.started.scope, list(changes)):
        yield f"out of scope: {listing(strays, 20)} (the scope is {listing(task.started.scope)})"
    for path, change in changes.items() if task.conflicts else ():
        if printable(path) in task.conflicts and re.search(rb"(?m)^(<{7}|>{7}) ", store.content(change.new) or b""):
            yield f"{path} still has conflict markers"
    for path in task.started.require:
        item = store.item(tree, path)
        content = store.content(item) if item and item.mode.startswith("100") else None
        text = (content or b"").decode("utf-8-sig", "replace")
        if content is None or not text.strip():
            yield f"the required file {path} is {'missing' if content is None else 'empty'}"
        elif re.search(r"(?im)^[ \t]*MISSING:", text):
            yield f"the required file {path} has a line that starts with MISSING:"
        else:
            bundle.add(f"required/{path}", content)


def _hook(project: Project, base: str) -> dict[str, checks.Check]:
    """Our commits run no hooks, so the repository's own pre-commit hook runs as a check."""
    hook = hooks.users_hook(project, "pre-commit")
    if hook is None:
        return {}
    edition = hashlib.sha256(hook.read_bytes()).hexdigest()[:12]
    return {"hook:pre-commit": checks.Check(f"{shlex.quote(str(hook))} # {edition}", staged_on=base)}
