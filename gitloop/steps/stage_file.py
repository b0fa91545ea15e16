"""Reading a graph's file into steps."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from gitloop.base.errors import BadInput
from gitloop.base.text import TEXT_LIMIT, is_name, one_line
from gitloop.core.records.steps import DOCS, Gate, StagesSet, Step
from gitloop.core.steps import Steps
from gitloop.parsing import documents
from gitloop.steps.graph_form import Defaults, GraphForm, Node, Shell
from gitloop.steps.plan_file import as_text, context_of
from gitloop.steps.verification import Reader

_WRITING = ("exclusive", "write", "bounded", "docs-only")
# To leave one of these out would let work through, or leave it undone.
_ESSENTIAL = re.compile(r"(?i).*(gate|pipeline|dynamic.?expansion)")


class Setting(NamedTuple):
    """What a graph is read against."""

    # Cleans a list of paths, or raises BadInput.
    patterns: Callable[[Sequence[str]], tuple[str, ...]]
    meant: Reader
    # Where the graph's file is, if it came from one.
    folder: Path | None = None


class _Unfit(ValueError):
    """A node's field, and what was expected of it."""


def read(text: str, name: str, setting: Setting) -> StagesSet:
    """Parse a graph, or raise BadInput."""
    hint = "correct it and try again; for a graph to start from: git loop examples show standard"
    form, unknown, source = documents.load(GraphForm, text, name, hint)
    ids = [node.id for node in form.nodes]
    spelled = {node_id.lower(): node_id for node_id in ids}
    graph: dict[str, Step] = {}

    def refuse(index: int, field: str, problem: str) -> NoReturn:
        raise BadInput(source.describe(("nodes", index, field), problem), hint)

    for index, node in enumerate(form.nodes):
        if not is_name(node.id):
            refuse(
                index, "id", f"expected up to 64 letters, digits, dots, dashes and underscores, not {node.id[:70]!r}"
            )
        if node.id in graph or spelled[node.id.lower()] != node.id:
            refuse(index, "id", f"two nodes have the id {node.id}")
        if absent := [need for need in node.depends_on if need.lower() not in spelled]:
            refuse(index, "depends_on", f"there is no node {one_line(absent[0])!r}")
        needs = tuple(dict.fromkeys(spelled[need.lower()] for need in node.depends_on))
        try:
            graph[node.id] = _step(node, needs, form.defaults or Defaults(), setting)
        except _Unfit as error:
            refuse(index, *error.args)
    try:
        order = tuple(TopologicalSorter({step.id: step.needs for step in graph.values()}).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        refuse(ids.index(cycle[0]), "depends_on", f"these depend on each other in a cycle: {' -> '.join(cycle)}")

    steps = Steps("stages", graph={step_id: graph[step_id] for step_id in order})
    for index, node in enumerate(form.nodes):
        try:
            steps.graph[node.id] = graph[node.id].model_copy(update={"gates": tuple(_gates(node, steps))})
        except _Unfit as error:
            refuse(index, *error.args)
    _leave_verdicts_to_gates(steps, {node.id for node in form.nodes if node.verdict is None and not node.decision_gate})
    context = context_of(form, ("title", "objective", "success_criteria", "global_constraints"))
    return StagesSet(stages=tuple(steps.graph.values()), context=context, needs_approval=True, unknown=unknown)


def _step(node: Node, needs: tuple[str, ...], defaults: Defaults, setting: Setting) -> Step:
    shell = node.shell or Shell()
    role = as_text(node.role).lower()
    for field in filter(_ESSENTIAL.fullmatch, [*(node.model_extra or ()), *(shell.model_extra or ())]):
        raise _Unfit(field, "git loop cannot honour this; write it as a command or a prompt, or remove it")
    commands = [as_text(line) for line in (*node.command, *shell.commands) if line.strip()]
    if shell.cwd not in ("", ".", "./"):
        commands = [f"cd {shlex.quote(shell.cwd)} || exit; {line}" for line in commands]
    named = node.checks or (("all",) if shell.preset else ())
    is_gate = any(part.verdict_gate or part.repair_artifact_gate for part in (node, shell))

    policies = [policy for policy in (node.write_policy, defaults.write_policy) if policy]
    given = next((policy.mode for policy in policies if policy.mode), None)
    writes = not node.static and (given in _WRITING if given else bool(re.match(r"implement|writer", role)))
    # A writer's checks judge its work, and are not the work.
    by_shell = bool(commands or is_gate or (named and not writes))
    agent = _agent(node, defaults, by_shell)
    if writes:
        mode = "writes"
    elif by_shell and (named or is_gate or (not node.verdict and (not role or re.match(r"verif|test|check|qa", role)))):
        mode = "checks"
    else:
        mode = "reads"

    judges = bool(node.verdict or (node.decision_gate and node.decision_gate.enabled))
    if judges and (mode != "reads" or node.static):
        raise _Unfit("verdict", "only a node that reads can give a verdict; add one that depends on this")
    if writes and is_gate:
        raise _Unfit("write_policy", "a node that writes cannot also be a gate; add a node that depends on it")
    if node.verification and not writes:
        raise _Unfit("verification", "only a node that writes has one; give this one checks or a command")
    reviews = node.verdict is None and role == "reviewer" and mode == "reads" and not node.static
    complexity = node.complexity or defaults.complexity
    fields: dict[str, Any] = {
        "mode": mode,
        "prompt": _prompt(node, setting.folder),
        "complexity": "MED" if complexity == "MEDIUM" else complexity,
        "timeout": shell.timeout_ms and shell.timeout_ms / 1000,
        "named_checks": () if writes else named,
        "verification": setting.meant([*named, *node.verification]) if writes else (),
        **node.model_dump(include={"id", "max_files", "approval"}),
        **_bounds(node, defaults, setting, docs_only=given == "docs-only"),
    }
    if node.static:
        fields |= {"static": as_text(node.static.result_markdown) or "-", "fails": node.static.status == "error"}
    return Step(needs=needs, role=role, agent=agent, commands=tuple(commands), verdict=judges or reviews, **fields)


def _agent(node: Node, defaults: Defaults, by_shell: bool) -> str | None:
    """Return the agent that the node names, if any. Raise if its executor does not fit what it is to do."""
    implied = "static" if node.static else "shell" if by_shell else defaults.executor.strip() or "agent"
    executor = node.executor.strip() or implied
    if (executor.lower() == "static") != bool(node.static):
        raise _Unfit("executor", "the executor static and the field static go together")
    if (executor.lower() == "shell") != by_shell:
        raise _Unfit("executor", "only shell takes a command" if by_shell else "shell needs a command or checks")
    return None if executor.lower() in ("agent", "shell", "static") else executor


def _prompt(node: Node, folder: Path | None) -> str:
    parts = [as_text(node.prompt)]
    if name := node.subtask_prompt_markdown:
        field = "subtask_prompt_markdown"
        if folder is None:
            raise _Unfit(field, "this graph did not come from a file, so give the prompt itself")
        try:
            # It goes to an agent and into the records, so a graph cannot name a key, or a link to one.
            path = (folder / name).resolve()
            if path.suffix.lower() not in (".md", ".markdown") or not path.is_file():
                raise _Unfit(field, f"there is no Markdown file {one_line(str(path), 300)}")
            if not 0 < path.stat().st_size <= TEXT_LIMIT:
                raise _Unfit(field, f"expected a file of 1 to {TEXT_LIMIT:,} bytes")
            parts.append(as_text(path.read_text("utf-8-sig")))
        except _Unfit:
            raise
        except (OSError, ValueError, RuntimeError) as error:
            raise _Unfit(field, f"cannot read {one_line(name, 300)} as UTF-8 text") from error
    if wanted := as_text(node.output_contract):
        parts.append(f"What to hand on: {wanted}")
    return "\n\n".join(filter(None, parts))


def _bounds(node: Node, defaults: Defaults, setting: Setting, *, docs_only: bool) -> dict[str, Any]:
    def paths(field: str, listed: Sequence[str]) -> tuple[str, ...]:
        try:
            return setting.patterns(listed)
        except BadInput as error:
            raise _Unfit(field, error.message) from error

    allowed = [paths("allowed_paths", node.allowed_paths), paths("write_set", node.write_set)]
    forbidden = paths("forbidden_paths", node.forbidden_paths)
    for policy in filter(None, (node.write_policy, defaults.write_policy)):
        allowed.append(paths("write_policy", policy.allowed_paths))
        forbidden += paths("write_policy", policy.forbidden_paths)
    if docs_only:
        allowed.append(DOCS)
    return {"allowed": tuple(filter(None, allowed)), "forbidden": forbidden}


def _gates(node: Node, steps: Steps) -> Iterator[Gate]:
    step = steps.graph[node.id]

    def source(field: str, name: str) -> str:
        for earlier in steps.before(step):
            if earlier.id.lower() == name.lower():
                return earlier.id
        raise _Unfit(field, f"expected a node that this one depends on, not {one_line(name)!r}")

    for part in filter(None, (node, node.shell)):
        if words := part.verdict_gate:
            gate = Gate(source=source("verdictGate", words.from_node_id), accept=words.accept + words.routing_accept)
            if "" in gate.accept:
                raise _Unfit("verdictGate", "expected verdicts that are not empty")
            if words.source == "json-review-verdict":
                gate = gate.model_copy(update={"place": "json"})
            elif words.line_mode == "first-verdict-line":
                gate = gate.model_copy(update={"place": "verdict-line"})
            yield gate
        if repair := part.repair_artifact_gate:
            writers = [later for later in steps.after(step) if later.mode == "writes"]
            writers = [later for later in writers if repair.repair_node_id.lower() in ("", later.id.lower())]
            if len(writers) != 1:
                raise _Unfit("repairArtifactGate", "expected repairNodeId to name a writer that depends on this node")
            yield Gate(source=source("repairArtifactGate", repair.from_node_id), repairer=writers[0].id)


def _leave_verdicts_to_gates(steps: Steps, by_role: set[str]) -> None:
    """Take the verdict from a reviewer that a gate reads, and from the reviewers whose answers that one restates."""
    read_by_gates = {gate.source for step in steps.graph.values() for gate in step.gates}
    for step in reversed(list(steps.graph.values())):
        if step.id in read_by_gates and step.id in by_role and step.verdict:
            steps.graph[step.id] = step.model_copy(update={"verdict": False})
            if len(step.needs) == 1:
                read_by_gates.update(step.needs)
