"""Giving a checkout of ours the neighbours of the user's, so that `../library` leads where it does for them."""

import os
from contextlib import suppress
from pathlib import Path

from gitloop.base.files import delete
from gitloop.git.repository import Repository

# Beside more than this many, as in /tmp, a checkout has no neighbours to speak of.
_MOST = 500


def link(repository: Repository, checkout: Path) -> None:
    """Fill the folder that holds `checkout` with a link to each thing beside the user's checkout."""
    users = repository.user_checkout.checkout
    readable = users and os.name != "nt" and os.access(users.parent, os.R_OK)
    names = set(os.listdir(users.parent)) if users and readable else set()
    # A repository around the user's would take ours for a part of itself.
    names -= {checkout.name, users.name if users else "", ".git"}
    wanted = {name: users.parent / name for name in names} if users and len(names) <= _MOST else {}
    for path in links(checkout):
        if Path(os.readlink(path)) != wanted.get(path.name):
            path.unlink()
    for name, target in wanted.items():
        with suppress(FileExistsError):
            checkout.with_name(name).symlink_to(target)


def links(checkout: Path) -> list[Path]:
    return [path for path in checkout.parent.iterdir() if path.is_symlink() and path != checkout]


def unlink(checkout: Path) -> None:
    """Remove the links, and the folder that held them unless someone has put more there."""
    with suppress(OSError):
        for path in (*links(checkout), checkout.with_name(f".{checkout.name}.git")):
            delete(path)
        checkout.parent.rmdir()
