"""Gitea and Forgejo, through their REST API, with the login that git has for that host."""

import json
import re
from base64 import b64encode
from datetime import datetime
from functools import cached_property
from http.client import HTTPException
from typing import Any
from urllib import request as http
from urllib.error import HTTPError
from urllib.parse import urlsplit

from gitloop.base.errors import Refused
from gitloop.base.text import one_line
from gitloop.forge.interface import Answer, Comment, Issue, Request, Result, Run, Url, latest, number_of
from gitloop.forge.like_github import LikeGitHub, User
from gitloop.git.repository import Repository

_SECONDS = 60
_RESULTS: dict[str, Result] = {"success": "passing", "warning": "passing", "skipped": "passing", "pending": "pending"}
# A title that begins so makes a request a draft.
_DRAFT = "WIP: "


class _Issue(Answer):
    html_url: Url
    number: int
    title: str
    body: str

    @property
    def issue(self) -> Issue:
        return Issue(self.number, self.html_url, self.title, self.body)


class _Branch(Answer):
    # Its name, which `ref` no longer holds once it is deleted.
    label: str
    sha: str
    repo_id: int


class _Request(Answer):
    html_url: Url
    number: int
    title: str
    state: str
    merged: bool
    mergeable: bool
    draft: bool
    user: User
    head: _Branch
    base: _Branch

    @property
    def request(self) -> Request:
        is_open = self.state == "open"
        return Request(
            number=self.number,
            url=self.html_url,
            title=self.title,
            state="open" if is_open else "merged" if self.merged else "closed",
            author=self.user.login,
            branch=self.head.label,
            head=self.head.sha,
            target=self.base.label,
            is_draft=self.draft,
            is_from_fork=self.head.repo_id != self.base.repo_id,
            conflicts=is_open and not self.mergeable and not self.draft,
        )


class _LineComment(Answer):
    id: int
    user: User | None
    body: str
    path: str
    # The line in the new file, or 0.
    position: int


class _Event(Answer):
    type: str
    created_at: datetime


class _Status(Answer):
    id: int
    context: str
    status: str
    description: str
    target_url: str


class _Job(Answer):
    id: int
    html_url: str


class _Jobs(Answer):
    jobs: list[_Job]


class Gitea(LikeGitHub):
    def __init__(self, repository: Repository, address: str) -> None:
        """`address` is the repository's page. The server may lie in a folder of its host."""
        super().__init__(repository)
        parts = urlsplit(address)
        self.name = parts.netloc.rpartition("@")[2]
        folder, owner, name = ["", "", *parts.path.removesuffix(".git").rsplit("/", 2)][-3:]
        self.repo = f"repos/{owner}/{name}"
        self._address = address
        self._api = f"{parts.scheme}://{self.name}{folder}/api/v1"
        self.hint = f"give git an access token as your password for {parts.scheme}://{self.name}: git help credentials"

    @cached_property
    def _login(self) -> str | None:
        question = f"url={self._address}\n\n".encode()
        done = self.repository.user_checkout.call(
            "credential", "fill", stdin=question, env={"GIT_TERMINAL_PROMPT": "0"}
        )
        found = dict(re.findall(rb"(?m)^(username|password)=(.*)$", done.stdout))
        return b64encode(found[b"username"] + b":" + found[b"password"]).decode() if len(found) == 2 else None

    def send(self, method: str, path: str, body: dict[str, Any] | None = None) -> str:
        data = json.dumps(body).encode() if body else None
        asked = http.Request(f"{self._api}/{path}", data, {"Content-Type": "application/json"}, method=method)
        if self._login:
            asked.add_unredirected_header("Authorization", f"Basic {self._login}")
        try:
            with http.urlopen(asked, timeout=_SECONDS) as answer:
                return str(answer.read().decode(errors="replace"))
        except HTTPError as error:
            with error:
                said = one_line(error.read(2000).decode(errors="replace"), 300)
            hint = self.hint if error.code in (401, 403) or not self._login else "git loop pr triage"
            raise Refused(f"{self.name} answered {error.code} to {path.partition('?')[0]}: {said}", hint) from None
        except (OSError, HTTPException) as error:
            hint = "if its pages are at another address: git config loop.forgeUrl https://HOST/OWNER/REPOSITORY"
            raise Refused(f"cannot reach {self.name}: {error}", hint) from None

    def _pull(self, request: Request) -> str:
        return f"{self.repo}/pulls/{request.number}"

    def issue(self, number: int) -> Issue:
        return self.get(_Issue, f"{self.repo}/issues/{number}").issue

    def issues(self) -> list[Issue]:
        return [each.issue for each in self.get_all(_Issue, f"{self.repo}/issues", state="open", type="issues")]

    def request(self, which: int | str) -> Request:
        return self.get(_Request, f"{self.repo}/pulls/{number_of(which)}").request

    def requests(self) -> list[Request]:
        return [each.request for each in self.get_all(_Request, f"{self.repo}/pulls", state="open")]

    def open(self, head: str, target: str, title: str, body: str, *, draft: bool) -> str:
        about = {"head": head, "base": target, "title": _DRAFT + title if draft else title, "body": body}
        return self.parse(_Request, self.send("POST", f"{self.repo}/pulls", about)).html_url

    def edit(self, request: Request, body: str, *, ready: bool) -> None:
        title = {"title": request.title.removeprefix(_DRAFT)} if ready else {}
        self.send("PATCH", self._pull(request), {"body": body, **title})

    def merge(self, request: Request, method: str, head: str) -> None:
        self.send("POST", f"{self._pull(request)}/merge", {"Do": method, "head_commit_id": head})

    def close(self, request: Request) -> None:
        self.send("PATCH", self._pull(request), {"state": "closed"})

    def retargeted(self, request: Request) -> list[float]:
        # Asked for by the page, it leaves out comments on lines after counting them, so an early page can be empty.
        events = self.get_list(_Event, f"{self.repo}/issues/{request.number}/timeline")
        return [event.created_at.timestamp() for event in events if event.type == "change_target_branch"]

    def comments(self, request: Request) -> list[Comment]:
        found = []
        for review in self.review_answers(request):
            if review.speaks:
                found.append(Comment(f"review-{review.id}", review.account, review.body))
                for item in self.get_list(_LineComment, f"{self._pull(request)}/reviews/{review.id}/comments"):
                    account = item.user.login if item.user else ""
                    found.append(Comment(f"comment-{item.id}", account, item.body, item.path, item.position or None))
        return found

    def runs(self, request: Request) -> list[Run]:
        statuses = self.get_all(_Status, f"{self.repo}/commits/{request.head}/statuses")
        newest = latest(statuses, name=lambda status: status.context, order=lambda status: status.id)
        return [
            Run(status.context, _RESULTS.get(status.status, "failing"), status.description, status.target_url)
            for status in newest
        ]

    def log(self, run: Run) -> str:
        page = re.search(r"/actions/runs/\d+/jobs/\d+$", run.url)
        if page is None:
            return ""
        failed = self.get(_Jobs, f"{self.repo}/actions/jobs?status=failure&limit=50").jobs
        job = next((job for job in failed if job.html_url.endswith(page[0])), None)
        return self.send("GET", f"{self.repo}/actions/jobs/{job.id}/logs") if job else ""
