"""The files of a feature packet, as they are written."""

from typing import Annotated, Any

from pydantic import AfterValidator, AliasChoices, BeforeValidator, Field, PositiveInt, StringConstraints

from gitloop.base.text import is_name
from gitloop.features.records import Need, Priority
from gitloop.parsing.documents import Form, short_for

ACCEPTANCE = "acceptance.yaml"
GRAPH = "tasks/task-graph.yaml"
REQUIREMENT = "requirement.md"
NODE_LIMIT = 5000


def _id(text: str) -> str:
    if not is_name(text):
        raise ValueError("expected up to 64 letters, digits, dots, dashes and underscores")
    return text


def _filled_in(text: str) -> str:
    if not text or (text.startswith("<") and text.endswith(">") and text.count(">") == 1):
        raise ValueError("expected your own text")
    return text


Stripped = Annotated[str, StringConstraints(strip_whitespace=True, max_length=50_000)]
Id = Annotated[Stripped, AfterValidator(_id)]
Text = Annotated[Stripped, AfterValidator(_filled_in)]


class Verification(Form):
    expected_task_refs: tuple[Id, ...] = Field(
        default=(), description="Tasks that serve it, as their acceptance_refs do."
    )


class CriterionForm(Form):
    id: Id
    title: Text
    priority: Need = Field("must", description="A `must` has to be covered or waived before delivery.")
    given: tuple[Text, ...] = ()
    when: tuple[Text, ...] = ()
    then: tuple[Text, ...] = ()
    verification: Verification = Field(default_factory=Verification)


class AcceptanceFile(Form):
    """acceptance.yaml: what must be true when the feature is done."""

    title: Text | None = Field(None, description="The subject of the commit that lands the feature.")
    acceptance: tuple[CriterionForm, ...] = Field(validation_alias=AliasChoices("acceptance", "criteria"))


class NodeForm(Form):
    id: Id
    task: Text | None = Field(None, description="Its file, beside this one; ID.yaml by default.")
    depends_on: tuple[Id, ...] = ()


class Parallel(Form):
    max_parallel_tasks: PositiveInt | None = None


class GraphFile(Form):
    """tasks/task-graph.yaml: the tasks, and which must wait for which."""

    nodes: tuple[NodeForm, ...] = Field(max_length=NODE_LIMIT, validation_alias=AliasChoices("nodes", "tasks"))
    parallel_policy: Parallel = Field(default_factory=Parallel)


class CommandForm(Form):
    id: Text | None = None
    command: Text
    required: bool = Field(True, description="If false, it runs only at final verification, and decides nothing.")
    timeout_ms: Annotated[int, Field(gt=0, le=10**12)] | None = None


class Verify(Form):
    commands: tuple[Annotated[CommandForm, short_for("command", CommandForm | str)], ...] = ()


class Constraints(Form):
    allowed_paths: tuple[Text, ...] = ()
    forbidden_paths: tuple[Text, ...] = ()
    hard_constraints: tuple[Text, ...] = ()


class Aims(Form):
    goals: tuple[Text, ...] = ()
    non_goals: tuple[Text, ...] = ()


def _unlabelled(paths: Any) -> Any:
    return [path for path in paths.values() if path] if isinstance(paths, dict) else paths


class TaskFile(Form):
    """tasks/ID.yaml: one bounded change."""

    id: Id
    title: Text
    description: Text | None = None
    priority: Priority = "P2"
    depends_on: tuple[Id, ...] = Field(default=(), description="Adds to what the graph says.")
    acceptance_refs: tuple[Id, ...] = ()
    source_docs: Annotated[tuple[Text, ...], BeforeValidator(_unlabelled, list[str] | dict[str, str])] = Field(
        default=(), description="Text files of the packet for its worker to read, by their paths from this file."
    )
    scope: Aims = Field(default_factory=Aims)
    constraints: Constraints = Field(default_factory=Constraints)
    verify: Verify = Field(default_factory=Verify)


class Draft(AcceptanceFile):
    """A whole packet in one answer, as an agent drafts it."""

    tasks: tuple[TaskFile, ...] = Field(max_length=NODE_LIMIT)
