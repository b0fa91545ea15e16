"""Checking a tip made of landed work that was never checked as a whole: after a pull, or to promote a branch."""

import shlex

from gitloop.base import locks
from gitloop.base.errors import BadInput, Refused
from gitloop.base.text import listing, tail
from gitloop.checks import runner
from gitloop.checks.job_settings import JobSettings
from gitloop.core import gate
from gitloop.core.checks import Check, known_to_run_tests, waived
from gitloop.core.records.task import Rechecked
from gitloop.gate import ranges
from gitloop.gate.history import History
from gitloop.gate.push import adopt_command, refusal
from gitloop.git import branches, checkouts
from gitloop.git.merges import commit_as_user, merge
from gitloop.ledger import remotes
from gitloop.ledger.evidence import Bundle
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger


def current_target(project: Project) -> str:
    """Return the branch that is checked out if it is protected, or else the default branch."""
    branch = checkouts.checked_out(project.here.gitdir)
    return branch if branch and project.policy.protects(branch) else project.policy.default_branch


def recheck(project: Project, branch: str) -> bool | None:
    """Make `branch` fit to push, and return whether a check had to run. A tip that a forge made is checked too.

    None: there is nothing to push, and the tip is no task's work.
    """
    history = History(project, strict=True)
    tip = project.branch_tip(branch)
    judged = ranges.as_pushed(history, branch, tip)
    if not judged.covers:
        judged = ranges.judge(history, tip, list(history.commit(tip).parents[:1]), branch)
        if judged.uncovered or not judged.proofs:
            return None
    return _check_tip(history, branch, tip, judged)


def promote(project: Project, branch: str, target: str) -> str:
    """Land an integration branch on `target` as a whole. Returns the new tip."""
    store = project.store
    if branch == target:
        raise BadInput(f"{branch} cannot be promoted to itself", "git loop promote BRANCH --to ANOTHER")
    with locks.hold(project.local / "land.lock"):
        old, tip = project.branch_tip(target), project.branch_tip(branch)
        if store.contains(old, tip):
            return old
        if not store.contains(tip, old):
            merged = merge(project, store.merge_base(old, tip) or old, old, tip)
            if merged.conflicts:
                adopt = shlex.join(["git", "loop", "adopt", f"merge-{tip[:7]}", branch, "--base", target, "--land"])
                hint = f"merge {target} into {branch} by hand, then: {adopt}"
                raise Refused(f"{branch} conflicts with {target} in {listing(merged.conflicts)}", hint)
            tip = commit_as_user(project, merged.tree, [old, tip], f"Merge branch '{branch}'\n")
        branches.require_movable(project, target, old, tip)
        history = History(project, strict=True)
        judged = gate.judge(history, tip, [old], history.trust, remotes.remote_tips(project))
        _check_tip(history, branch, tip, judged)
        if not branches.move(project, target, old, tip):
            raise Refused(f"{target} moved while the checks ran", f"git loop promote {shlex.quote(branch)}")
    return tip


def _check_tip(history: History, branch: str, tip: str, judged: gate.Judgement) -> bool:
    if judged.uncovered:
        raise refusal(history, branch, branch, judged, branch)
    return run_missing(history, branch, tip, judged)


def run_missing(history: History, branch: str, tip: str, judged: gate.Judgement) -> bool:
    """Run and record the checks that the gate would miss on `tip`. Return whether there were any."""
    project, policy = history.project, history.trust.policy
    if judged.checked:
        return False
    if not judged.proofs:
        raise Refused(
            f"no task's work is in {tip[:7]}, so there is no ledger to record a pass in",
            adopt_command(history, f"check-{tip[:7]}", tip[:7], branch) + " --land",
        )
    ledger = TaskLedger(project, judged.proofs[0].task)
    task = ledger.load()
    wanted = {name: Check(policy.checks[name].run) for name in judged.unchecked}
    project.say(f"checking {tip[:7]}: {listing(wanted)}")
    settings = JobSettings.of(ledger, task)._replace(policy=policy, base=judged.proofs[0].base)
    runs = runner.run_all(settings, tip, wanted, with_tests=known_to_run_tests([task]))
    failed = {name: ran for name, ran in runs.items() if not ran.passed}
    excused = waived(task) if judged.newest else set()
    if any(wanted[name].command not in excused for name in failed):
        logs = "\n".join(tail(ran.log, 15) for ran in failed.values())
        raise Refused(
            f"{listing(failed)} failed on {tip[:7]}:\n{logs}",
            "fix it, git add the fix, then: git loop commit -m MESSAGE",
        )
    if failed:
        project.say(f"{listing(failed)} failed on {tip[:7]}, but an owner waived that for {task.name}")
    bundle = Bundle(project, "recheck")
    ledger.append(Rechecked(tip=tip, trial=runner.as_record(settings, tip, wanted, runs, bundle)), bundle)
    return True
