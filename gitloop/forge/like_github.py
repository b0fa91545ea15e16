"""The part of GitHub's REST API that Gitea and Forgejo share with it."""

from datetime import datetime

from gitloop.core.approvals import Review
from gitloop.forge.interface import STATUS, Answer, Forge, Request, Result

_STATES = {"passing": "success", "failing": "failure", "pending": "pending"}
# Reviews in any other state only comment, or are not yet sent.
_APPROVES = {"APPROVED": True, "CHANGES_REQUESTED": False, "REQUEST_CHANGES": False, "DISMISSED": None}


class User(Answer):
    # It is empty for an account that was deleted.
    login: str = ""


class ReviewAnswer(Answer):
    id: int
    user: User | None
    state: str
    body: str
    commit_id: str | None
    submitted_at: datetime | None = None
    # Gitea says it here, and GitHub in the state.
    dismissed: bool = False

    @property
    def account(self) -> str:
        return self.user.login if self.user else ""

    @property
    def speaks(self) -> bool:
        """True if it was sent, still stands, and does not approve."""
        return self.state in ("COMMENT", "COMMENTED", "CHANGES_REQUESTED", "REQUEST_CHANGES") and not self.dismissed


class _Address(Answer):
    email: str = ""


class _Addresses(Answer):
    author: _Address | None
    committer: _Address | None


class _Commit(Answer):
    commit: _Addresses
    author: User | None
    committer: User | None


class LikeGitHub(Forge):
    # The repository's path in the API.
    repo: str

    def account(self) -> str:
        return self.get(User, "user").login

    def review_answers(self, request: Request) -> list[ReviewAnswer]:
        return self.get_all(ReviewAnswer, f"{self.repo}/pulls/{request.number}/reviews")

    def reviews(self, request: Request) -> list[Review]:
        return [
            Review(
                account=review.account,
                approves=None if review.dismissed else _APPROVES[review.state],
                commit=review.commit_id or "",
                time=review.submitted_at.timestamp(),
            )
            for review in self.review_answers(request)
            if review.state in _APPROVES and review.submitted_at
        ]

    def accounts(self, request: Request) -> dict[str, str]:
        found = {}
        for item in self.get_all(_Commit, f"{self.repo}/pulls/{request.number}/commits"):
            for address, user in ((item.commit.author, item.author), (item.commit.committer, item.committer)):
                if address and user and user.login:
                    found[address.email.lower()] = user.login
        return found

    def report(self, request: Request, result: Result, text: str) -> None:
        status = {"context": STATUS, "state": _STATES[result], "description": text}
        self.send("POST", f"{self.repo}/statuses/{request.head}", status)
