"""The file that holds a plan of steps."""

from typing import Annotated, Any, Literal

from pydantic import AliasChoices, Field, field_validator

from gitloop.base.errors import BadInput
from gitloop.base.text import TEXT_LIMIT, printable
from gitloop.core.records.steps import PlanProposed, PlanStep
from gitloop.parsing import documents
from gitloop.parsing.documents import Form
from gitloop.steps.verification import Reader

# Steps in a plan or a graph.
MOST = 100

Words = Annotated[str, Field(max_length=TEXT_LIMIT)]
# For people and agents to read, so any shape will do.
Remarks = str | list[Any] | dict[str, Any]


class StepForm(Form):
    step_id: Annotated[str, Field(max_length=64, validation_alias=AliasChoices("step_id", "id"))] = ""
    action: Words = Field(description="What the worker is to do.")
    verification: tuple[Words, ...] = Field(
        (), description="unit, lint, typecheck, all, a check's name, a shell line, or words for a person."
    )
    rollback: Remarks = Field("", description="Shown, and never run: a rollback returns to the step's first commit.")
    risk_level: Literal["LOW", "MED", "MEDIUM", "HIGH", "CRITICAL", ""] = ""
    expected_output: Remarks = ""

    @field_validator("action")
    @classmethod
    def _says_something(cls, action: str) -> str:
        if not action.strip():
            raise ValueError("expected what the step is to do")
        return action


class PlanForm(Form):
    """A plan for git loop start --plan."""

    task_id: str = ""
    goal: Words = ""
    constraints: Remarks = ""
    repo_context_hint: Remarks = ""
    current_state_summary: Remarks = ""
    open_questions: Remarks = ""
    success_criteria: Remarks = ""
    risk_notes: Remarks = ""
    required_files: Remarks = ""
    verify_targets: tuple[Words, ...] = Field((), description="Verifications to run with the last step.")
    plan_steps: Annotated[
        tuple[StepForm, ...],
        Field(validation_alias=AliasChoices("plan_steps", "steps"), min_length=1, max_length=MOST),
    ]
    max_files: int = Field(2, ge=1, description="Files that one step may change.")
    max_retries: int = Field(2, ge=0, description="Further rounds for a step that is refused.")


_CONTEXT = (
    "goal",
    "constraints",
    "repo_context_hint",
    "current_state_summary",
    "open_questions",
    "success_criteria",
    "risk_notes",
    "required_files",
)


def read(text: str, name: str, meant: Reader) -> PlanProposed:
    """Parse a plan, or raise BadInput."""
    hint = "correct it and try again; for a plan to start from: git loop examples show plan"
    form, unknown, source = documents.load(PlanForm, text, name, hint)
    steps: dict[str, PlanStep] = {}
    for index, step in enumerate(form.plan_steps):
        step_id = as_text(step.step_id) or str(index + 1)
        if step_id in steps:
            raise BadInput(source.describe(("plan_steps", index, "step_id"), f"two steps have the id {step_id}"), hint)
        steps[step_id] = PlanStep(
            id=step_id,
            action=as_text(step.action),
            verification=meant(step.verification),
            rollback=as_text(step.rollback),
            risk=step.risk_level.replace("MEDIUM", "MED"),
            expected=as_text(step.expected_output),
        )
    return PlanProposed(
        steps=tuple(steps.values()),
        context=context_of(form, _CONTEXT),
        targets=meant(form.verify_targets),
        max_files=form.max_files,
        max_retries=form.max_retries,
        unknown=unknown,
    )


def context_of(form: Form, fields: tuple[str, ...]) -> dict[str, str]:
    """Return the text of each of these fields that has any."""
    return {field: text for field in fields if (text := as_text(getattr(form, field)))}


def as_text(value: Any) -> str:
    """Return a string, list or mapping from the file as printable text."""
    if isinstance(value, dict):
        return "\n".join(f"{printable(key)}: {as_text(item)}" for key, item in value.items())
    if isinstance(value, list):
        return "\n".join(f"- {text}" for item in value if (text := as_text(item)))
    return printable(value or "").strip()
