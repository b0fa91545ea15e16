"""The gate's rule. A protected branch may gain only covered commits, and its new tip must be checked.

A commit is covered when
  - a signed landing of a standing acceptance names it; or
  - its tree is the clean merge of an accepted change onto its parent, and that acceptance covers no earlier
    commit of the same history; or
  - it is a clean merge of its own parents, which are judged in their turn; or
  - an owner acknowledged it.
Who wrote a commit, and what its message or note says, count for nothing: those only help to find the task.
"""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, Protocol

from gitloop.core.policy import Policy
from gitloop.core.task import Task


class Commit(NamedTuple):
    oid: str
    tree: str
    parents: tuple[str, ...]
    message: str


class Proof(NamedTuple):
    """What the gate needs of an accepted task."""

    task: str
    base: str
    commit: str
    adopted: bool
    landed: frozenset[str]
    # Each tree that passed, or had its failures waived, with the suite of checks that it passed.
    passes: frozenset[tuple[str, str]]
    accepted_by: tuple[str, ...]
    override: str | None


def proof_of(task: Task, policy: Policy) -> Proof | None:
    checked = task.checked
    if checked is None or task.state not in ("accepted", "landed") or not task.has_quorum(policy):
        return None
    trials = [checked.trial, *(each.trial for each in task.landings), *(each.trial for each in task.rechecks)]
    waived = task.waived
    return Proof(
        *(task.name, checked.base, checked.commit, checked.adopted),
        landed=frozenset(commit for landing in task.landings for commit in landing.commits),
        passes=frozenset((t.tree, t.suite) for t in trials if t and all(each.name in waived for each in t.failed)),
        accepted_by=task.accepted_by,
        override=task.override,
    )


class History(Protocol):
    def has(self, oid: str) -> bool: ...

    def commit(self, oid: str) -> Commit: ...

    def between(self, tip: str, hidden: Iterable[str]) -> list[str]: ...

    def merge_base(self, one: str, other: str) -> str | None: ...

    def is_clean_merge(self, base: str, ours: str, theirs: str, result: str) -> bool:
        """Of four commits, by their trees alone."""

    def hinted(self, commit: Commit) -> Iterable[Proof]:
        """The accepted tasks that the commit's trailers or note point to."""

    def candidates(self, commit: Commit) -> Iterable[Proof]:
        """Every accepted task that could cover the commit."""


class Cover(NamedTuple):
    how: Literal["landing", "content", "merge", "acknowledged"]
    proof: Proof | None = None


class Judgement(NamedTuple):
    # Children first. None: not covered.
    covers: dict[str, Cover | None]
    checked: bool

    @property
    def uncovered(self) -> list[str]:
        return [oid for oid, cover in self.covers.items() if cover is None]

    @property
    def proofs(self) -> list[Proof]:
        return list({c.proof.task: c.proof for c in self.covers.values() if c and c.proof}.values())


def judge(history: History, commits: Sequence[str], policy: Policy, acknowledged: frozenset[str]) -> Judgement:
    """`commits` are those that a tip adds, children first."""
    covers: dict[str, Cover | None] = dict.fromkeys(commits)
    for oid in commits:
        if covers[oid] is None:
            commit = history.commit(oid)
            found = _by_proof(history, commit, history.hinted(commit))
            if not found and _merges_cleanly(history, commit):
                found = {oid: Cover("merge")}
            if not found and oid in acknowledged:
                found = {oid: Cover("acknowledged")}
            found = found or _by_proof(history, commit, history.candidates(commit))
            covers.update({each: cover for each, cover in found.items() if each in covers})
    if not commits or not policy.checks:
        return Judgement(covers, True)
    tip = history.commit(commits[0])

    def passed(proofs: Iterable[Proof]) -> bool:
        return any((tip.tree, policy.suite) in proof.passes for proof in proofs)

    known = Judgement(covers, False).proofs
    return Judgement(
        covers, passed(known) or passed(history.hinted(tip)) or (not known and passed(history.candidates(tip)))
    )


def _merges_cleanly(history: History, commit: Commit) -> bool:
    if len(commit.parents) != 2:
        return False
    ours, theirs = commit.parents
    base = history.merge_base(ours, theirs)
    return base is not None and history.is_clean_merge(base, ours, theirs, commit.oid)


def _by_proof(history: History, commit: Commit, proofs: Iterable[Proof]) -> dict[str, Cover]:
    for proof in proofs:
        if commit.oid in proof.landed:
            return dict.fromkeys(proof.landed, Cover("landing", proof))
        if (run := carries(history, commit, proof)) and not _spent(history, run[-1], proof):
            return dict.fromkeys(run, Cover("content", proof))
    return {}


def carries(history: History, commit: Commit, proof: Proof) -> list[str]:
    """The commits, ending at `commit`, that make exactly the accepted change: squashed, or rebased one by one."""
    if not (history.has(proof.base) and history.has(proof.commit)):
        return []
    if len(commit.parents) == 1 and _repeats(history, commit, proof.base, proof.commit):
        return [commit.oid]
    run: list[str] = []
    original = history.commit(proof.commit) if proof.adopted else None
    while original and len(original.parents) == len(commit.parents) == 1:
        if not _repeats(history, commit, original.parents[0], original.oid):
            break
        run.append(commit.oid)
        if original.parents[0] == proof.base:
            return run
        original, commit = history.commit(original.parents[0]), history.commit(commit.parents[0])
    return []


def _repeats(history: History, commit: Commit, before: str, after: str) -> bool:
    # A change that the parent already has merges into nothing, which must not cover an empty commit.
    parent = commit.parents[0]
    empty = history.commit(parent).tree == commit.tree
    if empty and history.commit(before).tree != history.commit(after).tree:
        return False
    return history.is_clean_merge(before, parent, after, commit.oid)


def _spent(history: History, first: str, proof: Proof) -> bool:
    """An acceptance covers one landing: a change that was reverted cannot come back on it."""
    earlier = history.between(history.commit(first).parents[0], [proof.base])
    return any(oid in proof.landed or carries(history, history.commit(oid), proof) for oid in earlier)
