"""Monthly metrics, in UTC: what the index keeps of each task, and what the features' ledgers say."""

from collections.abc import Mapping
from typing import Any

from gitloop.base.errors import Untrusted
from gitloop.base.markdown import document, inline, section, table
from gitloop.base.text import listing
from gitloop.core.fold import fold
from gitloop.features.ledger import FeatureLedger
from gitloop.features.ledger import names as feature_names
from gitloop.ledger.project import Project
from gitloop.ledger.summary import Summary, summarise
from gitloop.ledger.tasks import TaskLedger
from gitloop.reports.activity import activities
from gitloop.reports.feature_figures import of_feature
from gitloop.reports.figures import Month, Sums, by_agent, by_day, spelt

# Each metric's title, and the unit of its value: a share of one, or a mean.
METRICS = {
    "tasks_delivered": ("Tasks delivered", "share"),
    "first_pass": ("Verified at the first try", "share"),
    "rounds_to_recover": ("Rounds to recover", "rounds"),
    "seconds_to_decision": ("Time to a person's decision", "seconds"),
    "scope_violations_caught": ("Scope violations caught", "share"),
    "features_closed": ("Features closed", "share"),
    "failures_with_follow_up": ("Failures with a follow-up", "share"),
    "follow_ups_succeeded": ("Follow-ups that succeeded", "share"),
    "criteria_with_evidence": ("Required criteria with evidence", "share"),
}


def monthly(project: Project, month: Month, summaries: Mapping[str, Summary]) -> dict[str, Any]:
    """Return a month's metrics and each agent's figures, given the index's `summaries`.

    `unreadable` names the broken ledgers, which no figure counts.
    """
    broken = [name for name, summary in summaries.items() if summary["state"] == "broken"]
    active = activities(project, (summary for summary in summaries.values() if month.name in summary["months"]))

    def task_then(name: str) -> Summary | None:
        readable = name in summaries and name not in broken
        entries = month.known_at_end(TaskLedger(project, name).read().good) if readable else []
        return summarise(fold(entries, project.policy)) if entries else None

    parts = [activity["months"].get(month.name, {}) for activity in active]
    for name in feature_names(project):
        ledger = FeatureLedger(project, name)
        try:
            ledger.load()
            parts.append(of_feature(ledger.read().good, month, task_then))
        except Untrusted:
            broken.append(f"feature {name}")
    sums = Sums(parts)
    return {
        "month": month.name,
        "metrics": {
            name: {"title": title, "unit": unit, **sums.ratio(name)} for name, (title, unit) in METRICS.items()
        },
        "agents": list(by_agent(sums)),
        "days": list(by_day(sums)),
        "unreadable": broken,
    }


def markdown(figures: dict[str, Any]) -> str:
    metrics = map(_metric_row, figures["metrics"].values())
    agents = map(_agent_row, figures["agents"])
    has_partial_cost = any(agent["cost"] and agent["rounds_without_cost"] for agent in figures["agents"])
    unreadable = figures["unreadable"]
    return document(
        f"# Metrics for {figures['month']} (UTC)",
        table(("Metric", "Value:", "Ratio:", "Sample:", "Missing:"), metrics),
        section(
            "By agent and model",
            table(("Agent", "Tasks:", "Landed:", "Tries won:", "First try:", "Rounds:", "Tokens:", "Cost:"), agents),
            "A + marks a cost that leaves out rounds for which the agent gave none." if has_partial_cost else "",
        ),
        f"Broken, and so not counted: {inline(listing(unreadable))}" if unreadable else "",
    )


def _metric_row(metric: dict[str, Any]) -> tuple[Any, ...]:
    return (
        metric["title"],
        spelt(metric["value"], metric["unit"]),
        f"{metric['numerator']}/{metric['denominator']}",
        metric["sample_size"],
        metric["missing"],
    )


def _agent_row(agent: dict[str, Any]) -> tuple[Any, ...]:
    mark = "+" if agent["rounds_without_cost"] else ""
    return (
        " ".join(filter(None, (agent["agent"], agent["model"]))),
        agent["tasks"],
        agent["landed"],
        f"{agent['wins']}/{agent['tries']}" if agent["tries"] else "n/a",
        spelt(agent["first_pass"]["value"], "share"),
        agent["rounds"],
        f"{agent['tokens']:,}",
        f"${agent['cost']:,.2f}{mark}" if agent["cost"] else "n/a",
    )
