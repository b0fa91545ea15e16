"""Taking in a remote's policy."""

from contextlib import suppress

from gitloop.base.errors import LoopError, NewerFormat, Untrusted
from gitloop.core.trust import lost_roles
from gitloop.ledger import policies, policy_files, remotes, signed_commits
from gitloop.ledger.policies import Trust
from gitloop.ledger.project import Project

_REPLACE = "if this clone's is the right one, an owner runs: git loop sync --replace"


def has_other_root(project: Project, theirs: dict[str, str]) -> bool:
    tip = theirs.get(policies.REF)
    return tip is not None and signed_commits.ancestry(project.store, tip)[0][0] != project.trust.root


def join(project: Project, tip: str | None, remarks: list[str]) -> bool:
    """Join the remote's policy at `tip` with ours. Return True if ours changed."""
    ours = project.trust
    if tip is None or tip in ours.policies:
        return False
    try:
        theirs = Trust(project.store, tip, None)
    except Untrusted as error:
        hint = error.hint if isinstance(error.__cause__, NewerFormat) else _REPLACE
        raise Untrusted(f"the remote's {error.message}", hint) from error
    if theirs.root != ours.root:
        hint = f"to join the remote's: git loop init --trust {theirs.root} --rejoin; {_REPLACE}"
        raise Untrusted(f"the remote's root of trust is {theirs.root}, and this clone's is {ours.root}", hint)
    new = tip if ours.tip in theirs.policies else _merge(project, ours, theirs, remarks)
    if not project.store.swap(policies.REF, ours.tip, new):
        return join(project, tip, remarks)
    project.see(policies.REF, new)
    policy_files.refresh(project)
    return True


def _merge(project: Project, ours: Trust, theirs: Trust, remarks: list[str]) -> str:
    import tomlkit

    from gitloop.team.policy import parsed, with_key_list
    from gitloop.team.policy_merge import merge_keys, merge_settings

    store = project.store
    # A revoked owner can still sign a policy that forks from before the revocation.
    for one, other in ((ours, theirs), (theirs, ours)):
        for oid in one.policies.keys() - other.policies.keys() - one.self_added.keys():
            if not other.policy.holder(signed_commits.Signed(store, oid).signer(), "owner"):
                hint = _REPLACE if one is theirs else f"take the remote's: git loop init --trust {ours.root} --rejoin"
                raise Untrusted(
                    f"the policy has forked, and {oid[:7]} is signed by a key that the other line does not trust", hint
                )
    base = Trust(store, str(store.merge_base(ours.tip, theirs.tip)), None)
    document = tomlkit.parse(theirs.text())
    base_settings = tomlkit.parse(base.text()).unwrap()
    our_settings = tomlkit.parse(ours.text()).unwrap()
    for setting in merge_settings(base_settings, our_settings, document):
        remarks.append(
            f"another owner also changed {setting} in the policy, and theirs stands; see: git loop policy show"
        )
    doubtful = _added_unawares(base, ours, theirs) | _added_unawares(base, theirs, ours)
    merged = merge_keys(base.policy, ours.policy, theirs.policy)
    for key in merged:
        if key.key in doubtful:
            remarks.append(f"{key.person} added a key while one of theirs was being revoked, so it is left out")
    text = with_key_list(tomlkit.dumps(document), [key for key in merged if key.key not in doubtful])
    parsed(text)
    lists = {*store.files(ours.trees[ours.tip]), *store.files(theirs.trees[theirs.tip])} - {policies.POLICY}
    files = {}
    for path in lists:
        # `migrate` narrows the baseline, and an owner what a stolen key stands for. The other line must not widen them.
        before, mine, yours = (trust.ids(path) or frozenset() for trust in (base, ours, theirs))
        files[path] = policies.lines((mine | yours) - (before - (mine & yours)))
    signer, owner = project.signer("owner")
    tip = policies.commit(store, signer, owner.name, [theirs.tip, ours.tip], files | {policies.POLICY: text}, "Joined")
    return Trust(store, tip, ours.root).tip


def _added_unawares(base: Trust, one: Trust, other: Trust) -> set[str]:
    """Return the keys that members gave themselves on one line, while the other took a role from a key of theirs."""
    lost = {key for key, _ in lost_roles(base.policy, other.policy)}
    people = {key.person for key in base.policy.keys if key.key in lost}
    added = {key for oid, keys in one.self_added.items() if oid not in other.policies for key in keys}
    return {key.key for key in one.policy.keys if key.key in added and key.person in people}


def catch_up(project: Project) -> bool:
    """Take in the remotes' policy, which may list our keys by now. Return True if ours changed."""
    changed = False
    for remote in remotes.holders(project):
        with suppress(LoopError):
            changed |= join(project, remote.fetch_policy(), [])
    return changed
