"""GitHub, through its own `gh` program."""

import json
import re
from datetime import datetime
from typing import Any, Literal, TypeVar

from pydantic.alias_generators import to_camel

from gitloop.base.errors import Refused
from gitloop.core.stored import Oid
from gitloop.forge.interface import MOST_PAGES, Answer, Comment, Issue, Request, Result, Run, Url, latest
from gitloop.forge.like_github import LikeGitHub, User

# Without it, a list stops at 30.
_ALL = ("--limit", str(MOST_PAGES * 50))
_STATES: dict[str, Literal["open", "merged", "closed"]] = {"OPEN": "open", "MERGED": "merged", "CLOSED": "closed"}


class _Fields(Answer, alias_generator=to_camel):
    """Its fields are the ones that `gh --json` is asked for."""


class _Issue(_Fields):
    url: Url
    number: int
    title: str
    body: str


class _Request(_Fields):
    url: Url
    number: int
    title: str
    state: Literal["OPEN", "MERGED", "CLOSED"]
    author: User
    head_ref_name: str
    head_ref_oid: Oid
    base_ref_name: str
    is_draft: bool
    is_cross_repository: bool
    mergeable: str

    @property
    def request(self) -> Request:
        # `gh` names a bot app/NAME, and the REST API NAME[bot].
        author = re.sub(r"^app/(.*)", r"\1[bot]", self.author.login)
        return Request(
            number=self.number,
            url=self.url,
            title=self.title,
            state=_STATES[self.state],
            author=author,
            branch=self.head_ref_name,
            head=self.head_ref_oid,
            target=self.base_ref_name,
            is_draft=self.is_draft,
            is_from_fork=self.is_cross_repository,
            conflicts=self.mergeable == "CONFLICTING",
        )


class _Check(_Fields):
    started_at: str | None = None
    # A check run has these, and a conclusion only once it is complete.
    workflow_name: str | None = None
    name: str | None = None
    conclusion: str | None = None
    details_url: str | None = None
    # A commit status has these.
    context: str | None = None
    state: str | None = None
    target_url: str | None = None

    @property
    def title(self) -> str:
        return " / ".join(filter(None, (self.workflow_name, self.name, self.context)))

    @property
    def result(self) -> Result:
        outcome = self.conclusion or self.state or "PENDING"
        if outcome in ("SUCCESS", "NEUTRAL", "SKIPPED"):
            return "passing"
        return "pending" if outcome in ("PENDING", "EXPECTED") else "failing"

    @property
    def order(self) -> tuple[bool, str]:
        """A run that is queued has no time yet, and is the newest."""
        return self.result == "pending", self.started_at or ""


class _Rollup(_Fields):
    status_check_rollup: list[_Check] | None


class _LineComment(Answer):
    id: int
    pull_request_review_id: int | None
    user: User | None
    body: str
    path: str
    line: int | None = None


class _Event(Answer):
    event: str
    created_at: datetime


F = TypeVar("F", bound=_Fields)


class GitHub(LikeGitHub):
    name, hint = "gh", "gh auth status"
    # `gh` fills these in.
    repo = "repos/{owner}/{repo}"

    def send(self, method: str, path: str, body: dict[str, Any] | None = None) -> str:
        options = ("--input", "-") if body else ()
        return self.client("api", path, "--method", method, *options, stdin=json.dumps(body) if body else "")

    def _json(self, shape: type[F], *args: str) -> str:
        return self.client(*args, "--json", ",".join(map(to_camel, shape.model_fields)))

    def _one(self, shape: type[F], *args: str) -> F:
        return self.parse(shape, self._json(shape, *args))

    def issue(self, number: int) -> Issue:
        return Issue(**self._one(_Issue, "issue", "view", str(number)).model_dump())

    def issues(self) -> list[Issue]:
        found = self.parse(list[_Issue], self._json(_Issue, "issue", "list", *_ALL))
        return [Issue(**issue.model_dump()) for issue in found]

    def request(self, which: int | str) -> Request:
        return self._one(_Request, "pr", "view", str(which)).request

    def requests(self) -> list[Request]:
        return [each.request for each in self.parse(list[_Request], self._json(_Request, "pr", "list", *_ALL))]

    def open(self, head: str, target: str, title: str, body: str, *, draft: bool) -> str:
        about = ("--base", target, "--head", head, f"--title={title}", *(("--draft",) if draft else ()))
        url = self.client("pr", "create", *about, "--body-file", "-", stdin=body).strip().rpartition("\n")[2]
        if not url.startswith("http"):
            raise Refused("gh pr create did not print the request's address", "run the same command again")
        return url

    def edit(self, request: Request, body: str, *, ready: bool) -> None:
        self.client("pr", "edit", request.url, "--body-file", "-", stdin=body)
        if ready and request.is_draft:
            self.client("pr", "ready", request.url)

    def merge(self, request: Request, method: str, head: str) -> None:
        self.client("pr", "merge", request.url, f"--{method}", "--match-head-commit", head)

    def close(self, request: Request) -> None:
        self.client("pr", "close", request.url)

    def retargeted(self, request: Request) -> list[float]:
        events = self.get_all(_Event, f"{self.repo}/issues/{request.number}/events")
        changes = ("base_ref_changed", "automatic_base_change_succeeded")
        return [event.created_at.timestamp() for event in events if event.event in changes]

    def comments(self, request: Request) -> list[Comment]:
        reviews = {review.id: review for review in self.review_answers(request) if review.speaks}
        found = [Comment(f"review-{review.id}", review.account, review.body) for review in reviews.values()]
        for item in self.get_all(_LineComment, f"{self.repo}/pulls/{request.number}/comments"):
            if item.user and item.pull_request_review_id in reviews:
                found.append(Comment(f"comment-{item.id}", item.user.login, item.body, item.path, item.line))
        return found

    def runs(self, request: Request) -> list[Run]:
        checks = self._one(_Rollup, "pr", "view", request.url).status_check_rollup or []
        newest = latest(checks, name=lambda check: check.title, order=lambda check: check.order)
        return [Run(check.title, check.result, url=check.details_url or check.target_url or "") for check in newest]

    def log(self, run: Run) -> str:
        job = re.search(r"/actions/runs/\d+/job/(\d+)", run.url)
        return self.client("run", "view", "--job", job[1], "--log-failed") if job else ""
