"""Where an acceptance holds. Content proves that a commit makes an accepted change, but not that it may be made there.

The branch. An acceptance for a protected branch covers a commit on another only if its own branch has that very
commit, as after a merge of the whole branch. So a backport needs an acceptance of its own. Where its own branch is
gone, the commits that its records name stand for it.

The owners. With `code_owners`, someone of each group that owns a changed path must have accepted, by the CODEOWNERS of
whatever the change is built on or merged into. The base that the task names, and its verdict, count for nothing here.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from gitloop.core import code_owners
from gitloop.core.code_owners import Group
from gitloop.core.policy import Policy
from gitloop.core.proof import Covers, History, Proof


class Limit(NamedTuple):
    """Why an acceptance does not hold for a commit that makes its change."""

    proof: Proof
    # The owners of whom nobody accepted. With none, it was accepted for another branch.
    unheard: tuple[Group, ...] = ()


def overreach(
    history: History, found: Covers, policy: Policy, branch: str | None, pushed: Mapping[str, str]
) -> Iterator[tuple[str, Limit]]:
    """Yield each commit that its acceptance does not hold for.

    `branch` is the protected branch that is judged, if one is. `pushed` has the new tips of those that move with it.
    """
    by_task: dict[str, tuple[Proof, list[str]]] = {}
    for oid, cover in found.items():
        if cover and cover.proof:
            by_task.setdefault(cover.proof.task, (cover.proof, []))[1].append(oid)
    merged_into = _merged_into(history, found) if any(proof.heard is not None for proof, _ in by_task.values()) else {}
    absent: dict[str, set[str] | None] = {}
    for proof, commits in by_task.values():
        target = proof.target
        if branch not in (None, target) and policy.protects(target):
            if target not in absent:
                tips = [*history.tips(target), *([pushed[target]] if target in pushed else [])]
                absent[target] = set(history.between(next(iter(found)), tips)) if tips else None
            lacking = absent[target]
            copies = set(commits) - proof.landed - proof.rewritten if lacking is None else lacking & set(commits)
            yield from ((oid, Limit(proof)) for oid in commits if oid in copies)
        if unheard := unheard_owners(history, proof, commits, merged_into.get(proof.task, ())):
            yield from ((oid, Limit(proof, unheard)) for oid in commits)


def unheard_owners(
    history: History, proof: Proof, commits: Sequence[str], merged_into: Iterable[str] = ()
) -> tuple[Group, ...]:
    """Return the groups that own what these commits change, and of whom nobody accepted. Children come first."""
    if proof.heard is None:
        return ()
    parents = {parent for oid in commits for parent in history.commit(oid).parents}
    groups: set[Group] = set()
    for tip in (oid for oid in commits if oid not in parents):
        run = {oid for oid in commits if history.contains(tip, oid)}
        bases = newest(history, {parent for oid in run for parent in history.commit(oid).parents} - run)
        tree = history.commit(tip).tree
        paths = {path for base in bases for path in history.changed(history.commit(base).tree, tree)}
        # A side that left CODEOWNERS as it was when the two parted has nothing newer to say.
        newer = (oid for oid in merged_into if _file(history, oid) != _file(history, history.merge_base(oid, tip)))
        for oid in (*bases, *newer):
            groups.update(code_owners.groups(_file(history, oid), paths))
    return tuple(sorted(group for group in groups if proof.heard.isdisjoint(group)))


def newest(history: History, commits: set[str]) -> list[str]:
    """Return those of the commits that none of the others contains."""
    return [oid for oid in commits if not any(history.contains(other, oid) for other in commits - {oid})]


def _file(history: History, oid: str | None) -> bytes | None:
    return code_owners.find(lambda path: history.file(history.commit(oid).tree, path)) if oid else None


def _merged_into(history: History, found: Covers) -> dict[str, set[str]]:
    """Return, for each task, the commits that a merge on the tip's first-parent line brought its work into.

    That is a merge's first parent, and its second if the receiver's own newer commits are on that side, as in a pull.
    """
    into: dict[str, set[str]] = {}
    parents: tuple[str, ...] = (next(iter(found)),)
    while parents and parents[0] in found:
        parents = history.commit(parents[0]).parents
        if len(parents) != 2:
            continue
        first, second = parents
        brought = history.between(second, [first])
        arrivals = [(first, brought)]
        if not all(each in found for each in brought):
            arrivals.append((second, history.between(first, [second])))
        for receiver, commits in arrivals:
            for cover in map(found.get, commits):
                if cover and cover.proof:
                    into.setdefault(cover.proof.task, set()).add(receiver)
    return into
