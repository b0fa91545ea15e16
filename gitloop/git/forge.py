"""GitHub, through its own `gh` program. Whatever it returns is other people's text."""

from typing import Annotated, NamedTuple, TypeVar

from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel

from gitloop.base.errors import Refused
from gitloop.base.programs import call
from gitloop.core.stored import explain
from gitloop.git.repository import Repository


class PullRequestState(NamedTuple):
    """A pull request's state, the result of its CI, and any conflict with its target."""

    url: str
    # open, merged or closed.
    state: str
    # passing, failing, pending or none.
    ci: str
    conflicts: bool

    @property
    def summary(self) -> str:
        summary = f"{self.state}, CI {self.ci}"
        return f"{summary}, conflicts" if self.conflicts else summary

    def next_command(self, task: str) -> str:
        if self._must_land_again:
            return f"git loop land {task}"
        return f"git loop pr merge {task}" if self._can_merge else "git loop sync"

    @property
    def needs_a_person(self) -> bool:
        return self._must_land_again or self._can_merge or self.ci == "failing"

    @property
    def _must_land_again(self) -> bool:
        return self.conflicts or self.state == "closed"

    @property
    def _can_merge(self) -> bool:
        return self.state == "open" and self.ci in ("passing", "none")


class _Fields(BaseModel, alias_generator=to_camel, defer_build=True):
    """Its fields are the ones that `gh` is asked for."""


class Address(_Fields):
    url: Annotated[str, Field(pattern=r"^https?://\S+$")]


class Titled(_Fields):
    number: int
    title: str


class Issue(Address):
    title: str
    body: str


class RequestHead(Address):
    title: str
    base_ref_name: str
    head_ref_oid: str


class Account(_Fields):
    login: str


class Authored(_Fields):
    author: Account


class _Check(_Fields):
    # A check run has a conclusion once it is complete; a commit status has a state.
    conclusion: str | None = None
    state: str | None = None


class RequestStatus(Address):
    state: str
    mergeable: str
    status_check_rollup: list[_Check] | None

    @property
    def request(self) -> PullRequestState:
        results = {check.conclusion or check.state or "PENDING" for check in self.status_check_rollup or ()}
        unsuccessful = results - {"SUCCESS", "NEUTRAL", "SKIPPED"}
        if unsuccessful:
            ci = "pending" if unsuccessful <= {"PENDING", "EXPECTED"} else "failing"
        else:
            ci = "passing" if results else "none"
        return PullRequestState(
            url=self.url, state=self.state.lower(), ci=ci, conflicts=self.mergeable == "CONFLICTING"
        )


class Listed(RequestStatus, Titled):
    head_ref_name: str


T = TypeVar("T")
F = TypeVar("F", bound=_Fields)


def gh(repository: Repository, *args: str, stdin: str = "") -> str:
    done = call(
        ["gh", *args],
        cwd=repository.user_checkout.checkout or repository.store.path,
        env={"GH_PROMPT_DISABLED": "1"},
        stdin=stdin.encode(),
    )
    if done.returncode:
        raise Refused(
            f"gh {' '.join(args[:2])} failed: {done.stderr.decode(errors='replace').strip()}", "gh auth status"
        )
    return done.stdout.decode(errors="replace")


def one(repository: Repository, shape: type[F], *args: str) -> F:
    """Run `gh ARGS --json` with the fields of `shape`, and parse the object that it prints."""
    return _parsed(shape, _as_json(repository, shape, args), args)


def several(repository: Repository, shape: type[F], *args: str) -> list[F]:
    """Run `gh ARGS --json` with the fields of `shape`, and parse the list that it prints."""
    return _parsed(list[shape], _as_json(repository, shape, args), args)  # type: ignore[valid-type]


def _as_json(repository: Repository, shape: type[F], args: tuple[str, ...]) -> str:
    return gh(repository, *args, "--json", ",".join(map(to_camel, shape.model_fields)))


def _parsed(shape: type[T], text: str, args: tuple[str, ...]) -> T:
    try:
        return TypeAdapter(shape).validate_json(text)
    except ValidationError as error:
        raise Refused(f"gh {' '.join(args[:2])} gave an unexpected answer: {explain(error)}", "gh --version") from error
