"""Running a checkpoint's checks, and all that follows from them: changes to tests, and what the new tests hold."""

from typing import NamedTuple

from gitloop.base.text import listing
from gitloop.checks import pre_commit_hook, runner, test_changes
from gitloop.checks.job_settings import JobSettings
from gitloop.checks.shortcuts import narrowing
from gitloop.core import verdict
from gitloop.core.checks import HOOK, Check
from gitloop.core.records.task import CheckRun
from gitloop.core.test_results import count, failing
from gitloop.core.verdict import Run
from gitloop.git.store import Change
from gitloop.ledger.evidence import Bundle
from gitloop.tested import trying
from gitloop.worktrees.checkpoints import Checkpoint


class Measured(NamedTuple):
    # The checks on the checkpoint, and the same with the base's guarded files.
    trial: CheckRun | None = None
    as_base: CheckRun | None = None
    found: test_changes.Findings = test_changes.Findings()
    evidence: trying.Evidence = trying.Evidence()


def measure(
    settings: JobSettings,
    checkpoint: Checkpoint,
    changes: dict[str, Change],
    wanted: dict[str, Check],
    bundle: Bundle,
    *,
    fresh: bool,
    again: bool,
) -> Measured:
    """Run the checks, and add their logs to `bundle`. With `again`, one that fails is tried once more."""
    project, base, commit = settings.project, checkpoint.base, checkpoint.commit
    wanted = wanted | pre_commit_hook.find(project, base)
    if wanted:
        project.say(f"{settings.name}: checking {commit[:7]}: {listing(wanted)}")
    selection = narrowing.select(project.store, project.store.tree(commit), changes)
    in_order = {name: check._replace(last=selection.last) for name, check in wanted.items()}
    runs = runner.run_all(settings, commit, in_order, fresh=fresh, again=again)
    hook_excuse = pre_commit_hook.excuse(settings, base, changes, wanted[HOOK], runs[HOOK]) if HOOK in wanted else None
    if hook_excuse:
        bundle.with_output(hook_excuse).add("checks/hook-could-not-run.log", runs.pop(HOOK).log)
        del wanted[HOOK]
    found = test_changes.inspect(settings, base, commit, wanted, runs, selection) if wanted else test_changes.Findings()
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
    measured = Measured(trial, found=found)
    if found.restored and found.runs:
        as_base = runner.as_record(settings, found.restored, wanted, found.runs, bundle, "checks-as-base")
        measured = measured._replace(as_base=as_base)
    if found.on_base and not trial.failed:
        evidence = trying.gather(settings, base, commit, wanted, runs, found.on_base, selection)
        measured = measured._replace(evidence=evidence)
    return measured


def _news_of_base(ran: Run, on_base: Run) -> str:
    """Say that a check fails on the base too, and which of its tests fail only with the change."""
    news = f"fails on the base too ({on_base.outcome})"
    before = set(failing(on_base.tests))
    anew = [name for name in failing(ran.tests) if name not in before]
    if before and anew:
        news += f", but these do not: {listing(anew, 20)}"
    return news
