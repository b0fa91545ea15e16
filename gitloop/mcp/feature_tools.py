"""The tools for features. Approving a packet or a follow-up, waiving and closing are the user's, so none does that."""

from typing import Annotated

from pydantic import Field

from gitloop.features import approve, run
from gitloop.features.ledger import FeatureLedger
from gitloop.features.new import new
from gitloop.features.review import review
from gitloop.ledger import runs
from gitloop.ledger.project import Project
from gitloop.mcp.tools import PATIENCE, Agent, Command, External, Result
from gitloop.tasks.preflight import Permission
from gitloop.unattended import feature_background

_PACKET = (
    'JSON: {"title", "acceptance": [{"id", "title", "priority": "must"}], "tasks": [{"id", "title", "description", '
    '"depends_on", "acceptance_refs", "constraints": {"allowed_paths"}, "verify": {"commands": ["..."]}}]}. '
    "Give each task a command that fails now, and passes once it is done."
)


def feature(
    project: Project,
    name: str,
    wait_seconds: Annotated[float, Field(ge=0, le=PATIENCE, description="First wait for its run to end.")] = 0,
) -> Result:
    """Show a feature: its state, tasks, criteria, failures and next command. Its head is a task, for `audit`."""
    runs.wait([FeatureLedger.named(project, name).run], wait_seconds)
    return review(project, name)


def validate_feature(project: Project, name: str) -> Result:
    """Check the files of a feature's packet, and list the commands that it would run."""
    return approve.validate(project, name)


def new_feature(
    project: Project,
    name: Annotated[str, Field(description="Short, such as checkout.")],
    requirement: Annotated[str, Field(description="What the user asked for, in full.")],
    packet: Annotated[str, Field(description=_PACKET)],
    base: Annotated[str | None, Field(description="The branch to start from and land on.")] = None,
) -> Result:
    """Write the packet of a feature, a graph of tasks that land as one. Nothing runs until the user approves it."""
    new(project, name, target=base, requirement=requirement, draft=packet)
    return approve.validate(project, name)


def run_feature(
    project: Project, name: str, agent: Agent = None, command: Command = None, allow_external: External = False
) -> Result:
    """Run an approved feature's tasks in the background, then verify its head. Follow it with `feature`."""
    changes = {key: value for key, value in {"agent": agent, "command": command}.items() if value is not None}
    # The auditor that the user last chose stays.
    auditor = FeatureLedger.named(project, name).auditor
    if run.prepare(project, name, Permission(allow_external), changes, None, auditor, typed="") is not None:
        options = {**changes, "auditor": auditor, "allow_external": allow_external}
        feature_background.begin(project, name, {key: value for key, value in options.items() if value})
    return review(project, name)


def retry_feature(project: Project, name: str, task: Annotated[str, Field(description="The task's id.")]) -> Result:
    """Let the next run try a failed or cancelled task of a feature again. Remove the cause first."""
    approve.retry(project, name, task)
    return review(project, name)


def stop_feature(project: Project, name: str) -> Result:
    """End a feature's run, and its workers. Their edits are kept."""
    FeatureLedger.named(project, name).run.stop()
    return review(project, name)


READING = (feature, validate_feature)
ACTING = (new_feature, run_feature, retry_feature, stop_feature)
