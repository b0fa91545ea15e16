"""Who may sign what: adding, revoking and rotating keys."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gitloop.base.errors import BadInput, Refused
from gitloop.base.text import listing, one_line
from gitloop.core.policy import MACHINE_ROLES, Key, Role
from gitloop.core.sshsig import fingerprint
from gitloop.ledger import keys, remotes
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TASKS, rebuild_notes
from gitloop.team import policy
from gitloop.team.sync import sync


def person_name(text: str) -> str:
    return re.sub(r"[\s\",*?!\x00-\x1f]", "_", text)


def own(project: Project) -> list[Key]:
    """Return this user's two keys, with the roles that each is meant for."""
    person = person_name(project.identity())
    project.make_keys(person)
    machine = keys.load("machine").public
    personal = project.personal.public if project.setting("loop.personalkey") else keys.load("personal").public
    return [Key(person=person, key=personal, roles=("auditor",)), Key(person=person, key=machine, roles=MACHINE_ROLES)]


def add(project: Project, given: str, roles: Sequence[Role], person: str | None) -> Key:
    """Add a public key to the policy, or add roles to one that it already lists."""
    public, comment = keys.public_key(given)
    known = project.policy.holder(public)
    default: Sequence[Role] = MACHINE_ROLES if comment.startswith("machine:") else ("auditor",)
    name = person or (known and known.person) or comment.removeprefix("machine:") or f"key-{fingerprint(public)[7:15]}"
    held = known.roles if known else ()
    added = roles or default
    key = Key(person=person_name(name), key=public, roles=tuple(dict.fromkeys([*held, *added])))
    others = [other for other in project.policy.keys if other.key != public]
    _write(project, [*others, key], f"Add a key of {key.name}")
    return key


def revoke(project: Project, who: str, roles: Sequence[Role] = ()) -> list[Key]:
    """Revoke the keys of `who`, and return them. With `roles`, take only those roles away.

    `who` is a person, a signer's name, a fingerprint or a public key.
    """
    listed = project.policy.keys
    found = [key for key in listed if who in (key.person, key.name, fingerprint(key.key), key.key.split()[1])]
    if not found and (" " in who or Path(who).is_file()):
        found = [key for key in listed if key.key == keys.public_key(who)[0]]
    if not found:
        raise BadInput(f"policy has no key of {one_line(who)}", "git loop key list")
    kept = []
    for key in listed:
        if key in found:
            left = tuple(role for role in key.roles if role not in roles) if roles else ()
            key = key.model_copy(update={"roles": left})
        if key.roles:
            kept.append(key)
    if not any("owner" in key.roles for key in kept):
        raise BadInput("that would leave no owner", "add another first: git loop key backup FILE")
    if behind := _unsynced(project):
        undo = "if their work should count, add the key again, sync, and revoke it again"
        project.say(f"warning: what that key signed in {listing(behind)} is void, since this clone lacks it; {undo}")
    _write(project, kept, f"Revoke {listing(key.name for key in found)}")
    return found


def _unsynced(project: Project) -> list[str]:
    """Return the tasks in which a remote is ahead. They are not taken in: the key may be in other hands by now."""
    store = project.store
    fetched = []
    for remote in remotes.holders(project):
        with suppress(Refused):  # A revocation must not wait for the network.
            fetched.append(remote.fetch())
    names = []
    for refs in fetched:
        for ref, theirs in refs.items():
            if not ref.startswith(TASKS):
                continue
            ours = store.ref(ref)
            if not (ours and store.contains(ours, theirs)):
                names.append(ref.removeprefix(TASKS))
    return names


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
    key = add(project, f"{path}.pub", ("owner", "auditor"), owner.person)
    project.remember("backing-up", None)
    return key


def _write(project: Project, listed: Sequence[Key], message: str) -> None:
    policy.change(project, policy.with_key_list(project.trust.text(), listed), message)
