"""Sending, along with a plain `git push`, the records that prove it."""

import re
from collections.abc import Sequence

from gitloop.base.errors import LoopError, Refused
from gitloop.core.gate import Judgement
from gitloop.ledger import outgoing, policies
from gitloop.ledger.project import Project
from gitloop.ledger.remotes import Remote, names
from gitloop.ledger.tasks import TASKS, WORK


def send(project: Project, pushed_to: str, judged: Sequence[Judgement]) -> bool:
    """Send the records that prove a push. Return True if records came back, by which it must be judged again.

    They go only to a remote that already holds our ledger. No evidence goes, and of the checkpoints only accepted ones.
    """
    covers = {oid: cover for judgement in judged for oid, cover in judgement.covers.items() if cover}
    name = project.setting("loop.remote") or pushed_to
    if not covers or name not in names(project):
        return False
    remote = Remote(project, name)
    proven = [cover.proof for cover in covers.values() if cover.proof]
    refs = {policies.REF, *(prefix + proof.task for proof in proven for prefix in (TASKS, WORK))}
    known = remote.known(*refs)
    if policies.REF not in known:
        return False
    by_content = {
        WORK + cover.proof.task for oid, cover in covers.items() if cover.proof and oid not in cover.proof.signed
    }
    tips = {ref: outgoing.tip(project, ref, known.get(ref), for_proof=ref in by_content) for ref in refs}
    updates = {ref: tip for ref, tip in tips.items() if tip not in (None, known.get(ref))}
    if not updates or not _really_pushing():
        return False
    if remote.push(updates, known) is not None:
        from gitloop.team.sync import exchange

        # Another clone wrote to one of these ledgers, and what it wrote may be an objection.
        try:
            exchange(remote, refs)
        except LoopError as error:
            raise Refused(f"the records that prove this push could not be sent: {error.message}", error.hint) from error
        return True
    return False


def _really_pushing() -> bool:
    """Return True if the push is known not to be a dry run. git does not tell a hook, so we read its command line."""
    import psutil

    for process in psutil.Process().parents()[:5]:
        words = process.cmdline()
        if words and re.search(r"(^|[/\\])git(-push|\.exe)?$", words[0]) and ("push" in words or "-push" in words[0]):
            return not any(re.fullmatch(r"--dr.*|-[a-z46]*n[a-z46]*", word) for word in words)
    return False
