"""What this clone alone knows of a task. Each fact is a file under .git/loop/run/NAME."""

from pathlib import Path

from gitloop.git.repository import Repository


class _Text:
    """A line of text, or None. Its file is named after the attribute."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._file = name.replace("_", "-")

    def __get__(self, state: "LocalState", owner: type) -> str | None:
        return state.repository.recall(f"run/{state.name}/{self._file}")

    def __set__(self, state: "LocalState", text: str | None) -> None:
        state.repository.remember(f"run/{state.name}/{self._file}", text)


class _Switch:
    """A flag that is on while its file exists."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._file = name

    def __get__(self, state: "LocalState", owner: type) -> bool:
        return (state.folder / self._file).exists()

    def __set__(self, state: "LocalState", is_on: bool) -> None:
        state.repository.remember(f"run/{state.name}/{self._file}", "yes" if is_on else None)


class LocalState:
    def __init__(self, repository: Repository, name: str) -> None:
        self.repository = repository
        self.name = name

    @property
    def folder(self) -> Path:
        """The folder of these files, which also holds locks and full transcripts. No sandbox can see into it."""
        return self.repository.local / "run" / self.name

    # Commands that are under way, so that the same command can finish one that was cut short.
    starting = _Switch()
    commit = _Switch()
    # The commit that holds the edits which `start --from-here` is moving.
    from_here = _Text()

    # What the user allowed: no sandbox, and sending code to an outside service.
    unsandboxed = _Switch()
    external = _Switch()

    # A driver is at work, also before the record of its first round.
    driving = _Switch()
    # Until when it waits for a rate or usage limit.
    waiting = _Text()
    # For its next command: the last run's auditing agent, and the options that the last preflight lacked.
    auditor = _Text()
    lacks = _Text()

    # The checkpoint that `audit` last showed, and the one before that.
    shown = _Text()
    shown_before = _Text()
    # The plan and checkpoint that were last shown for approval.
    offer = _Text()
    # The checkpoint that the user accepted, while policy wants another auditor.
    accepted = _Text()

    # Its pull request as the last `sync` found it, and the checkpoint that was last put there as a draft.
    request = _Text()
    drafted = _Text()

    # Where the bell is to ring, and the token of the watcher that is to ring it.
    terminal = _Text()
    alert = _Text()

    # The worktree's folder, and the commit that it was last brought to: "nothing" while it is being filled.
    worktree = _Text()
    placed = _Text()
    # The checkpoint that was last made from it, and the base and command that it was set up with.
    taken = _Text()
    setup = _Text()
    # The first of its ports.
    port = _Text()
    # The task is finished, and its worktree stayed only because a program was working in it.
    lingering = _Switch()

    # On the first of several tries: how each did on the others' tests.
    crossed = _Text()
    # The checkpoint, and the person's commit that the worktree was at instead, when the last round began.
    before_round = _Text()
