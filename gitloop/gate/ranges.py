"""Which commits of a history are still to be answered for."""

import shlex
from collections.abc import Iterable

from gitloop.base.errors import BadInput, Refused
from gitloop.base.text import listing, one_line
from gitloop.core import gate
from gitloop.core.paths import exactly
from gitloop.gate.history import History
from gitloop.ledger import remotes
from gitloop.ledger.project import Project
from gitloop.worktrees import screening
from gitloop.worktrees.checkpoints import Checkpoint


def resolve(project: Project, revision: str) -> str:
    done = project.here.call("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    if done.returncode:
        raise BadInput(f"{one_line(revision)} is not a commit", "git log --oneline")
    return done.stdout.decode().strip()


def judge(history: History, tip: str, known: Iterable[str], branch: str | None = None) -> gate.Judgement:
    """Apply the gate's rule to what `tip` adds to `known` and to the history from before `init`.

    `branch` is the one that it is for. Unless that is protected, an acceptance for any branch will do.
    """
    return gate.judge(history, tip, known, history.trust, branch=_if_protected(history, branch))


def _if_protected(history: History, branch: str | None) -> str | None:
    return branch if branch and history.trust.policy.protects(branch) else None


def branch_of(history: History, *revisions: str | None) -> str:
    """Return the protected branch that one of `revisions` names, or else the one that the first adds least to."""
    project, policy = history.project, history.trust.policy
    given = [revision for revision in revisions if revision]

    def short(ref: str) -> str:
        return ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else ref.split("/", 3)[-1]

    branches = sorted(filter(policy.protects, map(short, history.store.refs("refs/heads/", "refs/remotes/"))))
    candidates = list(dict.fromkeys([policy.default_branch, *branches]))
    if len(candidates) == 1:
        return policy.default_branch
    for revision in given:
        named = project.here.call("rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", revision)
        ref = named.stdout.decode(errors="replace").strip()
        if ref.startswith(("refs/heads/", "refs/remotes/")) and policy.protects(short(ref)):
            return short(ref)
    tip = resolve(project, given[0])
    return min(candidates, key=lambda name: len(history.between(tip, history.tips(name))))


def as_pushed(history: History, branch: str, tip: str) -> gate.Judgement:
    """Judge `tip` as a push to `branch` would, going by what was last fetched."""
    own = [oid for ref, oid in history.store.refs("refs/remotes/").items() if ref.split("/", 3)[-1] == branch]
    protected = remotes.remote_tips(history.project)
    return gate.judge(
        history, tip, own or protected, history.trust, elsewhere=protected, branch=_if_protected(history, branch)
    )


def uncovered(project: Project, tip: str, branch: str | None = None) -> list[str]:
    """Return the commits that would stop a push of `tip` or, if there are none, that would fail `git loop gate`."""
    history = History(project, strict=True)
    unpushed = judge(history, tip, remotes.remote_tips(project), branch)
    return unpushed.uncovered or judge(history, tip, (), branch).uncovered


def own_commits(project: Project, tip: str, target: str) -> Checkpoint:
    """Return a person's commits up to `tip`: those that `target` lacks or, if it has them all, the uncovered ones."""
    store = project.store
    base = _fork_point(project, tip, target)
    if base == tip:
        unaccepted = uncovered(project, tip, target)
        while base and any(store.contains(base, commit) for commit in unaccepted):
            base = _built_on(project, base)
        judged = as_pushed(History(project, strict=True), target, tip)
        if base == tip and not judged.checked and not judged.proofs:
            # Covered, but by no task in whose ledger a pass could go.
            base = next(iter(store.commit(tip).parents), None)
        if base == tip:
            raise BadInput(f"{target} already has {tip[:7]}, and it needs no acceptance", "git loop land")
    if base is None and store.repository.is_shallow:
        raise Refused(f"this clone is shallow, and lacks where {tip[:7]} left {target}", "git fetch --unshallow")
    if base is None:
        raise BadInput(f"{tip[:7]} shares no history with {target}", f"git rebase --root --onto {shlex.quote(target)}")
    return screened(project, base, tip)


def tips(project: Project, branch: str) -> list[str]:
    """Return where a branch is in this clone, then where it was on each remote when we last fetched."""
    here = project.store.ref(f"refs/heads/{branch}")
    there = [tip for _, tip in remotes.tips_of(project, branch)]
    return [here, *there] if here else there or [project.branch_tip(branch)]


def _fork_point(project: Project, tip: str, target: str) -> str | None:
    """Return where `tip` left `target`. This clone's branch may be behind the remote's that it was built on."""
    store = project.store
    base, *others = (store.merge_base(tip, other) for other in tips(project, target))
    for other in others:
        if other and other != tip and (base is None or store.contains(other, base)):
            base = other
    return base


def _built_on(project: Project, commit: str) -> str | None:
    """Return a commit's parent. Of a pull's two, it is the remote's, or other people's work would be adopted too."""
    store = project.store
    parents = store.commit(commit).parents
    if len(parents) > 1:
        remote = remotes.remote_tips(project)
        parents = tuple(parent for parent in parents if any(store.contains(tip, parent) for tip in remote)) or parents
    return next(iter(parents), None)


def screened(project: Project, base: str, tip: str) -> Checkpoint:
    """Return the commits from `base` to `tip` as a checkpoint. Raise if one holds a secret or fails screening."""
    # Refused before anything is recorded, since a record would keep the secret reachable.
    if faults := screening.faults_in_history(project, base, tip):
        exempt = shlex.join(map(exactly, faults))
        hint = f"take it out, or, if it is harmless: git loop policy set allow_sensitive --add {exempt}"
        raise Refused(listing(f"{path} {reason}" for path, reason in faults.items()), hint)
    if fault := screening.fault_in_messages(project, base, tip):
        raise Refused(fault, "give it another message")
    return Checkpoint(base, tip)
