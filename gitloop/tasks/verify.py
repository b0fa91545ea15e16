"""Judging a checkpoint. Every verdict, on an agent's work or a person's, is reached here."""

from gitloop.base.text import listing, printable
from gitloop.checks import pre_commit_hook, runner, test_changes
from gitloop.checks.job_settings import JobSettings
from gitloop.core import sharing, verdict
from gitloop.core.checks import HOOK, Check, applicable, waived
from gitloop.core.limits import open_round
from gitloop.core.records.task import Checked, CheckRun
from gitloop.core.task import Task
from gitloop.core.test_results import count, failing
from gitloop.core.verdict import Run
from gitloop.gate.owners import owners_of
from gitloop.gate.ranges import own_commits
from gitloop.git.diffs import changed_files, diff
from gitloop.git.store import Change
from gitloop.ledger.evidence import Bundle
from gitloop.ledger.project import Project
from gitloop.ledger.runs import Stop, never
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks import authorship, extensions, faults
from gitloop.tasks.guards import require_approved, require_unfinished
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
        for text in task.feedback.values():
            project.say(f"{name}: feedback: {text}")
        checkpoint, adopted = _current_work(project, task)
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
    project, store = ledger.project, ledger.project.store
    base, commit = checkpoint.base, checkpoint.commit
    changes = store.changes(store.tree(base), store.tree(commit))
    settings = JobSettings.of(ledger, task, stopping)._replace(base=base)
    delivered = tuple(task.feedback) if answered else ()

    problems = [*checkpoint.withheld, *faults.of_any_checkpoint(project, task, changes)]
    unanswered = [] if answered or task.feedback else faults.if_as_rejected(project, task, commit)
    links = faults.links_out(settings, commit, changes)
    if not adopted:
        problems += links
    work = extensions.Work(checkpoint, problems, unanswered, delivered)
    for extension in extensions.of(project, task):
        if judged := extension.judge_part(ledger, task, settings, work):
            return judged

    problems += unanswered
    bundle = Bundle(project, "verify")
    bundle.add("changed-files.txt", changed_files(changes) or "none\n")
    bundle.add("diff.patch", diff(project, base, commit) or "no change\n")
    # An owner may waive these, so the checks run in spite of them.
    missing_evidence = list(faults.of_finished_work(project, task, commit, bundle))
    if not changes and not adopted and not problems:
        problems.append("nothing was changed")
    if not adopted and (built := screening.build_output(project, base, commit, changes)):
        problems.append(f"build output is part of the change: delete {listing(built)}")

    trial = as_base = None
    found = test_changes.Findings()
    if not problems:
        try:
            wanted = applicable(settings.policy, [task], changes)
            trial, as_base, found = _measure(settings, checkpoint, changes, wanted, bundle, fresh)
        except runner.SetupFailed as error:
            problems.append(runner.blame_change(settings, base, error, bundle))
            found = found._replace(obstructed=bool(error.run.wanted_hosts))

    problems += missing_evidence
    doubts = tuple(found.test_changes)
    passed_before = _passed_before(task, trial, found)
    for extension in extensions.of(project, task):
        doubts += tuple(extension.doubts(project, task, passed_before))
    if adopted:
        doubts += tuple(links)
    fetched = adopted and authorship.is_fetched(project, checkpoint)
    checked = Checked(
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
        new_tests_fail_on_base=found.new_tests_fail_on_base,
        trial=trial,
        as_base=as_base,
        adopted=adopted,
        keeps_commits=not adopted and kept_commits.are_kept(store, base, commit),
        fetched=fetched,
        owners=owners_of(store, base, commit),
        delivered=delivered,
        evidence=sharing.round_evidence(task),
    )
    return ledger.append(checked, bundle)


def _passed_before(task: Task, trial: CheckRun | None, found: test_changes.Findings) -> tuple[str, ...]:
    """Return the lines of the task's own checks that passed on the base too. A run of no test did not pass."""
    lines = []
    for result in trial.results if trial else ():
        on_base = found.on_base.get(result.name)
        is_own = result.command in task.started.checks
        if is_own and on_base and verdict.as_reported(on_base, ran_tests_before=bool(result.tests_passed)).passed:
            lines.append(result.command)
    return tuple(lines)


def _measure(
    settings: JobSettings,
    checkpoint: Checkpoint,
    changes: dict[str, Change],
    wanted: dict[str, Check],
    bundle: Bundle,
    fresh: bool,
) -> tuple[CheckRun, CheckRun | None, test_changes.Findings]:
    """Return the checks on the checkpoint, the same with the base's guarded files, and what a person must look at."""
    project, base, commit = settings.project, checkpoint.base, checkpoint.commit
    wanted = wanted | pre_commit_hook.find(project, base)
    if wanted:
        project.say(f"{settings.name}: checking {commit[:7]}: {listing(wanted)}")
    runs = runner.run_all(settings, commit, wanted, fresh=fresh)
    hook_excuse = pre_commit_hook.excuse(settings, base, changes, wanted[HOOK], runs[HOOK]) if HOOK in wanted else None
    if hook_excuse:
        bundle.with_output(hook_excuse).add("checks/hook-could-not-run.log", runs.pop(HOOK).log)
        del wanted[HOOK]
    found = test_changes.inspect(settings, base, commit, wanted, runs) if wanted else test_changes.Findings()
    if hook_excuse:
        doubt = "your pre-commit hook did not judge it, since it cannot run in a clean room"
        found = found._replace(test_changes=(*found.test_changes, doubt))
    for name, on_base in found.on_base.items():
        if name in settings.policy.checks and runs[name].failed and on_base.failed:
            news = _news_of_base(runs[name], on_base)
            project.say(f"{settings.name}: check {name} {news}")
            # The log is what the worker, the pack and `verify` all show.
            runs[name] = runs[name]._replace(log=f"{runs[name].log.rstrip()}\ngit loop: this check {news}")
        runs[name] = runner.as_reported(runs[name], ran_tests_before=count(on_base.tests).ran > 0)
    if verdict.is_obstructed(runs, found.on_base):
        found = found._replace(obstructed=True)
        bundle.with_output("\n".join(dict.fromkeys(ran.obstacle for ran in runs.values() if ran.obstacle)))
    trial = runner.as_record(settings, commit, wanted, runs, bundle)
    if found.restored and found.runs:
        return trial, runner.as_record(settings, found.restored, wanted, found.runs, bundle, "checks-as-base"), found
    return trial, None, found


def _news_of_base(ran: Run, on_base: Run) -> str:
    """Say that a check fails on the base too, and which of its tests fail only with the change."""
    news = f"fails on the base too ({on_base.outcome})"
    before = set(failing(on_base.tests))
    anew = [name for name in failing(ran.tests) if name not in before]
    if before and anew:
        news += f", but these do not: {listing(anew, 20)}"
    return news
