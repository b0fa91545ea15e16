"""A task's plan: taken from a file or drafted by an agent, revised, reviewed and shown."""

from collections.abc import Callable, Mapping
from string import Template
from typing import Any, NamedTuple

from gitloop.agents.turn import Turn
from gitloop.base.errors import Refused
from gitloop.base.places import shipped
from gitloop.base.text import required
from gitloop.checks.job_settings import JobSettings
from gitloop.core.records.report import Usage
from gitloop.core.records.steps import PlanProposed, Reviewed, Verification
from gitloop.core.records.task import Configured, Feedback
from gitloop.core.task import Task
from gitloop.git.diffs import diff
from gitloop.ledger.evidence import Bundle
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.steps import plan_file, proposals, step_checks, verification
from gitloop.tasks import extensions, preflight, prompt, start
from gitloop.tasks.ask import Unusable, consult, until_usable
from gitloop.tasks.guards import require_unfinished
from gitloop.tasks.preflight import Permission

# An answer that does not load goes back to the agent once, with the reason.
DRAFTS = 2


class PlanDraft(NamedTuple):
    proposed: PlanProposed
    text: str


def read(project: Project, text: str, name: str) -> PlanDraft:
    proposed = plan_file.read(text, name, verification.reader(project))
    proposals.require_no_secret(project, proposed, name)
    return PlanDraft(proposed, text)


def plan_of(task: Task) -> PlanProposed:
    """Return the task's plan, or raise."""
    proposals.require_kind(task, "plan")
    if not (task.steps and isinstance(task.steps.proposed, PlanProposed)):
        raise Refused(f"{task.name} has no plan", f"git loop plan {task.name}")
    return task.steps.proposed


def start_with(project: Project, spec: start.TaskSpec, draft: PlanDraft) -> TaskLedger:
    goal = spec.goal or draft.proposed.context.get("goal", "")
    ledger = start.start(project, spec._replace(goal=goal, stepwise=True))
    propose(project, spec.name, draft)
    ledger.local.starting = False
    return ledger


def propose(project: Project, name: str, draft: PlanDraft) -> Task:
    ledger = TaskLedger.named(project, name)
    with ledger.hold("plan"):
        task = ledger.load()
        # Feedback on a plan that was never approved is about that plan, and its author's new one answers it.
        answered = () if task.steps and task.steps.approved else tuple(task.feedback)
        return proposals.record(ledger, draft.proposed.model_copy(update={"delivered": answered}), draft.text)


def with_limits(project: Project, name: str, draft: PlanDraft | None, limits: dict[str, int]) -> PlanDraft:
    """Return `draft`, or else the task's own plan, with other limits for each step."""
    if draft is None:
        ledger = TaskLedger.named(project, name)
        proposed = plan_of(ledger.load())
        draft = PlanDraft(proposed.model_copy(update={"evidence": (), "usage": None}), _source(ledger, proposed))
    return draft._replace(proposed=draft.proposed.model_copy(update=limits))


def _source(ledger: TaskLedger, proposed: PlanProposed) -> str:
    return ledger.evidence.text(proposed.evidence, proposed.evidence[0].path)


def allow_network(project: Project, name: str) -> None:
    """Give the task's worker the network, as `run --network` does."""
    ledger = TaskLedger.named(project, name)
    task = ledger.load()
    if not task.worker.network:
        worker = task.worker.model_copy(update={"network": True})
        ledger.append(Configured(worker=worker, limits=task.limits), guard=require_unfinished)


def wants_draft(task: Task) -> bool:
    """Return True if the task has no plan yet, or an unapproved one with feedback to answer."""
    return task.steps is None or task.steps.proposal is None or (not task.steps.approved and bool(task.feedback))


def planner_prompt(ledger: TaskLedger, task: Task, reason: str = "", *, dry_run: bool = False) -> str:
    proposals.require_open_to(task, "plan")
    sections = list(prompt.task_sections(ledger, task, dry_run=dry_run))
    plan = task.steps
    if plan and isinstance(plan.proposed, PlanProposed):
        sections.append(("The plan to revise", _source(ledger, plan.proposed)))
        done = len(plan.done)
        sections.append(("Already done", f"Its first {done} steps. Repeat them word for word." if done else ""))
    sections.append(("What to change", "\n\n".join([*task.feedback.values(), reason])))
    return Template(shipped("templates/planner.md").read_text()).substitute(
        name=task.name, goal=task.started.goal, sections=prompt.joined(sections)
    )


def draft(
    project: Project, name: str, permission: Permission, reason: str | None = None, limits: Mapping[str, int] = {}
) -> Task:
    """Have the task's agent write the plan, or revise it for `reason` and any feedback. It can only read."""
    ledger = TaskLedger.named(project, name)
    with ledger.hold("plan"):
        task = ledger.load()
        proposals.require_open_to(task, "plan")
        retry = f"git loop plan {name}" if reason is None else f"git loop plan {name} --revise REASON"
        ask = _reader(ledger, task, permission, retry)
        if reason is not None:
            text = required(reason, "reason", f'git loop plan {name} --revise "What to change"')
            task = ledger.append(Feedback(text=text))
        asked = planner_prompt(ledger, task)
        turns: list[Turn] = []

        def answer_to(text: str) -> str:
            turns.append(ask("drafting a plan", text))
            return turns[-1].text

        try:
            drafted = until_usable(answer_to, asked, lambda answer: read(project, answer, "the answer"), DRAFTS)
        except Unusable as error:
            message = f"the agent wrote no usable plan:\n{error.message}"
            raise Refused(message, f"git loop plan {name} --file FILE") from None
        facts = {"usage": sum((turn.usage for turn in turns), Usage()), "delivered": tuple(task.feedback), **limits}
        return proposals.record(ledger, drafted.proposed.model_copy(update=facts), drafted.text, asked)


def review(project: Project, name: str, permission: Permission, describe: Callable[[dict[str, Any]], str]) -> str:
    """Ask an agent for its opinion of what awaits approval. `describe` puts the plan's view into words."""
    ledger = TaskLedger.named(project, name)
    with ledger.hold("review"):
        task = ledger.load()
        require_unfinished(task)
        shown = describe(view(project, task))
        asked = Template(shipped("templates/reviewer.md").read_text()).substitute(
            goal=task.started.goal, rules=prompt.joined(extensions.rules(project)), plan=shown
        )
        ask = _reader(ledger, task, permission, f"git loop plan {name} --review")
        turn = ask("reviewing", asked)
        bundle = Bundle(project, "review")
        bundle.add("prompt.md", asked)
        bundle.add("answer.md", turn.text)
        agent = preflight.agent_for(project, task.worker, task.agent)
        ledger.append(Reviewed(agent=agent.name, usage=turn.usage), bundle)
        return turn.text


def _reader(ledger: TaskLedger, task: Task, permission: Permission, retry: str) -> Callable[[str, str], Turn]:
    """Return a function that asks the task's agent, which can only read. It takes what to announce, and the prompt."""
    agent = preflight.clear_task(ledger, task, task.worker, permission, retry)
    settings = JobSettings.of(ledger, task)

    def ask(doing: str, text: str) -> Turn:
        ledger.project.say(f"{task.name}: {agent.name} is {doing}")
        return consult(settings, agent, task.commit, text, task.worker.model or agent.model_for("HIGH"))

    return ask


def view(project: Project, task: Task) -> dict[str, Any]:
    proposed, steps = plan_of(task), proposals.steps_of(task)
    tried = next(iter([*(standing.ended for standing in steps.standing.values()), *steps.failed.values()]), None)
    before, _ = step_checks.since(project, steps.marks[-1], task.base, task.commit)
    return {
        **outline(project, proposed, task),
        **steps.summary(),
        "file": f"refs/loop/evidence/{task.name}:{proposed.evidence[0].path}",
        "step": len(steps.marks),
        "result": tried and {"outcome": tried.outcome, "files": tried.files, "not_run": tried.not_run},
        "diff": project.redactor.text(diff(project, before, task.commit)),
    }


def outline(project: Project, proposed: PlanProposed, task: Task | None = None) -> dict[str, Any]:
    """Describe the plan, with exactly what each verification will run."""

    def meant(verifications: tuple[Verification, ...]) -> list[dict[str, Any]]:
        return step_checks.described(project, task, verifications)

    unlocked = task.steps.unlocked if task and task.steps else ()
    return {
        **proposed.model_dump(include={"context", "max_files", "max_retries", "unknown"}),
        "steps": [step.model_dump() | {"verification": meant(step.verification)} for step in proposed.steps],
        "targets": meant(proposed.targets),
        "flagged": proposals.flagged(project, proposed, unlocked),
    }
