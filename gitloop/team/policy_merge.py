"""Joining two policies that owners changed at the same time."""

from collections.abc import Iterator, MutableMapping
from typing import Any

from gitloop.core.policy import Key, Policy, Role

Table = MutableMapping[str, Any]


def merge_settings(base: Table, ours: Table, into: Table, path: str = "") -> Iterator[str]:
    """Make our changes in `into`, which is theirs. Yields each setting that both changed; theirs stands."""
    for name in [*ours, *(name for name in base if name not in ours)]:
        old, mine, theirs = base.get(name), ours.get(name), into.get(name)
        if mine in (old, theirs) or (name == "keys" and not path):
            continue
        if isinstance(mine, MutableMapping) and isinstance(theirs, MutableMapping):
            yield from merge_settings(old if isinstance(old, MutableMapping) else {}, mine, theirs, f"{path}{name}.")
        elif isinstance(mine, list) and isinstance(theirs, list):
            dropped = [item for item in old or () if item not in mine or item not in theirs]
            into[name] = [item for item in dict.fromkeys([*theirs, *mine]) if item not in dropped]
        elif theirs != old:
            yield path + name
        elif mine is None:
            del into[name]
        else:
            into[name] = mine


def merge_keys(base: Policy, ours: Policy, theirs: Policy) -> list[Key]:
    """Return the joined keys. A role that either side gave is given, and one that either side took is taken."""
    before, mine, other = map(_grants, (base, ours, theirs))
    held = (mine & other) | ((mine | other) - before)
    by_public = {key.key: key for key in (*ours.keys, *theirs.keys)}
    merged = []
    for key in by_public.values():
        roles = tuple(sorted(role for public, role in held if public == key.key))
        if roles:
            merged.append(key.model_copy(update={"roles": roles}))
    return merged


def _grants(policy: Policy) -> set[tuple[str, Role]]:
    return {(key.key, role) for key in policy.keys for role in key.roles}
