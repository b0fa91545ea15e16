"""The records of a task that goes through a graph of stages. docs/format.md describes each one."""

from typing import Literal

from gitloop.base.text import counted
from gitloop.core.paths import matcher, outside
from gitloop.core.records.report import Usage
from gitloop.core.records.task import Event, Judged
from gitloop.core.stored import Oid, Prose, Stored

# What the write policy `docs-only` allows.
DOCS = ("/docs/", "/doc/", "*.md", "*.rst", "*.adoc")


class Stage(Stored):
    id: str
    needs: tuple[str, ...] = ()
    role: str = ""
    # One that writes works in the worktree; one that reads, where it cannot write; one that checks, in a clean room.
    mode: Literal["writes", "reads", "checks"]
    prompt: Prose = ""
    complexity: Literal["LOW", "MED", "HIGH"] | None = None
    # With neither agent nor commands, it is the task's own worker.
    agent: str | None = None
    commands: tuple[str, ...] = ()
    named_checks: tuple[str, ...] = ()
    timeout: float | None = None
    # Lists of patterns. A path must match each of them.
    allowed: tuple[tuple[str, ...], ...] = ()
    forbidden: tuple[str, ...] = ()

    @property
    def line(self) -> str:
        """Its commands as one shell line that stops at the first failure. The newline ends any comment."""
        return " && ".join(f"( {each}\n)" for each in self.commands) if self.commands[1:] else "".join(self.commands)

    def may_write(self, path: str) -> bool:
        return not matcher(self.forbidden)(path) and not any(outside(scope, [path]) for scope in self.allowed)


class StagesSet(Event, kind="stage-graph", role="supervisor"):
    """Its first evidence file is the graph as it was written, with any fields that we have no use for."""

    # Each comes after all that it needs.
    stages: tuple[Stage, ...]
    context: dict[str, Prose]
    # The command policy did not plainly allow one of its commands.
    needs_approval: bool
    unknown: tuple[Prose, ...] = ()

    def headline(self) -> str:
        return f"Graph set: {counted(len(self.stages), 'stage')}"


class StageEnded(Judged, kind="stage-ended", role="verifier"):
    proposal: Oid
    stage: str
    # The evidence file that later stages are handed.
    output: str
    usage: Usage | None = None
    not_run: tuple[Prose, ...] = ()

    @property
    def outcome(self) -> str:
        return "; ".join(self.faults) or ("done" if self.trial or not self.not_run else "NOTHING WAS RUN")

    def headline(self) -> str:
        return f"Stage {self.stage} at {self.commit[:7]}: {self.outcome}"
