import sys

import click

from gitloop.base.errors import LoopError
from gitloop.base.text import counted, listing
from gitloop.cli import board, options, output, render
from gitloop.cli.base import Reply, define, opened, wants_json
from gitloop.cli.commands.audit import lines
from gitloop.ledger.project import Project
from gitloop.review import decide, pack
from gitloop.tasks import status

_ANSWERS = ("accept", "land", "rework", "diff", "skip", "quit")
_QUESTION = "[a]ccept, accept and [l]and, [r]ework, [d]iff again, [s]kip, [q]uit"


@define("review")
@click.argument("names", nargs=-1, metavar="[NAME...]")
@options.no_sandbox
def command(names: tuple[str, ...], no_sandbox: bool) -> Reply:
    """Go through the tasks that wait for a decision: read each, then accept it, send it back or skip it.

    A decision is about the checkpoint that was shown. Off a terminal, it only lists them.
    """
    project = opened(no_sandbox)
    queue = status.to_decide(project, names)
    if not queue:
        return Reply({"tasks": []}, ["No task waits for a decision: git loop status"])
    if wants_json() or not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        return Reply({"tasks": queue}, board.board(queue))
    statuses = []
    left = [task["name"] for task in queue]
    for number, task in enumerate(queue, 1):
        try:
            answer = _review(project, task["name"], f"{number} of {len(queue)}")
        except click.Abort:
            output.write("")
            break
        except LoopError as error:
            output.complain(error)
            statuses.append(error.status)
            continue
        if answer == "quit":
            break
        if answer != "skip":
            left.remove(task["name"])
            output.page(render.summary(status.view(project, task["name"])))
    closing = f"\nDecided on {counted(len(queue) - len(left), 'task')}."
    if left:
        closing += f" Left: {listing(left)}"
    return Reply({}, [closing], max(statuses, default=0))


def _review(project: Project, name: str, place: str) -> str:
    """Show one task, ask until there is an answer, carry it out, and return it."""
    shown = pack.build(project, name)
    commit = shown["commit"] or shown["base"]
    # The pack ends in the command that accepts it, which the question replaces.
    output.page([[(f"\n[{place}]", "dim")], *list(lines(shown))[:-1]])
    while True:
        output.write([(f"\n[{place}] ", "dim"), (f"{name} at {commit[:7]}", "bold")])
        typed = click.prompt(_QUESTION, "s", show_default=False, prompt_suffix="? ").strip().lower()
        answer = next((word for word in _ANSWERS if typed and word.startswith(typed)), None)
        if answer == "diff":
            output.page(render.patch(shown["diff"]))
        elif answer in ("skip", "quit"):
            return answer
        elif answer == "rework" and (reason := click.prompt("What must change", "", show_default=False).strip()):
            decide.object_to(project, name, "REWORK", reason, commit)
            return answer
        elif answer in ("accept", "land") and _means_it(shown):
            decide.accept(project, name, commit=commit, allow_test_changes=bool(shown["test_changes"]))
            if answer == "land":
                from gitloop.landing.land import land_one

                land_one(project, name)
            return answer


def _means_it(shown: pack.Pack) -> bool:
    """Return True unless the task changes its tests and the user, once shown that, declines."""
    for change in shown["test_changes"]:
        output.write([(f"  {change}", "yellow")])
    return not shown["test_changes"] or click.confirm("It changes what it is judged by. Accept that")
