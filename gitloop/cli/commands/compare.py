from collections import Counter
from collections.abc import Iterator

import click

from gitloop.base.text import listing
from gitloop.cli import options, render
from gitloop.cli.base import Reply, confirm, define, opened
from gitloop.cli.output import Line
from gitloop.tasks.preflight import Permission
from gitloop.tries.compare import Comparison, Try, compare, opinion

_HEADINGS = ("", "Try", "Worker", "State", "Others' tests", "Tested", "Flags", "Lines", "Cost")
_REMARKS = {
    "failed": "fails the new tests of",
    "did-not-load": "cannot load the new tests of",
    "not-run": "was not judged, for want of time or of a finished run, by the new tests of",
}


@define("compare")
@options.name
@click.option("--auditor", metavar="AGENT", help="Add this agent's opinion of them, side by side.")
@options.together(options.allow_external, options.no_sandbox)
def command(name: str, auditor: str | None, allow_external: bool, no_sandbox: bool) -> Reply:
    """Rank several tries at one goal, best first. It runs each one's new tests on the others."""
    project = opened(no_sandbox)
    comparison = compare(project, name)
    said = opinion(project, comparison, auditor, Permission(allow_external, confirm())) if auditor else None
    lines = list(_table(comparison))
    if said:
        lines += ["", [(f"{auditor} says:", "bold")], *(f"  {line}" for line in said.splitlines())]
    best = comparison.tries[0]
    if best["state"] not in ("landed", "cancelled"):
        then = (
            f"git loop audit {best['name']}" if best["state"] in ("verified", "needs-review") else best["next_command"]
        )
        lines.append([("next: ", "dim"), (then, "")])
    return Reply({"name": comparison.name, "tries": comparison.tries, "opinion": said}, lines)


def _table(comparison: Comparison) -> Iterator[Line]:
    rows = [_HEADINGS, *map(_cells, comparison.tries)]
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    headings, *padded = ([*map(str.ljust, row[:-1], widths), row[-1]] for row in rows)
    yield [("".join(headings), "dim")]
    for one, cells in zip(comparison.tries, padded, strict=True):
        styles = {"Try": "bold", "State": render.style(one["state"])}
        yield [(cell, styles.get(heading, "")) for heading, cell in zip(_HEADINGS, cells, strict=True)]
    for one in comparison.tries:
        for outcome, words in _REMARKS.items():
            if authors := [author for author, found in one["others_tests"].items() if found == outcome]:
                yield f"{one['name']} {words} {listing(authors)}"


def _cells(one: Try) -> tuple[str, ...]:
    outcomes = Counter(one["others_tests"].values())
    judged = outcomes["passed"] + outcomes["failed"]
    tokens = f"{one['tokens']:,} tokens" if one["tokens"] else "-"
    return (
        str(one["rank"]),
        one["name"],
        one["agent"] or "-",
        one["state"],
        f"passes {outcomes['passed']} of {judged}" if judged else "-",
        one["tested"] or "-",
        str(len(one["flags"])),
        str(one["lines"]),
        f"${one['cost']:,.2f}" if one["cost"] >= 0.01 else tokens,
    )
