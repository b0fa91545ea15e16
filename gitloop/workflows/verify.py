"""Judging a checkpoint. Every verdict, on an agent's work or a person's, is reached here."""

import re
from collections.abc import Callable, Iterator, Sequence

from gitloop.base.errors import Refused
from gitloop.base.text import listing, printable
from gitloop.core.paths import outside
from gitloop.core.records import Checked, Trial, Verdict
from gitloop.core.task import Task
from gitloop.model.progress import next_command, open_round
from gitloop.model.testnames import failing
from gitloop.repo import checkpoints, screening
from gitloop.repo.checkpoints import Checkpoint
from gitloop.repo.diffs import changed_files, diff
from gitloop.repo.evidence import Bundle
from gitloop.repo.passes import Run
from gitloop.repo.project import Project
from gitloop.repo.store import Change
from gitloop.repo.tasks import TaskLedger
from gitloop.repo.worktrees import Worktree
from gitloop.workflows import checks, goalposts, hookcheck
from gitloop.workflows.confinement import Terms
from gitloop.workflows.guards import require_approved, require_unfinished
from gitloop.workflows.ranges import own_commits


def verify(project: Project, name: str, *, fresh: bool = False, drop_feedback: bool = False) -> Task:
    """Checkpoint the work as it is, and judge it. Feedback counts as delivered if a person did that work."""
    ledger = TaskLedger.named(project, name)
    with ledger.hold("verify"):
        task = ledger.load()
        require_unfinished(task, landed_is_fine=True)
        if task.state == "landed":
            return task
        require_approved(task)
        course = task.course
        if course and course.kind == "stages" and (left := course.lacks((task.base, task.commit))):
            raise Refused(f"{name} cannot be verified yet: {left}", next_command(task, "stalled"))
        for text in task.feedback.values():
            project.say(f"{name}: feedback: {text}")
        checkpoint, adopted = _current_work(project, task)
        if not fresh and _stands(ledger, task, checkpoint):
            return task
        by_person = not task.staffed or (checkpoint.commit != task.commit and not open_round(task))
        delivered = list(task.feedback) if by_person or drop_feedback else []
        if task.feedback and not delivered:
            project.say(
                f"{name}: its worker has not seen that; to go on without: git loop verify {name} --drop-feedback"
            )
        return judge(ledger, task, checkpoint, adopted=adopted, delivered=delivered, fresh=fresh)


def _current_work(project: Project, task: Task) -> tuple[Checkpoint, bool]:
    """The checkpoint to judge, and whether it is a person's own commits, which land as they are."""
    worktree = Worktree(project, task.name)
    adopted = bool(task.checked and task.checked.adopted)
    follows = project.store.ref(f"refs/heads/{task.started.follows}") if task.started.follows else None
    if worktree.exists or not (follows or adopted):
        checkpoint = checkpoints.take(worktree, task, by_agent=False)
        return checkpoint, adopted and checkpoint.commit == task.commit
    if follows and follows != task.commit:
        return own_commits(project, follows, task.started.target), True
    return Checkpoint(task.base, task.commit), True


def _stands(ledger: TaskLedger, task: Task, checkpoint: Checkpoint) -> bool:
    """Whether judging again could only repeat the last verdict. A need for review may have had a passing cause."""
    project, store, last = ledger.project, ledger.project.store, task.checked
    if last is None or last.trial is None or task.state not in ("verified", "accepted"):
        return False
    if (checkpoint.base, checkpoint.commit) != (last.base, last.commit) or checkpoint.withheld:
        return False
    if task.started.skills:
        from gitloop.workflows import research

        if research.faults(project, task):
            return False
    under = next(step.entry.record.policy for step in task.steps if step.entry.event is last)
    if under != project.trust.tip or ledger.evidence.faults(last.evidence):
        return False
    changes = store.changes(store.tree(last.base), store.tree(last.commit))
    wanted = _applicable(project, task, changes) | hookcheck.find(project, last.base)
    terms = Terms.of(ledger, task)
    return all(name in task.waived or checks.known_to_pass(terms, last.commit, each) for name, each in wanted.items())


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
    terms = Terms.of(ledger, task, stopping)
    problems = [*checkpoint.withheld, *_trespasses(project, task, changes)]
    if task.course:
        from gitloop.workflows import course, stage_work, steps

        course.require_permitted(project, task)
        if task.course.missing((base, commit)):
            if task.course.kind == "stages":
                return stage_work.judge(ledger, task, checkpoint, problems)
            return steps.judge(ledger, task, terms, checkpoint, problems, delivered)

    bundle = Bundle(project, "verify")
    bundle.add("changed-files.txt", changed_files(changes) or "none\n")
    bundle.add("diff.patch", diff(project, base, commit) or "no change\n")
    problems += _omissions(project, task, commit, bundle)
    if not changes and not adopted and not problems:
        problems.append("nothing was changed")
    if not adopted and (built := screening.build_output(project, base, commit, changes)):
        problems.append(f"build output is part of the change: delete {listing(built)}")

    wanted = _applicable(project, task, changes)
    trial, as_base, found = None, None, goalposts.Findings()
    if not problems:
        try:
            trial, as_base, found = _measure(terms, checkpoint, changes, wanted, bundle, fresh)
        except checks.SetupFailed as error:
            checks.require_setup(terms, base)
            problems.append(f"setup works on the base, but with this change {error.message}")

    verdict: Verdict = "verified"
    if problems or (trial and trial.failed):
        verdict = "verify-failed"
    elif found.test_changes or not wanted:
        verdict = "needs-review"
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


def _applicable(project: Project, task: Task, changes: dict[str, Change]) -> dict[str, checks.Check]:
    own = [*task.started.checks, *(task.course.closing_checks if task.course else ())]
    return checks.applicable(project.policy, own, changes)


def _measure(
    terms: Terms,
    checkpoint: Checkpoint,
    changes: dict[str, Change],
    wanted: dict[str, checks.Check],
    bundle: Bundle,
    fresh: bool,
) -> tuple[Trial, Trial | None, goalposts.Findings]:
    """The checks on the checkpoint, the same with the base's guarded files, and what a person must look at."""
    project, base, commit = terms.project, checkpoint.base, checkpoint.commit
    wanted = wanted | hookcheck.find(project, base)
    if wanted:
        project.say(f"{terms.name}: checking {commit[:7]}: {listing(wanted)}")
    runs = checks.run_all(terms, commit, wanted, fresh=fresh)
    hook = hookcheck.NAME
    excuse = hookcheck.excuse(terms, base, changes, wanted[hook], runs[hook]) if hook in wanted else None
    if excuse:
        bundle.add("checks/hook-could-not-run.log", runs.pop(hook).log)
        del wanted[hook]
    found = goalposts.inspect(terms, base, commit, wanted, runs) if wanted else goalposts.Findings()
    if excuse:
        found = found._replace(test_changes=(*found.test_changes, excuse))
    for name, on_base in found.red_on_base.items():
        news = _news_of_base(runs[name], on_base)
        project.say(f"{terms.name}: check {name} {news}")
        # The log is what the worker, the pack and `verify` all show.
        runs[name] = runs[name]._replace(log=f"{runs[name].log.rstrip()}\ngit loop: this check {news}")
    trial = checks.trial(project, commit, wanted, runs, bundle)
    if found.restored and found.runs:
        return trial, checks.trial(project, found.restored, wanted, found.runs, bundle, "checks-as-base"), found
    return trial, None, found


def _news_of_base(ran: Run, on_base: Run) -> str:
    before = set(failing(on_base.tests))
    anew = [name for name in failing(ran.tests) if before and name not in before]
    return f"fails on the base too ({on_base.outcome})" + (f", but these do not: {listing(anew, 20)}" if anew else "")


def _owed(task: Task) -> list[str]:
    """The files that its skills require. They are always in scope."""
    return [path for each in task.started.skills for path in each.requires]


def _trespasses(project: Project, task: Task, changes: dict[str, Change]) -> Iterator[str]:
    """What no checkpoint may have, finished or not."""
    store, owed = project.store, _owed(task)
    paths = [path for path in changes if path not in owed]
    if strays := outside(task.started.scope, paths):
        remedy = "delete" if all(changes[path].old is None for path in strays) else "undo"
        yield f"out of scope: {listing(strays, 20)} (the scope is {listing(task.started.scope)}); {remedy} that"
    elif task.course and (strays := task.course.forbids(paths)):
        yield f"no stage may write {listing(strays, 20)}"
    for path, change in changes.items() if task.conflicts else ():
        if printable(path) in task.conflicts and re.search(rb"(?m)^(<{7}|>{7}) ", store.content(change.new) or b""):
            yield f"{path} still has conflict markers"


def _omissions(project: Project, task: Task, commit: str, bundle: Bundle) -> Iterator[str]:
    """What the finished work must have, and lacks."""
    store, tree = project.store, project.store.tree(commit)
    if task.started.skills:
        from gitloop.workflows import research

        yield from research.problems(project, task, commit)
    for path in dict.fromkeys([*task.started.require, *_owed(task)]):
        item = store.item(tree, path)
        content = store.content(item) if item and item.mode.startswith("100") else None
        text = (content or b"").decode("utf-8-sig", "replace")
        if content is None or not text.strip():
            yield f"the required file {path} is {'missing' if content is None else 'empty'}"
        elif re.search(r"(?im)^[ \t]*MISSING:", text):
            yield f"the required file {path} has a line that starts with MISSING:"
        else:
            bundle.add(f"required/{path}", content)
