"""Which approvals on a forge a CI key may witness.

Only the accounts that policy lists are heard, each by its latest review. An approval is of one commit, as a change to
one branch: it lapses when the request gets another commit or another target. None counts while changes are
asked for.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from gitloop.core.policy import Policy

# What a forge writes into a commit for someone who hides their address.
_HIDDEN_ADDRESS = re.compile(r"(?:\d+\+)?([^@]+)@(?:users\.)?noreply\..+")
_HIDDEN_ON_GITLAB = re.compile(r"\d+-([^@]+)@users\.noreply\.(?!github\.com$).+")


class Review(NamedTuple):
    """An account's verdict on a request."""

    account: str
    # It is False for one that asks for changes, and None for one that was dismissed.
    approves: bool | None
    commit: str
    time: float


def _latest(reviews: Iterable[Review], policy: Policy) -> dict[str, Review]:
    heard = (review for review in reviews if policy.person_of(review.account))
    return {review.account.lower(): review for review in sorted(heard, key=lambda review: review.time)}


def objectors(reviews: Iterable[Review], policy: Policy) -> list[str]:
    """Return the accounts that ask for changes."""
    return [review.account for review in _latest(reviews, policy).values() if review.approves is False]


def standing(reviews: Iterable[Review], policy: Policy) -> dict[str, Review]:
    """Return the approvals that nobody has taken back or objected to, by account in lower case."""
    last = _latest(reviews, policy)
    if objectors(last.values(), policy):
        return {}
    return {account: review for account, review in last.items() if review.approves}


def witnessed(reviews: Iterable[Review], policy: Policy, commit: str, retargeted: Iterable[float]) -> list[str]:
    """Return the accounts that approved `commit`, since the last of the times at which it got another target."""
    since = max(retargeted, default=0)
    given = standing(reviews, policy).values()
    return [review.account for review in given if review.commit == commit and review.time > since]


def account_in(address: str) -> str | None:
    """Return the account that an address names, if it is one that a forge made up."""
    found = _HIDDEN_ON_GITLAB.fullmatch(address) or _HIDDEN_ADDRESS.fullmatch(address)
    return found[1] if found else None


def names_of(account: str, policy: Policy) -> set[str]:
    """Return the names under which an account is one of a task's authors."""
    return {f"@{account}", *filter(None, [policy.person_of(account, or_former=True)])}
