"""Where each bar of a chart stands, in per cent of the plot, so that a chart fits any width."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from gitloop.reports.figures import Month
from gitloop.web.markup import money

# Each series and its tone, from the bottom of a bar up.
_OUTCOMES = {"landed": "done", "collected": "good", "cancelled": "idle"}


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


def by_day(month: Month, days: Sequence[Mapping[str, float]]) -> list[Chart]:
    """Return a month's charts, from the `days` of its figures."""
    length = (month.ends - month.begins).days
    return [
        _chart("Tasks that ended", length, days, _OUTCOMES, "{:,.0f}".format, least=1),
        _chart("Cost", length, days, {"cost": "busy"}, money, least=0.01),
    ]


def _chart(
    title: str,
    days: int,
    figures: Sequence[Mapping[str, float]],
    tones: Mapping[str, str],
    spell: Callable[[float], str],
    least: float,
) -> Chart:
    amounts = {(int(row["day"]), series): row[series] for row in figures for series in tones}
    highest = max((sum(row[series] for series in tones) for row in figures), default=0)
    step = _round_up(max(highest / 2, least))
    slot = 100 / days
    bars = []
    for day in range(1, days + 1):
        y = 100.0
        for series, tone in tones.items():
            if amount := amounts.get((day, series)):
                height = 50 * amount / step
                y -= height
                label = f"Day {day}: {spell(amount)} {series}"
                bars.append(Bar(x=(day - 0.88) * slot, y=y, width=slot * 0.76, height=height, tone=tone, label=label))
    totals = {series: sum(amount for key, amount in amounts.items() if key[1] == series) for series in tones}
    return Chart(
        title=title,
        scale=[spell(step * times) for times in (2, 1, 0)],
        days=[((day - 0.5) * slot, day) for day in range(1, days + 1, 7)],
        bars=bars,
        legend=[(series, tone, spell(totals[series])) for series, tone in tones.items()],
    )


def _round_up(amount: float) -> float:
    power: float = 10 ** math.floor(math.log10(amount))
    return next(power * factor for factor in (1, 2, 3, 5, 10) if power * factor >= amount)
