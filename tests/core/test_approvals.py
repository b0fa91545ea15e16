import pytest

from gitloop.core import approvals
from gitloop.core.approvals import Review
from gitloop.core.policy import Key
from tests.support.records import BOB, OTHER, Ledger, checked, decided, policy, red, trial

ACCOUNTS = {"Ann": "ann@example.com", "bo": "bo@example.com"}
POLICY = policy(accounts=ACCOUNTS)
CI = Key(person="ci", key="ssh-ed25519 C", roles=("ci", "supervisor", "verifier"))
YES = Review("ann", True, "new", 5)


@pytest.mark.parametrize(
    ("reviews", "retargeted", "accounts"),
    [
        ([YES], [], ["ann"]),
        ([YES._replace(commit="old")], [], []),
        ([YES._replace(account="stranger")], [], []),
        ([YES], [1, 4], ["ann"]),
        ([YES], [5, 1], []),
        ([Review("ANN", None, "new", 6), YES], [], []),
        ([YES, Review("ann", False, "old", 4)], [], ["ann"]),
        ([YES, Review("bo", False, "old", 1)], [], []),
        ([YES, Review("bo", None, "old", 1), Review("stranger", False, "new", 9)], [], ["ann"]),
    ],
)
def test_an_approval_is_of_one_commit_for_one_branch_and_can_be_taken_back(reviews, retargeted, accounts):
    assert approvals.witnessed(reviews, POLICY, "new", retargeted) == accounts


@pytest.mark.parametrize(
    ("address", "account"),
    [
        ("12+ann@users.noreply.github.com", "ann"),
        ("3-d@users.noreply.github.com", "3-d"),
        ("12-ann@users.noreply.gitlab.com", "ann"),
        ("ann@noreply.codeberg.org", "ann"),
        ("noreply@github.com", None),
        ("ann@example.com", None),
    ],
)
def test_a_hidden_address_names_its_account(address, account):
    assert approvals.account_in(address) == account


def test_an_account_is_an_author_under_its_own_name_and_its_persons():
    assert approvals.names_of("ann", POLICY) == {"@ann", "ann@example.com"}
    assert approvals.names_of("stranger", POLICY) == {"@stranger"}


@pytest.mark.parametrize(
    ("events", "account", "settings", "state"),
    [
        ([checked()], "ann", {}, "accepted"),
        ([checked()], "ann", {"forge_approvals": False}, "verified"),
        ([checked()], "stranger", {}, "verified"),
        ([checked(authors=("@ann",))], "Ann", {}, "verified"),
        ([checked(authors=("ann@example.com",))], "ann", {}, "verified"),
        ([checked(), decided("BLOCKED"), checked()], "ann", {}, "verified"),
        ([red()], "ann", {}, "verify-failed"),
    ],
)
def test_a_witnessed_approval_counts_only_as_policy_allows(events, account, settings, state):
    ledger = Ledger(*events)
    ledger.add(decided(account=account), by=CI)
    allowed = {"accounts": ACCOUNTS, "forge_approvals": True, "independent_auditor": True}
    assert ledger.task(**allowed | settings).state == state


@pytest.mark.parametrize(
    ("verdict", "signer", "state"),
    [
        (checked(), CI, "accepted"),
        (checked(), BOB, "verified"),
        (checked(trial=trial(tree=OTHER)), CI, "verified"),
        (checked(trial=trial(setup="another")), CI, "verified"),
        (red(), CI, "verify-failed"),
    ],
)
def test_require_ci_waits_for_a_pass_on_that_tree_by_such_a_key(verdict, signer, state):
    ledger = Ledger(checked(), decided())
    ledger.add(verdict, by=signer)
    assert ledger.task(require_ci=True, checks={"test": {"run": "run test"}}).state == state
