"""What the records say of a task, as plain values. Every view of a task starts from this."""

from typing import Any, NotRequired, TypedDict

from gitloop.core import tested
from gitloop.core.next_step import Next, next_step
from gitloop.core.task import FINISHED, State, Task
from gitloop.core.tested import Tested
from gitloop.ledger.lessons import marks

# Raise it with any change to what a summary holds, so that every index is made again.
SHAPE = 13


class Facts(TypedDict):
    """The part of a summary that is shown."""

    name: str
    state: State
    reason: str
    goal: str
    branch: str | None
    target: str | None
    base: str | None
    commit: str | None
    landed_as: str | None
    pull_request: str | None
    scope: list[str]
    after: list[str]
    # The name that it shares with other tries at its goal.
    try_of: str | None
    agent: str | None
    # For a task with a plan or stages: its kind, whether it is approved, and how many steps are done of the total.
    plan: dict[str, Any] | None
    rounds: int
    tokens: int
    cost: float
    checks: list[dict[str, Any]]
    # Whether new tests hold the changed pieces of source, in a word and in a line.
    tested: Tested | None
    tested_line: str
    feedback: list[str]
    accepted_by: list[str]
    override: str | None
    created: str
    updated: str
    id: str | None


class Summary(Facts):
    """It is kept in the index as JSON. These further keys serve the making of a view, and are no part of one."""

    months: list[str]
    after_ids: list[str]
    clone: str | None
    concerned: list[str] | None
    marks: dict[str, Any]
    passed_before: list[str]
    output: dict[str, Any] | None
    # For each state that this clone may find it in: a `Next`, before any option that only this clone needs.
    next: dict[str, list[Any]]
    # Of its ledger, when the index made it.
    tip: NotRequired[str | None]


PRIVATE = Summary.__annotations__.keys() - Facts.__annotations__.keys()


def next_of(summary: Summary, state: str) -> Next:
    return Next(*summary["next"][state])


def summarise(task: Task) -> Summary:
    results = task.checked.trial.results if task.checked and task.checked.trial else ()
    pieces = task.checked.pieces if task.checked else ()
    landed = list(task.rewritten)
    if task.landings:
        landed += task.landings[-1].commits
    states: list[State] = [task.state] if task.state in FINISHED else [task.state, "running", "stalled"]
    return {
        "name": task.name,
        "state": task.state,
        "reason": task.reason,
        "goal": task.started.goal,
        "branch": task.started.follows or task.branch,
        "target": task.started.target,
        "base": task.base,
        "commit": task.commit if task.commit != task.base else None,
        "landed_as": next(iter(landed), None) if task.state == "landed" else None,
        "pull_request": task.pull_request or None,
        "scope": list(task.started.scope),
        "after": [earlier.partition("@")[0] for earlier in task.started.after],
        "try_of": task.started.try_of,
        "agent": "command" if task.worker.command else task.worker.agent or task.agent,
        "plan": task.steps.summary() if task.steps else None,
        "rounds": task.rounds,
        "tokens": task.usage.tokens,
        "cost": round(task.usage.cost, 6),
        "checks": [result.model_dump(exclude={"log"}) for result in results],
        "tested": tested.summary(pieces),
        "tested_line": tested.describe(pieces),
        "feedback": list(task.feedback.values()),
        "accepted_by": list(task.accepted_by),
        "override": task.override,
        "created": task.history[0].entry.record.time,
        "updated": task.history[-1].entry.record.time,
        "months": sorted({step.entry.record.time[:7] for step in task.history}),
        "id": task.id,
        "after_ids": [earlier.partition("@")[2] for earlier in task.started.after],
        "clone": task.clone,
        "concerned": None if task.concerned is None else sorted(task.concerned),
        "marks": marks(task),
        "passed_before": list(task.checked.passed_before) if task.checked else [],
        "output": task.output.model_dump() if task.output else None,
        "next": {state: list(next_step(task, state)) for state in states},
    }


def broken(name: str, fault: str, hint: str) -> Summary:
    """Return the summary of a task whose records cannot be trusted."""
    return {
        "name": name,
        "state": "broken",
        "reason": fault,
        "goal": "",
        "plan": None,
        "created": "",
        "updated": "",
        "branch": None,
        "target": None,
        "base": None,
        "commit": None,
        "landed_as": None,
        "pull_request": None,
        "try_of": None,
        "agent": None,
        "override": None,
        "clone": None,
        "concerned": None,
        "id": None,
        "output": None,
        "scope": [],
        "after": [],
        "after_ids": [],
        "months": [],
        "checks": [],
        "tested": None,
        "tested_line": "",
        "feedback": [],
        "accepted_by": [],
        "rounds": 0,
        "tokens": 0,
        "cost": 0,
        "marks": {},
        "passed_before": [],
        "next": {"broken": list(Next("mend", hint))},
    }
