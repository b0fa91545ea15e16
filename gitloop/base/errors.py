"""Errors that a user is meant to read. Each says what happened, then what to run."""


class LoopError(Exception):
    status = 1

    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint

    def __reduce__(self) -> tuple[object, ...]:
        """Let a fork hand the error back whole, whatever its class takes as arguments."""
        return Exception.__new__, (type(self), self.message), vars(self)


class Refused(LoopError):
    """A gate said no, or the task did not get there."""


class JobFailed(Refused):
    """A job failed. The user sees its `output`, and a record gets only the `summary`."""

    def __init__(self, summary: str, output: str, hint: str) -> None:
        super().__init__(f"{summary}:\n{output}", hint)
        self.summary = summary
        self.output = output


class BadInput(LoopError):
    status = 2


class Untrusted(LoopError):
    """The records that the command needs cannot be trusted."""

    status = 3


class NewerFormat(ValueError):
    """Data that a later release wrote. It is not damage, so no repair may set it aside."""

    def __init__(self, what: str) -> None:
        super().__init__(f"{what} is newer than this git loop understands")


class Stopped(Refused):
    """The user asked for the work to stop."""

    def __init__(self) -> None:
        super().__init__("it was asked to stop", "git loop status")
