"""What every forge offers, in our words."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from itertools import count
from typing import Annotated, Any, Literal, NamedTuple, TypeVar
from urllib.parse import urlencode

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from gitloop.base.errors import Refused
from gitloop.base.programs import call
from gitloop.core.approvals import Review
from gitloop.core.stored import explain
from gitloop.forge.state import PullRequestState
from gitloop.git.repository import Repository

# The name of the status that `pr check` gives a request.
STATUS = "git loop"
# A list is read up to this many pages of 50. A longer one is refused, since its end may withdraw an approval.
MOST_PAGES = 100

Result = Literal["passing", "failing", "pending"]
Url = Annotated[str, Field(pattern=r"^https?://\S+$")]
T = TypeVar("T")


class Request(NamedTuple):
    number: int
    url: str
    title: str
    state: Literal["open", "merged", "closed"]
    # The account that opened it.
    author: str
    branch: str
    head: str
    target: str
    is_draft: bool
    is_from_fork: bool
    conflicts: bool


class Issue(NamedTuple):
    number: int
    url: str
    title: str
    body: str


class Comment(NamedTuple):
    """What a reviewer wrote, other than with an approval."""

    id: str
    account: str
    text: str
    path: str = ""
    line: int | None = None


class Run(NamedTuple):
    """The latest result of one CI job, or one commit status."""

    name: str
    result: Result
    summary: str = ""
    url: str = ""


class Answer(BaseModel, defer_build=True):
    """The part of a forge's answer that we read."""


class Forge(ABC):
    # For messages: what we talk to, and the command that shows whether that works.
    name: str
    hint: str

    def __init__(self, repository: Repository) -> None:
        self.repository = repository

    @abstractmethod
    def account(self) -> str:
        """Return the account that the user is logged in to."""

    @abstractmethod
    def issue(self, number: int) -> Issue: ...

    @abstractmethod
    def issues(self) -> list[Issue]:
        """Return the open issues."""

    @abstractmethod
    def request(self, which: int | str) -> Request:
        """Return a request, given its number or its address."""

    @abstractmethod
    def requests(self) -> list[Request]:
        """Return the open requests."""

    def head_ref(self, request: Request) -> str:
        """Return the remote's ref that holds a request's commits, even if they come from a fork."""
        return f"refs/pull/{request.number}/head"

    @abstractmethod
    def open(self, head: str, target: str, title: str, body: str, *, draft: bool) -> str:
        """Open a request, and return its address. `head` is BRANCH, or OWNER:BRANCH for a fork's."""

    @abstractmethod
    def edit(self, request: Request, body: str, *, ready: bool) -> None:
        """Replace a request's body. With `ready`, it stops being a draft."""

    @abstractmethod
    def merge(self, request: Request, method: str, head: str) -> None:
        """Merge a request by squash, rebase or merge, but only while `head` is its last commit."""

    @abstractmethod
    def close(self, request: Request) -> None: ...

    @abstractmethod
    def reviews(self, request: Request) -> list[Review]: ...

    @abstractmethod
    def retargeted(self, request: Request) -> list[float]:
        """Return the times at which a request was pointed at another branch."""

    @abstractmethod
    def comments(self, request: Request) -> list[Comment]: ...

    @abstractmethod
    def accounts(self, request: Request) -> dict[str, str]:
        """Return the account behind each address in a request's commits, as far as the forge says."""

    @abstractmethod
    def runs(self, request: Request) -> list[Run]:
        """Return the results on a request's head, without those that a later run replaced."""

    @abstractmethod
    def log(self, run: Run) -> str:
        """Return a run's log, or nothing if it is kept somewhere else."""

    @abstractmethod
    def report(self, request: Request, result: Result, text: str) -> None:
        """Set our own status on a request's head."""

    @abstractmethod
    def send(self, method: str, path: str, body: dict[str, Any] | None = None) -> str:
        """Call the forge's REST API, and return its answer."""

    def state(self, request: Request) -> PullRequestState:
        results = {run.result for run in self.runs(request)}
        ci = next((result for result in ("failing", "pending", "passing") if result in results), "none")
        return PullRequestState(
            url=request.url, state=request.state, ci=ci, conflicts=request.conflicts, is_draft=request.is_draft
        )

    def get(self, shape: type[T], path: str) -> T:
        return self.parse(shape, self.send("GET", path))

    def get_list(self, shape: type[T], path: str) -> list[T]:
        """Read one answer that is a list. Gitea gives null for an empty one."""
        return self.get(list[shape] | None, path) or []  # type: ignore[valid-type,arg-type]

    def get_all(self, shape: type[T], path: str, **query: str) -> list[T]:
        """Read every page of a list. A forge may cut a page short, so only an empty one ends it."""
        found: list[T] = []
        for page in count(1):
            if page > MOST_PAGES:
                raise Refused(f"{self.name} has more than {MOST_PAGES} pages of {path}", "close some, or open another")
            where = f"{path}?{urlencode({**query, 'page': page, 'per_page': 50, 'limit': 50})}"
            items = self.get_list(shape, where)
            if not items or items == found:  # Some lists come whole, whichever page is asked for.
                break
            found += items
        return found

    def parse(self, shape: type[T], text: str) -> T:
        try:
            return TypeAdapter(shape).validate_json(text)
        except ValidationError as error:
            raise Refused(f"{self.name} gave an unexpected answer: {explain(error)}", self.hint) from error

    def client(self, *args: str, stdin: str = "") -> str:
        """Run the forge's own program, which knows the user's login."""
        done = call(
            [self.name, *args],
            cwd=self.repository.user_checkout.checkout or self.repository.store.path,
            env={"GH_PROMPT_DISABLED": "1"},
            stdin=stdin.encode(),
        )
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip()
            raise Refused(f"{self.name} {' '.join(args[:2])} failed: {said}", self.hint)
        return done.stdout.decode(errors="replace")


def number_of(which: int | str) -> int:
    """Return a request's number, which its address ends with."""
    last = str(which).rstrip("/").rpartition("/")[2]
    if not last.isdecimal():
        raise Refused(f"{which} is not the address of a pull request", "git loop pr triage")
    return int(last)


def latest(items: Iterable[T], name: Callable[[T], object], order: Callable[[T], Any]) -> list[T]:
    """Return the last item of each name."""
    return list({name(item): item for item in sorted(items, key=order)}.values())
