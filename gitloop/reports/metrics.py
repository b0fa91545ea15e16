"""Monthly metrics, in UTC: what the index keeps of each task, and what the features' ledgers say."""

from collections.abc import Mapping
from typing import Any

from gitloop.base.errors import Untrusted
from gitloop.base.markdown import document, inline, section, table
from gitloop.base.text import listing
from gitloop.core.fold import fold
from gitloop.features import ledger as features
from gitloop.features.ledger import FeatureLedger
from gitloop.ledger.project import Project
from gitloop.ledger.summary import Summary, summarise
from gitloop.ledger.tasks import TaskLedger
from gitloop.reports import figures as metrics
from gitloop.reports.activity import activities
from gitloop.reports.feature_figures import of_feature
from gitloop.reports.figures import Month, Sums, spelt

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
    """`summaries` are the index's. `unreadable` names the broken ledgers, which no figure counts."""
    broken = [name for name, each in summaries.items() if each["state"] == "broken"]
    active = activities(project, (each for each in summaries.values() if month.name in each["months"]))

    def task_then(name: str) -> Summary | None:
        readable = name in summaries and name not in broken
        entries = month.known_at_end(TaskLedger(project, name).read().good) if readable else []
        return summarise(fold(entries, project.policy)) if entries else None

    parts = [each["months"].get(month.name, {}) for each in active]
    for name in features.names(project):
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
        "agents": list(metrics.by_agent(sums)),
        "unreadable": broken,
    }


def markdown(figures: dict[str, Any]) -> str:
    rows = (
        (
            each["title"],
            spelt(each["value"], each["unit"]),
            f"{each['numerator']}/{each['denominator']}",
            each["sample_size"],
            each["missing"],
        )
        for each in figures["metrics"].values()
    )
    agents = (
        (
            " ".join(filter(None, (each["agent"], each["model"]))),
            each["tasks"],
            each["landed"],
            spelt(each["first_pass"]["value"], "share"),
            each["rounds"],
            f"{each['tokens']:,}",
            f"${each['cost']:,.2f}" + "+" * bool(each["rounds_without_cost"]) if each["cost"] else "n/a",
        )
        for each in figures["agents"]
    )
    partial = any(each["cost"] and each["rounds_without_cost"] for each in figures["agents"])
    return document(
        f"# Metrics for {figures['month']} (UTC)",
        table(("Metric", "Value:", "Ratio:", "Sample:", "Missing:"), rows),
        section(
            "By agent and model",
            table(("Agent", "Tasks:", "Landed:", "First try:", "Rounds:", "Tokens:", "Cost:"), agents),
            "A + marks a cost that leaves out rounds for which the agent gave none." * partial,
        ),
        f"Broken, and so not counted: {inline(listing(figures['unreadable']))}" * bool(figures["unreadable"]),
    )
