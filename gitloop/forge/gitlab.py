"""GitLab, through its own `glab` program."""

import json
import math
import re
from datetime import datetime
from typing import Any

from gitloop.base.errors import BadInput
from gitloop.core.approvals import Review
from gitloop.core.stored import Oid
from gitloop.forge.interface import (
    STATUS,
    Answer,
    Comment,
    Forge,
    Issue,
    Request,
    Result,
    Run,
    Url,
    latest,
    number_of,
)

# `glab` fills this in.
_PROJECT = "projects/:id"
_RETARGETED = re.compile("^changed target branch|This merge request now targets")
_DRAFT = "Draft: "
_STATES = {"passing": "success", "failing": "failed", "pending": "pending"}
_RESULTS: dict[str, Result] = {"success": "passing", "skipped": "passing", "failed": "failing", "canceled": "failing"}


class _User(Answer):
    username: str


class _Issue(Answer):
    web_url: Url
    iid: int
    title: str
    description: str | None

    @property
    def issue(self) -> Issue:
        return Issue(self.iid, self.web_url, self.title, self.description or "")


class _Request(Answer):
    web_url: Url
    iid: int
    title: str
    state: str
    author: _User
    source_branch: str
    target_branch: str
    source_project_id: int | None
    target_project_id: int
    sha: Oid | None
    draft: bool
    has_conflicts: bool

    @property
    def request(self) -> Request:
        return Request(
            number=self.iid,
            url=self.web_url,
            title=self.title,
            state="merged" if self.state == "merged" else "closed" if self.state == "closed" else "open",
            author=self.author.username,
            branch=self.source_branch,
            head=self.sha or "",
            target=self.target_branch,
            is_draft=self.draft,
            is_from_fork=self.source_project_id != self.target_project_id,
            conflicts=self.has_conflicts,
        )


class _Approval(Answer):
    user: _User
    approved_at: datetime | None = None


class _Approvals(Answer):
    approved_by: list[_Approval]


class _Reviewer(Answer):
    user: _User
    state: str


class _Version(Answer):
    head_commit_sha: str
    created_at: datetime


class _Position(Answer):
    new_path: str | None = None
    new_line: int | None = None


class _Note(Answer):
    id: int
    author: _User
    body: str
    created_at: datetime
    system: bool
    # A thread can be resolved, and a plain remark cannot.
    resolvable: bool
    resolved: bool | None = None
    # Only members may read it, so it must not go into a record.
    internal: bool = False
    position: _Position | None = None


class _Status(Answer):
    id: int
    name: str
    status: str
    allow_failure: bool
    description: str | None
    target_url: str | None

    @property
    def result(self) -> Result:
        return "passing" if self.allow_failure else _RESULTS.get(self.status, "pending")


def _path(request: Request) -> str:
    return f"{_PROJECT}/merge_requests/{request.number}"


class GitLab(Forge):
    name, hint = "glab", "glab auth status"

    def send(self, method: str, path: str, body: dict[str, Any] | None = None) -> str:
        options = ("--input", "-", "--header", "Content-Type: application/json") if body else ()
        return self.client("api", path, "--method", method, *options, stdin=json.dumps(body) if body else "")

    def account(self) -> str:
        return self.get(_User, "user").username

    def issue(self, number: int) -> Issue:
        return self.get(_Issue, f"{_PROJECT}/issues/{number}").issue

    def issues(self) -> list[Issue]:
        return [each.issue for each in self.get_all(_Issue, f"{_PROJECT}/issues", state="opened")]

    def request(self, which: int | str) -> Request:
        return self.get(_Request, f"{_PROJECT}/merge_requests/{number_of(which)}").request

    def requests(self) -> list[Request]:
        return [each.request for each in self.get_all(_Request, f"{_PROJECT}/merge_requests", state="opened")]

    def head_ref(self, request: Request) -> str:
        return f"refs/merge-requests/{request.number}/head"

    def open(self, head: str, target: str, title: str, body: str, *, draft: bool) -> str:
        if ":" in head:
            raise BadInput(
                "a merge request from a fork must be opened by hand", "open it on GitLab, and run this again"
            )
        title = _DRAFT + title if draft else title
        about = {"source_branch": head, "target_branch": target, "title": title, "description": body}
        return self.parse(_Request, self.send("POST", f"{_PROJECT}/merge_requests", about)).web_url

    def edit(self, request: Request, body: str, *, ready: bool) -> None:
        title = {"title": request.title.removeprefix(_DRAFT)} if ready else {}
        self.send("PUT", _path(request), {"description": body, **title})

    def merge(self, request: Request, method: str, head: str) -> None:
        # Whether it makes a merge commit is a setting of the project.
        self.send("PUT", f"{_path(request)}/merge", {"sha": head, "squash": method == "squash"})

    def close(self, request: Request) -> None:
        self.send("PUT", _path(request), {"state_event": "close"})

    def reviews(self, request: Request) -> list[Review]:
        """An approval names no commit, so it is taken to be of the one that the request had at that moment."""
        versions = self.get_all(_Version, f"{_path(request)}/versions")
        found = []
        for approval in self.get(_Approvals, f"{_path(request)}/approvals").approved_by:
            when = approval.approved_at
            earlier = [version for version in versions if when and version.created_at < when]
            if when and earlier:
                commit = max(earlier, key=lambda version: version.created_at).head_commit_sha
                found.append(Review(approval.user.username, True, commit, when.timestamp()))
        for reviewer in self.get_all(_Reviewer, f"{_path(request)}/reviewers"):
            if reviewer.state == "requested_changes":
                found.append(Review(reviewer.user.username, False, request.head, math.inf))
        return found

    def _notes(self, request: Request) -> list[_Note]:
        return self.get_all(_Note, f"{_path(request)}/notes", sort="asc")

    def retargeted(self, request: Request) -> list[float]:
        changes = (note for note in self._notes(request) if note.system and _RETARGETED.search(note.body))
        return [note.created_at.timestamp() for note in changes]

    def comments(self, request: Request) -> list[Comment]:
        found = []
        for note in self._notes(request):
            if note.resolvable and not (note.resolved or note.system or note.internal):
                place = note.position or _Position()
                account = note.author.username
                found.append(Comment(f"note-{note.id}", account, note.body, place.new_path or "", place.new_line))
        return found

    def accounts(self, request: Request) -> dict[str, str]:
        return {}

    def runs(self, request: Request) -> list[Run]:
        statuses = self.get_all(_Status, f"{_PROJECT}/repository/commits/{request.head}/statuses")
        newest = latest(statuses, name=lambda status: status.name, order=lambda status: status.id)
        # A job's status has the job's id, and no address.
        return [
            Run(status.name, status.result, status.description or "", status.target_url or f"job {status.id}")
            for status in newest
        ]

    def log(self, run: Run) -> str:
        job = re.fullmatch(r"job (\d+)", run.url)
        return self.send("GET", f"{_PROJECT}/jobs/{job[1]}/trace") if job else ""

    def report(self, request: Request, result: Result, text: str) -> None:
        # GitLab refuses a status that is pending already.
        if not any((run.name, run.result) == (STATUS, "pending") for run in self.runs(request)) or result != "pending":
            status = {"name": STATUS, "state": _STATES[result], "description": text}
            self.send("POST", f"{_PROJECT}/statuses/{request.head}", status)
