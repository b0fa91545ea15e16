"""What a key that loses a role still stands for: the records that the revoking owner has seen."""

from collections.abc import Collection
from contextlib import suppress

from gitloop.base.errors import Refused
from gitloop.base.text import listing
from gitloop.core.policy import Policy
from gitloop.core.trust import approvals_path, honoured_path, lost_roles
from gitloop.ledger import policies, remotes
from gitloop.ledger.evidence import EVIDENCE
from gitloop.ledger.ledger import MEMORY
from gitloop.ledger.project import Project
from gitloop.ledger.signed_commits import Signed
from gitloop.ledger.tasks import TASKS, WORK

FEATURES = "refs/loop/features/"
STOLEN = "if the key is in other hands: git loop key revoke WHO --stolen-after LAST_GOOD_COMMIT"


def honoured(project: Project, old: Policy, new: Policy, given: Collection[str]) -> dict[str, str]:
    """Return the lists, other than those `given`, that let each key or account that is revoked keep the records here.

    Raise if a remote has more of them. To void those could uncover a branch, and to honour them could help a thief.
    """
    lost = {honoured_path(key, role): {key} for key, role in lost_roles(old, new)}
    witnesses = {key.key for key in old.keys if "ci" in key.roles}
    lost |= {approvals_path(account): witnesses for account in new.revoked_accounts - old.revoked_accounts}
    wanted = {path: signers for path, signers in lost.items() if path not in given}
    if not wanted:
        return {}
    for remote in remotes.holders(project):
        try:
            theirs = remote.fetch(evidence=False)
        except Refused as error:
            message = f"a revocation must see what the key has signed, but {error.message}"
            raise Refused(message, f"{error.hint}; or, {STOLEN}") from error
        if unseen := _unseen(project, theirs, set().union(*wanted.values())):
            whose = "that key, or by CI," if new.revoked_accounts - old.revoked_accounts else "that key"
            message = f"{remote.name} has records by {whose} which this clone has not seen, in {listing(unseen)}"
            raise Refused(message, f"if they are its holder's: git loop sync, then the same command; {STOLEN}")
    return dict.fromkeys(wanted, ledger_tips(project))


def _unseen(project: Project, theirs: remotes.Refs, public_keys: set[str]) -> list[str]:
    """Return the names of the ledgers in which `theirs` has a record by one of these keys that we lack."""
    store = project.store
    ours = store.refs(remotes.LOOP)
    names = []
    for ref, tip in theirs.items():
        name = ref.rpartition("/")[2]
        if ref.startswith((WORK, EVIDENCE)) or tip == ours.get(ref) or store.peel(tip) != tip:
            continue
        seen = [*filter(None, [ours.get(ref)]), *store.refs(f"{remotes.LOOP}aside/{name}/").values()]
        if any(_signer(project, oid) in public_keys for oid in store.between(tip, seen)):
            names.append(name)
    return sorted(names)


def _signer(project: Project, oid: str) -> str | None:
    with suppress(ValueError):
        return Signed(project.store, oid).signer()
    return None


def ledger_tips(project: Project, tasks: Collection[str] | None = None) -> str:
    """Return the tip of every ledger in this clone, as a list for the policy. `tasks` stands in for those of tasks."""
    store = project.store
    tips = [*(store.refs(TASKS).values() if tasks is None else tasks), *store.refs(FEATURES).values()]
    return policies.lines(filter(None, [*tips, store.ref(MEMORY)]))
