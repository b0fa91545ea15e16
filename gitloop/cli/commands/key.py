from pathlib import Path
from typing import get_args

import click

from gitloop.base.text import listing, one_line
from gitloop.cli.base import Family, Reply, opened
from gitloop.core.policy import Key, Role
from gitloop.core.sshsig import fingerprint
from gitloop.ledger import remotes
from gitloop.ledger.keys import Which
from gitloop.team import keys
from gitloop.team.revocation import STOLEN

_ROLE = click.Choice(get_args(Role), case_sensitive=False)


@click.group("key", cls=Family)
def command() -> None:
    """Show, add, revoke and rotate signing keys."""


def _row(key: Key) -> str:
    return f"{fingerprint(key.key)}  {key.name}  {', '.join(key.roles)}"


@command.command("show")
def show() -> Reply:
    """Print your two public keys, as the command with which an owner, or you on another machine, adds them."""
    personal, machine = keys.own(opened())
    data = {"personal": f"{personal.key} {personal.name}", "machine": f"{machine.key} {machine.name}"}
    return Reply(data, [keys.request([personal, machine])])


@command.command("list")
def list_() -> Reply:
    """List the keys in the policy, with their roles."""
    listed = opened().policy.keys
    rows = [key.model_dump() | {"fingerprint": fingerprint(key.key)} for key in listed]
    return Reply({"keys": rows}, map(_row, listed))


@command.command("add")
@click.argument("pubkeys", nargs=-1, required=True, metavar="PUBKEY...")
@click.option(
    "--role",
    "roles",
    multiple=True,
    type=_ROLE,
    help="Auditor by default; a machine key's are supervisor and verifier.",
)
@click.option("--person", help="Whose it is; by default, the key's comment.")
def add(pubkeys: tuple[str, ...], roles: tuple[Role, ...], person: str | None) -> Reply:
    """Give roles to public keys, or to those in .pub files, and share the policy.

    An owner may add any key. An auditor may add more keys of their own.
    """
    project = opened()
    added = keys.add(project, pubkeys, roles, person)
    last = "The remote has the new policy." if keys.share_policy(project) else "next: git loop sync"
    return Reply({**added[0].model_dump(), "keys": [key.model_dump() for key in added]}, [*map(_row, added), last])


@command.command("revoke")
@click.argument("who")
@click.option("--role", "roles", multiple=True, type=_ROLE, help="Take only this role.")
@click.option(
    "--stolen-after",
    "good",
    multiple=True,
    metavar="REV",
    help="Honour only what proves the history up to this commit. Give one for each protected branch.",
)
def revoke(who: str, roles: tuple[Role, ...], good: tuple[str, ...]) -> Reply:
    """Revoke a person's keys and accounts, or one key by its fingerprint or public key, with any that it added.

    Its records that this clone has now stay good. Later ones are void, whatever date they claim.
    """
    from gitloop.gate.stolen_keys import records_that_prove
    from gitloop.landing import forge_merges

    project = opened()
    project.signer("owner")
    if remotes.holders(project):
        forge_merges.notice(project)  # A void record can set a task back, unless it is known to have landed.
    revoked = keys.revoke(project, who, roles, records_that_prove(project, good) if good else None)
    standing = keys.still_accepted(project, revoked)
    lines = [f"Revoked {_row(key)}" for key in revoked.keys]
    lines += [f"Revoked the account {one_line(account)} on the forge" for account in revoked.accounts]
    if standing:
        lines.append(f"Its acceptance still counts in {listing(standing, 20)}; {STOLEN}")
    data = {
        "revoked": [key.key for key in revoked.keys],
        "accounts": list(revoked.accounts),
        "still_accepted": standing,
    }
    return Reply(data, [*lines, "next: git loop sync"])


@command.command("rotate")
@click.argument("which", type=click.Choice(get_args(Which)))
def rotate(which: Which) -> Reply:
    """Replace your machine key or your personal key."""
    project = opened()
    old = getattr(project, which).public
    if keys.rotate(project, which):
        return Reply({"rotated": True}, [f"The {which} key is replaced.", "next: git loop sync"])
    personal, machine = keys.own(project)
    request = keys.request([machine if which == "machine" else personal])
    return Reply(
        {"rotated": False},
        ["The old key signs until an owner runs:", "git loop sync", request, f"git loop key revoke {fingerprint(old)}"],
    )


@command.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(file: Path) -> Reply:
    """Make a second owner key in FILE, to keep away from this machine."""
    key = keys.backup(opened(), file)
    return Reply(key.model_dump(), [_row(key), f"Keep it offline. To use it: git loop init --key {file}"])
