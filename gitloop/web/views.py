"""Each view of the page, as a piece of HTML."""

from datetime import UTC, datetime, timedelta

from gitloop.base.errors import BadInput
from gitloop.base.text import one_line, tail
from gitloop.features.review import names, review
from gitloop.ledger import index
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.reports.figures import Month
from gitloop.reports.metrics import monthly
from gitloop.tasks import status, transcripts
from gitloop.web import charts, diff, graph, task_page
from gitloop.web.markup import render

FINISHED_A_PAGE = 25
# The first answer colours the top of a diff, and the page then asks for the rest.
COLOURED_AT_ONCE = 400


def board(project: Project, find: str = "", page: str = "") -> str:
    tasks = status.views(project)
    words = find.lower().split()
    for word in words:
        tasks = [view for view in tasks if word in f"{view['name']} {view['state']} {view['goal']}".lower()]
    groups = {group: [view for view in tasks if view["group"] == group] for group in status.GROUPS}
    counts = {group: len(members) for group, members in groups.items()}
    number = int(page) if page.isdecimal() and len(page) < 9 else 0
    groups["finished"] = groups["finished"][number * FINISHED_A_PAGE :][:FINISHED_A_PAGE]
    return render(
        "board",
        project=(project.git.checkout or project.store.path).name,
        groups=groups,
        counts=counts,
        titles=status.TITLES,
        find=find,
        page=number,
        older=counts["finished"] > (number + 1) * FINISHED_A_PAGE,
    )


def task(project: Project, name: str, colour: str = "") -> str:
    ledger = TaskLedger.named(project, name)
    shown = task_page.gather(ledger, diff.MOST_COLOURED if colour else COLOURED_AT_ONCE)
    return render("task", live=True, output=_output(ledger), **shown)


def pulse(project: Project, name: str) -> str:
    """Render just enough for the page to follow the worker, and to tell whether its view of the task is stale."""
    ledger = TaskLedger.named(project, name)
    loaded = ledger.load()
    state = ledger.state(loaded)
    output = _output(ledger) if state == "running" else ""
    return render("pulse", version=task_page.version(loaded, state), state=state, commit=loaded.commit, output=output)


def _output(ledger: TaskLedger) -> str:
    return tail(transcripts.latest(ledger), 500, 100_000)


def evidence(project: Project, name: str, path: str = "") -> str:
    ledger = TaskLedger.named(project, name)
    file = next((file for file in ledger.load().manifest if file.path == path), None)
    if file is None:
        raise BadInput(f"{name} has no evidence named {one_line(path)}", f"git loop resume {name} --json")
    return render("evidence", name=name, file=file, text=ledger.evidence.text([file], path))


def features(project: Project) -> str:
    return render("features", features=[review(project, name) for name in names(project)])


def feature(project: Project, name: str) -> str:
    shown = review(project, name)
    return render("feature", live=True, feature=shown, drawing=graph.draw(shown["nodes"]))


def metrics(project: Project, month: str = "") -> str:
    span = Month.named(month)
    summaries = index.summaries(project)
    return render(
        "metrics",
        span=span,
        earlier=f"{span.begins - timedelta(days=1):%Y-%m}",
        later=f"{span.ends:%Y-%m}" if span.ends <= datetime.now(UTC) else None,
        charts=charts.by_day(span, summaries.values()),
        **monthly(project, span, summaries),
    )
