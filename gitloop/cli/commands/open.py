import signal

import click

from gitloop.base.errors import BadInput
from gitloop.cli import options, render
from gitloop.cli.base import Reply, confirm, define, opened
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks import pairing
from gitloop.tasks.preflight import Permission


@define("open")
@options.name
@click.option("--shell", is_flag=True, help="Your own shell there, with the task's ports, and no sandbox.")
@click.option("--editor", is_flag=True, help="The worktree in git's editor.")
@click.option("--path", is_flag=True, help="Only print where the worktree is.")
@options.together(options.allow_external, options.no_sandbox)
def command(name: str, shell: bool, editor: bool, path: bool, allow_external: bool, no_sandbox: bool) -> Reply:
    """Go on with the worker's conversation yourself, in the agent's own client and the task's sandbox.

    When you leave, the work is checkpointed and checked.
    """
    if shell + editor + path > 1:
        raise BadInput("give one of --shell, --editor and --path", f"git loop open {name} --shell")
    project = opened(no_sandbox)
    ledger = TaskLedger.named(project, name)
    if path:
        folder = str(pairing.place(ledger))
        return Reply(render.about(project, name).data, [folder])
    if shell or editor:
        # Ctrl-C is for what runs there. A handler, unlike ignoring it, is not inherited.
        before = signal.signal(signal.SIGINT, lambda *_: None)
        has_edits = pairing.visit(ledger, in_editor=editor)
        signal.signal(signal.SIGINT, before)
        from gitloop.cli.commands.verify import verified

        return verified(project, name) if has_edits else render.about(project, name)
    from gitloop.cli.driving import interruptible
    from gitloop.tasks.prompt import setback

    agent = pairing.client_for(ledger, Permission(allow_external, confirm()))
    with interruptible() as stopping:
        task = pairing.pair(ledger, agent, stopping)
    logs = [setback(ledger, task)] if task.state == "verify-failed" else []
    return render.about(project, name, *logs, must_pass=task.state != "stopped")
