"""An owner's word that commits made without the tool may stand."""

from gitloop.base.errors import BadInput
from gitloop.base.text import counted, one_line
from gitloop.core.trust import ACKNOWLEDGED
from gitloop.gate import ranges
from gitloop.gate.history import History
from gitloop.ledger import policies
from gitloop.ledger.project import Project
from gitloop.team import policy


def acknowledge(project: Project, span: str, reason: str) -> list[str]:
    """Let the commits of `span`, which is A..B or one commit, stand. Return those of them that nothing covered."""
    start, dots, end = span.partition("..")
    if end.startswith("."):
        raise BadInput("a range has two dots", f"git loop acknowledge {start}..{end[1:]}")
    history = History(project, strict=False)
    trust = project.trust
    newest = (end or "HEAD") if dots else span
    tip = ranges.resolve(project, newest)
    known = [ranges.resolve(project, start or "HEAD")] if dots else history.commit(tip).parents
    judged = ranges.judge(history, tip, known, ranges.branch_of(history, newest))
    if not judged.covers:
        raise BadInput(
            f"{one_line(span)} holds no commit that a gate judges", "git pull; the older end comes first: A..B"
        )
    if judged.uncovered:
        listed = {ACKNOWLEDGED: policies.lines([*trust.acknowledged, *judged.uncovered])}
        message = f"Acknowledge {counted(len(judged.uncovered), 'commit')}"
        if reason:
            message += f": {one_line(reason)}"
        policy.change(project, trust.text(), message, listed)
    return judged.uncovered
