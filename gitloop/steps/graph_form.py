"""The fields of a graph's file. They are loop-agent's, and a few more."""

from typing import Annotated, Literal

from pydantic import AliasChoices, Field

from gitloop.parsing.documents import Form, short_for
from gitloop.steps.plan_file import MOST, Remarks, Words

_Mode = Literal["read-only", "read_only", "readonly", "none", "exclusive", "write", "bounded", "docs-only"]


class WritePolicy(Form):
    mode: _Mode | None = None
    allowed_paths: Annotated[tuple[str, ...], Field(validation_alias=AliasChoices("allowed_paths", "allowed"))] = ()
    forbidden_paths: Annotated[
        tuple[str, ...], Field(validation_alias=AliasChoices("forbidden_paths", "forbidden"))
    ] = ()


class VerdictGate(Form):
    from_node_id: str
    accept: tuple[str, ...] = Field(min_length=1)
    routing_accept: tuple[str, ...] = ()
    source: Literal["verdict-line", "json-review-verdict"] = "verdict-line"
    line_mode: Literal["first-non-empty", "first-verdict-line"] = "first-non-empty"
    label: str = ""


class RepairGate(Form):
    from_node_id: str
    repair_node_id: str = ""


class DecisionGate(Form):
    enabled: bool = True
    schema_version: int = 1
    mode: Literal["record-only", "pause-on-human"] = "record-only"


class Static(Form):
    result_markdown: Words = Field(min_length=1)
    status: Literal["success", "error"] = "success"


class Gated(Form):
    verdict_gate: VerdictGate | None = None
    repair_artifact_gate: RepairGate | None = None


class Shell(Gated):
    commands: Annotated[tuple[Words, ...], Field(validation_alias=AliasChoices("commands", "command"))] = ()
    preset: str = Field(default="", description="Any preset stands for all of the project's checks.")
    cwd: str = "."
    timeout_ms: Annotated[int, Field(gt=0, le=10**12)] | None = None


class Defaults(Form):
    executor: str = Field(default="", description="agent for the task's own worker, shell, or an agent's name.")
    complexity: Literal["LOW", "MED", "MEDIUM", "HIGH"] | None = None
    write_policy: Annotated[WritePolicy, short_for("mode", WritePolicy | _Mode)] | None = None


class Node(Defaults, Gated):
    id: str
    depends_on: tuple[str, ...] = ()
    role: str = ""
    prompt: Annotated[Words, Field(validation_alias=AliasChoices("prompt", "subtask_prompt"))] = ""
    subtask_prompt_markdown: str = Field("", description="A Markdown file with the prompt, from the graph's folder.")
    output_contract: Remarks = ""
    command: Annotated[tuple[Words, ...], Field(validation_alias=AliasChoices("command", "commands"))] = ()
    shell: Annotated[Shell, short_for("commands", Shell | str | list[str])] | None = None
    checks: tuple[str, ...] = Field((), description="unit, lint, typecheck, all, or the names of the policy's checks.")
    allowed_paths: tuple[str, ...] = ()
    write_set: tuple[str, ...] = ()
    forbidden_paths: tuple[str, ...] = ()
    max_files: int | None = Field(None, ge=1, description="Files that it may change.")
    verification: tuple[Words, ...] = Field((), description="What a writer's result must pass, as in a plan.")
    approval: bool = Field(False, description="Its result waits for git loop approve.")
    verdict: bool | None = Field(None, description="Its answer is a verdict. True by default for the role reviewer.")
    decision_gate: DecisionGate | None = None
    static: Annotated[Static, short_for("result_markdown", Static | str)] | None = None


class GraphForm(Form):
    """A graph for git loop stages run."""

    version: str = ""
    title: Remarks = ""
    objective: Remarks = ""
    success_criteria: Remarks = ""
    global_constraints: Remarks = ""
    defaults: Defaults | None = None
    nodes: Annotated[
        tuple[Node, ...], Field(min_length=1, max_length=MOST, validation_alias=AliasChoices("nodes", "tasks"))
    ]
