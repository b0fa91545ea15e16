"""Decisions that come as text: from an audit file, or from a second agent."""

from collections.abc import Callable
from string import Template

from gitloop.agents import catalog
from gitloop.agents.agent import Agent
from gitloop.base.errors import BadInput, Refused, Stopped
from gitloop.base.places import shipped
from gitloop.base.text import one_line, printable, tail
from gitloop.checks.job_settings import JobSettings
from gitloop.core import review
from gitloop.core.next_step import next_command
from gitloop.core.paths import exactly
from gitloop.core.records.task import Advised, Moved
from gitloop.core.sharing import PROMPT
from gitloop.core.task import Task
from gitloop.ledger.evidence import Bundle
from gitloop.ledger.project import Project
from gitloop.ledger.runs import Stop
from gitloop.ledger.tasks import TaskLedger
from gitloop.review import audit_file, decide, pack
from gitloop.review.audit_file import Audit
from gitloop.tasks import ask, extensions, preflight, run, start, steer
from gitloop.tasks.preflight import Permission
from gitloop.tasks.prompt import joined
from gitloop.worktrees.worktree import Worktree


def words(audit: Audit) -> str:
    """Return the reason and the findings, as the worker is to read them."""
    blocks = [audit.reason]
    for finding in audit.findings:
        fields = {
            "Finding": finding.title,
            "Severity": finding.severity,
            "Required fix": finding.required_fix,
            "Evidence": finding.evidence,
            "Files": ", ".join(finding.files),
        }
        blocks.append("\n".join(f"{label}: {text}" for label, text in fields.items() if text))
    return printable("\n\n".join(filter(None, blocks)))


def from_file(
    project: Project, name: str, text: str, *, allow_test_changes: bool = False, as_task: str | None = None
) -> Task:
    """Record the decision in an audit file's text.

    With `as_task`, the findings of a REWORK become that new task, which takes this one over.
    """
    audit = audit_file.parse(text)
    if as_task:
        if audit.decision != "REWORK" or not audit.findings:
            raise BadInput("only a REWORK with findings can become a task", f"git loop decide {name} FILE")
        return _follow_up(project, TaskLedger.named(project, name).load(), audit, as_task)
    if audit.decision == "ACCEPTED":
        return decide.accept(
            project, name, commit=audit.commit, allow_test_changes=allow_test_changes, reason=words(audit)
        )
    return decide.object_to(project, name, audit.decision, words(audit) or "The audit gave no reason.", audit.commit)


def _follow_up(project: Project, task: Task, audit: Audit, name: str) -> Task:
    """Start a task for the audit's findings.

    Unless `task` has landed, the new one takes over its checkpoint, so that rejected work cannot land without its fix.
    """
    if task.state == "landed":
        return start.start(project, _follow_up_spec(project, task, audit, name)).load()
    for extension in extensions.of(project, task):
        if source := extension.source_of_checks(project, task):
            message = f"a new task would take over the work of {task.name}, but not the checks of its {source}"
            raise Refused(message, f"git loop decide {task.name} FILE")
    if review.needs_a_person(task):
        project.consent.require(act="takes work out of a task that a person objected to")
    spec = _follow_up_spec(project, task, audit, name)
    ledger = TaskLedger(project, name)
    moved = Moved(
        base=task.base,
        commit=task.commit,
        authors=tuple(sorted(task.authors)),
        reason=f"it must mend {task.name}",
        rejected=True,
    )
    # The mark goes last, so that the same command finishes a take-over that was cut short.
    was_cut_short = ledger.exists and ledger.local.starting and ledger.load().history[-1].entry.event == moved
    if not was_cut_short:
        decide.object_to(project, task.name, "REWORK", words(audit), audit.commit)
        start.record(project, spec, base=task.base)
        ledger.append(moved)
    with ledger.hold("start"):
        Worktree(project, name).ensure(task.commit)
    whereabouts = steer.cancel(project, task.name, f"{name} takes it over")
    project.say(f"{task.name}: cancelled in favour of {name}; {whereabouts}")
    ledger.local.starting = False
    return ledger.load()


def _follow_up_spec(project: Project, task: Task, audit: Audit, name: str) -> start.TaskSpec:
    store = project.store
    files = [path.partition(":")[0].removeprefix("./") for finding in audit.findings for path in finding.files]
    if task.state == "landed":
        goal = f"Fix what the audit of {task.name} found: {one_line(audit.findings[0].title)}"
    else:
        goal = task.started.goal
        files += store.changes(store.tree(task.base), store.tree(task.commit))
    bounded = all(finding.files for finding in audit.findings)
    return start.TaskSpec(
        name=name,
        goal=goal,
        brief=f"{task.started.brief}\n\nThe audit of {task.name} found:\n\n{words(audit)}",
        scope=list(dict.fromkeys(map(exactly, files))) if bounded else task.started.scope,
        checks=task.started.checks,
        timeouts=dict(task.started.timeouts),
        require=task.started.require,
        skills=task.started.skills,
        target=task.started.target,
        after=[earlier.partition("@")[0] for earlier in task.started.after],
        worker=task.worker,
    )


def reviewer(project: Project, names: list[str], agent_name: str, permission: Permission) -> run.Wrapper:
    """Return a wrapper for `run`: after each pass the agent audits, and its REWORK goes back to the worker."""
    agent = catalog.find(agent_name, project.config)
    for name in names:
        ledger = TaskLedger.named(project, name)
        task = ledger.load()
        verb, option = ("audit", "--agent") if task.state in ("verified", "needs-review") else ("run", "--auditor")
        retry = f"git loop {verb} {ledger.name} {option} {agent_name}"
        preflight.clear(JobSettings.of(ledger, task), agent, permission, retry)

    def audited(ledger: TaskLedger, drive: Callable[[], Task], stopping: Stop) -> Task:
        while (task := drive()).state in ("verified", "needs-review"):
            try:
                task = _audit(ledger, task, agent, JobSettings.of(ledger, task, stopping))
            except Stopped:
                break
            if task.state != "rework" or task.by_hand:
                break
        return task

    return audited


def allow_network(project: Project, agent_name: str) -> None:
    """Allow an agent the network as `loop.allowNetwork` does, for this command alone. The task's settings stay."""
    project.config.setdefault("loop.allownetwork", []).append(agent_name)


def require_auditable(project: Project, name: str) -> None:
    ledger = TaskLedger.named(project, name)
    task = ledger.load()
    state = ledger.state(task)
    if state not in ("verified", "needs-review"):
        raise Refused(f"{name} is {state}, and an agent audits only verified work", next_command(task, state))


def _audit(ledger: TaskLedger, task: Task, agent: Agent, settings: JobSettings) -> Task:
    """Record the agent's advice on the checkpoint, and accept the task if the agent says so and policy lets it."""
    project = ledger.project
    project.say(f"{task.name}: {agent.name} is auditing {task.commit[:7]}")
    shown = pack.build(project, task.name, for_person=False) | {"state": task.state, "accept_command": task.commit}
    template = Template(shipped("templates/auditor.md").read_text())
    prompt = template.substitute(rules=joined(extensions.rules(project)), pack=pack.markdown(shown))
    turn = ask.consult(settings, agent, task.commit, prompt, agent.model_for("HIGH"))
    try:
        audit = audit_file.parse(turn.text)
    except BadInput as error:
        message = f"{agent.name} reached no clear decision ({error.message}):\n{tail(turn.text, 10)}"
        raise Refused(message, f"git loop audit {task.name}") from error
    bundle = Bundle(project, "audit")
    bundle.add(PROMPT, prompt)
    bundle.add("answer.md", turn.text)
    reason = words(audit) or ("" if audit.decision == "ACCEPTED" else turn.text)
    advised = Advised(agent=agent.name, decision=audit.decision, commit=task.commit, reason=reason, usage=turn.usage)
    task = ledger.append(advised, bundle)
    # Changed tests, or no checks at all, are always for a person to judge.
    may_decide = agent.name in project.policy.agent_auditors and not review.needs_a_person(task)
    if audit.decision == "ACCEPTED" and may_decide and task.state == "verified":
        return decide.accept_held(ledger, commit=task.commit, reason=reason, agent=agent.name)
    return task
