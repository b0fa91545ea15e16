"""A node's allowed and forbidden paths as a task's scope, and which nodes could write one file at once."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from gitloop.core.paths import matcher
from gitloop.features.records import Node


def scope(node: Node) -> tuple[str, ...]:
    """Return a node's paths as the patterns of a task's scope.

    They are as in .gitignore, but an allowed plain name means the one at the top, and a forbidden path always wins.
    """
    allowed = [_rooted(path, plain_too=True) for path in node.allowed]
    if node.forbidden and not allowed:
        allowed = ["*"]
    denied = []
    for given in node.forbidden:
        path = _rooted(given, plain_too=False).rstrip("/")
        # A rule for a folder would lose to any rule for the files in it.
        denied += [f"!{path}", f"!{path}/**" if "/" in path else f"!**/{path}/**"]
    return (*allowed, *denied)


def _rooted(path: str, *, plain_too: bool) -> str:
    path = "*" if path in (".", "./", "/") else re.sub(r"^\./", "/", path)
    return f"/{path}" if plain_too and not re.search(r"[*?[]|/.", path) else path


def fault(path: str) -> str | None:
    """Return why `path` cannot be used as a pattern, or None if it can."""
    if path.startswith(("!", "#")) or ".." in path.split("/") or "\\" in path or re.search(r"\{.*,.*\}", path):
        return "expected a path or glob inside the repository, with / between folders, and no ! or {a,b}"
    try:
        matcher([path])
    except ValueError as error:
        return str(error)
    return None


def overlaps(nodes: Sequence[Node], ordered: Mapping[str, int]) -> Iterator[tuple[Node, Node, str]]:
    """Yield each pair of nodes that could run at once and share a path, with an example of such a path.

    `ordered` has, for each node, a bit for each node that it waits for, directly or not. Bits go by the order of
    `nodes`.
    """
    scopes = [scope(node) or ("*",) for node in nodes]
    split = [[_split(pattern) for pattern in patterns if not pattern.startswith("!")] for patterns in scopes]
    # Two patterns can meet only if the fixed folders of one lead to those of the other.
    starting_at: dict[tuple[str, ...], int] = {}
    for index, patterns in enumerate(split):
        for fixed, _ in patterns:
            starting_at[fixed] = starting_at.get(fixed, 0) | 1 << index
    seen = set()
    for index, node in enumerate(nodes):
        others = 0
        for fixed, _ in split[index]:
            for length in range(len(fixed) + 1):
                others |= starting_at.get(fixed[:length], 0)
        others &= ~(ordered[node.id] | 1 << index)
        while others:
            other = others.bit_length() - 1
            others ^= 1 << other
            other_waits = ordered[nodes[other].id] & (1 << index)
            if not other_waits and (index, other) not in seen:
                seen.add((other, index))
                shared = filter(matcher(scopes[other]), _examples(split[index], split[other]))
                if path := next(filter(matcher(scopes[index]), shared), None):
                    yield node, nodes[other], path


Split = tuple[tuple[str, ...], tuple[str, ...]]


def _split(pattern: str) -> Split:
    """Split a pattern into the names before its first wildcard, and the rest with each wildcard filled in."""
    names = pattern.strip("/").split("/")
    anywhere = "/" not in pattern.rstrip("/")
    wild = 0 if anywhere else next((i for i, name in enumerate(names) if re.search(r"[*?[]", name)), len(names))
    rest = (re.sub(r"[*?]", "x", re.sub(r"\[(.)[^]]*\]", r"\1", name)) for name in names[wild:] if name != "**")
    return tuple(names[:wild]), tuple(rest)


def _examples(ours: list[Split], theirs: list[Split]) -> Iterator[str]:
    """Yield paths that might match both a pattern of `ours` and one of `theirs`."""
    for one, other in product(ours, theirs):
        for (fixed, rest), (their_fixed, their_rest) in ((one, other), (other, one)):
            beyond = (*their_fixed, *their_rest)[len(fixed) :]
            for tail in (rest, their_rest, beyond, (*rest, *their_rest[-1:]), (*rest, "x")):
                if fixed or tail:
                    yield "/".join((*fixed, *tail))
