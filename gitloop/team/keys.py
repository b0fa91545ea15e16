"""Who may sign what: adding, revoking and rotating keys."""

import re
import shlex
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from gitloop.base.errors import BadInput, LoopError, Refused
from gitloop.base.text import listing, one_line
from gitloop.core.policy import MACHINE_ROLES, Key, Role
from gitloop.core.sshsig import fingerprint
from gitloop.core.trust import adds_own_keys, approvals_path, honoured_path
from gitloop.ledger import index, keys, policies, remotes
from gitloop.ledger.project import Project
from gitloop.ledger.remotes import Remote
from gitloop.ledger.tasks import rebuild_notes
from gitloop.team import policy, policy_sync, revocation
from gitloop.team.sync import exchange, sync


def person_name(text: str) -> str:
    return re.sub(r"[\s\",*?!\x00-\x1f]", "_", text)


def own(project: Project) -> list[Key]:
    """Return this user's two keys, with the roles that each is meant for."""
    person = person_name(project.identity())
    project.make_keys(person)
    machine = keys.load("machine").public
    personal = project.personal.public if project.setting("loop.personalkey") else keys.load("personal").public
    return [Key(person=person, key=personal, roles=("auditor",)), Key(person=person, key=machine, roles=MACHINE_ROLES)]


def request(wanted: Sequence[Key]) -> str:
    """Return the command that adds these keys of ours."""
    return shlex.join(["git", "loop", "key", "add", *(f"{key.key} {key.name}" for key in wanted)])


def add(project: Project, given: Sequence[str], roles: Sequence[Role], person: str | None) -> list[Key]:
    """Add public keys to the policy, or add roles to those that it already lists. A member may add only their own."""
    read = dict(map(keys.public_key, given))
    if not project.policy.holder(project.personal.public):
        policy_sync.catch_up(project)  # An owner may just have added us.
    member = project.policy.holder(project.personal.public, "auditor")
    if member and "owner" not in member.roles:
        return _add_as_member(project, member, [_described(project, *each, roles, person) for each in read.items()])
    project.signer("owner")
    added = [_described(project, *each, roles, person) for each in read.items()]
    others = [other for other in project.policy.keys if other.key not in read]
    _write(project, [*others, *added], f"Add a key of {listing(key.name for key in added)}")
    return added


def _described(project: Project, public: str, comment: str, roles: Sequence[Role], person: str | None) -> Key:
    known = project.policy.holder(public)
    default: Sequence[Role] = MACHINE_ROLES if comment.startswith("machine:") else ("auditor",)
    name = person or (known and known.person) or comment.removeprefix("machine:") or f"key-{fingerprint(public)[7:15]}"
    held = known.roles if known else ()
    return Key(person=person_name(name), key=public, roles=tuple(dict.fromkeys([*held, *(roles or default)])))


def _add_as_member(project: Project, member: Key, wanted: list[Key]) -> list[Key]:
    """Add keys of the member's own. The remote takes the change first, since only an owner could join two lines."""
    remote = Remote(project)
    refusal = None
    for _ in range(3):
        policy_sync.join(project, remote.fetch_policy(), [])
        trust = project.trust
        new = [key for key in wanted if key not in trust.policy.keys]
        if not new:
            return wanted
        listed = [*trust.policy.keys, *new]
        is_own = adds_own_keys(trust.policy, trust.policy.model_copy(update={"keys": tuple(listed)}), member.key)
        if not is_own or any(trust.knows(key.key) for key in new):
            message = f"you may add only new keys of {member.person}, with roles that you have, other than ci"
            raise Refused(message, f"ask an owner; or, if they are yours, add: --person {shlex.quote(member.person)}")
        files = {policies.POLICY: policy.with_key_list(trust.text(), listed)}
        message = f"Add a key of {member.person}"
        commit = policies.commit(project.store, project.personal, member.name, [trust.tip], files, message)
        refusal = remote.push({policies.REF: commit}, remote.known(policies.REF))
        if refusal is None:
            policy_sync.join(project, commit, [])
            return wanted
    raise Refused(f"{remote.name} refused the policy:\n{refusal}", "fix that, then run the same command again")


def share_policy(project: Project) -> bool:
    """Sync the policy alone. Return True if a remote has it now."""
    holders = remotes.holders(project)
    try:
        for remote in holders:
            exchange(remote, [policies.REF])
    except LoopError as error:
        project.say(f"the policy is not shared yet: {error.message}")
        return False
    return bool(holders)


class Revoked(NamedTuple):
    keys: list[Key]
    # The person behind each account on the forge.
    accounts: dict[str, str]


def revoke(project: Project, who: str, roles: Sequence[Role] = (), only: Collection[str] | None = None) -> Revoked:
    """Revoke the keys of `who`, those that they added, and a person's accounts. With `roles`, take only those away.

    `who` is a person, a signer's name, a fingerprint or a public key. With `only`, they stand for no task's records but
    those up to these, even if they were revoked before.
    """
    trust = project.trust
    listed = trust.policy.keys if only is None else trust.keys
    named = [key.key for key in listed if _is_named(key, who)]
    if not named and (" " in who or Path(who).is_file()):
        named = [keys.public_key(who)[0]]
    going = trust.with_offspring(named)
    found = [key for key in listed if key.key in going]
    known = trust.policy.accounts if only is None else trust.policy.former_accounts | trust.policy.accounts
    may_not_audit = not roles or "auditor" in roles
    accounts = {name: person for name, person in known.items() if may_not_audit and person.lower() == who.lower()}
    if not found and not accounts:
        raise BadInput(f"policy has no key of {one_line(who)}", "git loop key list")
    kept = []
    for key in trust.policy.keys:
        if key.key in going:
            left = tuple(role for role in key.roles if role not in roles) if roles else ()
            key = key.model_copy(update={"roles": left})
        if key.roles:
            kept.append(key)
    if not any("owner" in key.roles for key in kept):
        raise BadInput("that would leave no owner", "add another first: git loop key backup FILE")
    lists = {}
    if only is not None:
        had = (key for old in trust.policies.values() for key in old.keys if key.key in going)
        paths = {honoured_path(key.key, role) for key in had for role in key.roles if role in (roles or key.roles)}
        lists = dict.fromkeys([*paths, *map(approvals_path, accounts)], revocation.ledger_tips(project, only))
    text = policy.without_accounts(policy.with_key_list(trust.text(), kept), accounts)
    policy.change(project, text, f"Revoke {listing(key.name for key in found) if found else who}", lists)
    return Revoked(found, accounts)


def _is_named(key: Key, who: str) -> bool:
    return who.lower() in (key.person.lower(), key.name.lower()) or who in (fingerprint(key.key), key.key.split()[1])


def still_accepted(project: Project, revoked: Revoked) -> list[str]:
    """Return the tasks, not yet landed, in which an acceptance by one of these keys or accounts still counts."""
    names = {*(key.key for key in revoked.keys), *map(str.lower, revoked.accounts)}
    return [
        task.name
        for task in index.in_state(project, "accepted", "verified", "needs-review", "verify-failed")
        if any(each.signer.key in names or (each.decided.account or "").lower() in names for each in task.acceptances)
    ]


def rotate(project: Project, which: keys.Which) -> bool:
    """Replace one of our keys. Returns False if an owner must do the policy's part.

    Keys serve all the user's repositories, so the old one is kept, and still signs where only it is listed.
    """
    if which == "personal" and project.setting("loop.personalkey"):
        raise BadInput("your personal key is your own SSH key", "git loop init --key NEW_KEY")
    project.consent.require()
    for remote in remotes.holders(project):
        sync(remote, send=False)  # What the old key signed in another clone must be honoured too.
    old = getattr(project, which).public
    if keys.load(which).public == old:
        keys.renew(which)
    project.make_keys(person_name(project.identity()))
    new = keys.load(which).public
    if not project.policy.holder(old) or not project.policy.holder(project.personal.public, "owner"):
        return False
    rotated = [key.model_copy(update={"key": new}) if key.key == old else key for key in project.policy.keys]
    _write(project, rotated, f"Rotate a {which} key")
    project.forget_keys()
    rebuild_notes(project)
    return True


def backup(project: Project, path: Path) -> Key:
    """Make a second owner key at `path`, to be kept somewhere else."""
    owner = project.signer("owner")[1]
    project.consent.require()
    # A key that we did not make must never become an owner's. One that a crash left unlisted is ours.
    if path.exists() and project.recall("backing-up") != str(path.resolve()):
        raise BadInput(f"{path} exists", "name a new file")
    root = project.user_checkout.checkout
    if root and path.resolve().is_relative_to(root):
        raise Refused("a key must not lie in the repository", "git loop key backup /media/stick/git-loop-owner")
    project.remember("backing-up", str(path.resolve()))
    keys.generate(path, owner.person)
    (key,) = add(project, [f"{path}.pub"], ("owner", "auditor"), owner.person)
    project.remember("backing-up", None)
    return key


def _write(project: Project, listed: Sequence[Key], message: str) -> None:
    policy.change(project, policy.with_key_list(project.trust.text(), listed), message)
