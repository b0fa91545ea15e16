"""Ranking the tries at one goal by what was measured. The workers' own words count for nothing."""

from collections.abc import Sequence
from string import Template
from typing import NamedTuple, cast

from gitloop.agents import catalog
from gitloop.base.errors import Refused
from gitloop.base.markdown import fenced
from gitloop.base.places import shipped
from gitloop.checks import guarded_files
from gitloop.checks.job_settings import JobSettings
from gitloop.core.task import Task
from gitloop.git.diffs import diff
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.review import flags
from gitloop.tasks import ask, preflight, prompt, status
from gitloop.tasks.preflight import Permission
from gitloop.tasks.status import TaskView
from gitloop.tries import crossing, group
from gitloop.tries.crossing import Outcome

# From best to worst. Any other state comes after these.
_STATES = ("landed", "accepted", "verified", "needs-review")
_TESTED = ("yes", "partly", None, "no")
# How much of each diff an auditor is given, in characters.
_DIFF_SIZE = 60_000


class Try(TaskView):
    rank: int
    # How it does on the new tests of each other try that has any.
    others_tests: dict[str, Outcome]
    flags: list[str]
    # Added and removed, outside its tests.
    lines: int


class Comparison(NamedTuple):
    name: str
    goal: str
    # Best first.
    tries: list[Try]
    # False if the others' tests are yet to be run on these checkpoints.
    crossed: bool


def compare(project: Project, name: str, *, measure: bool = True) -> Comparison:
    """Rank the tries that share a name. Without `measure` it runs nothing, and uses what was measured before."""
    tasks = group.named(project, name)
    crossed = crossing.recalled(project, tasks)
    if crossed is None and measure:
        crossed = crossing.measure(project, tasks)
    tries = ranked([_try(project, task, (crossed or {}).get(task.name, {})) for task in tasks])
    return Comparison(tasks[0].started.try_of or name, tasks[0].started.goal, tries, crossed is not None)


def _try(project: Project, task: Task, others_tests: dict[str, Outcome]) -> Try:
    measured = {
        "rank": 0,
        "others_tests": others_tests,
        "flags": flags.as_lines(flags.of(project, task)),
        "lines": _lines(project, task),
    }
    return cast(Try, {**status.of_task(TaskLedger(project, task.name), task), **measured})


def _lines(project: Project, task: Task) -> int:
    rows = (row.split("\t", 2) for row in diff(project, task.base, task.commit, "--numstat").splitlines())
    # A binary file has "-" for each count.
    counts = (row[:2] for row in rows if len(row) == 3 and not guarded_files.is_test(row[2]))
    return sum(int(count) for pair in counts for count in pair if count.isdigit())


def ranked(tries: Sequence[Try]) -> list[Try]:
    """Return the tries best first. Each measure decides only among those that the earlier ones leave level."""
    all_have_a_cost = all(one["cost"] for one in tries)

    def standing(one: Try) -> tuple[float, ...]:
        return (
            _STATES.index(one["state"]) if one["state"] in _STATES else len(_STATES),
            one["commit"] is None,
            list(one["others_tests"].values()).count("failed"),
            _TESTED.index(one["tested"]),
            len(one["flags"]),
            one["lines"],
            one["cost"] if all_have_a_cost else one["tokens"],
        )

    return [cast(Try, {**one, "rank": rank}) for rank, one in enumerate(sorted(tries, key=standing), 1)]


def opinion(project: Project, comparison: Comparison, agent_name: str, permission: Permission) -> str:
    """Ask an agent which try is best. It is told neither who wrote each, nor their ranks."""
    tasks = [task for task in group.named(project, comparison.tries[0]["name"]) if crossing.is_fit(task)]
    if len(tasks) < 2:
        raise Refused("an agent compares only tries that passed, and it takes two", comparison.tries[0]["next_command"])
    agent = catalog.find(agent_name, project.config)
    first = tasks[0]
    settings = JobSettings.of(TaskLedger(project, first.name), first)
    preflight.clear(settings, agent, permission, f"git loop compare {comparison.name} --auditor {agent_name}", first)
    sections = [("Goal", first.started.goal), ("Brief", first.started.brief)]
    for task in tasks:
        sections.append((f"Try {task.name}", fenced(prompt.ends(diff(project, task.base, task.commit), _DIFF_SIZE))))
    question = Template(shipped("templates/comparer.md").read_text()).substitute(sections=prompt.joined(sections))
    project.say(f"{agent.name} is comparing the tries")
    return ask.consult(settings, agent, first.base, question, agent.model_for("HIGH")).text
