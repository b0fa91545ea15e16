"""GitHub, through its own `gh` program. Whatever it returns is other people's text."""

import json
from typing import Any, NamedTuple

from gitloop.model.errors import Refused
from gitloop.process.programs import call
from gitloop.repo.project import Project


class Request(NamedTuple):
    """A pull request."""

    url: str
    # open, merged or closed.
    state: str
    # passing, failing, pending or none.
    ci: str
    conflicts: bool

    @property
    def summary(self) -> str:
        return f"{self.state}, CI {self.ci}" + ", conflicts" * self.conflicts


def gh(project: Project, *args: str, stdin: str = "") -> str:
    done = call(
        ["gh", *args],
        cwd=project.user_checkout.checkout or project.store.path,
        env={"GH_PROMPT_DISABLED": "1"},
        stdin=stdin.encode(),
    )
    if done.returncode:
        raise Refused(
            f"gh {' '.join(args[:2])} failed: {done.stderr.decode(errors='replace').strip()}", "gh auth status"
        )
    return done.stdout.decode(errors="replace")


def fields(project: Project, *args: str, wanted: str) -> Any:
    try:
        return json.loads(gh(project, *args, "--json", wanted))
    except ValueError as error:
        raise Refused(f"gh {' '.join(args[:2])} did not print JSON", "gh --version") from error


REQUEST = "url,state,mergeable,statusCheckRollup"


def request(found: dict[str, Any]) -> Request:
    # A check run has a conclusion once it is complete; a commit status has a state.
    results = {
        each.get("conclusion") or each.get("state") or "PENDING" for each in found.get("statusCheckRollup") or ()
    }
    waiting, good = {"PENDING", "EXPECTED"}, {"SUCCESS", "NEUTRAL", "SKIPPED"}
    ci = "failing" if results - waiting - good else "pending" if results & waiting else "passing" if results else "none"
    return Request(found["url"], found["state"].lower(), ci, found.get("mergeable") == "CONFLICTING")
