"""Features in the shape of a task's view, so that the board, the reports and the alerts show both alike."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from gitloop.base.errors import Untrusted
from gitloop.base.text import counted, listing
from gitloop.features.ledger import FeatureLedger, names
from gitloop.features.review import review
from gitloop.ledger.project import Project
from gitloop.tasks.status import View

# A feature in any other state needs a person.
_GROUPS = {
    "running": "running",
    "ready": "waiting",
    "blocked": "waiting",
    "awaiting-qa": "waiting",
    "closed": "finished",
}


def view(project: Project, name: str) -> View:
    feature = review(project, name)
    counts = Counter(node["state"] for node in feature["nodes"])
    required = [row["status"] for row in feature["coverage"] if row["required"]]
    evidence = []
    if counts:
        evidence.append(f"{counts['collected']} of {counted(counts.total(), 'task')} collected")
    if feature["blockers"]:
        evidence.append("failed: " + listing(f"{each['id']} ({each['class']})" for each in feature["blockers"]))
    if feature["head"]:
        evidence.append(f"{required.count('covered')} of {len(required)} required criteria covered")
    has_landed = feature["head"] is not None and feature["head"]["state"] == "landed"
    reason = feature["reason"]
    if feature["state"] == "needs-person" and feature["blockers"]:
        reason += f": {feature['blockers'][0]['why']}"
    return feature | {
        "group": "finished" if has_landed else _GROUPS.get(feature["state"], "needs-you"),
        "goal": f"Feature: {feature['title']}".removesuffix(": "),
        "reason": reason,
        "evidence": ", ".join(evidence),
        "updated": feature["updated"] or "",
    }


def views(project: Project, wanted: Callable[[str], bool] = lambda closed_at: False) -> list[View]:
    """Return the features that are not closed, and those whose time of closing is `wanted`."""

    def shown(name: str) -> bool:
        with suppress(Untrusted):
            closed = FeatureLedger(project, name).load().closed
            return not closed or wanted(closed.record.time)
        return True

    return [view(project, name) for name in names(project) if shown(name)]
