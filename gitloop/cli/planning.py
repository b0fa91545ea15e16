"""Plans and stages as lines of text, and the guided prompt that walks a person through a plan."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import click

from gitloop.base.consent import origin
from gitloop.base.errors import LoopError
from gitloop.base.text import counted
from gitloop.cli import render
from gitloop.cli.base import Reply, wants_json
from gitloop.cli.output import Line, complain, write
from gitloop.core.next_step import SETTLED
from gitloop.core.step_fold import on_offer
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.steps import approve, by_hand, offers, plans, proposals
from gitloop.tasks import steer
from gitloop.tasks.preflight import Permission
from gitloop.tasks.prompt import setback
from gitloop.tasks.verify import verify

View = dict[str, Any]


def plan_lines(plan: View) -> Iterator[Line]:
    yield from proposals.context(plan["context"])
    for number, step in enumerate(plan["steps"], 1):
        mark = " (done)" if number <= plan.get("done", 0) else ""
        risk = f" [{step['risk']} risk]" if step["risk"] else ""
        yield [(f"Step {number}{mark}: ", "bold"), (step["action"], ""), (risk, "dim")]
        yield from (f"  {key}: {step[key]}" for key in ("expected", "rollback") if step[key])
        yield from _verification(step["verification"]) or [[("  nothing is run to check it", "yellow")]]
    if plan["targets"]:
        yield [("With the last step:", "bold")]
        yield from _verification(plan["targets"])
    limits = f"{counted(plan['max_files'], 'file')} and {counted(plan['max_retries'] + 1, 'attempt')}"
    yield f"Each step has at most {limits}."
    yield from _remarks(plan)


def _verification(meant: list[View]) -> list[Line]:
    lines: list[Line] = []
    for check in meant:
        name = f" ({check['text']})" if check["kind"] == "named" else ""
        lines += [f"  runs{name}: {command}" for command in check["runs"]]
        if not check["runs"]:
            why = "this project has no such check" if name else "it reads as words for you, not as a `command`"
            lines.append([(f"  NOT RUN: {check['text']} ({why})", "yellow")])
    return lines


def _remarks(view: View) -> Iterator[Line]:
    for flag in view["flagged"]:
        style = "red" if flag["ruling"] == "denied" else "yellow"
        yield [(f"{flag['ruling']}: ", style), (f"{flag['command']} ({flag['why']})", "")]
    yield from (f"kept, but not used: {field}" for field in view["unknown"])


def stage_lines(graph: View) -> Iterator[Line]:
    yield from proposals.context(graph["context"])
    for stage in graph["stages"]:
        after = f", after {', '.join(stage['needs'])}" if stage["needs"] else ""
        yield [(f"{stage['id']}: ", "bold"), (stage["state"], ""), (f" ({stage['mode']}{after})", "dim")]
        yield from (f"  runs: {line}" for line in (*stage["named_checks"], *stage["commands"]))
        if stage["mode"] == "writes":
            yield from (f"  only in: {', '.join(scope)}" for scope in stage["allowed"])
            yield from (f"  never in: {pattern}" for pattern in stage["forbidden"])
            yield from _verification(stage["verification"])
        if stage["verdict"]:
            yield "  gives a verdict"
        for gate in stage["gates"]:
            wanted = f"a repair order for {gate['repairer']}" if gate["repairer"] else " or ".join(gate["accept"])
            yield f"  needs from {gate['source']}: {wanted}"
        if stage["approval"]:
            yield "  waits for your approval"
        if stage["agent"]:
            yield f"  agent: {stage['agent']}"
        if stage["output"]:
            yield f"  git show {stage['output']}"
    yield from _remarks(graph)
    yield from graph.get("objections", ())


def dry(view: View, lines: Iterable[Line]) -> Reply:
    """Reply to a dry run. It exits 1 if the file has a denied command, since it could not run as it stands."""
    denied = any(flag["ruling"] == "denied" for flag in view["flagged"])
    return Reply(view, lines, status=int(denied))


def _with_step(plan: View) -> Iterator[Line]:
    yield from plan_lines(plan)
    yield f"As it was written: git show {plan['file']}"
    yield from render.patch(plan["diff"])


def as_text(plan: View) -> str:
    lines = [*_with_step(plan), plan["result"]["outcome"] if plan["result"] else ""]
    return "\n".join(line if isinstance(line, str) else "".join(text for text, _ in line) for line in lines)


def about(project: Project, name: str, *extra: Line, must_pass: bool = False) -> Reply:
    """Reply with the task and its plan. What it shows is what `approve` will sign."""
    task = TaskLedger.named(project, name).load()
    plan = plans.view(project, task)
    offers.note_shown(project, task)
    reply = render.about(project, name, *_with_step(plan), *extra, must_pass=must_pass)
    return reply.with_data({"plan": plan})


def can_guide() -> bool:
    # An agent's shell may have a terminal too, and must not sign by answering a prompt.
    return origin() == "terminal" and os.isatty(1) and not wants_json()


def guide(project: Project, name: str, permission: Permission) -> None:
    """Ask at each point that needs a person, and run the next step after each yes, until the plan is through."""
    ledger = TaskLedger.named(project, name)
    for line in about(project, name).lines:
        write(line)
    while (task := ledger.load()).state not in SETTLED:
        plan = proposals.steps_of(task)
        choices = ["approve"] if not plan.approved or on_offer(task) else ["run"]
        choices.append("revise")
        if plan.approved:
            choices += ["back", "patch"]
        choices += ["cancel", "quit"]
        about_what = plan.label(plan.writer).capitalize() if plan.approved and plan.writer else "The plan"
        choice = click.prompt(about_what, type=click.Choice(choices, case_sensitive=False), err=True)
        if choice == "quit":
            return
        try:
            for line in _act(project, name, choice, plan.approved, permission).lines:
                write(line)
        except LoopError as error:
            complain(error)
            if choice == "approve":
                for line in about(project, name).lines:
                    write(line)


def _act(project: Project, name: str, choice: str, under_way: bool, permission: Permission) -> Reply:
    from gitloop.cli.driving import drive

    match choice:
        case "approve":
            approve.approve(project, name)
        case "revise" if under_way:
            steer.feedback(project, name, click.prompt("What should change in this step", err=True))
        case "revise":
            plans.draft(project, name, permission, click.prompt("What should change in the plan", err=True))
            return about(project, name)
        case "back":
            return render.about(project, name, by_hand.roll_back(project, name))
        case "patch":
            return patched(project, name, click.prompt("Patch file", type=click.File("rb"), err=True).read())
        case "cancel":
            return render.about(project, name, steer.cancel(project, name))
    reply = drive(project, [name], allow_external=permission.external)
    for error in reply.errors:
        raise error
    return reply


def patched(project: Project, name: str, patch: bytes) -> Reply:
    """Apply the user's patch to the current step, verify it, and reply with the log of whatever failed."""
    by_hand.apply_patch(project, name, patch)
    task = verify(project, name)
    refused = task.state == "verify-failed"
    logs = [setback(TaskLedger(project, name), task)] if refused else []
    reply = render.about(project, name, *logs)
    return reply._replace(status=int(refused))
