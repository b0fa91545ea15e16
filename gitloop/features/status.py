"""Where a feature stands, given its records and its tasks' summaries: state, coverage, blockers, one next command."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from gitloop.base.text import counted, listing
from gitloop.core import criteria
from gitloop.features.fold import Feature, Part, TaskFailure
from gitloop.ledger.summary import Summary, next_of

Plain = dict[str, Any]

# The states of a node that a run can take further.
RUNNABLE = ("ready", "retry", "verified")
_MEND_THE_MACHINE = "if the machine lacks something, install it or correct the packet first"
_JUDGED = ("verified", "needs-review", "accepted", "landed")


class FeatureStatus:
    def __init__(self, feature: Feature, tasks: Mapping[str, Summary], *, head_is_current: bool, run: str = "") -> None:
        """Work out the state of each node. `tasks` have their states as this clone sees them.

        `head_is_current` says that the branch has gained nothing since the head was submitted. `run` is the command
        that runs the feature, with the options that this clone's last run had.
        """
        self.feature = feature
        self.tasks = tasks
        self.run = run or f"git loop feature run {feature.name}"
        self.head = tasks.get(feature.head.task) if feature.head and head_is_current else None
        unsettled = (failure for failure in feature.failures if not failure.settled)
        self.failures = {
            failure.event.task: failure
            for failure in unsettled
            if failure.event.task in tasks and tasks[failure.event.task].get("tip") == failure.event.at
        }
        done = {node for node, part in feature.parts.items() if self._task_state(part) == "landed"}
        self.states = {node: self._node_state(part, done) for node, part in feature.parts.items()}

    def _task_state(self, part: Part) -> str | None:
        task = self.tasks.get(part.task)
        if task is None:
            return None
        # A task of that name that somebody started for another branch is not this node's.
        return task["state"] if task["target"] == self.feature.branch else "broken"

    def _node_state(self, part: Part, done: set[str]) -> str:
        state = self._task_state(part)
        if state == "landed":
            return "collected"
        if state in ("running", "cancelled", "broken"):
            return state
        if failure := self.failures.get(part.task):
            return "retry" if failure.event.remedy == "retry" else "failed"
        if not done.issuperset(part.node.depends_on):
            return "waiting"
        return "verified" if state in ("verified", "accepted") else "ready"

    def having(self, *states: str) -> list[Part]:
        """Return the parts in any of these states, by priority and then in the packet's order."""
        parts = (part for node, part in self.feature.parts.items() if self.states[node] in states)
        return sorted(parts, key=lambda part: part.node.priority)

    @property
    def all_collected(self) -> bool:
        return all(state == "collected" for state in self.states.values())

    @property
    def collected_commits(self) -> list[str]:
        return [commit for part in self.having("collected") if (commit := self.tasks[part.task]["landed_as"])]

    @cached_property
    def results(self) -> dict[str, Plain]:
        """What each check did on the head, by its line."""
        return {check["command"]: check for check in self.head["checks"]} if self.head and self.all_collected else {}

    @cached_property
    def coverage(self) -> list[Plain]:
        passed_before = self.head["passed_before"] if self.head else []
        serving = self.feature.serving()
        rows = []
        for criterion in self.feature.criteria:
            parts = serving[criterion.id]
            waiver = self.feature.waivers.get(criterion.id)
            checks = [self._check(part, check.id, check.line) for part in parts for check in part.node.checks]
            status = criteria.status(
                criterion.priority,
                [check["outcome"] for check in checks],
                waived=waiver is not None,
                passed_before=all(check["command"] in passed_before for check in checks),
            )
            rows.append(
                {
                    "id": criterion.id,
                    "title": criterion.title,
                    "priority": criterion.priority,
                    "required": criterion.priority == "must",
                    "status": status,
                    "tasks": [part.node.id for part in parts],
                    "checks": checks,
                    "waiver": waiver and {"by": waiver.by, "reason": waiver.event.reason},
                }
            )
        return rows

    def _check(self, part: Part, name: str, line: str) -> Plain:
        result = self.results.get(line, {})
        own = self.tasks[part.task]["checks"] if part.task in self.tasks else []
        flaky = any(check.get("flaky") and check["command"] == line for check in (result, *own))
        return {"name": f"{part.node.id}/{name}", "command": line, "outcome": result.get("outcome"), "flaky": flaky}

    @property
    def uncovered(self) -> list[str]:
        return [row["id"] for row in self.coverage if criteria.blocks_acceptance(row["priority"], row["status"])]

    @cached_property
    def blockers(self) -> list[Plain]:
        found = [self._blocker(part) for part in self.having("failed", "retry", "cancelled", "broken")]
        if self.head and (failure := self.failures.get(self.head["name"])):
            found.append(self._failure(failure, f"git loop audit {self.head['name']}"))
        return found

    def _blocker(self, part: Part) -> Plain:
        task = self.tasks[part.task]
        state = self.states[part.node.id]
        retry = f"git loop feature retry {self.feature.name} {part.node.id}"
        own = next_of(task, task["state"])
        if state == "failed" and task["state"] == "blocked":
            # With no answer, its worker would only ask again.
            return self._failure(self.failures[part.task], f"git loop feedback {part.task} ANSWER")
        if state in ("failed", "retry"):
            # Running it again is the feature's business; an audit or more rounds is the task's.
            return self._failure(self.failures[part.task], retry if own.verb == "run" else str(own))
        broken = task["state"] == "broken"
        condition = task["state"] if broken or state == "cancelled" else "for another branch"
        why = f"task {part.task} is {condition}"
        return {
            "id": part.node.id,
            "task": part.task,
            "class": "NeedsHuman",
            "remedy": "card",
            "draft": None,
            "why": why,
            "facts": [why],
            "next_command": str(own) if broken else retry,
        }

    def _failure(self, failure: TaskFailure, for_a_card: str) -> Plain:
        failed = failure.event
        name = self.feature.name
        reasons = list(failed.facts)
        if failed.failure == "EnvFailure":
            reasons.append(_MEND_THE_MACHINE)
        commands = {
            "retry": self.run if failed.node else f"git loop feature verify {name}",
            "draft": f"git loop feature approve {name} --follow-up {failure.oid[:7]}",
        }
        return {
            "id": failed.node or "head",
            "task": failed.task,
            "class": failed.failure,
            "remedy": failed.remedy,
            "draft": failed.draft and {"draft": failure.oid[:7], **failed.draft.model_dump(mode="json")},
            "why": "; ".join(reasons),
            "facts": list(failed.facts),
            "next_command": commands.get(failed.remedy, for_a_card),
        }

    def verdict(self) -> tuple[str, str, str]:
        """Return the feature's state, the reason for it, and the next command."""
        feature = self.feature
        name = feature.name
        if feature.closed:
            return "closed", f"closed by {feature.closed.signer.name}", "git loop status"
        if feature.packet is None:
            return "awaiting-approval", "nobody has approved its packet", f"git loop feature validate {name}"
        if not feature.parts:
            return "empty", f"its packet has no task; add some in {feature.folder}", f"git loop feature validate {name}"
        if ready := self.having(*RUNNABLE):
            return "ready", f"{counted(len(ready), 'task')} can go on", self.run
        if self.blockers:
            first = self.blockers[0]
            return "needs-person", f"{first['id']}: {first['class']}", first["next_command"]
        if not self.all_collected:
            busy = [part.task for part in self.having("running")]
            return "blocked", f"the rest depends on {listing(busy)}", f"git loop wait {' '.join(busy)}"
        return self._after_the_tasks()

    def _after_the_tasks(self) -> tuple[str, str, str]:
        head = self.head
        name = self.feature.name
        delivered = self.feature.delivered
        own = str(next_of(head, head["state"])) if head else ""
        # Once a worker has mended the head, a follow-up on the feature's branch would begin without that work.
        unverified = head and head["state"] in ("open", "verify-failed") and not head["rounds"]
        if head is None or head["state"] == "cancelled" or unverified:
            return "awaiting-qa", "its head has yet to pass final verification", f"git loop feature verify {name}"
        if head["state"] not in _JUDGED:
            state = "blocked" if head["state"] == "running" else "needs-person"
            return state, f"its head, task {head['name']}, is {head['state']}", own
        if self.uncovered:
            waive = f"git loop feature waive {name} {self.uncovered[0]} REASON"
            return "needs-person", f"no passing check covers {listing(self.uncovered)}", waive
        command = f"git loop feature close {name}" if head["state"] == "landed" else own
        reason = f"its head, task {head['name']}, is {head['state']}"
        is_delivered = delivered is not None and delivered.commit == head["commit"]
        return "delivered" if is_delivered else "deliverable", reason, command
