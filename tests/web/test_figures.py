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


def test_bars_stack_to_the_days_total():
    days = [
        {"day": 1, "landed": 3, "collected": 1, "cancelled": 0, "cost": 1.0},
        {"day": 28, "landed": 0, "collected": 0, "cancelled": 1, "cost": 0},
    ]
    outcomes, cost = charts.by_day(Month.named("2026-02"), days)
    assert outcomes.scale == ["4", "2", "0"] and cost.scale == ["$1.00", "$0.50", "$0.00"]
    assert [(bar.label, bar.y, bar.height) for bar in outcomes.bars] == [
        ("Day 1: 3 landed", 25, 75),
        ("Day 1: 1 collected", 0, 25),
        ("Day 28: 1 cancelled", 75, 25),
    ]
    assert [total for _, _, total in cost.legend] == ["$1.00"]
    assert [chart.bars for chart in charts.by_day(Month.named("2026-03"), [])] == [[], []]
