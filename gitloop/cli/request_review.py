"""`accept --pr`: one command that fetches a pull request, checks it, shows it, signs and shares."""

from gitloop.base.errors import Refused
from gitloop.cli import render
from gitloop.cli.base import Reply, confirm, wants_json
from gitloop.cli.commands.audit import lines
from gitloop.cli.output import page
from gitloop.landing import pull_requests, request_task
from gitloop.ledger.local_state import LocalState
from gitloop.ledger.project import Project
from gitloop.review import decide, pack


def accept(
    project: Project, number: int, *, commit: str | None, allow_test_changes: bool, override: str | None, land: bool
) -> Reply:
    task, fetched = request_task.for_review(project, number)
    name = task.name
    was_shown = LocalState(project, name).shown is not None
    built = pack.build(project, name)
    if was_shown and built["since_last_audit"] is not None:
        built["diff"] = ""
    if not wants_json():
        page(list(lines(built))[:-1])
    ask = confirm()
    if ask and commit is None and task.state in ("verified", "needs-review"):
        also = ", with what it changes of its own checks" if built["test_changes"] else ""
        if not ask(f"Accept {task.commit[:7]}{also}?"):
            raise Refused("nothing was signed", f"git loop accept --pr {number}")
        allow_test_changes = True
    task = decide.accept(
        project, name, commit=commit or task.commit, allow_test_changes=allow_test_changes, override=override
    )
    name = request_task.publish(project, task, fetched)
    if land:
        pull_requests.merge(project, name, "squash")
    return render.about(project, name)
