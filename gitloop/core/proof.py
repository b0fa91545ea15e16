"""Covered: proving by content that a commit is accepted work.

A commit is covered when
  - its tree is the clean merge of an accepted change onto its parent; or
  - it is one of an accepted range of commits, and the whole range is there, as it was or cleanly rebased; or
  - it is a clean merge of its own parents, which are judged in their turn; or
  - the auditors signed for that very commit, or an owner acknowledged it; or
  - a format 1 landing names it.
An acceptance covers one landing, so a change that was reverted cannot come back on it. reach.py says on which
branches, and in whose paths, it holds.

Who wrote a commit, and what its message, its note or a landing record says, only help to find the task.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal, NamedTuple, Protocol

from gitloop.core import checks, code_owners, review
from gitloop.core.policy import Policy
from gitloop.core.records.task import CheckRun
from gitloop.core.task import Task


class Commit(NamedTuple):
    oid: str
    tree: str
    parents: tuple[str, ...]
    message: str


class Pass(NamedTuple):
    """A command that passed on a tree, or whose failure there an owner waived."""

    command: str
    setup: str
    tree: str


class Proof(NamedTuple):
    """What the gate needs of an accepted task."""

    task: str
    # The accepted change. If it is `adopted`, so is each commit between these two.
    base: str
    commit: str
    adopted: bool
    # The commits that its landings name, and those of them that need no proof by content.
    landed: frozenset[str]
    signed: frozenset[str]
    passes: frozenset[Pass]
    # Waived failures on later tips. An override is for one change, so these count only while it is the newest.
    waived_later: frozenset[Pass]
    accepted_by: tuple[str, ...]
    agent_decided: bool
    override: str | None
    # The branch that it was accepted for, and the commits that a forge made of it there.
    target: str
    rewritten: frozenset[str]
    # The names in CODEOWNERS that its auditors answer to. None: no code owner need accept it.
    heard: frozenset[str] | None
    # Only to be shown: the agent that wrote it, and how each check ended on its checkpoint.
    worker: str | None
    checks: tuple[tuple[str, str], ...]


def proof_of(task: Task, policy: Policy) -> Proof | None:
    """Return None unless the task stands accepted under `policy`."""
    checked = task.checked
    if checked is None or task.state not in ("accepted", "landed") or review.lacking(task, policy):
        return None
    signed = set(task.landed_under_old_rules)
    signed.update(commit for commit, keys in task.signed_merges.items() if review.may_sign(task, keys, policy))
    needs_owners = policy.code_owners and review.RULES not in task.waived
    waived = checks.waived(task)
    later = [recheck.trial for recheck in task.rechecks]
    own = task.check_runs[: len(task.check_runs) - len(later)]
    passes = _passes(own, waived, policy) | _passes(later, set(), policy)
    if policy.require_ci and review.RULES not in task.waived:
        passes = frozenset(each for each in passes if each.command in waived)
    return Proof(
        task=task.name,
        base=checked.base,
        commit=checked.commit,
        adopted=checked.has_own_commits,
        landed=frozenset(commit for landing in task.landings for commit in landing.commits),
        signed=frozenset(signed),
        passes=passes | _passes(task.ci_runs, set(), policy),
        waived_later=_passes(later, waived, policy) - _passes(later, set(), policy),
        accepted_by=task.accepted_by,
        agent_decided=review.agent_decided(task.acceptances),
        override=task.override,
        target=task.started.target,
        rewritten=frozenset(task.rewritten),
        heard=code_owners.names(review.deciders(task.acceptances, policy), policy) if needs_owners else None,
        worker="command" if task.worker.command else task.agent,
        checks=tuple((result.name, result.outcome) for result in checked.trial.results) if checked.trial else (),
    )


def _passes(trials: Iterable[CheckRun], waived: set[str], policy: Policy) -> frozenset[Pass]:
    found = set()
    for trial in trials:
        setup = policy.setup if trial.suite and trial.suite == policy.suite else trial.setup
        for result in trial.results:
            if setup is not None and (result.passed or result.command in waived):
                found.add(Pass(result.command, setup, trial.tree))
    return frozenset(found)


class History(Protocol):
    """The repository, as these rules see it."""

    def has(self, oid: str) -> bool: ...
    def peel(self, oid: str) -> str | None: ...
    def commit(self, oid: str) -> Commit: ...
    def contains(self, tip: str, commit: str) -> bool: ...
    def merge_base(self, one: str, other: str) -> str | None: ...
    def between(self, tip: str, hidden: Iterable[str]) -> list[str]:
        """Return the commits that `tip` has and none of `hidden` has, children first."""

    def tips(self, branch: str) -> Iterable[str]:
        """Return where a branch is, here and on the remotes."""

    def file(self, tree: str, path: str) -> bytes | None: ...
    def changed(self, old: str, new: str) -> Iterable[str]:
        """Return the paths that differ between two trees."""

    def touched(self, commit: Commit) -> frozenset[str]:
        """Return the paths in which a commit differs from its first parent."""

    def merged(self, base: str, ours: str, theirs: str) -> str | None:
        """Return the clean merge of three trees, as every machine computes it. None: they conflict."""

    def hinted(self, commit: Commit) -> Iterable[Proof]:
        """Return the accepted tasks that the commit's trailers or note point to."""

    def candidates(self, commit: Commit) -> Iterable[Proof]:
        """Return every accepted task that could cover the commit. One that is left out can only shut the gate."""


class Cover(NamedTuple):
    # "landing" and "content" differ only in whether the task's own landing made the commit.
    # "elsewhere" is for a push alone: see gate.py.
    how: Literal["landing", "content", "merge", "acknowledged", "elsewhere"]
    proof: Proof | None = None


Covers = dict[str, Cover | None]


# A task and a commit that its acceptance is not to cover.
Barred = Collection[tuple[str, str]]


def covers(history: History, commits: Sequence[str], acknowledged: frozenset[str], barred: Barred = ()) -> Covers:
    """Return what covers each commit, or None for it. `commits` come children first."""
    found = _each_alone(history, commits, acknowledged, barred)
    for oid, cover in found.items():
        if cover and cover.how == "merge" and _brings_back(history, history.commit(oid), found):
            found[oid] = Cover("acknowledged") if oid in acknowledged else None
    return found


def _each_alone(history: History, commits: Sequence[str], acknowledged: frozenset[str], barred: Barred = ()) -> Covers:
    found: Covers = dict.fromkeys(commits)
    for oid in commits:
        if found[oid] is None:
            run = _cover(history, history.commit(oid), acknowledged, barred)
            found.update({each: cover for each, cover in run.items() if each in found})
    if None in found.values():
        # An accepted range may end in a clean merge, as after "Update branch". Looking for one is not cheap.
        for commit in [history.commit(oid) for oid, cover in found.items() if cover and cover.how == "merge"]:
            run = _by_proof(history, commit, history.candidates(commit), barred)
            found.update({each: cover for each, cover in run.items() if each in found})
    return found


def _cover(history: History, commit: Commit, acknowledged: frozenset[str], barred: Barred) -> dict[str, Cover]:
    """Try the cheap ways first. A range covers ancestors of `commit` too."""
    found: dict[str, Cover] = {}
    # A commit may be one task's landing, and also the tip of a range that another adopted.
    for proof in sorted(history.hinted(commit), key=lambda proof: proof.adopted):
        found = _by_proof(history, commit, [proof], barred) | found
    if found:
        return found
    if merges_cleanly(history, commit):
        return {commit.oid: Cover("merge")}
    if commit.oid in acknowledged:
        return {commit.oid: Cover("acknowledged")}
    return _by_proof(history, commit, history.candidates(commit), barred)


def _by_proof(history: History, commit: Commit, proofs: Iterable[Proof], barred: Barred) -> dict[str, Cover]:
    for proof in proofs:
        if (proof.task, commit.oid) not in barred and (run := covered_by(history, commit, proof)):
            held = (oid for oid in run if (proof.task, oid) not in barred)
            return {oid: Cover("landing" if oid in proof.landed else "content", proof) for oid in held}
    return {}


def covered_by(history: History, commit: Commit, proof: Proof) -> list[str]:
    """Return the commits, ending at `commit`, that this acceptance covers."""
    if commit.oid in proof.signed:
        return sorted(proof.signed)
    run = carries(history, commit, proof)
    if not run or commit.oid == proof.commit:
        return run
    # What the branch had before the run; for a merge, its first parent.
    before = commit.parents[0] if commit.parents[1:] else history.commit(run[-1]).parents[0]
    return [] if _was_used(history, before, proof) else run


def carries(history: History, commit: Commit, proof: Proof) -> list[str]:
    """Return the commits, ending at `commit`, that make exactly the accepted change. Children come first."""
    if not (history.has(proof.base) and history.has(proof.commit)):
        return []
    if proof.adopted:
        if commit.oid == proof.commit:
            return history.between(proof.commit, [proof.base])
        if commit.parents[1:] == (proof.commit,) and merges_cleanly(history, commit):
            return [commit.oid, *history.between(proof.commit, [proof.base])]
        if run := _rebased(history, commit, proof):
            return run
    return [commit.oid] if repeats(history, commit, proof.base, proof.commit) else []


def _rebased(history: History, tip: Commit, proof: Proof) -> list[str]:
    """Match the accepted commits one by one. A rebase drops merges, and commits whose change is already there."""
    run: list[str] = []
    commit = tip
    for original in map(history.commit, history.between(proof.commit, [proof.base])):
        if len(original.parents) != 1:
            continue
        if repeats(history, commit, original.parents[0], original.oid):
            run.append(commit.oid)
            commit = history.commit(commit.parents[0])
        elif _apply(history, original.parents[0], original.oid, onto=commit.oid) != commit.tree:
            return []
    # A dropped merge may have held changes of its own.
    return run if run and _apply(history, proof.base, proof.commit, onto=commit.oid) == tip.tree else []


def repeats(history: History, commit: Commit, before: str, after: str) -> bool:
    """Return True if `commit` makes on its parent just the change from `before` to `after`."""
    if len(commit.parents) != 1:
        return False
    # A change that the parent already has merges into nothing, which must not cover an empty commit.
    is_empty = history.commit(commit.parents[0]).tree == commit.tree
    if is_empty and history.commit(before).tree != history.commit(after).tree:
        return False
    return _apply(history, before, after, onto=commit.parents[0]) == commit.tree


def merges_cleanly(history: History, commit: Commit) -> bool:
    if len(commit.parents) != 2:
        return False
    ours, theirs = commit.parents
    base = history.merge_base(ours, theirs)
    return base is not None and _apply(history, base, theirs, onto=ours) == commit.tree


def _apply(history: History, before: str, after: str, *, onto: str) -> str | None:
    """Return the tree of `onto` with the change from `before` to `after`, or None if that conflicts."""
    return history.merged(history.commit(before).tree, history.commit(onto).tree, history.commit(after).tree)


def _was_used(history: History, tip: str, proof: Proof, *, by_any: bool = False) -> bool:
    """Return True if the history of `tip` holds a landing of this acceptance or, with `by_any`, of that change."""
    if tip == proof.base or not (history.has(proof.base) and history.has(proof.commit)):
        return False
    paths = set(history.changed(history.commit(proof.base).tree, history.commit(proof.commit).tree))
    for earlier in map(history.commit, history.between(tip, [proof.base])):
        if earlier.oid in proof.signed or earlier.oid == proof.commit:
            return True
        if len(earlier.parents) != 1:
            continue
        if earlier.oid not in proof.landed and paths.isdisjoint(history.touched(earlier)):
            continue
        # Two tasks may make the same change, and each has a landing of its own.
        others = (other for other in history.hinted(earlier) if other.task != proof.task and not by_any)
        if not any(carries(history, earlier, other) for other in others) and carries(history, earlier, proof):
            return True
    return False


def _brings_back(history: History, merge: Commit, found: Covers) -> bool:
    """Return True if one side of a merge has a copy of a change that the other side landed, and no longer has."""
    for side, other in (merge.parents, merge.parents[::-1]):
        commits = history.between(side, [other])
        # Some may not be judged here, since another branch of the receiver has them.
        known = _each_alone(history, [oid for oid in commits if oid not in found], frozenset())
        arriving = (found.get(oid) or known.get(oid) for oid in commits)
        for proof in {cover.proof for cover in arriving if cover and cover.proof}:
            # A backport has an acceptance of its own, and must not undo a revert either.
            if _was_used(history, other, proof, by_any=True):
                again = _apply(history, proof.base, proof.commit, onto=other)
                if again not in (None, history.commit(other).tree):
                    return True
    return False
