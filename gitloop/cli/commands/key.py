import shlex
from pathlib import Path
from typing import get_args

import click

from gitloop.cli.base import Family, Reply, opened
from gitloop.core.policy import Key, Role
from gitloop.core.sshsig import fingerprint
from gitloop.ledger.keys import Which
from gitloop.team import keys

_ROLE = click.Choice(get_args(Role), case_sensitive=False)


@click.group("key", cls=Family)
def command() -> None:
    """Show, add, revoke and rotate signing keys."""


def _row(key: Key) -> str:
    return f"{fingerprint(key.key)}  {key.name}  {', '.join(key.roles)}"


def _request(key: Key) -> str:
    """Return the command with which an owner adds this key."""
    public = shlex.quote(f"{key.key} {key.name}")
    roles = "".join(f" --role {role}" for role in key.roles)
    return f"git loop key add {public}{roles}"


@command.command("show")
def show() -> Reply:
    """Print your two public keys, as the commands with which an owner adds them."""
    personal, machine = keys.own(opened())
    data = {"personal": f"{personal.key} {personal.name}", "machine": f"{machine.key} {machine.name}"}
    return Reply(data, [_request(personal), _request(machine)])


@command.command("list")
def list_() -> Reply:
    """List the keys in the policy, with their roles."""
    listed = opened().policy.keys
    rows = [key.model_dump() | {"fingerprint": fingerprint(key.key)} for key in listed]
    return Reply({"keys": rows}, map(_row, listed))


@command.command("add")
@click.argument("pubkey")
@click.option(
    "--role",
    "roles",
    multiple=True,
    type=_ROLE,
    help="Auditor by default; a machine key's are supervisor and verifier.",
)
@click.option("--person", help="Whose it is; by default, the key's comment.")
def add(pubkey: str, roles: tuple[Role, ...], person: str | None) -> Reply:
    """Give roles to a public key, or to the one in a .pub file."""
    key = keys.add(opened(), pubkey, roles, person)
    return Reply(key.model_dump(), [_row(key), "next: git loop sync"])


@command.command("revoke")
@click.argument("who")
@click.option("--role", "roles", multiple=True, type=_ROLE, help="Take only this role.")
def revoke(who: str, roles: tuple[Role, ...]) -> Reply:
    """Revoke a person's keys, or one key by its fingerprint or public key.

    Its records that this clone has now stay good. All others are void, whatever date they claim.
    """
    revoked = keys.revoke(opened(), who, roles)
    lines = [f"Revoked {_row(key)}" for key in revoked]
    return Reply({"revoked": [key.key for key in revoked]}, [*lines, "next: git loop sync"])


@command.command("rotate")
@click.argument("which", type=click.Choice(get_args(Which)))
def rotate(which: Which) -> Reply:
    """Replace your machine key or your personal key."""
    project = opened()
    old = getattr(project, which).public
    if keys.rotate(project, which):
        return Reply({"rotated": True}, [f"The {which} key is replaced.", "next: git loop sync"])
    personal, machine = keys.own(project)
    request = _request(machine if which == "machine" else personal)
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
