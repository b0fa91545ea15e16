"""The gate's rule, as a hook, a server and CI all apply it.

A push may add to a protected branch, or tag, only commits that are covered (proof.py, reach.py), and the new tip must
be checked. A protected branch may not be deleted or rewound. A commit that another protected branch of the receiver
already has needs no cover, so that people without the tool block nobody.

A tip is checked when, for each of the policy's checks, that very command passed after the same setup line, on a tree
that equals the tip in every path that the check bears on. A check with `when` needs no pass if the commits that are
being judged leave all of its paths as they were.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Literal, NamedTuple

from gitloop.core import reach
from gitloop.core.checks import bears_on
from gitloop.core.policy import Check, Policy
from gitloop.core.proof import Cover, Covers, History, Proof, carries, covers
from gitloop.core.trust import Trust

# The old id of a ref that is created, or the new id of one that is deleted.
NOTHING = "0" * 40


class Judgement(NamedTuple):
    # Children first.
    covers: Covers
    # The names of the checks that have no pass for the tip.
    unchecked: tuple[str, ...] = ()
    # Uncovered commits that do make an accepted change, each with why that acceptance does not hold for it.
    limits: Mapping[str, reach.Limit] = {}
    # For each check that has a pass for the tip, the tree that it passed on.
    passed_on: Mapping[str, str] = {}

    @property
    def checked(self) -> bool:
        return not self.unchecked

    @property
    def uncovered(self) -> list[str]:
        return [oid for oid, cover in self.covers.items() if cover is None]

    @property
    def proofs(self) -> list[Proof]:
        """The accepted tasks that cover something, newest first."""
        return list({cover.proof.task: cover.proof for cover in self.covers.values() if cover and cover.proof}.values())

    @property
    def newest(self) -> Proof | None:
        """The task that made the newest change, if one did."""
        changes = (cover for cover in self.covers.values() if cover is None or cover.how != "merge")
        cover = next(changes, None)
        return cover.proof if cover else None


def judge(
    history: History,
    tip: str,
    known: Iterable[str],
    trust: Trust,
    elsewhere: Sequence[str] = (),
    *,
    branch: str | None = None,
    pushed: Mapping[str, str] = {},
) -> Judgement:
    """Judge what `tip` adds to `known` and to the history from before `init`. What `elsewhere` has needs no cover.

    `branch` is the protected branch that it is for, and `pushed` has the new tips of those that move with it.
    """
    hidden = [*trust.baseline, *known]
    commits = history.between(tip, hidden)
    if not commits:
        return Judgement({})
    policy, commit = trust.policy, history.commit(tip)
    barred: dict[tuple[str, str], reach.Limit] = {}
    while True:  # Where one acceptance does not hold, another of the same change may.
        found = covers(history, commits, trust.acknowledged, barred)
        overreach = dict(reach.overreach(history, found, policy, branch, pushed))
        if not overreach:
            break
        barred |= {(limit.proof.task, oid): limit for oid, limit in overreach.items()}
    new = set(history.between(tip, [*hidden, *elsewhere]) if elsewhere else commits)
    # That another branch has a change is no word of this branch's code owners.
    new.update(oid for (_, oid), limit in barred.items() if limit.unheard)
    judged = Judgement({oid: cover or (None if oid in new else Cover("elsewhere")) for oid, cover in found.items()})

    proofs = [*judged.proofs, *history.hinted(commit)] or history.candidates(commit)
    passes = [each for proof in proofs for each in proof.passes]
    passes += judged.newest.waived_later if judged.newest else ()
    unchecked, passed_on = [], {}
    for name, check in policy.checks.items():
        trees = [each.tree for each in passes if (each.command, each.setup) == (check.run, policy.setup)]
        if tree := _passed_on(history, check, commit.tree, trees):
            passed_on[name] = tree
        elif _applies(history, check, commit.tree, commits):
            unchecked.append(name)
    limits = {oid: limit for (_, oid), limit in barred.items() if judged.covers[oid] is None}
    return judged._replace(unchecked=tuple(unchecked), limits=limits, passed_on=passed_on)


def _passed_on(history: History, check: Check, tree: str, trees: list[str]) -> str | None:
    """Return one of `trees` that equals `tree` in every path that the check bears on."""
    if tree in trees:
        return tree
    others = filter(history.has, dict.fromkeys(trees)) if check.when else ()
    return next((other for other in others if not bears_on(check, history.changed(other, tree))), None)


def _applies(history: History, check: Check, tree: str, commits: list[str]) -> bool:
    """Return False only for a check with `when`, if `tree` has its paths as each line that it builds on left them."""
    if not check.when:
        return True
    before = set(chain.from_iterable(history.commit(oid).parents for oid in commits)) - set(commits)
    newest = reach.newest(history, before)
    return not newest or any(bears_on(check, history.changed(history.commit(oid).tree, tree)) for oid in newest)


class Update(NamedTuple):
    ref: str
    old: str
    new: str


class Ruling(NamedTuple):
    update: Update
    # None: the update may go.
    fault: Literal["deleted", "rewound", "no commit", "uncovered", "unchecked"] | None
    judged: Judgement = Judgement({})


def protects(policy: Policy, ref: str) -> bool:
    return ref.startswith("refs/heads/") and policy.protects(ref.removeprefix("refs/heads/"))


def judge_push(history: History, updates: Sequence[Update], known: Iterable[str], trust: Trust) -> Iterator[Ruling]:
    """Rule on each protected branch and tag. `known` is what the receiver's protected branches already have."""
    guarded = [update for update in updates if protects(trust.policy, update.ref)]
    known = [*known, *(update.old for update in guarded)]
    pushed = {update.ref.removeprefix("refs/heads/"): update.new for update in guarded if update.new != NOTHING}
    for update in guarded:
        old = update.old
        if update.new == NOTHING:
            yield Ruling(update, "deleted")
        elif old != NOTHING and not (history.peel(old) == old and history.contains(update.new, old)):
            yield Ruling(update, "rewound")
        else:
            yield _ruling(history, update, known, trust, pushed)
    known += [update.new for update in guarded]
    for update in updates:
        if update.ref.startswith("refs/tags/") and update.new != NOTHING:
            yield _ruling(history, update, known, trust, pushed)


def _ruling(history: History, update: Update, known: list[str], trust: Trust, pushed: Mapping[str, str]) -> Ruling:
    tip = history.peel(update.new)
    if tip is None:
        return Ruling(update, "no commit")
    branch = update.ref.removeprefix("refs/heads/")
    if not protects(trust.policy, update.ref):
        judged = judge(history, tip, known, trust)
    elif update.old == NOTHING:
        judged = judge(history, tip, known, trust, branch=branch, pushed=pushed)
    else:
        judged = judge(history, tip, [update.old], trust, elsewhere=known, branch=branch, pushed=pushed)
    if judged.uncovered:
        return Ruling(update, "uncovered", judged)
    return Ruling(update, None if judged.checked else "unchecked", judged)


def is_accepted(history: History, oid: str, task: str, proof: Proof) -> bool:
    """Return True if `proof` lets this commit of an agent's, made for `task`, go to a branch that is not protected."""
    if oid == proof.commit or oid in proof.signed:
        return True
    if not history.has(proof.commit):
        return False
    # An accepted range may hold it. A task's own earlier checkpoint is a superseded round.
    is_within = history.contains(proof.commit, oid) and not history.contains(proof.base, oid)
    return (is_within and (proof.adopted or proof.task != task)) or bool(carries(history, history.commit(oid), proof))
