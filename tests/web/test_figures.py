"""The geometry of the graph and the charts."""

import random
import re
from itertools import combinations

import pytest

from gitloop.reports.figures import Month
from gitloop.web import charts, graph


@pytest.mark.parametrize("seed", range(20))
def test_a_graph_has_an_arrow_for_each_dependency_and_nothing_crosses_a_box(seed):
    chance = random.Random(seed)
    nodes = [{"id": f"n{at}", "depends_on": [f"n{to}" for to in range(at) if chance.random() < 0.3]} for at in range(9)]
    chance.shuffle(nodes)
    drawing = graph.draw(nodes)
    boxes = {node["id"]: (x, y) for x, y, node in drawing.boxes}
    assert all(
        0 <= x <= drawing.width - graph.WIDTH and 0 <= y <= drawing.height - graph.HEIGHT for x, y in boxes.values()
    )
    assert all(a[0] != b[0] or abs(a[1] - b[1]) > graph.HEIGHT for a, b in combinations(boxes.values(), 2))

    onward = {}
    for edge in drawing.edges:
        x, y, *_, level = map(int, re.findall(r"\d+", edge.partition("h")[0]))
        onward.setdefault((x, y), []).append((x + graph.ACROSS, level))

    def reached(x, y):
        for left, level in onward.get((x + graph.WIDTH, y), ()):
            hit = [name for name, box in boxes.items() if box[0] == left and 0 <= level - box[1] <= graph.HEIGHT]
            yield from hit or reached(left, level)

    drawn = [(name, later) for name, (x, y) in boxes.items() for later in reached(x, y + graph.HEIGHT // 2)]
    assert sorted(drawn) == sorted((earlier, node["id"]) for node in nodes for earlier in node["depends_on"])


def test_bars_stack_to_the_days_total_and_leave_out_other_months():
    history = [
        ("2026-01-31T23:59:59Z", "landed", 9.0),
        *[("2026-02-01T00:00:00Z", "landed", 0.25)] * 3,
        ("2026-02-01T08:00:00Z", "verified", 0.25),
        ("2026-02-28T23:59:59Z", "cancelled", 0.0),
        ("", "broken", 0),
    ]
    tasks = [dict(zip(("updated", "state", "cost"), each, strict=True)) for each in history]
    outcomes, cost = charts.by_day(Month.named("2026-02"), tasks)
    assert outcomes.scale == ["4", "2", "0"] and cost.scale == ["$1.00", "$0.50", "$0.00"]
    assert [(bar.label, bar.y, bar.height) for bar in outcomes.bars] == [
        ("Day 1: 3 landed", 25, 75),
        ("Day 1: 1 unfinished", 0, 25),
        ("Day 28: 1 cancelled", 75, 25),
    ]
    assert [total for _, _, total in cost.legend] == ["$0.75", "$0.25", "$0.00"]
    assert [chart.bars for chart in charts.by_day(Month.named("2026-03"), tasks)] == [[], []]
