"""A feature's graph, laid out in columns from left to right. Each task stands after all that it depends on."""

from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter
from statistics import mean
from typing import Any, NamedTuple

WIDTH = 168
HEIGHT = 108
ACROSS = 32
DOWN = 20
MARGIN = 4

Node = Mapping[str, Any]
# A task, or an edge on its way through a column, which takes a place so that it crosses no box.
Place = str | tuple[str, int]


class Drawing(NamedTuple):
    width: int
    height: int
    boxes: list[tuple[int, int, Node]]
    # SVG paths.
    edges: list[str]
    box: tuple[int, int] = WIDTH, HEIGHT


def draw(nodes: Sequence[Node]) -> Drawing:
    needs = {node["id"]: list(node["depends_on"]) for node in nodes}
    depth: dict[str, int] = {}
    for name in TopologicalSorter(needs).static_order():
        depth[name] = max((depth[needed] + 1 for needed in needs[name]), default=0)
    columns: list[dict[Place, list[Place]]] = [{} for _ in range(max(depth.values(), default=0) + 1)]
    for name in needs:
        columns[depth[name]][name] = []
    for name, earlier in needs.items():
        for source in earlier:
            last: Place = source
            for between in range(depth[source] + 1, depth[name]):
                columns[between][source, between] = [last]
                last = source, between
            columns[depth[name]][name].append(last)

    height = max(sum(_tall(place) + DOWN for place in column) for column in columns) - DOWN
    at: dict[Place, tuple[int, int]] = {}
    edges = []
    for number, column in enumerate(columns):
        x = MARGIN + number * (WIDTH + ACROSS)
        y = MARGIN + (height + DOWN - sum(_tall(place) + DOWN for place in column)) // 2
        # Level with what it follows, so that few edges cross.
        for place in sorted(column, key=lambda place: mean([at[before][1] for before in column[place]] or [0])):
            middle = y + _tall(place) // 2
            at[place] = x, middle
            y += _tall(place) + DOWN
            for before in column[place]:
                start = at[before][1]
                curve = f"M{x - ACROSS} {start}C{x - ACROSS // 2} {start} {x - ACROSS // 2} {middle} {x - 6} {middle}"
                edges.append(curve + ("h5m-5 -4l5 4l-5 4" if isinstance(place, str) else f"h{WIDTH + 6}"))
    boxes = [(at[node["id"]][0], at[node["id"]][1] - HEIGHT // 2, node) for node in nodes]
    width = len(columns) * (WIDTH + ACROSS) - ACROSS
    return Drawing(width=width + 2 * MARGIN, height=max(height, 0) + 2 * MARGIN, boxes=boxes, edges=edges)


def _tall(place: Place) -> int:
    return HEIGHT if isinstance(place, str) else 0
