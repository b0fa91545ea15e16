"""Each view of the page, as a piece of HTML."""

import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from itertools import accumulate

from gitloop.agents import catalog
from gitloop.agents.entries import Entry
from gitloop.base.errors import BadInput
from gitloop.base.text import one_line, tail
from gitloop.core.task import FINISHED
from gitloop.features.review import names, review
from gitloop.ledger import index
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.reports.figures import Month
from gitloop.reports.metrics import monthly
from gitloop.tasks import next_step, status, transcripts
from gitloop.tries.compare import compare
from gitloop.tries.group import rivals
from gitloop.web import charts, drafts, graph, task_page
from gitloop.web.change import listing, rows
from gitloop.web.change.source import shown_path
from gitloop.web.markup import render

FINISHED_A_PAGE = 25
# The first answer has the top of a change, and the page then asks for the rest.
LINES_AT_ONCE = 200
# The key of the drafts for a task that has not begun.
NEW_TASK = "new"
TRY_FILES = 10
OUTPUT_ENTRIES = 300
OUTPUT_LINES = 500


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
        unsent=drafts.unsent(project, {view["id"] for members in groups.values() for view in members}),
        page=number,
        older=counts["finished"] > (number + 1) * FINISHED_A_PAGE,
    )


def task(project: Project, name: str, show: str = "", split: str = "", space: str = "") -> str:
    """Render a task. `show` is "all" or "since": by default, what is new since the reviewer last worked on it."""
    ledger = TaskLedger.named(project, name)
    loaded, shown = task_page.gather(ledger)
    typed = drafts.load(project, loaded.id)
    earlier = task_page.last_seen(ledger, loaded, typed.shown | typed.worked_on) if shown["pack"] else None
    is_under_review = earlier in typed.worked_on and loaded.state not in FINISHED
    since = bool(earlier) and (show == "since" or (not show and is_under_review))
    whole = change = task_page.change(ledger, loaded, loaded.base, loaded.commit) if shown["pack"] else None
    if earlier and since:
        change = task_page.change(ledger, loaded, task_page.as_seen(project, loaded, earlier), loaded.commit)
    comments = drafts.follow(project, typed.comments, change.old if change else loaded.base, loaded.commit)
    layout = rows.Layout(split=bool(split), ignore_space=bool(space))
    first = _first_files(change.files, typed) if change else []
    return render(
        "task",
        live=True,
        output=_output(ledger),
        step=next_step.of_task(ledger, loaded),
        external=next_step.lacks_external(ledger, shown["task"]["agent"]),
        by_request=project.policy.landing != "merge",
        next_task=_next_task(project, name),
        rivals=[other.name for other in rivals(project, loaded) if other.state not in ("accepted", *FINISHED)],
        earlier=earlier,
        is_new=loaded.commit not in typed.shown,
        since=since,
        whole=whole,
        change=change,
        tree=listing.tree(change.files) if change else None,
        bodies={file.number: rows.body(project, file, _around(layout, file, comments)) for file in first},
        layout=layout,
        **_typed(project, typed.model_copy(update={"comments": comments})),
        **shown,
    )


def _next_task(project: Project, name: str) -> str | None:
    """Return the task that needs the user and follows this one on the board, going round at its end."""
    waiting = [view["name"] for view in status.views(project, finished=False) if view["group"] == "needs-you"]
    at = waiting.index(name) + 1 if name in waiting else 0
    return next((other for other in waiting[at:] + waiting[:at] if other != name), None)


def _first_files(files: list[listing.File], typed: drafts.Drafts) -> list[listing.File]:
    opened = [file for file in files if not file.folded and typed.viewed.get(shown_path(file.path)) != file.content]
    sizes = accumulate(file.lines + 10 for file in opened)
    return [file for file, size in zip(opened, sizes, strict=True) if size <= LINES_AT_ONCE]


def _around(layout: rows.Layout, file: listing.File, comments: Mapping[str, drafts.Comment]) -> rows.Layout:
    """Return the layout, with the lines that have a comment among those shown."""
    path = shown_path(file.path)
    lines = (each.line for each in comments.values() if each.path == path and not (each.removed or each.outdated))
    return layout._replace(shown=[*layout.shown, *(range(line, line + 1) for line in lines)])


def files(
    project: Project,
    name: str,
    old: str = "",
    new: str = "",
    at: str = "",
    lines: str = "",
    split: str = "",
    space: str = "",
) -> str:
    """Render the files numbered in `at`. The page names both sides, so a newer checkpoint cannot slip in.

    `lines` has more lines to show, such as 10-29,40-59.
    """
    if not all(re.fullmatch("[0-9a-f]{40}", oid) and project.store.has(oid) for oid in (old, new)):
        raise BadInput("that change is not in this clone", "reload the page")
    ledger = TaskLedger.named(project, name)
    loaded = ledger.load()
    asked = [range(int(first), int(last) + 1) for first, last in re.findall(r"(\d{1,9})-(\d{1,9})", lines)]
    layout = rows.Layout(split=bool(split), ignore_space=bool(space), shown=asked)
    comments = drafts.follow(project, drafts.load(project, loaded.id).comments, old, new)
    wanted = [file for file in task_page.change(ledger, loaded, old, new).files if str(file.number) in at.split(",")]
    bodies = {file.number: rows.body(project, file, _around(layout, file, comments)) for file in wanted}
    return render("files", live=True, bodies=bodies)


def prepare(project: Project, name: str) -> str:
    task_page.prepare(TaskLedger.named(project, name))
    return ""


def pulse(project: Project, name: str) -> str:
    """Render just enough for the page to follow the worker, and to tell whether its view of the task is stale."""
    ledger = TaskLedger.named(project, name)
    loaded = ledger.load()
    state = ledger.state(loaded)
    output = _output(ledger) if state == "running" else ([], False)
    version = task_page.version(loaded, state, task_page.push(project, loaded))
    return render(
        "pulse", name=name, version=version, state=state, base=loaded.base, commit=loaded.commit, output=output
    )


def _output(ledger: TaskLedger) -> tuple[list[Entry], bool]:
    """Return the end of the worker's last round, and whether anything of it is left out."""
    whole = transcripts.entries(ledger)
    end = [entry._replace(text=tail(entry.text, OUTPUT_LINES, 50_000)) for entry in whole[-OUTPUT_ENTRIES:]]
    is_cut = any(entry.text.count("\n") >= OUTPUT_LINES or len(entry.text) > 50_000 for entry in whole)
    return end, is_cut or len(end) < len(whole)


def new_task(project: Project) -> str:
    typed = drafts.load(project, NEW_TASK)
    allowed = project.config.get("loop.allowexternal", ())
    # For each agent, whether the user has yet to let it call its service.
    agents = {
        name: catalog.find(name, project.config).external and name not in allowed
        for name in catalog.installed(project.config)
    }
    return render(
        "start",
        agents=agents,
        usual=project.config.get("loop.agent", [""])[-1],
        branch=project.policy.default_branch,
        key=NEW_TASK,
        **_typed(project, typed),
    )


def _typed(project: Project, typed: drafts.Drafts) -> dict[str, object]:
    """Return the drafts for a template. As JSON they are ASCII, so that they come back just as they were typed."""
    as_json = json.dumps(typed.model_dump(include={"comments", "texts"}))
    return {"typed": typed, "typed_json": as_json, "clone": project.clone}


def tries(project: Project, name: str) -> str:
    comparison = compare(project, name, measure=False)
    changes = {one["name"]: _beginning(project, one["name"]) for one in comparison.tries}
    return render("tries", comparison=comparison, changes=changes)


def _beginning(project: Project, name: str) -> tuple[list[listing.File], dict[int, rows.Body]]:
    """Return the files of one try, and enough of their lines to stand beside the others'."""
    ledger = TaskLedger.named(project, name)
    loaded = ledger.load()
    found = task_page.change(ledger, loaded, loaded.base, loaded.commit).files
    opened = [file for file in found if not file.folded][:TRY_FILES]
    bodies = {file.number: rows.body(project, file, rows.Layout(), LINES_AT_ONCE) for file in opened}
    return found, bodies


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
    figures = monthly(project, span, index.summaries(project))
    return render(
        "metrics",
        span=span,
        earlier=f"{span.begins - timedelta(days=1):%Y-%m}",
        later=f"{span.ends:%Y-%m}" if span.ends <= datetime.now(UTC) else None,
        charts=charts.by_day(span, figures["days"]),
        **figures,
    )
