"""Plans to test with, and a worker that follows them."""

import hashlib
import json

# It runs what the current step, or any feedback, gives after "Do: ".
OBEYS = r"""sed -n '/^# \(This round\|Your stage\)/,$s/^Do: //p' | sh"""


def step(line, verification="", **more):
    return {"action": f"Do: {line}", "verification": verification, **more}


def plan(*steps, **more):
    numbered = [{"step_id": number, "risk_level": "low", **each} for number, each in enumerate(steps, 1)]
    return {"task_id": "fix", "goal": "Mend it", "plan_steps": numbered, **more}


def saved(repo, document, name="plan.json"):
    path = repo.home.path / name
    path.write_text(json.dumps(document, indent=1))
    return path


def kinds(repo, name="fix"):
    return [each["kind"] for each in repo.json("resume", name)["transitions"]]


def everything(home):
    """Each folder and the content of each file on this machine: refs, objects, worktrees and keys."""
    return {path: path.is_file() and hashlib.sha256(path.read_bytes()).digest() for path in home.path.rglob("*")}
