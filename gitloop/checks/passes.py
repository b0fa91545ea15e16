"""What each check did on each tree, in this clone. Signed, because a pass found here is not run again."""

import json

from gitloop.base.files import replace
from gitloop.core import sshsig
from gitloop.core.verdict import Run
from gitloop.ledger.project import Project

_NAMESPACE = "git-loop-check"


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
