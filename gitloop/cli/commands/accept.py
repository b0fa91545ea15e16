import click

from gitloop.base.errors import BadInput, LoopError, Refused
from gitloop.cli import options, render
from gitloop.cli.base import Reply, confirm, define, opened, wants_json
from gitloop.cli.output import page
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.review.decide import accept


@define("accept")
@click.argument("names", nargs=-1, metavar="[NAME...]")
@click.option(
    "--pr", type=options.COUNT, metavar="N", help="Fetch, check and show this pull request first; then share."
)
@click.option("--message", "-m", "paragraphs", multiple=True, help="The commit message, in place of the worker's.")
@click.option("--edit", "-e", is_flag=True, help="Change the commit message in your editor.")
@click.option("--commit", metavar="SHA", help="The checkpoint that you read. Any other is refused.")
@options.together(options.allow_test_changes, options.override)
@click.option("--land", is_flag=True, help="Then land it.")
@options.no_sandbox
def command(
    names: tuple[str, ...],
    pr: int | None,
    paragraphs: tuple[str, ...],
    edit: bool,
    commit: str | None,
    allow_test_changes: bool,
    override: str | None,
    land: bool,
    no_sandbox: bool,
) -> Reply:
    """Sign your acceptance of a task's checkpoint, evidence and commit message. Any later change voids it."""
    project = opened(no_sandbox)
    if bool(names) == bool(pr):
        raise BadInput("name the tasks to accept, or give --pr", "git loop accept NAME")
    if pr:
        if paragraphs or edit:
            raise BadInput("the forge writes the message of a pull request's merge", f"git loop accept --pr {pr}")
        return _accept_request(
            project, pr, commit=commit, allow_test_changes=allow_test_changes, override=override, land=land
        )
    chosen = list(dict.fromkeys(names))
    if len(chosen) > 1 and (paragraphs or commit is not None or override is not None):
        raise BadInput("-m, --commit and --override are for one task at a time", f"git loop accept {chosen[0]} ...")
    # A mistyped name stops the command before anything is signed.
    ledgers = [TaskLedger.named(project, name) for name in chosen]
    accepted: list[str] = []
    errors: list[LoopError] = []
    for ledger in ledgers:
        message, read = "\n\n".join(paragraphs) if paragraphs else None, commit
        try:
            if edit:
                read = commit or ledger.local.shown or ledger.load().commit
                message = _edited(project, ledger, message)
            accept(
                project,
                ledger.name,
                commit=read,
                allow_test_changes=allow_test_changes,
                override=override,
                message=message,
            )
            accepted.append(ledger.name)
        except LoopError as error:
            errors.append(error)
    if not accepted:
        return Reply({}, errors=errors)
    if land:
        from gitloop.landing.land import land as land_tasks

        errors += dict.fromkeys(land_tasks(project, accepted).refused.values())
    return render.about_all(project, chosen, errors, must_pass=False)


def _edited(project: Project, ledger: TaskLedger, given: str | None) -> str:
    from gitloop.git.editor import edit_text
    from gitloop.review import message

    task = ledger.load()
    draft = message.to_sign(project.store, task, given or message.of(project.store, task))
    advice = f"Write the commit message of {task.name} above that line. An empty one accepts nothing."
    return edit_text(project, draft, advice, f"git loop accept {task.name} -m MESSAGE")


def _accept_request(
    project: Project, number: int, *, commit: str | None, allow_test_changes: bool, override: str | None, land: bool
) -> Reply:
    """Fetch a pull request, check it, show it, sign and share."""
    from gitloop.cli.commands.audit import lines
    from gitloop.landing import pull_requests, request_task
    from gitloop.review import pack

    task, fetched = request_task.for_review(project, number)
    name = task.name
    was_shown = TaskLedger(project, name).local.shown is not None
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
    task = accept(project, name, commit=commit or task.commit, allow_test_changes=allow_test_changes, override=override)
    name = request_task.publish(project, task, fetched)
    if land or (fetched.request.state == "merged" and task.state == "accepted"):
        pull_requests.merge(project, name, "squash")
    return render.about(project, name)
