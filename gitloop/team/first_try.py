"""What `init` does at a terminal: try the checks, find out why one fails, and offer the setting that mends it."""

import os
from collections.abc import Callable

from gitloop.base.errors import LoopError
from gitloop.base.text import listing, tail
from gitloop.checks import proving
from gitloop.checks.job_settings import JobSettings
from gitloop.core.checks import Check, applicable
from gitloop.core.paths import exactly
from gitloop.core.test_results import count, plainly_failed
from gitloop.core.verdict import Run
from gitloop.ledger import secret_files
from gitloop.ledger.project import Project
from gitloop.sandbox.credentials import is_passed, withheld
from gitloop.team import policy

Ask = Callable[[str], bool]
_NAME = "init"
_MOST_TRIES = 5


def try_checks(project: Project, ask: Ask, *, were_found: bool) -> None:
    """Try the policy's checks on the default branch. `were_found`: the user did not choose them."""
    tip = project.store.ref(f"refs/heads/{project.policy.default_branch}")
    if tip is None:
        return
    asked: set[str] = set()

    def ask_once(question: str) -> bool:
        is_new = question not in asked
        asked.add(question)
        return is_new and ask(question)

    try:
        for _ in range(_MOST_TRIES):
            settings = JobSettings.without_task(project, _NAME)
            runs = proving.try_on(settings, tip, applicable(settings.policy, [], None))
            troubled = {name: ran for name, ran in runs.items() if not ran.passed or count(ran.tests).skipped}
            if not troubled or not _mend(project, troubled, ask_once):
                break
        for name, ran in troubled.items():
            _explain(settings, tip, name, ran, ask)
            is_extra = were_found and not ran.tests and name != next(iter(runs))
            if is_extra and not ran.passed and ask(f"No task can be verified until {name} passes. Leave it out?"):
                policy.set_value(project, f"checks.{name}", (), unset=True)
        if not any(ran.obstacle for ran in runs.values()):
            proving.note_proven(JobSettings.without_task(project, _NAME))
    except LoopError as error:
        project.say(f"{_NAME}: {error.message}\n{_NAME}: {error.hint}")


def _mend(project: Project, troubled: dict[str, Run], ask: Ask) -> bool:
    """Offer one setting that may help. Return True if the user took it."""
    left_out = secret_files.env_files_left_out(project.user_checkout, project.secret_files, project.included)
    missing = [path for path, _ in left_out]
    if missing and ask(f"A clean checkout lacks your {listing(missing)}. Give a copy to the checks, and to agents?"):
        for path in missing:
            project.configure("--add", "loop.include", exactly(path))
        return True
    wanted = list(dict.fromkeys(host for ran in troubled.values() for host in ran.wanted_hosts))
    if wanted and ask(f"The checks tried to reach {listing(wanted, 20)}. Let every job reach that?"):
        return policy.set_value(project, "network", wanted, add=True)
    return False


def _explain(settings: JobSettings, tip: str, name: str, ran: Run, ask: Ask) -> None:
    """Say whether the sandbox is why a check fails or skips. Only a run outside it can tell for certain."""
    say = settings.project.say
    if not ran.passed:
        say(tail(ran.log, 12))
    if ran.obstacle:
        return  # The log's last line names the setting.
    trouble = "skips tests" if ran.passed else "fails"
    if ask(f"Check {name} {trouble}. Run it once outside the sandbox, to see if the sandbox is why?"):
        check = Check(settings.policy.checks[name].run)
        outside = proving.try_on(settings._replace(sandboxed=False), tip, {name: check})[name]
        before, after = count(ran.tests), count(outside.tests)
        if (outside.passed, after.ran - after.failed) > (ran.passed, before.ran - before.failed):
            say(f"{_NAME}: the sandbox is why. {_differences(settings)}")
            return
        say(f"{_NAME}: it does the same there, so the sandbox is not why")
    if not ran.passed:
        advice = "to count only new failures: git loop policy tolerate" if plainly_failed(ran.tests) else ""
        say(f"{_NAME}: tasks can start, and are verified only once {name} passes{advice and f'; {advice}'}")


def _differences(settings: JobSettings) -> str:
    passed = settings.project.config.get("loop.passenv", ())
    hidden = [name for name, value in os.environ.items() if withheld(name, value) and not is_passed(name, passed)]
    ways = ["a host or local port, with: git loop policy set network --add HOST[:PORT]"]
    ways.append("a folder, with: git config --add loop.writable DIR")
    if hidden:
        ways.append(f"a variable ({listing(sorted(hidden), 8)}), with: git config --add loop.passEnv NAME")
    return "Allow " + "; or ".join(ways)
