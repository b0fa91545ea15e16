"""Checking that a branch can be released: records whole, history proven, checks green, nothing half done."""

from collections.abc import Callable, Iterator
from functools import cache

from gitloop.base.errors import Refused, Untrusted
from gitloop.base.text import counted, listing
from gitloop.checks import runner
from gitloop.checks.job_settings import JobSettings
from gitloop.core.checks import Check
from gitloop.core.task import FINISHED
from gitloop.features import ledger
from gitloop.gate.whole_history import prove
from gitloop.git import branches, checkouts
from gitloop.ledger.project import Project
from gitloop.tasks import status
from gitloop.upkeep.finding import Finding
from gitloop.upkeep.fsck import FsckReport, fsck

# No task can have this name.
_NAME = "release check"
_MOST_LISTED = 10


def readiness(project: Project, branch: str, tip: str, *, network: bool, run_checks: bool) -> list[Finding]:
    found = []
    report = cache(lambda: fsck(project, repair=False))
    for area, findings in (
        ("records", _records(report)),
        ("history", _history(project, branch, tip)),
        ("checks", _checks(project, tip, network, run_checks)),
        ("work", _work(project, branch, tip, report)),
    ):
        try:
            found += list(findings)
        except (Refused, Untrusted) as error:
            found.append(Finding(area, "problem", error.message, error.hint))
    return found


def _records(report: Callable[[], FsckReport]) -> Iterator[Finding]:
    tasks, problems = report()
    for problem in problems[:_MOST_LISTED]:
        yield Finding("records", "problem", f"{problem.where}: {problem.what}", problem.hint)
    if more := problems[_MOST_LISTED:]:
        yield Finding("records", "problem", f"and {len(more):,} more", "git loop fsck")
    if not problems:
        yield Finding("records", "ok", f"the policy and {counted(len(tasks), 'task')} are whole")


def _history(project: Project, branch: str, tip: str) -> Iterator[Finding]:
    report = prove(project, tip, since=None, root=None, oldest_policy=None)
    if report.refusal:
        raise Refused(report.refusal.message.replace(tip, branch), report.refusal.hint.replace(tip, branch))
    yield Finding("history", "ok", f"{counted(len(report.commits), 'commit')} since init, all covered")
    overrides = {line.task: line.override for line in report.commits if line.override}
    for task, override in overrides.items():
        yield Finding("history", "note", f"{task} has an override: {override}")


def _checks(project: Project, tip: str, network: bool, run: bool) -> Iterator[Finding]:
    """Judge the tip by every check of the policy, whatever its `when`, and whatever an override once waived."""
    policy = project.policy
    wanted = {name: Check(check.run) for name, check in policy.checks.items()}
    if not wanted:
        raise Refused("policy has no check, so nothing shows that it works", "git loop init --check 'COMMAND'")
    settings = JobSettings.without_task(project, _NAME, network=network)
    if run:
        for name, ran in runner.run_all(settings, tip, wanted).items():
            if ran.outcome == "passed":
                flaky = " (flaky)" if ran.flaky else ""
                yield Finding("checks", "ok", f"{name} passed on {tip[:7]}{flaky}")
            else:
                lines = ran.log.strip().splitlines()
                last = f": {lines[-1]}" if lines else ""
                what = f"{name} failed on {tip[:7]} ({ran.outcome}){last[:300]}"
                yield Finding("checks", "problem", what, f'git loop start fix-{name[:60]} "Make {name} pass" --run')
    elif untried := [name for name, check in wanted.items() if not runner.known_to_pass(settings, tip, check)]:
        raise Refused(f"no pass of {listing(untried)} on {tip[:7]} is remembered", "run it without --dry-run")
    else:
        yield Finding("checks", "ok", f"{listing(wanted)} passed on {tip[:7]}")


def _work(project: Project, branch: str, tip: str, report: Callable[[], FsckReport]) -> Iterator[Finding]:
    found = [Finding("work", "problem", what, hint) for what, hint in _half_done(project, branch, tip, report())]
    yield from found or [Finding("work", "ok", f"nothing is on its way to {branch}")]


def _half_done(project: Project, branch: str, tip: str, report: FsckReport) -> Iterator[tuple[str, str]]:
    """Yield each piece of unfinished work for the branch: what it is, and the command that deals with it."""
    project.trust  # noqa: B018 - under a broken policy the report lists no task
    # From the records, since no verdict may rest on the index.
    for name, target_and_state in report.tasks.items():
        if target_and_state is None:
            continue
        target, state = target_and_state
        if target == branch and state not in FINISHED:
            view = status.view(project, name)
            yield f"task {view['name']} is {view['state']}", view["next_command"]
    for name in ledger.names(project):
        feature = ledger.FeatureLedger(project, name).load()
        if feature.target == branch and not feature.closed:
            yield f"feature {name} is not closed", f"git loop feature review {name}"
    if git := branches.holder(project, branch):
        edits = git.items("--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=no")
        if edits or checkouts.merge_heads(git):
            what = listing(line[3:] for line in edits) or "a merge"
            yield f"{git.checkout} has uncommitted work: {what}", branches.command(git, "status")
    for ref, theirs in project.store.refs("refs/remotes/").items():
        if ref.split("/", 3)[-1] == branch and not project.store.contains(tip, theirs):
            yield f"{ref.removeprefix('refs/remotes/')} has commits that {branch} lacks", "git pull --rebase"
