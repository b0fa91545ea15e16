"""Shipping landed work."""

from gitloop.base.errors import BadInput, Refused
from gitloop.base.programs import call
from gitloop.checks import rooms
from gitloop.core.records.task import Shipped
from gitloop.gate import ranges
from gitloop.gate.history import History
from gitloop.gate.push import refusal
from gitloop.landing.promote import run_missing
from gitloop.ledger import remotes, validation
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.sandbox.jobs import shell


def ship(project: Project, branch: str | None, command: str | None) -> tuple[str, int]:
    """Run the ship command on a branch's tip, in a clean checkout of it. Returns the commit and the exit status."""
    line = command or project.policy.ship
    branch = branch or project.policy.default_branch
    if not line:
        raise BadInput("policy has no ship command", "git loop policy set ship './deploy.sh'")
    validation.require_no_secret(project, line, "command")
    tip = project.branch_tip(branch)
    history = History(project, strict=True)
    # The tip itself is always judged, even once a remote has it.
    known: list[str] = []
    for remote in remotes.remote_tips(project):
        known += project.store.commit(tip).parents if project.store.contains(remote, tip) else [remote]
    judged = ranges.judge(history, tip, known, branch)
    if judged.uncovered:
        raise refusal(history, branch, branch, judged, branch)
    proofs = [*judged.proofs, *history.hinted(history.commit(tip))]
    if not proofs or not judged.checked:
        raise Refused(f"{tip[:7]}, the tip of {branch}, is not a landed and checked commit", "git loop land")
    if any(check.when for check in project.policy.checks.values()):
        # A push answers only for its own commits. A check that they do not bear on may be red from earlier ones.
        whole = ranges.judge(history, tip, ())
        run_missing(history, branch, tip, whole._replace(covers=judged.covers))
    for proof in {proof for proof in proofs if proof.override}:
        project.say(f"{proof.task} has an override: {proof.override}")
    ledger = TaskLedger(project, proofs[0].task)
    # Unconfined, since it is the owner's command and needs their credentials.
    with rooms.take(project, "shipping") as room:
        room.prepare(tip, "shipping")
        script = f"exec >&2; ( {project.policy.setup or ':'}\n) && ( {line}\n)"
        try:
            status = call(shell(script), cwd=room.path, env={"SHIP_SHA": tip}, attached=True).returncode
        finally:
            room.prepare(tip, "shipping")  # It may have left a credential, where checks could read it.
    ledger.append(Shipped(tip=tip, command=line, status=status))
    return tip, status
