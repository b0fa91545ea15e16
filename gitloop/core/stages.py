"""A graph's part in the fold: which stages are finished, and which a failure or a new round sends back."""

from dataclasses import dataclass, field

from gitloop.base.text import listing
from gitloop.core.records import task as r
from gitloop.core.records.envelope import Entry
from gitloop.core.records.report import Usage
from gitloop.core.records.stages import DOCS, Stage, StageEnded, StagesSet
from gitloop.core.steps import Mark, Steps
from gitloop.core.task import Task


@dataclass
class Stages(Steps[Task]):
    kind = "stages"

    graph: StagesSet | None = None
    stages: dict[str, Stage] = field(default_factory=dict)
    done: dict[str, StageEnded] = field(default_factory=dict)
    failed: dict[str, StageEnded] = field(default_factory=dict)
    # The work that the current writer builds on, and from which its own change is measured.
    mark: Mark = ("", "")

    def before(self, name: str) -> list[Stage]:
        """Every stage that this one depends on, directly or not, in the graph's order."""
        found = set(self.stages[name].needs)
        for stage in reversed(self.stages.values()):
            found.update(stage.needs if stage.id in found else ())
        return [stage for stage in self.stages.values() if stage.id in found]

    def after(self, name: str) -> list[Stage]:
        found = {name}
        for stage in self.stages.values():
            found.update([stage.id] if found.intersection(stage.needs) else ())
        return [stage for stage in self.stages.values() if stage.id in found and stage.id != name]

    def ready(self, stage: Stage) -> bool:
        return stage.id not in self.done and all(need in self.done for need in stage.needs)

    @property
    def readers(self) -> list[Stage]:
        """The unfinished stages that can run before anything more is written."""
        reachable = set(self.done)
        for stage in self.stages.values():
            if stage.mode != "writes" and reachable.issuperset(stage.needs):
                reachable.add(stage.id)
        return [stage for stage in self.stages.values() if stage.id in reachable and stage.id not in self.done]

    @property
    def writer(self) -> Stage | None:
        stages = list(self.stages.values())
        return next((each for each in stages if each.mode == "writes" and self.ready(each)), None) or _mender(stages)

    @property
    def staffed(self) -> list[Stage]:
        return [stage for stage in self.stages.values() if stage.mode != "checks"]

    @property
    def listens(self) -> bool:
        """A formatter must not swallow the feedback that is meant for an agent."""
        writer, mender = self.writer, _mender(list(self.stages.values()))
        return not (writer and writer.commands and writer is not mender)

    @property
    def commands(self) -> list[str]:
        return list(dict.fromkeys(line for stage in self.stages.values() for line in stage.commands))

    @property
    def closing_checks(self) -> list[str]:
        checking = (stage for stage in self.stages.values() if stage.mode == "checks" and stage.commands)
        return [
            stage.line for stage in checking if _mender(self.before(stage.id)) and not _mender(self.after(stage.id))
        ]

    @property
    def progress(self) -> tuple[int, int]:
        return len(self.done), len(self.stages)

    @property
    def setbacks(self) -> list[r.Judged]:
        return list(self.failed.values())

    @property
    def built_on(self) -> tuple[list[Mark], list[r.Judged]]:
        return [self.mark], list(self.done.values())

    def forbids(self, paths: list[str]) -> list[str]:
        writers = [stage for stage in self.stages.values() if stage.mode == "writes"]
        return [path for path in paths if writers and not any(stage.may_write(path) for stage in writers)]

    def lacks(self, mark: Mark) -> str | None:
        left = [name for name in self.stages if name not in self.done]
        return f"these stages have not finished: {listing(left)}" if left else None

    def follow(self, task: Task, entry: Entry) -> None:
        match event := entry.event:
            case StagesSet():
                self.proposal, self.graph, self.approved, self.unlocked = entry.oid, event, not event.needs_approval, ()
                self.stages, self.done, self.failed = {stage.id: stage for stage in event.stages}, {}, {}
                self.mark = task.base, task.commit
                task.begin_next_part()
            case StageEnded() if event.proposal == self.proposal and event.stage in self.stages:
                self._end(task, self.stages[event.stage], event)
            case r.RoundBegan() if (writer := self.writer) and writer.id in self.done:
                self.mark = task.base, task.commit
                self._reopen(writer)
            case r.Restarted():
                self.done, self.failed, self.mark = {}, {}, (event.base, event.commit)
            case r.Moved() if self.mark == (task.base, task.commit) and not event.conflicts:
                self.mark = event.base, event.commit

    def _end(self, task: Task, stage: Stage, ended: StageEnded) -> None:
        task.usage += ended.usage or Usage()
        if ended.faults:
            self.failed[stage.id] = ended
        if not self.ready(stage):
            return  # A stage beside it failed first, and sent back the work that this one was given.
        if stage.mode == "writes":
            task.stand_on(ended)
        if not ended.faults:
            self.done[stage.id] = ended
            self.failed.pop(stage.id, None)
            self.mark = (task.base, task.commit) if stage.mode == "writes" else self.mark
            task.turn("running")
        else:
            task.streaks.failures += stage.mode != "reads"
            task.turn("verify-failed", f"stage {stage.id}: {ended.outcome}")
            if stage.mode == "checks" and (mender := _mender(self.before(stage.id))):
                self._reopen(mender)
        task.reported_done = len(self.done) == len(self.stages)

    def _reopen(self, stage: Stage) -> None:
        for each in (stage, *self.after(stage.id)):
            self.done.pop(each.id, None)


def _mender(stages: list[Stage]) -> Stage | None:
    """The one of these that work goes back to: the last agent that may write code, or else the last writer."""
    writers = [stage for stage in stages if stage.mode == "writes"]
    agents = [stage for stage in writers if not stage.commands]
    return next(reversed([stage for stage in agents if DOCS not in stage.allowed] or agents or writers), None)
