import json
import random

import pytest

from gitloop.base.errors import BadInput
from gitloop.core.paths import outside
from gitloop.features.packet_rules import read_packet
from gitloop.features.packet_scopes import overlaps, scope
from gitloop.features.records import Node
from tests.support.packets import packet, task

FOREIGN = {
    "acceptance.yaml": """schema_version: 1
feature_id: F-1
acceptance:
  - {id: 1, title: Carts add up, priority: MUST, type: behavior, given: a cart, when: it is priced, then: it adds up,
     verification: {expected_task_refs: [2.10]}}
  - {id: 2, title: Coupons, priority: wont}
""",
    "tasks/task-graph.yaml": """nodes:
  - {id: API, task: API.yaml, type: architecture, depends_on: []}
  - {id: 2.10, task: tasks/price.yaml}
parallel_policy: {max_parallel_tasks: 2}
""",
    "need.md": "Whole cents.\n",
    "tasks/API.yaml": "id: API\ntitle: Describe it\nverify:\n  commands: [make docs]\n",
    "tasks/price.yaml": """id: 2.10
title: Price a cart
priority: p1
depends_on: [API]
source_docs: {requirement: ../need.md, design: ../gone.md, plan: null}
scope: {goals: [Sum the lines]}
constraints: {allowed_paths: [shop/**], forbidden_paths: [.env], hard_constraints: [No floats]}
verify:
  mode: serial
  commands:
    - {id: unit, label: Unit tests, command: npm test, required: true, timeout_ms: 1500}
""",
}


def read(files):
    return read_packet(files.get, "p", "shop", "hint")


def test_a_packet_with_more_fields_than_we_use_loads_and_keeps_them():
    found = read(FOREIGN)
    price = found.packet.nodes[1]
    assert (price.id, price.priority, price.depends_on, price.criteria) == ("2.10", "P1", ("API",), ("1",))
    assert price.description == "Goals:\n- Sum the lines\n\nRules:\n- No floats"
    assert [(each.id, each.line, each.seconds) for each in price.checks] == [("unit", "npm test", 1.5)]
    assert found.packet.criteria[0].scenario == "Given a cart. When it is priced. Then it adds up."
    assert "p/tasks/price.yaml:11: verify.commands[0].label" in found.unknown
    assert json.loads(found.packet.kept)["task 2.10"]["verify"]["mode"] == "serial"
    assert (price.sources, found.packet.documents) == (("need.md",), {"need.md": "Whole cents.\n"})
    assert found.notes[0].startswith("p/tasks/price.yaml:5: source_docs: gone.md is no file of the packet")
    assert read(FOREIGN | {"need.md": "Any cents."}).packet.digest != found.packet.digest
    saved_on_windows = {path: "\ufeff" + text.replace("\n", "\r\n") for path, text in FOREIGN.items()}
    assert read(saved_on_windows).packet.digest == found.packet.digest


def test_an_approved_packet_keeps_its_digest():
    assert read(packet(task("a"))).packet.digest[:16] == "263b41a58af3f27d"


def within(*allowed, forbidden=()):
    return {"allowed_paths": allowed, "forbidden_paths": forbidden}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            packet(task("a", "c"), task("b", "a"), task("c", "b")),
            "p/tasks/task-graph.yaml:6: nodes[0].depends_on: these wait for each other: a -> c -> b -> a",
        ),
        (packet(task("a", "b")), "p/tasks/task-graph.yaml:7: nodes[0].depends_on[0]: there is no task b"),
        (
            packet(task("a")) | {"tasks/a.yaml": None},
            "p/tasks/task-graph.yaml:5: nodes[0].task: the packet has no file tasks/a.yaml for task a",
        ),
        (
            packet(task("a")) | {"tasks/a.yaml": "id: a\ntitle: A\nacceptance_refs: AC-z"},
            "p/tasks/a.yaml:3: acceptance_refs[0]: there is no criterion AC-z\n"
            "p/acceptance.yaml:3: acceptance[0]: AC-a is required, and no task's acceptance_refs has it",
        ),
        (
            packet(task("a"), task("b", constraints=within("src/**"))),
            "p/tasks/a.yaml:8: constraints.allowed_paths: a and b could run at once, and both may change src/a;",
        ),
        (packet(task("a"), task("A", "a")), "nodes[1].id: A is used twice"),
        (packet(task("a", priority="urgent")), "priority: expected 'P0', 'P1', 'P2' or 'P3', not 'urgent'"),
        (packet(task("a", constraints=within("../x"))), "p/tasks/a.yaml:9: constraints.allowed_paths[0]: expected a"),
        (packet(task("a", source_docs=["../.env"])), ".env is a sensitive file"),
        (
            packet(task("a")) | {"tasks/task-graph.yaml": "tasks:\n-\n- id: a\n  depends_on: [b]"},
            "p/tasks/task-graph.yaml:4: tasks[0].depends_on[0]: there is no task b",
        ),
        (
            packet(task("a")) | {"acceptance.yaml": "title: A\ncriteria:\n- id: AC-a\n  title: A\n  priority: x"},
            "p/acceptance.yaml:5: criteria[0].priority: expected",
        ),
        (packet(task("a; rm")), "nodes[0].id: expected up to 64 letters"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "",
)
def test_a_fault_is_named_by_file_and_line(files, message):
    with pytest.raises(BadInput) as caught:
        read(files)
    assert message in caught.value.message


def test_tasks_may_share_paths_if_they_cannot_run_at_once():
    shared = within("src/**")
    read(packet(task("a", constraints=shared), task("b", "a"), task("c", "b", constraints=shared)))
    read(packet(task("a"), task("b", constraints=within("src/**", forbidden=["src/a"]))))


@pytest.mark.parametrize("allowed", [(), ("src/**",), ("src/",), ("./src",), ("*.py",), (".",)])
@pytest.mark.parametrize("forbidden", ["src/keys", "src/keys/", "src/keys/**", "./src/keys/*", "keys", "keys/"])
def test_a_forbidden_path_always_wins(allowed, forbidden):
    node = Node(id="a", title="A", allowed=allowed, forbidden=(forbidden,))
    inside = ["src/keys/a.py", "src/keys/deep/a.py"]
    assert outside(scope(node), ["src/a.py", *inside]) == inside


def test_two_scopes_overlap_exactly_when_some_path_is_in_both():
    patterns = ["a", "a/", "a/**", "a/*.py", "a/b/**", "a/b/c.py", "*.py", "**/*.md", "b/**/*.py", "a/*/c.py", "c.py"]
    folders = ["", "a/", "b/", "a/b/", "b/a/", "a/x/"]
    paths = [folder + name for folder in folders for name in ("c.py", "x.py", "x.md")]
    choose = random.Random(1)
    for _ in range(200):
        nodes = [
            Node(id=name, title=name, allowed=tuple(choose.sample(patterns, choose.randint(1, 2)))) for name in "xy"
        ]
        found = [path for _, _, path in overlaps(nodes, {"x": 0, "y": 0})]
        shared = set(paths + found).difference(*(outside(scope(node), paths + found) for node in nodes))
        assert bool(found) == bool(shared), nodes
