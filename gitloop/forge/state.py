"""What `status` shows of a task's pull request."""

from typing import NamedTuple


class PullRequestState(NamedTuple):
    """A pull request's state, the result of its CI, and any conflict with its target."""

    url: str
    # open, merged or closed.
    state: str
    # passing, failing, pending or none.
    ci: str
    conflicts: bool
    is_draft: bool = False

    @property
    def summary(self) -> str:
        summary = f"{'draft' if self.is_draft else self.state}, CI {self.ci}"
        return f"{summary}, conflicts" if self.conflicts else summary

    def next_command(self, task: str) -> str:
        if self._must_land_again:
            return f"git loop land {task}"
        return f"git loop pr merge {task}" if self._can_merge else "git loop sync"

    @property
    def needs_a_person(self) -> bool:
        return self._must_land_again or self._can_merge or self.ci == "failing"

    @property
    def _must_land_again(self) -> bool:
        return self.conflicts or self.is_draft or self.state == "closed"

    @property
    def _can_merge(self) -> bool:
        return self.state == "open" and self.ci in ("passing", "none")
