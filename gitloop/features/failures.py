"""What kind of failure a task had, from what was measured. No word of a log or a name is looked at."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from gitloop.features.records import FailureClass, Remedy

Stage = Literal[
    "preflight", "setup", "worker", "limit", "scope", "screening", "review", "audit", "no-change", "check", "other"
]

# Statuses with which a shell says that it could not start a program.
NOT_STARTED = ("exit 126", "exit 127")
_CUT_OFF = ("timed out", "exit 137", "exit 143")
_DRAFTED: tuple[FailureClass, ...] = ("ProductBug", "TestBug", "FlakyTest", "DependencyFailure")
_BY_STAGE: dict[Stage, FailureClass] = {
    "preflight": "EnvFailure",
    "limit": "NeedsHuman",
    "audit": "NeedsHuman",
    "scope": "ContractMismatch",
    "screening": "RiskyChange",
    "review": "RiskyChange",
    "no-change": "SpecUnclear",
}
_BY_WORKER: dict[str, FailureClass] = {
    "blocked": "NeedsHuman",
    "login": "NeedsHuman",
    "credit": "NeedsHuman",
    "limit": "EnvFailure",
}


class CheckFacts(NamedTuple):
    """One check that failed. Each outcome is "passed", or as "exit 2"."""

    line: str
    outcome: str
    rerun: str
    on_base: str
    # The packet names it, so it is meant to pass only once the work is done. The policy's should pass all along.
    from_packet: bool
    # Programs that it names and this machine lacks.
    missing: tuple[str, ...] = ()

    def __str__(self) -> str:
        lacks = f"; not installed: {', '.join(self.missing)}" if self.missing else ""
        return f"`{self.line}`: {self.outcome}; run again: {self.rerun}; on the base: {self.on_base}{lacks}"


class FailureFacts(NamedTuple):
    # Where it failed, and what that stage said.
    stage: Stage
    detail: str = ""
    # How the worker's last round ended.
    worker: str = ""
    setup_works_on_base: bool = False
    checks: Sequence[CheckFacts] = ()
    # What the change is made of, if it is of one kind only.
    only: Literal["tests", "manifests"] | None = None
    # What its auditor last held against it, if no audit has passed it since.
    objection: str = ""

    @property
    def lines(self) -> tuple[str, ...]:
        only = [f"the change touches only {self.only}"] if self.only else []
        found = (*map(str, self.checks), *only) if self.checks else (f"{self.stage}: {self.detail}",)
        return (*found, self.objection) if self.objection else found


def classify(facts: FailureFacts) -> FailureClass:
    if facts.stage == "setup":
        return "DependencyFailure" if facts.setup_works_on_base else "EnvFailure"
    if facts.stage == "worker":
        return _BY_WORKER.get(facts.worker, "Unknown")
    if facts.stage != "check":
        return _BY_STAGE.get(facts.stage, "Unknown")
    found = {_of_check(check, facts.only) for check in facts.checks}
    # A check that fails steadily explains more than one that wavers, and nothing passes while a tool is missing.
    found = found - {"FlakyTest"} or found
    if "EnvFailure" in found:
        return "EnvFailure"
    return found.pop() if len(found) == 1 else "Unknown"


def _of_check(check: CheckFacts, only: str | None) -> FailureClass:
    if check.rerun == "passed":
        return "FlakyTest"
    if check.on_base == "passed":
        if only == "tests":
            return "TestBug"
        return "DependencyFailure" if only == "manifests" else "ProductBug"
    if check.rerun in NOT_STARTED:
        return "EnvFailure" if check.missing else "Unknown"
    if check.rerun in _CUT_OFF:
        return "EnvFailure" if check.on_base in _CUT_OFF else "ProductBug"
    return "ProductBug" if check.from_packet and not only else "Unknown"


def remedy(failure: FailureClass, previous: FailureClass | None) -> Remedy:
    """Return what to do about a failure. `previous` is the class of the same task's last one."""
    if failure == "EnvFailure":
        return "draft" if previous == "EnvFailure" else "retry"
    return "draft" if failure in _DRAFTED else "card"
