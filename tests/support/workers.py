"""Stand-in workers for stories about the driver, and ways to watch them."""

import json
import os
import shlex
from pathlib import Path

import psutil

from tests.support.repo import eventually

SOAK = float(os.environ.get("GIT_LOOP_SOAK", "1"))


def report(status, summary=""):
    return f"echo {shlex.quote(json.dumps({'status': status, 'summary': summary}))}"


class Desk:
    """A folder that jobs may write, so that a story can hold one at a gate and see where it is."""

    def __init__(self, repo, *, parallel_checks=True):
        self.path = repo.home.path / "desk"
        self.path.mkdir()
        repo.git("config", "--add", "loop.writable", self.path)
        if parallel_checks:
            repo.loop("policy", "set", "parallel_checks", "true")

    def gate(self, name):
        """A shell line that says that it has arrived, and waits to be let through."""
        return f"touch {self.path}/at-{name}; until test -e {self.path}/open-{name}; do sleep 0.05; done"

    def arrived(self, name):
        return (self.path / f"at-{name}").exists()

    def reach(self, name):
        eventually(lambda: self.arrived(name))

    def open(self, name):
        (self.path / f"open-{name}").touch()


def jobs(repo):
    """The live processes of this user's workers and checks."""
    found = psutil.process_iter(["environ"])
    home = str(repo.home.path)
    return [
        one for one in found if "GIT_LOOP_TASK" in (env := one.info["environ"] or {}) and env.get("STORY_HOME") == home
    ]


def evidence(repo, name, file):
    """The text of each evidence file of that name, in the order of the records."""
    paths = [each["path"] for each in repo.json("resume", name)["artifact_manifest"]]
    return [repo.git("show", f"refs/loop/evidence/{name}:{path}") for path in paths if Path(path).name == file]


def follow(repo, task, **how):
    """Run the command that a reply names as the next."""
    return json.loads(repo.run(*shlex.split(task["next_command"]), "--json", **how).stdout)


def pretend_client(repo, script):
    """An agent named `pretend` that speaks Pi's events. `script` is shell, in which `says TEXT` ends a message."""
    program = repo.home.path / "pretend"
    message = {"role": "assistant", "content": [{"type": "text", "text": "%s"}], "stopReason": "%s"}
    message |= {"errorMessage": "%s", "usage": {"input": 100, "output": 20, "cost": {"total": 0.5}}}
    event = shlex.quote(json.dumps({"type": "message_end", "message": message}) + "\\n")
    program.write_text(
        "#!/bin/sh\n"
        f'says() {{ printf {event} "$1" stop ""; }}\n'
        f'fails() {{ printf {event} "" error "$1"; }}\n'
        """echo '{"type": "session", "id": "talk-1"}'; echo '{"type": "agent_start"}'\n"""
        f"{script}\n"
    )
    program.chmod(0o755)
    repo.git("config", "loop.agent.pretend.like", "pi")
    repo.git("config", "loop.agent.pretend.command", program)
    return "--agent", "pretend", "--allow-external", "--network"
