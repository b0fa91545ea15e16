"""Taking in a remote's policy."""

from gitloop.base.errors import NewerFormat, Untrusted
from gitloop.core.trust import BASELINE
from gitloop.ledger import policies, policy_files, signed_commits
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
        for oid in one.policies.keys() - other.policies.keys():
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
    text = with_key_list(tomlkit.dumps(document), merge_keys(base.policy, ours.policy, theirs.policy))
    parsed(text)
    lists = {*store.files(ours.trees[ours.tip]), *store.files(theirs.trees[theirs.tip])} - {policies.POLICY}
    files = {path: policies.lines((ours.text(path) + theirs.text(path)).split()) for path in lists}
    # `migrate` narrows the baseline, and the other line must not widen it again.
    dropped = base.baseline - (ours.baseline & theirs.baseline)
    files[BASELINE] = policies.lines((ours.baseline | theirs.baseline) - dropped)
    signer, owner = project.signer("owner")
    tip = policies.commit(store, signer, owner.name, [theirs.tip, ours.tip], files | {policies.POLICY: text}, "Joined")
    return Trust(store, tip, ours.root).tip
