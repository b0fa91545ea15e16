"""Trying the checks on a commit that holds no task's work, so that a faulty set-up costs no round."""

from collections.abc import Mapping

from gitloop.base.text import counted, listing
from gitloop.checks import runner
from gitloop.checks.job_settings import JobSettings, digest
from gitloop.core.checks import Check
from gitloop.core.test_results import count, failing
from gitloop.core.verdict import Run

_PROVEN = "proven"


def try_on(settings: JobSettings, commit: str, checks: Mapping[str, Check], *, fresh: bool = False) -> dict[str, Run]:
    """Run the checks one by one, and tell the user how each did."""
    runs = {}
    for name, check in checks.items():
        settings.project.say(f"{settings.name}: trying check {name} on the base")
        with settings.watch():
            runs[name] = runner.run(settings, commit, check, fresh=fresh, reuse_failure=True)
        settings.project.say(f"{settings.name}: on the base, {name} {describe(runs[name])}")
    return runs


def describe(ran: Run) -> str:
    tests = count(ran.tests)
    facts = [] if ran.passed else [ran.outcome]
    # A runner that names only its failures leaves us unable to count those that passed.
    if (tests.ran or tests.skipped) and len(failing(ran.tests)) == tests.failed:
        facts.append(f"{counted(tests.ran - tests.failed, 'test')} passed, {tests.skipped:,} skipped")
    if names := failing(ran.tests):
        facts.append(f"{'tolerated' if ran.tolerated else 'failing'}: {listing(names, 3)}")
    facts.append(f"{ran.seconds:.1f} s")
    return f"{'passes' if ran.passed else 'fails'} ({'; '.join(facts)})"


def is_proven(settings: JobSettings) -> bool:
    return settings.project.recall(_PROVEN) == _set_up_as(settings)


def note_proven(settings: JobSettings) -> None:
    if not is_proven(settings):
        settings.project.remember(_PROVEN, _set_up_as(settings))


def _set_up_as(settings: JobSettings) -> str:
    policy = settings.policy
    return digest(policy.setup, [check.run for check in policy.checks.values()], policy.network, policy.services)
