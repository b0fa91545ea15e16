"""Judging a checkpoint. Every verdict, on an agent's work or a person's, is reached here."""

from gitloop.base.text import listing, printable
from gitloop.checks import pre_commit_hook, runner
from gitloop.checks.job_settings import JobSettings
from gitloop.core import sharing, tested, verdict
from gitloop.core.checks import applicable, waived
from gitloop.core.limits import open_round
from gitloop.core.records.task import Checked, Moved
from gitloop.core.task import Task
from gitloop.gate.owners import owners_of
from gitloop.gate.ranges import own_commits
from gitloop.git.diffs import changed_files, diff
from gitloop.ledger.evidence import Bundle
from gitloop.ledger.project import Project
from gitloop.ledger.runs import Stop, never
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks import authorship, extensions, faults
from gitloop.tasks.guards import require_adoptable, require_approved, require_unfinished
from gitloop.tasks.measure import Measured, measure
from gitloop.worktrees import checkpoints, kept_commits, screening
from gitloop.worktrees.checkpoints import Checkpoint
from gitloop.worktrees.worktree import Worktree


def verify(project: Project, name: str, *, fresh: bool = False, drop_feedback: bool = False) -> Task:
    """Checkpoint the work as it is, and judge it. Feedback counts as delivered if a person did that work."""
    ledger = TaskLedger.named(project, name)
    with ledger.hold("verify"):
        task = ledger.load()
        require_unfinished(task, landed_is_fine=True)
        if task.state == "landed":
            return task
        require_approved(task)
        for extension in extensions.of(project, task):
            extension.require_verifiable(task)
        checkpoint, adopted = _current_work(project, task)
        for text in _open_feedback(project, task, checkpoint):
            project.say(f"{name}: feedback: {text}")
        if not fresh and _verdict_holds(ledger, task, checkpoint):
            return task
        by_person = not task.staffed or (checkpoint.commit != task.commit and not open_round(task))
        if task.feedback and drop_feedback and not by_person:
            project.consent.require(act="sets feedback aside")
        answered = by_person or drop_feedback
        if task.feedback and not answered:
            project.say(
                f"{name}: its worker has not seen that; to go on without: git loop verify {name} --drop-feedback"
            )
        return judge(ledger, task, checkpoint, adopted=adopted, answered=answered, fresh=fresh)


def _open_feedback(project: Project, task: Task, checkpoint: Checkpoint) -> list[str]:
    """Return the undelivered feedback, less the call to resolve a conflict that `checkpoint` has resolved."""
    store, feedback = project.store, dict(task.feedback)
    if task.conflicts and checkpoint.commit != task.commit:
        changes = store.changes(store.tree(checkpoint.base), store.tree(checkpoint.commit))
        if not any(faults.with_markers(project, task, changes)):
            for entry, _, _ in task.history:
                if isinstance(entry.event, Moved) and entry.event.conflicts:
                    feedback.pop(entry.oid, None)
    return list(feedback.values())


def _current_work(project: Project, task: Task) -> tuple[Checkpoint, bool]:
    """Return the checkpoint to judge, and True if it is a person's own commits, which land as they are."""
    worktree = Worktree(project, task.name)
    adopted = bool(task.checked and task.checked.adopted)
    follows = project.store.ref(f"refs/heads/{task.started.follows}") if task.started.follows else None
    if worktree.exists or not (follows or adopted):
        checkpoint = checkpoints.take(worktree, task, by_agent=False)
        return checkpoint, adopted and checkpoint.commit == task.commit
    if follows and follows != task.commit:
        return own_commits(project, follows, task.started.target), True
    return Checkpoint(task.base, task.commit), True


def _verdict_holds(ledger: TaskLedger, task: Task, checkpoint: Checkpoint) -> bool:
    """Return True if the stored verdict still holds, so that the checks need not run again.

    A need for review never holds, since its cause may have passed.
    """
    project, store = ledger.project, ledger.project.store
    last = task.checked
    if last is None or last.trial is None or task.state not in ("verified", "accepted"):
        return False
    if (checkpoint.base, checkpoint.commit) != (last.base, last.commit) or checkpoint.withheld:
        return False
    if not all(extension.is_as_judged(project, task) for extension in extensions.of(project, task)):
        return False
    judged_under = next(step.entry.record.policy for step in task.history if step.entry.event is last)
    if judged_under != project.trust.tip or ledger.evidence.faults(last.evidence):
        return False
    changes = store.changes(store.tree(last.base), store.tree(last.commit))
    settings = JobSettings.of(ledger, task)._replace(base=last.base)
    excused = waived(task)
    wanted = applicable(settings.policy, [task], changes) | pre_commit_hook.find(project, last.base)
    return all(
        check.command in excused or runner.known_to_pass(settings, last.commit, check) for check in wanted.values()
    )


def judge(
    ledger: TaskLedger,
    task: Task,
    checkpoint: Checkpoint,
    *,
    adopted: bool = False,
    answered: bool = False,
    fresh: bool = False,
    stopping: Stop = never,
) -> Task:
    """Record the verdict on a checkpoint. `answered`: a person has dealt with the feedback, or set it aside."""
    if adopted:
        require_adoptable(ledger.project, task.name, checkpoint.commit, [checkpoint.base, task.base])
    settings = JobSettings.of(ledger, task, stopping)._replace(base=checkpoint.base)
    if ledger.local.commit and not settings.policy.require_tests:
        # `git loop commit` shows no audit, so nobody would read what the pieces tell.
        settings = settings._replace(policy=settings.policy.model_copy(update={"tested_seconds": 0}))
    work = _before_checks(task, checkpoint, settings, adopted=adopted, answered=answered)
    for extension in extensions.of(ledger.project, task):
        if judged := extension.judge_part(ledger, task, settings, work):
            return judged
    bundle = Bundle(ledger.project, "verify")
    return ledger.append(_assess(task, work, settings, bundle, adopted=adopted, fresh=fresh), bundle)


def foresee(task: Task, checkpoint: Checkpoint, settings: JobSettings, bundle: Bundle) -> Checked:
    """Return the verdict that a worker's files would get, and record nothing. A failing check gets no second try."""
    return _assess(task, _before_checks(task, checkpoint, settings), settings, bundle, again=False)


def _before_checks(
    task: Task, checkpoint: Checkpoint, settings: JobSettings, *, adopted: bool = False, answered: bool = False
) -> extensions.Work:
    project, store = settings.project, settings.project.store
    changes = store.changes(store.tree(checkpoint.base), store.tree(checkpoint.commit))
    problems = [*checkpoint.withheld, *faults.of_any_checkpoint(project, task, changes)]
    if not adopted:
        problems += faults.links_out(settings, checkpoint.commit, changes)
    unanswered = [] if answered or task.feedback else faults.if_as_rejected(project, task, checkpoint.commit)
    return extensions.Work(checkpoint, problems, unanswered, tuple(task.feedback) if answered else ())


def _assess(
    task: Task,
    work: extensions.Work,
    settings: JobSettings,
    bundle: Bundle,
    *,
    adopted: bool = False,
    fresh: bool = False,
    again: bool = True,
) -> Checked:
    """Return the verdict on finished work, and add its evidence to `bundle`."""
    project, store, checkpoint = settings.project, settings.project.store, work.checkpoint
    base, commit = checkpoint.base, checkpoint.commit
    changes = store.changes(store.tree(base), store.tree(commit))
    problems = [*work.problems, *work.unanswered]
    bundle.add("changed-files.txt", changed_files(changes) or "none\n")
    bundle.add("diff.patch", diff(project, base, commit) or "no change\n")
    # An owner may waive these, so the checks run in spite of them.
    missing_evidence = list(faults.of_finished_work(project, task, commit, bundle))
    if not changes and not adopted and not problems:
        problems.append("nothing was changed")
    if not adopted and (built := screening.build_output(project, base, commit, changes)):
        problems.append(f"build output is part of the change: delete {listing(built)}")

    trial, as_base, found, evidence = Measured()
    if not problems:
        try:
            wanted = applicable(settings.policy, [task], changes)
            trial, as_base, found, evidence = measure(
                settings, checkpoint, changes, wanted, bundle, fresh=fresh, again=again
            )
        except runner.SetupFailed as error:
            problems.append(runner.blame_change(settings, base, error, bundle))
            found = found._replace(obstructed=bool(error.run.wanted_hosts))

    problems += missing_evidence
    doubts = tuple(found.test_changes)
    passed_before = verdict.passed_before(task.started.checks, trial, found.on_base)
    for extension in extensions.of(project, task):
        doubts += tuple(extension.doubts(project, task, passed_before))
    if adopted:
        doubts += tuple(faults.links_out(settings, commit, changes))
    wants_tests = False
    if shortfall := tested.shortfall(settings.policy, evidence.pieces):
        if wants_tests := tested.sends_back(task, evidence.pieces):
            problems.append(shortfall)
        else:
            doubts += (printable(shortfall),)
    fetched = adopted and authorship.is_fetched(project, checkpoint)
    return Checked(
        base=base,
        commit=commit,
        authors=authorship.authors(project, task, checkpoint, fetched=fetched),
        verdict=verdict.of(problems, trial, doubts),
        problems=tuple(map(printable, problems)),
        missing_evidence=tuple(map(printable, missing_evidence)),
        passed_before=passed_before,
        withheld=bool(checkpoint.withheld),
        # It is a guess, so the second time the worker gets its turn after all.
        obstructed=found.obstructed and not (task.checked and task.checked.obstructed),
        test_changes=doubts,
        new_tests_fail_on_base=evidence.new_tests_fail_on_base,
        pieces=evidence.pieces,
        wants_tests=wants_tests,
        trial=trial,
        as_base=as_base,
        adopted=adopted,
        keeps_commits=not adopted and kept_commits.are_kept(store, base, commit),
        fetched=fetched,
        owners=owners_of(store, base, commit),
        delivered=work.delivered,
        evidence=sharing.round_evidence(task),
    )
