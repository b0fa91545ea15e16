"""Where each bar of a chart stands, in per cent of the plot, so that a chart fits any width."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from gitloop.ledger.summary import Summary
from gitloop.reports.figures import Month
from gitloop.web.markup import money

# Each series and its tone, from the bottom of a bar up.
_SERIES = {"landed": "done", "unfinished": "warn", "cancelled": "idle"}


class Bar(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    tone: str
    label: str


class Chart(NamedTuple):
    title: str
    # Labels from the top down, evenly spaced.
    scale: list[str]
    days: list[tuple[float, int]]
    bars: list[Bar]
    # Each series, its tone and its total.
    legend: list[tuple[str, str, str]]


def by_day(month: Month, tasks: Iterable[Summary]) -> list[Chart]:
    """Return a month's charts of tasks and of their cost. Each task counts once, on the day of its last record."""
    counts: Counter[tuple[int, str]] = Counter()
    costs: dict[tuple[int, str], float] = {}
    for task in tasks:
        if task["updated"].startswith(month.name) and month.holds(task["updated"]):
            day = int(task["updated"][8:10])
            series = task["state"] if task["state"] in _SERIES else "unfinished"
            key = day, series
            counts[key] += 1
            costs[key] = costs.get(key, 0) + task["cost"]
    days = (month.ends - month.begins).days
    return [
        _chart("Tasks, by outcome", days, dict(counts), "{:,.0f}".format, least=1),
        _chart("Their cost", days, costs, money, least=0.01),
    ]


def _chart(
    title: str, days: int, amounts: dict[tuple[int, str], float], spell: Callable[[float], str], least: float
) -> Chart:
    highest = max(sum(amounts.get((day, series), 0) for series in _SERIES) for day in range(1, days + 1))
    step = _round_up(max(highest / 2, least))
    slot = 100 / days
    bars = []
    for day in range(1, days + 1):
        y = 100.0
        for series, tone in _SERIES.items():
            if amount := amounts.get((day, series)):
                height = 50 * amount / step
                y -= height
                label = f"Day {day}: {spell(amount)} {series}"
                bars.append(Bar(x=(day - 0.88) * slot, y=y, width=slot * 0.76, height=height, tone=tone, label=label))
    totals = {series: sum(amount for key, amount in amounts.items() if key[1] == series) for series in _SERIES}
    return Chart(
        title=title,
        scale=[spell(step * times) for times in (2, 1, 0)],
        days=[((day - 0.5) * slot, day) for day in range(1, days + 1, 7)],
        bars=bars,
        legend=[(series, tone, spell(totals[series])) for series, tone in _SERIES.items()],
    )


def _round_up(amount: float) -> float:
    power: float = 10 ** math.floor(math.log10(amount))
    return next(power * factor for factor in (1, 2, 3, 5, 10) if power * factor >= amount)
