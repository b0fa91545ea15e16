"""The file that holds a graph of stages."""

import re
import shlex
from collections.abc import Callable, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal, NoReturn

from pydantic import AliasChoices, Field

from gitloop.base.errors import BadInput
from gitloop.base.text import is_name, one_line
from gitloop.core.records.stages import DOCS, Stage, StagesSet
from gitloop.parsing import documents
from gitloop.parsing.documents import Form, short_for
from gitloop.steps.plan_file import Remarks, Words, as_text, context_of

MOST = 100

_WRITING = ("exclusive", "write", "bounded", "docs-only")
_Mode = Literal["read-only", "read_only", "readonly", "none", "exclusive", "write", "bounded", "docs-only"]


class WritePolicy(Form):
    mode: _Mode | None = None
    allowed_paths: Annotated[tuple[str, ...], Field(validation_alias=AliasChoices("allowed_paths", "allowed"))] = ()
    forbidden_paths: Annotated[
        tuple[str, ...], Field(validation_alias=AliasChoices("forbidden_paths", "forbidden"))
    ] = ()


class Shell(Form):
    commands: Annotated[tuple[Words, ...], Field(validation_alias=AliasChoices("commands", "command"))] = ()
    preset: str = Field(default="", description="Any preset stands for all of the project's checks.")
    cwd: str = "."
    timeout_ms: Annotated[int, Field(gt=0, le=10**12)] | None = None


class Defaults(Form):
    executor: str = Field(default="", description="agent for the task's own worker, shell, or an agent's name.")
    complexity: Literal["LOW", "MED", "MEDIUM", "HIGH"] | None = None
    write_policy: Annotated[WritePolicy, short_for("mode", WritePolicy | _Mode)] | None = None


class Node(Defaults):
    id: str
    depends_on: tuple[str, ...] = ()
    role: str = ""
    prompt: Annotated[Words, Field(validation_alias=AliasChoices("prompt", "subtask_prompt"))] = ""
    output_contract: Remarks = ""
    command: Annotated[tuple[Words, ...], Field(validation_alias=AliasChoices("command", "commands"))] = ()
    shell: Annotated[Shell, short_for("commands", Shell | str | list[str])] | None = None
    checks: tuple[str, ...] = Field((), description="unit, lint, typecheck, all, or the names of the policy's checks.")
    allowed_paths: tuple[str, ...] = ()
    write_set: tuple[str, ...] = ()
    forbidden_paths: tuple[str, ...] = ()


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


Patterns = Callable[[Sequence[str]], tuple[str, ...]]


def read(text: str, name: str, patterns: Patterns) -> StagesSet:
    """Parse a graph, or raise BadInput. `patterns` cleans a list of paths, and may raise it too."""
    hint = "correct it and try again; for a graph to start from: git loop examples show standard"
    form, unknown, source = documents.load(GraphForm, text, name, hint)
    stages: dict[str, Stage] = {}

    def refuse(index: int, field: str, problem: str) -> NoReturn:
        raise BadInput(source.describe(("nodes", index, field), problem), hint)

    ids = [node.id for node in form.nodes]
    spelled = {node_id.lower(): node_id for node_id in ids}
    for index, node in enumerate(form.nodes):
        if not is_name(node.id):
            refuse(
                index, "id", f"expected up to 64 letters, digits, dots, dashes and underscores, not {node.id[:70]!r}"
            )
        if node.id in stages or spelled[node.id.lower()] != node.id:
            refuse(index, "id", f"two nodes have the id {node.id}")
        if absent := [need for need in node.depends_on if need.lower() not in spelled]:
            refuse(index, "depends_on", f"there is no node {one_line(absent[0])!r}")
        needs = tuple(dict.fromkeys(spelled[need.lower()] for need in node.depends_on))
        try:
            stages[node.id] = _stage(node, needs, form.defaults or Defaults(), patterns)
        except _Unfit as error:
            refuse(index, *error.args)
    try:
        order = tuple(TopologicalSorter({stage.id: stage.needs for stage in stages.values()}).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        refuse(ids.index(cycle[0]), "depends_on", f"these depend on each other in a cycle: {' -> '.join(cycle)}")
    context = context_of(form, ("title", "objective", "success_criteria", "global_constraints"))
    return StagesSet(
        stages=tuple(stages[stage_id] for stage_id in order), context=context, needs_approval=True, unknown=unknown
    )


class _Unfit(ValueError):
    """A node's field, and what was expected of it."""


def _stage(node: Node, needs: tuple[str, ...], defaults: Defaults, patterns: Patterns) -> Stage:
    shell = node.shell or Shell()
    role = node.role.strip().lower()
    for field in ("verdictGate", "decisionGate", "repairArtifactGate", "static", "subtask_prompt_markdown"):
        if node.has_extra(field) or shell.has_extra(field):
            raise _Unfit(field, "git loop cannot honour this; write it as a command or a prompt, or remove it")
    commands = [as_text(line) for line in (*node.command, *shell.commands) if line.strip()]
    if shell.cwd not in ("", ".", "./"):
        commands = [f"cd {shlex.quote(shell.cwd)} || exit; {line}" for line in commands]
    named = node.checks
    if shell.preset and not named:
        named = ("all",)
    default_executor = "shell" if commands or named else defaults.executor.strip() or "agent"
    executor = node.executor.strip() or default_executor
    by_shell = executor.lower() == "shell"
    if by_shell != bool(commands or named):
        raise _Unfit("executor", "shell needs a command or checks" if by_shell else "only shell takes a command")

    policies = [policy for policy in (node.write_policy, defaults.write_policy) if policy]
    given = next((policy.mode for policy in policies if policy.mode), None)
    writes = given in _WRITING if given else bool(re.match(r"implement|writer", role))
    if writes and named:
        raise _Unfit("checks", "a node that writes cannot also be a check; add a node that depends on it")
    mode: Literal["writes", "checks", "reads"]
    if writes:
        mode = "writes"
    elif by_shell and (named or not role or re.match(r"verif|test|check|qa", role)):
        mode = "checks"
    else:
        mode = "reads"

    def paths(field: str, listed: Sequence[str]) -> tuple[str, ...]:
        try:
            return patterns(listed)
        except BadInput as error:
            raise _Unfit(field, error.message) from error

    allowed = [paths("allowed_paths", node.allowed_paths), paths("write_set", node.write_set)]
    allowed += [paths("write_policy", policy.allowed_paths) for policy in policies]
    if given == "docs-only":
        allowed.append(DOCS)
    forbidden = paths("forbidden_paths", node.forbidden_paths)
    for policy in policies:
        forbidden += paths("write_policy", policy.forbidden_paths)
    wanted = as_text(node.output_contract)
    complexity = node.complexity or defaults.complexity
    return Stage(
        id=node.id,
        needs=needs,
        role=as_text(role),
        mode=mode,
        prompt="\n\n".join(filter(None, (as_text(node.prompt), wanted and f"What to hand on: {wanted}"))),
        complexity="MED" if complexity == "MEDIUM" else complexity,
        agent=None if by_shell or executor.lower() == "agent" else executor,
        commands=tuple(commands),
        named_checks=named,
        timeout=shell.timeout_ms and shell.timeout_ms / 1000,
        allowed=tuple(filter(None, allowed)),
        forbidden=forbidden,
    )
