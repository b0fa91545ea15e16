"""An owner's word that the tests which fail today may go on failing."""

from typing import Any

import tomlkit

from gitloop.base.errors import Refused
from gitloop.base.text import listing, tail
from gitloop.checks import proving
from gitloop.checks.job_settings import JobSettings
from gitloop.checks.one_test_run import is_one_test_run
from gitloop.core.checks import applicable
from gitloop.core.test_results import TROUBLE, plainly_failed
from gitloop.ledger.project import Project
from gitloop.team.policy import change


def tolerate(project: Project) -> tuple[dict[str, list[str]], bool]:
    """Sign the names of the tests that fail on the default branch, in place of any earlier ones.

    Return them by check, and whether the policy changed.
    """
    project.signer("owner")
    store, tip = project.store, project.branch_tip(project.policy.default_branch)
    settings = JobSettings.without_task(project, "tolerate")
    settings = settings._replace(policy=settings.policy.model_copy(update={"tolerated": {}}))
    wanted = applicable(settings.policy, [], None)
    names = {}
    for name, ran in proving.try_on(settings, tip, wanted, fresh=True).items():
        if ran.passed:
            continue
        if ran.obstacle:
            raise Refused(f"check {name} may fail only because of the sandbox", ran.obstacle)
        if not is_one_test_run(wanted[name].command, lambda path: store.content(store.item(store.tree(tip), path))):
            message = f"check {name} runs more than a test runner, or stops at a failure, so one could hide others"
            raise Refused(message, f"give each part a check of its own: git loop policy set checks.{name} 'CMD'")
        names[name] = plainly_failed(ran.tests) if ran.finished else []
        if not names[name]:
            troubles = [key.partition(":")[2] for key, outcome in ran.tests.items() if outcome in ("error", TROUBLE)]
            why = f"it reports {listing(troubles)}" if troubles else "it does not name every test; try -v"
            message = f"check {name} cannot show that only these tests fail, since {why}:\n{tail(ran.log, 10)}"
            raise Refused(message, f'git loop start fix-{name[:60]} "Make {name} pass" --run')
    document: Any = tomlkit.parse(project.trust.text())
    document.pop("tolerated", None)
    if names:
        document["tolerated"] = {name: tomlkit.item(tests).multiline(True) for name, tests in names.items()}
    return names, change(project, tomlkit.dumps(document), "Tolerate the tests that fail")
