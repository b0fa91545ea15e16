"""One month's figures, worked out from the records that were signed before it ended. docs/views.md defines each."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from gitloop.base.clock import length, moment
from gitloop.base.errors import BadInput
from gitloop.core.records import task as r
from gitloop.core.records.envelope import Entry
from gitloop.core.records.report import Usage
from gitloop.core.task import FINISHED, Task, Transition

# What one ledger adds to each sum, by "PART FIGURE". A figure is a metric's name, or a worker's.
Counts = dict[str, float]

_AWAITS_DECISION = ("verified", "needs-review", "awaiting-approval")


class Month(NamedTuple):
    name: str
    begins: datetime
    ends: datetime

    @classmethod
    def named(cls, name: str | None) -> "Month":
        """Return the month written as YYYY-MM, or this month if there is no name."""
        if not name:
            return cls.of(datetime.now(UTC))
        if not re.fullmatch(r"[1-8][0-9]{3}-(0[1-9]|1[0-2])", name):
            raise BadInput(f"a month is written YYYY-MM, not {name[:20]!r}", "git loop metrics")
        return cls.of(datetime(int(name[:4]), int(name[5:]), 1, tzinfo=UTC))

    @classmethod
    def of(cls, when: datetime) -> "Month":
        year, month = when.utctimetuple()[:2]
        begins = datetime(year, month, 1, tzinfo=UTC)
        ends = datetime(year + month // 12, month % 12 + 1, 1, tzinfo=UTC)
        return cls(f"{begins:%Y-%m}", begins, ends)

    def holds(self, time: str) -> bool:
        return bool((when := moment(time)) and self.begins <= when < self.ends)

    def precedes(self, time: str) -> bool:
        """Return True if the month had ended by `time`."""
        return bool((when := moment(time)) and when >= self.ends)

    def known_at_end(self, entries: Iterable[Entry]) -> list[Entry]:
        """Return a ledger's entries as they were when the month ended. `entries` come parents first."""
        known: dict[str, Entry] = {}
        for entry in entries:
            if not self.precedes(entry.record.time) and all(parent in known for parent in entry.parents):
                known[entry.oid] = entry
        return list(known.values())


class Sums:
    """The counts of several ledgers, added up."""

    def __init__(self, ledgers: Iterable[Counts] = ()) -> None:
        self.counts: Counts = defaultdict(int)
        for counts in ledgers:
            for key, amount in counts.items():
                self.counts[key] += amount

    def add(self, figure: str, **amounts: float) -> None:
        for part, amount in amounts.items():
            if amount:
                self.counts[f"{part} {figure}"] += amount

    def observe(self, figure: str, value: float | None) -> None:
        """Add one sample: a yes or no, an amount, or None when the records do not tell."""
        if value is None:
            self.add(figure, missing=1)
        else:
            self.add(figure, numerator=value, denominator=1)

    def get(self, figure: str, part: str) -> float:
        return self.counts.get(f"{part} {figure}", 0)

    def ratio(self, figure: str) -> dict[str, float | None]:
        numerator = self.get(figure, "numerator")
        denominator = self.get(figure, "denominator")
        missing = self.get(figure, "missing")
        return {
            "value": numerator / denominator if denominator else None,
            "numerator": numerator,
            "denominator": denominator,
            "sample_size": denominator + missing,
            "missing": missing,
        }


def spelt(value: float | None, unit: str) -> str:
    """Return a figure's value as text, in its unit."""
    if value is None:
        return "n/a"
    return {"share": f"{value:.0%}", "rounds": f"{value:.1f}", "seconds": length(value)}[unit]


def usage_of(event: r.Event) -> Usage | None:
    return getattr(event, "usage", None)


def is_round(event: r.Event) -> bool:
    """Return True if the event ends a round. A stopped round counts, though it spends none of the limit."""
    return isinstance(event, r.RoundEnded) and (event.spends_round or event.outcome == "stopped")


def of_task(task: Task, month: Month) -> Counts:
    """Return what a task adds to the month's figures."""
    sums = Sums()
    history = [step for step in task.history if not month.precedes(step.entry.record.time)]
    for measure in (_outcomes, _decisions, _recoveries, _spending, _days):
        measure(history, month, sums)
    return sums.counts


def _outcomes(history: list[Transition], month: Month, sums: Sums) -> None:
    judged = {}
    for entry, before, after in history:
        if month.holds(entry.record.time):
            if after != before and after in ("landed", "cancelled"):
                # Nobody has accepted what a feature collects: it is delivered, or not, as that feature's head.
                sums.observe("tasks_delivered", None if isinstance(entry.event, r.Collected) else after == "landed")
            if isinstance(entry.event, r.Judged):
                judged[entry.event.commit] = any(problem.startswith("out of scope") for problem in entry.event.problems)
    for out_of_scope in judged.values():
        sums.observe("scope_violations_caught", out_of_scope)


def _days(history: list[Transition], month: Month, sums: Sums) -> None:
    """Count each ending and each cost on the day of its own record, which no later record can move."""
    for entry, before, after in history:
        when = moment(entry.record.time)
        if not (when and month.holds(entry.record.time)):
            continue
        day = f"day {when.utctimetuple().tm_mday}"
        if after != before and after in ("landed", "cancelled"):
            sums.add(day, **{"collected" if isinstance(entry.event, r.Collected) else after: 1})
        if usage := usage_of(entry.event):
            sums.add(day, cost=usage.cost)


def _decisions(history: list[Transition], month: Month, sums: Sums) -> None:
    asked: datetime | None = None
    for entry, before, after in history:
        event = entry.event
        when = moment(entry.record.time)
        # Decisions and approvals both say where they came from.
        by_person = getattr(event, "via", None) in ("terminal", "script")
        if by_person and before in _AWAITS_DECISION and month.holds(entry.record.time):
            # Two clones' clocks can disagree.
            waited = int((when - asked).total_seconds()) if when and asked and when >= asked else None
            sums.observe("seconds_to_decision", waited)
        if after in _AWAITS_DECISION and after != before:
            asked = when


def _recoveries(history: list[Transition], month: Month, sums: Sums) -> None:
    failed_at = None
    rounds = 0
    for entry, _, after in history:
        event = entry.event
        if is_round(event):
            rounds += 1
        if failed_at is None and after in ("verify-failed", "failed", "conflict"):
            failed_at = entry.record.time
            rounds = 0
        elif failed_at and isinstance(event, r.Checked) and event.verdict != "verify-failed":
            if month.holds(entry.record.time):
                sums.observe("rounds_to_recover", rounds)
            failed_at = None
    if failed_at and month.holds(failed_at):
        sums.observe("rounds_to_recover", None)


def _worker(agent: str, model: str | None) -> str:
    """Return the name of the figure for an agent and its model. Unlike a metric's name, it is a JSON list."""
    return json.dumps([agent, model or ""])


def _spending(history: list[Transition], month: Month, sums: Sums) -> None:
    agent = ""
    worker = ""
    tried = False
    workers = set()
    is_try = any(isinstance(step.entry.event, r.Started) and step.entry.event.try_of for step in history[:1])
    for entry, before, after in history:
        event = entry.event
        in_month = month.holds(entry.record.time)
        first_try: bool | None = False
        if isinstance(event, r.RoundBegan):
            agent = event.agent
        elif isinstance(event, r.RoundEnded):
            # A turn that was refused or cut short may not say which model it had.
            if event.model or not worker or json.loads(worker)[0] != agent:
                worker = _worker(agent, event.model)
            if in_month:
                rounds = int(is_round(event))
                sums.add(worker, rounds=rounds, tokens=event.usage.tokens, cost=event.usage.cost)
                if not event.usage.cost:
                    sums.add(worker, unpriced=rounds)
                workers.add(worker)
        elif in_month and (usage := usage_of(event)):
            # An audit, a plan, a review or a stage that only reads. Counting it lists an agent that gave no usage.
            if reader := getattr(event, "agent", None):
                payer = _worker(reader, getattr(event, "model", None))
            else:
                payer = worker or _worker("unknown", None)
            sums.add(payer, readings=1, tokens=usage.tokens, cost=usage.cost)
        elif isinstance(event, r.Checked):
            unchecked = event.verdict == "needs-review" and not event.test_changes
            first_try = None if unchecked else event.verdict == "verified"
        if worker and not tried and (isinstance(event, r.Checked) or after in ("failed", "budget-exceeded")):
            tried = True
            if in_month:
                sums.observe("first_pass", first_try)
                sums.observe(worker, first_try)
        if worker and in_month and after == "landed" and before != "landed":
            sums.add(worker, landed=1)
        if worker and in_month and is_try and after in FINISHED and before not in FINISHED:
            sums.add(worker, tries=1, wins=int(after == "landed"))
    for worker in workers:
        sums.add(worker, tasks=1)


def by_agent(sums: Sums) -> Iterator[dict[str, Any]]:
    figures = {key.partition(" ")[2] for key in sums.counts}
    for agent, model in sorted(json.loads(figure) for figure in figures if figure.startswith("[")):
        worker = _worker(agent, model)
        yield {
            "agent": agent,
            "model": model or None,
            **{part: int(sums.get(worker, part)) for part in ("tasks", "landed", "tries", "wins", "rounds", "tokens")},
            "cost": round(sums.get(worker, "cost"), 6),
            "rounds_without_cost": int(sums.get(worker, "unpriced")),
            "first_pass": sums.ratio(worker),
        }


def by_day(sums: Sums) -> Iterator[dict[str, float]]:
    """Yield what ended, and what was spent, on each day of the month that had either."""
    for day in range(1, 32):
        ended = {part: int(sums.get(f"day {day}", part)) for part in ("landed", "collected", "cancelled")}
        cost = round(sums.get(f"day {day}", "cost"), 6)
        if cost or any(ended.values()):
            yield {"day": day, **ended, "cost": cost}
