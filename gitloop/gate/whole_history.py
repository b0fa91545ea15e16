"""Judging a branch's history, as CI does. Unlike a hook, it takes no remote's word for any commit."""

from collections.abc import Mapping
from typing import NamedTuple

from gitloop.base.errors import BadInput, LoopError, Untrusted
from gitloop.base.text import counted, one_line
from gitloop.core.gate import NOTHING, Judgement, Update
from gitloop.core.proof import Cover, Proof
from gitloop.gate import ranges
from gitloop.gate.history import History
from gitloop.gate.push import NotInATask, RecordsMissing, judge_updates, refusal, require_whole
from gitloop.ledger import policies, remotes, sources
from gitloop.ledger.note_text import named
from gitloop.ledger.policies import Trust
from gitloop.ledger.project import Project


class JudgedCommit(NamedTuple):
    commit: str
    subject: str
    author: str
    covered: bool
    how: str | None
    task: str | None
    # The agent that wrote it, or "command". None: a person did.
    worker: str | None
    # How each check ended on the checkpoint that was accepted.
    checks: dict[str, str]
    accepted_by: tuple[str, ...]
    agent_decided: bool
    override: str | None


class HistoryReport(NamedTuple):
    tip: str
    since: str | None
    commits: list[JudgedCommit]
    checked: bool
    refusal: LoopError | None
    migrated: bool
    branch: str
    judged: Judgement

    @property
    def summary(self) -> str:
        covered = sum(1 for commit in self.commits if commit.covered)
        if self.checked:
            checks = "checked"
        elif self.commits:
            checks = "not checked here"
        else:
            checks = "not judged"
        return f"{counted(len(self.commits), 'commit')} judged, {covered} covered; the tip {self.tip[:7]} is {checks}"


def prove(
    project: Project,
    revision: str,
    since: str | None,
    root: str | None,
    oldest_policy: str | None,
    branch: str | None = None,
) -> HistoryReport:
    """Judge the history of `revision`, back to `since` or to `init`. Uncovered commits give the report a `refusal`.

    `branch` is the protected branch that it is for.
    """
    history = _history(project, root)
    if branch is not None and not branch.strip():
        raise BadInput("the branch is blank", "git loop gate --base BRANCH")
    if oldest_policy is not None and not any(
        oid.startswith(oldest_policy) for oid in history.trust.policies if len(oldest_policy) > 6
    ):
        raise Untrusted(
            f"the policy here is older than {oldest_policy}, or on another line", "an owner restores it: git loop sync"
        )
    tip = ranges.resolve(project, revision)
    known = [ranges.resolve(project, since)] if since else []
    commits = history.between(tip, [*history.trust.baseline, *known])
    history.preload(name for oid in commits for name in named(history.commit(oid).message))
    # A request for a branch that is not protected, as in a stack, is on its way to one that is.
    if branch is None or not history.trust.policy.protects(branch):
        branch = ranges.branch_of(history, revision, since)
    judged = ranges.judge(history, tip, known, branch)
    require_whole(history, revision, judged)
    judged_commits = [_judged_commit(history, oid, cover) for oid, cover in judged.covers.items()]
    error = refusal(history, revision, revision, judged, branch) if judged.uncovered else None
    if isinstance(error, NotInATask):
        span = f"{judged.uncovered[-1][:7]}~..{judged.uncovered[0][:7]}"
        error.hint += f"; an owner lets other people's stand with: git loop acknowledge {span}"
    is_shared = not history.pending and project.store.names("refs/loop-remotes/")
    if error and is_shared and not isinstance(error, RecordsMissing):
        error.hint = f"a teammate's records may not be here yet: git loop sync; otherwise, {error.hint}"
    return HistoryReport(
        tip=tip,
        since=next(iter(known), None),
        commits=judged_commits,
        checked=judged.checked and bool(judged_commits),
        refusal=error,
        migrated=history.trust.migrated,
        branch=branch,
        judged=judged,
    )


def _judged_commit(history: History, oid: str, cover: Cover | None) -> JudgedCommit:
    proof = cover.proof if cover else None
    return JudgedCommit(
        commit=oid,
        subject=one_line(history.commit(oid).message),
        author=history.store.addresses(oid)[0],
        covered=cover is not None,
        how=cover.how if cover else None,
        task=proof.task if proof else None,
        worker=_worker(history, oid, proof) if proof else None,
        checks=dict(proof.checks) if proof else {},
        accepted_by=proof.accepted_by if proof else (),
        agent_decided=proof is not None and proof.agent_decided,
        override=proof.override if proof else None,
    )


def _worker(history: History, oid: str, proof: Proof) -> str | None:
    """Return the task's worker or, if it had none, those of the tasks that were collected or adopted into it."""
    if proof.worker:
        return proof.worker
    store = history.store
    is_squashed = not proof.adopted and store.has(proof.commit) and store.has(proof.base)
    names = sources.marked(store, store.between(proof.commit, [proof.base]) if is_squashed else [oid])
    agents = (sources.agent_of(history.project, name, history.trust) for name in names)
    return ", ".join(sorted(set(filter(None, agents)))) or None


def prove_push(project: Project, root: str, env: Mapping[str, str]) -> None:
    """Judge a push for the pre-commit framework, which describes one pushed ref in variables and not on stdin."""
    history = _history(project, root)
    ref = env.get("PRE_COMMIT_REMOTE_BRANCH", "")
    new = ranges.resolve(project, env.get("PRE_COMMIT_TO_REF") or env.get("PRE_COMMIT_LOCAL_BRANCH", "HEAD"))
    prefix = f"refs/remotes/{env.get('PRE_COMMIT_REMOTE_NAME')}/"
    known = project.store.refs(prefix)
    tips = [tip for name, tip in known.items() if history.trust.policy.protects(name.removeprefix(prefix))]
    old = known.get(prefix + ref.removeprefix("refs/heads/"), NOTHING)
    judge_updates(history, [Update(ref, old, new)], tips)


def _history(project: Project, root: str | None) -> History:
    """Open the history under the root of trust.

    A clone that never joined needs no key and no set-up: it reads the remote's records, as they are.
    """
    if root is None and project.recall("root") is None:
        hint = "git loop gate --trust ROOT; an owner finds ROOT on the first line of: git loop policy show"
        raise BadInput("this clone has no root of trust", hint)
    history = History(project, strict=False) if project.initialised else _history_from_remote(project)
    if root is not None:
        history.trust.require_root(root)
    return history


def _history_from_remote(project: Project) -> History:
    for name in remotes.names(project):
        theirs = remotes.Remote(project, name).fetch(evidence=False)
        if policies.REF in theirs:
            trust = Trust(project.store, theirs[policies.REF], project.recall("root"))
            return History(project, strict=False, trust=trust, pending=theirs)
    raise Untrusted("no remote holds a ledger", "an owner shares it with git loop sync; or: git remote add records URL")
