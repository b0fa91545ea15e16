from typing import Any, get_args

import click

from gitloop.base.errors import BadInput
from gitloop.cli.base import Family, Reply, opened, read_text
from gitloop.cli.options import COUNT, together
from gitloop.core.records.report import Proposal
from gitloop.ledger import index
from gitloop.memory import edit, handoff
from gitloop.memory.fold import SIZES, bullet
from gitloop.memory.ledger import MemoryLedger
from gitloop.memory.records import Page

_SHOWN = ("brief", "context", "rules", "lessons", "decisions", "failures", "progress")
_wording = together(
    click.argument("text"),
    click.option("--rule", is_flag=True, help="Make it a rule, which every agent is told in full."),
    click.option("--scope", multiple=True, metavar="GLOB", help="The paths that it is about, as in .gitignore."),
)


@click.group("memory", cls=Family)
def command() -> None:
    """Keep what workers should know of the project: a brief, the active context, lessons and rules."""


@command.command("show")
@click.argument("page", type=click.Choice(_SHOWN), required=False, metavar="[PAGE]")
@click.option("--limit", type=COUNT, default=20, metavar="N", help="Lines of each history; 20 by default.")
def show(page: str | None, limit: int) -> Reply:
    """Print the memory as Markdown, or one page: brief, context, rules, lessons, decisions, failures or progress."""
    project = opened()
    known = MemoryLedger(project).load()
    wanted = [page] if page else _SHOWN
    summaries = index.summaries(project) if page in (None, "decisions", "failures", "progress") else {}
    data: dict[str, Any] = {}
    texts: dict[str, str] = {}
    for name in wanted:
        match name:
            case "brief" | "context":
                data[name] = texts[name] = known.page(name)
            case "rules" | "lessons":
                approved = known.approved(name.removesuffix("s"))
                data[name] = [_fields(proposal) for proposal in approved]
                texts[name] = "\n".join(f"{bullet(proposal)} [{proposal.id}]" for proposal in approved)
            case "decisions" | "failures":
                gather = handoff.decisions if name == "decisions" else handoff.failures
                notes = gather(project, summaries, limit)
                data[name] = [note._asdict() for note in notes]
                texts[name] = handoff.log(notes)
            case _:
                data[name] = texts[name] = handoff.progress(summaries, limit)
    if page:
        return Reply(data, filter(None, texts.values()))
    return Reply(data, ["\n\n".join(f"# {name.capitalize()}\n\n{text or 'None.'}" for name, text in texts.items())])


@command.command("set")
@click.argument("page", type=click.Choice(get_args(Page)))
@click.argument("text", required=False)
@click.option("--file", metavar="FILE", help="Take the Markdown from FILE, or from stdin for -.")
@click.option("--clear", is_flag=True, help="Empty the page.")
def set_(page: Page, text: str | None, file: str | None, clear: bool) -> Reply:
    """Replace the brief (what the project is) or the context (what is going on now)."""
    if [text is not None, file is not None, clear].count(True) != 1:
        raise BadInput("give one of TEXT, --file and --clear", f"git loop memory set {page} --file FILE")
    text = read_text(file) if file is not None else text
    edit.write(opened(), page, text)
    too_long = len(text or "") > SIZES[page]
    cut = f" Workers are told its first {SIZES[page]:,} characters." if too_long else ""
    return Reply({"page": page}, [f"{'Cleared' if clear else 'Wrote'} the {page}.{cut}"])


@command.command("add")
@_wording
def add(text: str, rule: bool, scope: tuple[str, ...]) -> Reply:
    """As an owner, add a lesson or a rule."""
    project = opened()
    proposal = edit.draft(project, "rule" if rule else "lesson", text, scope)
    edit.add(project, proposal)
    return _done("Added", proposal)


@command.command("propose")
@_wording
def propose(text: str, rule: bool, scope: tuple[str, ...]) -> Reply:
    """Propose a lesson or a rule. No worker is told until an owner approves it."""
    project = opened()
    proposal = edit.draft(project, "rule" if rule else "lesson", text, scope)
    edit.propose(project, proposal)
    return _done("Proposed", proposal, f"next, for an owner: git loop memory approve {proposal.id}")


@command.command("proposals")
def proposals() -> Reply:
    """List the lessons and rules that workers and teammates proposed, and no owner has ruled on."""
    project = opened()
    waiting = handoff.pending(project, index.summaries(project), MemoryLedger(project).load())
    lines = [
        f"{proposal.id}  {proposal.kind} from {source}\n{bullet(proposal)}" for proposal, source in waiting.items()
    ]
    return Reply(
        {"proposals": [_fields(proposal) | {"source": source} for proposal, source in waiting.items()]},
        [*lines, "next: git loop memory approve ID, or git loop memory drop ID" if lines else "Nothing is proposed."],
    )


@command.command("approve")
@click.argument("wanted", metavar="ID")
def approve(wanted: str) -> Reply:
    """As an owner, let a proposal take effect."""
    return _done("Approved", edit.approve(opened(), wanted))


@command.command("drop")
@click.argument("wanted", metavar="ID")
@click.argument("reason", default="", metavar="[REASON]")
def drop(wanted: str, reason: str) -> Reply:
    """As an owner, turn down a proposal, or retire a lesson or a rule."""
    return _done("Dropped", edit.drop(opened(), wanted, reason))


def _fields(proposal: Proposal) -> dict[str, Any]:
    return {"id": proposal.id, **proposal.model_dump()}


def _done(verb: str, proposal: Proposal, *more: str) -> Reply:
    return Reply(_fields(proposal), [f"{verb} {proposal.kind} {proposal.id}:", bullet(proposal), *more])
