"""An auditor's decision on one checkpoint and its manifest."""

from gitloop.base.consent import origin, shell_agent
from gitloop.base.errors import BadInput, Refused
from gitloop.base.text import required
from gitloop.core import review
from gitloop.core.next_step import next_command
from gitloop.core.records.task import Decided, Decision
from gitloop.core.review import obstacle
from gitloop.core.task import Task
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.review.message import to_sign
from gitloop.tasks import extensions, steer
from gitloop.tasks.guards import require_no_newer_edits, require_unfinished


def delegate(project: Project) -> str | None:
    """Return the agent whose shell this is, if policy lets it decide and the user has not taken the command on."""
    agent = shell_agent()
    return agent if agent in project.policy.agent_auditors and not project.consent.is_given() else None


def _with_consent(project: Project, decided: Decided) -> Decided:
    if not decided.agent:
        project.consent.require()
    return decided.model_copy(update={"confirmed": project.consent.confirmed})


def accept(
    project: Project,
    name: str,
    *,
    commit: str | None = None,
    allow_test_changes: bool = False,
    override: str | None = None,
    reason: str = "",
    message: str | None = None,
) -> Task:
    ledger = TaskLedger.named(project, name)
    with ledger.hold("accept"):
        return accept_held(
            ledger,
            commit=commit,
            allow_test_changes=allow_test_changes,
            override=override,
            reason=reason,
            message=message,
        )


def accept_held(
    ledger: TaskLedger,
    *,
    commit: str | None,
    allow_test_changes: bool = False,
    override: str | None = None,
    reason: str = "",
    agent: str | None = None,
    message: str | None = None,
) -> Task:
    """Accept a task whose lock the caller holds.

    `commit` and `message` are what the auditor accepts; by default, what `audit` last showed here.
    """
    project, name = ledger.project, ledger.name
    task = ledger.load()
    if replacement := extensions.replacement(project, task):
        raise Refused(
            f"task {name} is cancelled, and {replacement} has taken its place", f"git loop audit {replacement}"
        )
    require_unfinished(task, landed_is_fine=True)
    if override is not None:
        hint = f'git loop accept {name} --override "Why it cannot wait"'
        reason = required(override, "reason for the override", hint)
    if commit is not None and len(commit) < 4:
        raise BadInput("--commit needs at least four digits of a commit id", f"git loop audit {name}")
    read = commit or ledger.local.shown or task.commit
    if not task.commit.startswith(read.lower()):
        raise Refused(
            f"you audited {read[:7]}, but the checkpoint of {name} is now {task.commit[:7]}", f"git loop audit {name}"
        )
    if task.state == "landed":
        if message is not None:
            raise Refused(f"{name} has landed, so its message is now its commit's", "git loop commit --amend")
        return task
    checked = task.checked
    if task.state == "verified" and override is None and not review.needs_a_person(task):
        agent = agent or delegate(project)
    decided = Decided(
        decision="ACCEPTED",
        commit=task.commit,
        manifest=checked.manifest if checked else "",
        reason=reason,
        via="agent" if agent else origin(),
        waives=review.waivable(checked) if checked and override else (),
        allow_test_changes=allow_test_changes,
        agent=agent,
        message=to_sign(project.store, task, message),
        email=project.identity() if project.policy.independent_auditor and not agent else None,
    )

    def guard(task: Task) -> None:
        if why := obstacle(task, decided):
            raise Refused(f"{name} cannot be accepted: {why}", _way_on(task, decided))

    is_news = task.state != "accepted" or (message is not None and decided.message != task.accepted_message)
    if not is_news and project.policy.code_owners and not agent and not task.override:
        # Its paths may have got other owners since, on the branch that it is to be merged into.
        is_heard = project.signer("auditor", "owner")[1].person in review.deciders(task.acceptances, project.policy)
        is_news = override is not None or not is_heard
    if task.state == "accepted":
        # Only the message or the auditor is new. What the acceptance allowed stands.
        decided = decided.model_copy(update={"allow_test_changes": bool(checked and checked.test_changes)})
    if is_news:
        guard(task)
    assert checked
    ledger.evidence.require(checked.evidence)
    require_no_newer_edits(project, task)
    if not is_news:
        extensions.after_acceptance(project, task)  # The first acceptance may have been cut short.
        return task
    for extension in extensions.of(project, task):
        extension.require_acceptable(project, task)
    is_author = project.policy.independent_auditor and review.is_author(
        task, project.signer(*decided.roles)[1], decided, project.policy
    )
    if is_author and override is None:
        hint = f"git loop sync, and ask a teammate; or, as an owner: git loop accept {name} --override REASON"
        raise Refused(f"policy wants an auditor other than whoever started or wrote {name}", hint)
    if override is not None and (is_author or _is_for_the_rules(project, task, decided)):
        decided = decided.model_copy(update={"waives": (*decided.waives, review.RULES)})
    decided = _with_consent(project, decided)
    task = ledger.append(decided, guard=guard)
    if task.state == "accepted":
        extensions.after_acceptance(project, task)
    elif not agent:
        ledger.local.accepted = task.commit
        if override is not None:
            project.say(f"{name}: {task.reason}; to waive that too, give the override once more")
    return task


def _is_for_the_rules(project: Project, task: Task, decided: Decided) -> bool:
    """Return True if an override has no new failure to waive, and its acceptance alone would not be enough."""
    if review.excuses_a_new_fault(task, decided):
        return False
    return review.may_fall_short(task, project.signer(*decided.roles)[1], decided, project.policy)


def _way_on(task: Task, decided: Decided) -> str:
    """Return the hint for an acceptance that was refused."""
    checked, name = task.checked, task.name
    can_be_answered = checked and review.is_answered(checked, review.waivable(checked))
    if checked and can_be_answered and not task.feedback and task.state in ("needs-review", "verify-failed"):
        if review.waivable(checked) and not decided.waives:
            return f"{next_command(task, task.state)}; or, as an owner: git loop accept {name} --override REASON"
        return f"read those changes, then: git loop accept {name} --allow-test-changes"
    return next_command(task, "stalled" if task.state == "running" else task.state)


def object_to(project: Project, name: str, decision: Decision, reason: str, commit: str | None = None) -> Task:
    """Record a REWORK or a BLOCKED.

    REWORK sends the reason to the worker. BLOCKED holds the task until a person runs or verifies it again.
    """
    ledger = TaskLedger.named(project, name)
    verb = "rework" if decision == "REWORK" else "block"
    reason = required(reason, "reason", f'git loop {verb} {name} "What is wrong"')
    agent = delegate(project)
    if not agent:
        project.consent.require()
    if decision == "BLOCKED" and ledger.state(ledger.load()) == "running":
        steer.stop(project, name)
    with ledger.hold(verb):
        task = ledger.load()
        if commit and not task.commit.startswith(commit.lower()):
            raise Refused(
                f"that is about {commit[:7]}, but the checkpoint is now {task.commit[:7]}", f"git loop audit {name}"
            )
        manifest = task.checked.manifest if task.checked else ""
        decided = Decided(
            decision=decision, commit=task.commit, manifest=manifest, reason=reason, via=origin(), agent=agent
        )
        return ledger.append(_with_consent(project, decided), guard=require_unfinished)
