import click

from gitloop.base.text import counted
from gitloop.cli.base import Reply, define, opened
from gitloop.landing import forge_merges, request_feedback
from gitloop.ledger.remotes import Remote
from gitloop.team.sync import sync


@define("sync")
@click.argument("remote", required=False)
@click.option("--branch", is_flag=True, help="Carry the records on the branch loop-records, from now on.")
@click.option("--replace", is_flag=True, help="Overwrite the remote's policy, or its root, with this clone's.")
def command(remote: str | None, branch: bool, replace: bool) -> Reply:
    """Fetch, verify, join and push the records, with their checkpoints and redacted evidence.

    It also notices accepted work that a forge has merged, and marks those tasks landed. New reviews and failures on
    a worker's pull request become its feedback.
    """
    project = opened()
    other = Remote(project, remote)
    proposed = request_feedback.with_requests(project)

    def hear_the_forge() -> None:
        forge_merges.notice(project)
        request_feedback.bring(project, proposed)

    outcome = sync(other, on_branch=branch, replace=replace, between=hear_the_forge)
    request_feedback.update_drafts(project, proposed)
    data = {
        "remote": other.name,
        "received": sorted(outcome.received),
        "sent": sorted(outcome.sent),
        "remarks": outcome.remarks,
    }
    total = f"{other.name}: received {counted(len(outcome.received), 'ledger')}, sent {len(outcome.sent)}"
    return Reply(data, [*outcome.remarks, total], errors=list(outcome.errors.values()))
