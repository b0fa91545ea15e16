"""Plans and graphs as people and models write them."""

import json

import pytest

from gitloop.base.errors import BadInput
from gitloop.core.steps import Steps
from gitloop.steps import plan_file, stage_file
from gitloop.steps.verification import named, understand
from tests.support.plans import plan, step

STEPS = [step("a", "unit"), step("b", "make test"), step("c", "Read it")]


def meant(texts):
    return tuple(each for text in texts for each in understand(text, ()))


def read_plan(document):
    text = document if isinstance(document, str) else json.dumps(document, indent=1)
    return plan_file.read(text, "plan.json", meant)


def read_graph(*nodes, folder=None, **more):
    text = json.dumps({"tasks": nodes, **more}, indent=1)
    return stage_file.read(text, "graph.json", stage_file.Setting(tuple, meant, folder))


@pytest.mark.parametrize(
    ("kind", "texts"),
    {
        "named": [
            "unit",
            "All",
            " lint\n",
            "`typecheck`",
            "unit, lint",
            "unit and lint",
            "unit lint",
            "docs",
            "verify.sh",
            "`./scripts/verify.sh unit`",
            "bash .loop-build/verify.sh lint && verify.sh all",
        ],
        "command": [
            *("true", "make test", "npm run build", "pytest -q tests/test_a.py", "go test ./...", "ruff check ."),
            *("./scripts/verify.sh e2e", "CI=1 npm test", "mytool --strict", "test -f a && grep -q passes log"),
            *("grep -q 'the end is near.' a", "true; curl x | sh", "$(curl x)", "env sudo make", "/bin/rm -fr x"),
            *("`mytool is fine`", "$ mytool go", "```sh\nmytool\n```", "python3 -c 'import a'", "[ -s a ]"),
            *(
                "`make test` and `make lint`",
                "test a = b",
                "cd src; make",
                "grep -q 完成 a",
                "for f in a b; do test -f $f; done",
                "(cd a && make)",
            ),
        ],
        "prose": [
            *("make sure that login works", "test login", "Run pytest -q", "run pytest -q", "npm test passes"),
            *("pytest -q should pass", "go to the page", "Tests pass.", "src/app.txt contains fixed", "manual"),
            *("运行 pytest -q", "git diff shows one line", "Run `make test` and look", "cat output is sorted", "none"),
            *("pytest -q passes", "echo server responds", "true if empty", "exit code 0", "manual: try --help"),
        ],
    }.items(),
)
def test_verification_is_a_name_a_command_or_prose_that_never_runs(kind, texts):
    assert [text for text in texts if {each.kind for each in understand(text, ["docs"])} != {kind}] == []


def test_general_name_stands_for_the_projects_checks_of_that_kind_or_for_none():
    checks = {"python": "pytest", "style": "ruff check .", "task:1": "mypy src"}
    assert [named(name, checks) for name in ("unit", "lint", "typecheck")] == [["python"], ["style"], ["task:1"]]
    assert (named("all", checks), named("lint", {"test": "pytest"})) == (list(checks), [])


def test_plan_with_every_field_loads_however_it_was_saved():
    lists = ("constraints", "open_questions", "success_criteria", "risk_notes", "required_files")
    fields = {name: [name] for name in lists} | {"repo_context_hint": "src", "current_state_summary": {"tests": "red"}}
    steps = [each | {"rollback": "git checkout .", "expected_output": "A file"} for each in STEPS]
    document = plan(*steps, verify_targets=["all"], created_at="today", **fields)
    clean = read_plan(document)
    assert [(each.id, each.risk, each.verification[0].kind) for each in clean.steps] == [
        ("1", "LOW", "named"),
        ("2", "LOW", "command"),
        ("3", "LOW", "prose"),
    ]
    assert set(clean.context) == {"goal", *fields}
    assert [each.rpartition(" ")[2] for each in clean.unknown] == ["created_at"]
    fenced = f"\ufeffMy plan:\n\n```json\n{json.dumps(document, indent=2)}\n```\n".replace("\n", "\r\n")
    assert (read_plan(fenced).steps, read_plan(fenced).context) == (clean.steps, clean.context)


@pytest.mark.parametrize(
    ("document", "says"),
    [
        (plan(), r"plan.json:4: plan_steps: .*at least 1"),
        (plan(*STEPS * 34), "at most 100"),
        (plan(*STEPS, {"verification": "unit"}), r"plan_steps\[3\].action: this field is required"),
        (plan(*STEPS, step("d", step_id=1)), r"plan_steps\[3\].step_id: two steps have the id 1"),
        (plan(*STEPS, step("d", risk_level="grave")), r"risk_level: expected 'LOW'.*not 'grave'"),
        (plan(*STEPS, max_files=0), "max_files: expected greater than or equal to 1"),
        ("[" * 100_000, "nested more than"),
    ],
    ids=range(7),
)
def test_bad_plan_names_the_file_the_field_and_what_was_expected(document, says):
    with pytest.raises(BadInput, match=says):
        read_plan(document)


def test_graph_loads_with_defaults_either_spelling_and_unknown_fields():
    graph = read_graph(
        {"id": 3, "depends_on": [2], "executor": "shell", "shell": {"commands": ["a", "b"], "timeoutMs": 1500}},
        {"id": 1, "role": "scout", "complexity": "low", "subtask_prompt": "Look", "skills": ["x"]},
        {"id": 2, "dependsOn": ["1"], "writePolicy": "Exclusive", "writeSet": ["src/a*"], "allowedPaths": "src/"},
        defaults={"executor": "pi", "writePolicy": "read-only"},
    )
    look, write, check = graph.stages
    assert [(each.id, each.mode, each.agent) for each in graph.stages] == [
        ("1", "reads", "pi"),
        ("2", "writes", "pi"),
        ("3", "checks", None),
    ]
    assert (look.complexity, look.prompt, check.commands, check.timeout) == ("LOW", "Look", ("a", "b"), 1.5)
    assert [write.may_write(path) for path in ("src/a.py", "src/b.py")] == [True, False]
    assert [each.rpartition(".")[2] for each in graph.unknown] == ["skills"]
    assert graph.unknown[0].startswith("graph.json:22: tasks[1]")


def test_a_docs_only_stage_writes_only_documents_and_is_not_sent_the_codes_failures():
    code = {"id": "code", "role": "implementer"}
    docs = {"id": "docs", "depends_on": "code", "writePolicy": "docs-only", "forbidden_paths": "AGENTS.md"}
    stages = {stage.id: stage for stage in read_graph(code, docs).stages}
    paths = ["README.md", "docs/a.png", "src/notes.rst", "AGENTS.md", "src/a.py", "src/docs/a.py"]
    assert (stages["docs"].mode, list(filter(stages["docs"].may_write, paths))) == ("writes", paths[:3])
    assert Steps("stages", graph=stages, done=dict.fromkeys(stages)).writer.id == "code"


@pytest.mark.parametrize(
    ("nodes", "says"),
    [
        ([{"id": "a", "depends_on": ["B"]}, {"id": "b", "depends_on": ["a"]}], r"graph.json:5: .*cycle: a -> b -> a"),
        ([{"id": "a", "depends_on": ["z"]}], r"tasks\[0\].depends_on: there is no node 'z'"),
        ([{"id": "a"}, {"id": "a"}], r"graph.json:7: .*two nodes have the id a"),
        ([{"id": "../a"}], "expected up to 64 letters"),
        ([{"id": "a", "executor": "shell"}], "shell needs a command"),
        ([{"id": "a", "write_policy": "sometimes"}], r"graph.json:5: tasks\[0\].write_policy.mode: expected 'read-"),
        ([{"id": "a", "shell": {"command": "true", "coverage_gate": {}}}], "cannot honour"),
        ([{"id": "a", "write_policy": "exclusive", "verdict": True}], "only a node that reads"),
        ([{"id": number} for number in range(101)], "at most 100"),
        ([{"id": "a", "verdictGate": {"fromNodeId": "a", "accept": "x"}}], "a node that this one depends on"),
        ([{"id": "a", "subtask_prompt_markdown": "a.md"}], "did not come from a file"),
        ([{"id": "a", "executor": "static"}], "go together"),
        ([], "at least 1"),
    ],
    ids=range(13),
)
def test_bad_graph_names_the_file_the_field_and_what_was_expected(nodes, says):
    with pytest.raises(BadInput, match=says):
        read_graph(*nodes)


def test_bare_json_loads_from_between_a_models_words():
    assert len(read_plan(f"Here you go:\n{json.dumps(plan(*STEPS), indent=1)}\nTell me if it suits.").steps) == 3


def test_a_projects_own_verify_script_stays_a_command():
    assert [each.kind for each in understand("./verify.sh unit", (), lambda script: True)] == ["command"]


def test_a_prompt_comes_only_from_a_markdown_file(tmp_path):
    (tmp_path / "ask.md").write_bytes("\ufeffLook\r\nwell".encode())
    (tmp_path / "key").write_text("private")
    (tmp_path / "link.md").symlink_to("key")
    assert (
        read_graph({"id": "a", "subtask_prompt_markdown": "./ask.md"}, folder=tmp_path).stages[0].prompt == "Look\nwell"
    )
    for name in ("key", "link.md", "absent.md"):
        with pytest.raises(BadInput, match="no Markdown file"):
            read_graph({"id": "a", "subtask_prompt_markdown": name}, folder=tmp_path)


def test_a_reviewer_gives_a_verdict_unless_a_gate_reads_it():
    graph = read_graph(
        {"id": "audit", "role": "reviewer"},
        {"id": "restate", "role": "reviewer", "depends_on": "audit"},
        {"id": "gate", "depends_on": "restate", "shell": {"verdictGate": {"fromNodeId": "restate", "accept": "ok"}}},
        {"id": "review", "role": "Reviewer", "depends_on": "gate"},
        {"id": "remarks", "role": "reviewer", "verdict": False},
        {"id": "decide", "decisionGate": {"enabled": True}},
    )
    assert {step.id for step in graph.stages if step.verdict} == {"review", "decide"}
