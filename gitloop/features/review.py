"""What is shown of a feature, everywhere."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from gitloop.base.errors import BadInput, Untrusted
from gitloop.features.fold import Feature
from gitloop.features.ledger import FeatureLedger, path_of
from gitloop.features.ledger import names as names
from gitloop.features.status import FeatureStatus, Plain
from gitloop.ledger import index
from gitloop.ledger.project import Project
from gitloop.ledger.summary import Summary
from gitloop.ledger.tasks import TaskLedger, live_state


def review(project: Project, name: str) -> Plain:
    """Describe a feature in plain values. One whose records are bad is `broken`, with nothing else known."""
    ledger = FeatureLedger.named(project, name)
    try:
        feature = ledger.load()
    except Untrusted as error:
        empty: Plain = {key: [] for key in ("nodes", "coverage", "blockers", "failures")}
        unknown = dict.fromkeys(("target", "branch", "folder", "packet", "head", "created", "updated", "closed"))
        known = {"name": name, "title": "", "state": "broken", "reason": error.message, "next_command": error.hint}
        return known | unknown | empty
    shown = describe(_status(project, feature, index.summaries(project)))
    is_over = feature.closed or (shown["head"] and shown["head"]["state"] == "landed")
    if ledger.run.is_running:
        shown |= {"state": "running", "reason": "", "next_command": f"git loop feature review {name}"}
    elif feature.packet and not is_over and _is_edited(project, feature):
        reason = f"{feature.folder} has changed since it was approved"
        shown |= {"state": "awaiting-approval", "reason": reason, "next_command": f"git loop feature validate {name}"}
    return shown


def _is_edited(project: Project, feature: Feature) -> bool:
    """Return True if the packet's files differ from the approval. They are read only if one was touched since."""
    key = f"features/{feature.name}.unedited"
    with suppress(BadInput, FileNotFoundError):
        files = (Path(top, name) for top, _, found in os.walk(path_of(project, feature.folder)) for name in found)
        times = sorted((str(file), file.lstat().st_mtime_ns) for file in files)
        stamp = hashlib.sha256(repr((feature.digest, times)).encode()).hexdigest()
        if project.recall(key) == stamp:
            return False
        from gitloop.features import packet_folder

        if not packet_folder.differs(project, feature):
            project.remember(key, stamp)
            return False
    return True


def verified(project: Project, feature: Feature) -> FeatureStatus:
    """Return a feature's status from its tasks' own records, as every decision needs it.

    It writes nothing, not even the index.
    """
    ledgers = (TaskLedger(project, name) for name in feature.tasks)
    return _status(project, feature, {ledger.name: index.summary(ledger) for ledger in ledgers if ledger.exists})


def _status(project: Project, feature: Feature, summaries: Mapping[str, Summary]) -> FeatureStatus:
    tasks = {name: summaries[name] for name in feature.tasks if name in summaries}
    for name, task in tasks.items():
        if task["state"] == "broken":
            continue
        state = live_state(project, name, task["state"], task["clone"])
        if state != "landed":
            tasks[name] = task | {"state": state}
    tip = project.store.ref(f"refs/heads/{feature.branch}")
    current = bool(feature.closed or (feature.head and tip in (None, feature.head.tip)))
    return FeatureStatus(feature, tasks, head_is_current=current, run=FeatureLedger(project, feature.name).run_command)


def describe(status: FeatureStatus) -> Plain:
    feature = status.feature
    head = status.head
    closed = feature.closed
    state, reason, next_command = status.verdict()
    return {
        "name": feature.name,
        "title": feature.packet.title if feature.packet else "",
        "state": state,
        "reason": reason,
        "next_command": next_command,
        "target": feature.target,
        "branch": feature.branch,
        "folder": feature.folder,
        "packet": feature.digest,
        "head": head and {key: head[key] for key in ("name", "state", "commit", "landed_as")},
        "nodes": [
            {
                "id": node.id,
                "task": task,
                "title": node.title,
                "priority": node.priority,
                "depends_on": list(node.depends_on),
                "state": status.states[node.id],
                # None until the task is started.
                "task_state": status.tasks[task]["state"] if task in status.tasks else None,
            }
            for node, task, _ in feature.parts.values()
        ],
        "coverage": status.coverage,
        "blockers": [] if closed else status.blockers,
        "failures": [
            {
                "task": failure.event.task,
                "class": failure.event.failure,
                "facts": list(failure.event.facts),
                "remedy": failure.event.remedy,
                "time": failure.time,
                "follow_up": failure.follow_up,
                "current": status.failures.get(failure.event.task) is failure,
            }
            for failure in feature.failures
        ],
        "created": feature.created,
        "updated": feature.updated,
        "closed": closed and {"by": closed.signer.name, "time": closed.record.time},
    }
