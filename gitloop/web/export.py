"""A task or a feature as one HTML file, which runs no script and asks for nothing."""

import base64
import hashlib
from datetime import UTC, datetime

from markupsafe import Markup

from gitloop import __version__
from gitloop.base.errors import Untrusted
from gitloop.features.review import review
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.web import graph, task_page
from gitloop.web.change import listing, rows
from gitloop.web.markup import STATIC, render

# An export has only the beginning of a generated or very large file.
FOLDED_LINES = 1000


def of_task(project: Project, name: str) -> str:
    return _document(project, name, [_task(project, name)])


def of_feature(project: Project, name: str) -> str:
    shown = review(project, name)
    if shown["state"] == "broken":
        raise Untrusted(shown["reason"], shown["next_command"])
    top = render("feature", project.redactor.text, live=False, feature=shown, drawing=graph.draw(shown["nodes"]))
    begun = [node["task"] for node in shown["nodes"] if node["task_state"]]
    head = [shown["head"]["name"]] if shown["head"] else []
    failed = [failure["task"] for failure in shown["failures"] if TaskLedger(project, failure["task"]).exists]
    return _document(project, name, [top, *(_task(project, task) for task in dict.fromkeys((*head, *begun, *failed)))])


def _task(project: Project, name: str) -> str:
    """Render a task without its worker's transcript, which never leaves this clone."""
    ledger = TaskLedger.named(project, name)
    task, shown = task_page.gather(ledger)
    if shown["fault"]:
        raise shown["fault"]
    change = task_page.change(ledger, task, task.base, task.commit) if shown["pack"] else None
    bodies = {}
    room = rows.MOST_LINES
    for file in change.files if change else ():
        most = min(room, FOLDED_LINES) if file.folded else room
        bodies[file.number] = rows.body(project, file, rows.Layout(), most)
        room -= min(file.lines, most)
    tree = listing.tree(change.files) if change else None
    return render("task", project.redactor.text, live=False, change=change, tree=tree, bodies=bodies, **shown)


def _document(project: Project, name: str, parts: list[str]) -> str:
    style = "".join((STATIC / name).read_text("utf-8") for name in ("page.css", "change.css"))
    return render(
        "export",
        name=name,
        parts=map(Markup, parts),
        style=Markup(style),
        digest=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        tool=__version__,
        today=f"{datetime.now(UTC):%Y-%m-%d}",
        root=project.trust.root,
    )
