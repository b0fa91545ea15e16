"""What each check did on each tree, in this clone. Signed, because a pass found here is not run again."""

import json
from typing import NamedTuple

from gitloop.core import sshsig
from gitloop.process.files import replace
from gitloop.repo.project import Project

_NAMESPACE = "git-loop-check"


class Run(NamedTuple):
    # Names the tree, command, setup, included files and confinement.
    key: str
    outcome: str
    seconds: float
    log: str
    # Test names and their outcomes, where the runner reports them.
    tests: dict[str, str]
    enforced: str
    flaky: bool = False
    reused: bool = False

    @property
    def finished(self) -> bool:
        """It ran to its own end, and was not timed out or killed."""
        status = self.outcome.removeprefix("exit ")
        return self.outcome == "passed" or (status.isdecimal() and int(status) not in (137, 143))

    @property
    def failed(self) -> bool:
        return self.finished and self.outcome != "passed"

    @property
    def failed_plainly(self) -> bool:
        """Named tests failed, and none failed to load, as it might for want of something on this machine."""
        outcomes = set(self.tests.values())
        return self.finished and "failed" in outcomes and "error" not in outcomes


def recall(project: Project, key: str) -> Run | None:
    try:
        body, _, signature = (project.local / "passes" / key).read_bytes().partition(b"\n")
        if project.policy.holder(sshsig.verify(signature, body, _NAMESPACE), "verifier"):
            run = Run(**json.loads(body))
            return run._replace(reused=True) if run.key == key else None
    except (OSError, ValueError):
        pass
    return None


def remember(project: Project, run: Run) -> None:
    body = json.dumps(run._asdict()).encode()
    replace(project.local / "passes" / run.key, body + b"\n" + project.machine.sign(body, _NAMESPACE))
