import shlex

import click

from gitloop.base.errors import BadInput
from gitloop.base.text import one_line, required
from gitloop.cli import options, render
from gitloop.cli.base import Reply, define, opened
from gitloop.git.editor import require_editor
from gitloop.landing.commit import Request, commit


@define("commit")
@click.argument("paths", nargs=-1, metavar="[PATH...]")
@click.option("--message", "-m", "paragraphs", multiple=True, help="The message. Without one, your editor opens.")
@click.option("--file", "-F", metavar="FILE", help="Take the message from this file, or from stdin with -.")
@click.option("--edit/--no-edit", "-e", default=None, help="Open the editor, or keep the message as it is.")
@click.option("--all", "-a", "everything", is_flag=True, help="Stage changes to tracked files first.")
@click.option("--amend", is_flag=True, help="Replace the last commit, if it is not pushed.")
@click.option("--signoff", "-s", is_flag=True, help="Add your Signed-off-by line.")
@click.option("--author", metavar="WHO", help="As for git commit.")
@click.option("--quiet", "-q", is_flag=True, help="Print nothing unless it fails.")
@options.together(options.override, options.allow_test_changes, options.no_sandbox)
def command(
    paths: tuple[str, ...],
    paragraphs: tuple[str, ...],
    file: str | None,
    edit: bool | None,
    everything: bool,
    amend: bool,
    signoff: bool,
    author: str | None,
    quiet: bool,
    override: str | None,
    allow_test_changes: bool,
    no_sandbox: bool,
) -> Reply:
    """Verify, accept and land what you have staged, or the paths that you name: `git commit` for a protected branch."""
    project = opened(no_sandbox)
    if everything and paths:
        raise BadInput("name the paths to commit, or give -a", "git loop commit -a -m MESSAGE")
    for_git = []
    if paragraphs:
        message = required("\n\n".join(paragraphs), "message", 'git loop commit -m "What this changes"')
        for_git.append(f"--message={message}")
    for_git += [f"--{name}={value}" for name, value in options.given(file=file, author=author).items()]
    if signoff:
        for_git.append("--signoff")
    if edit is not None:
        for_git.append("--edit" if edit else "--no-edit")
    if edit or (edit is None and not paragraphs and file is None):
        flags = [flag for flag, is_given in (("-a", everything), ("--amend", amend)) if is_given]
        require_editor(shlex.join(["git", "loop", "commit", *flags, "-m", "MESSAGE", *paths]))

    say = project.say
    unsaid: list[str] = []
    if quiet:
        project.say = unsaid.append
    request = Request(
        options=for_git,
        paths=paths,
        everything=everything,
        amend=amend,
        override=override,
        allow_test_changes=allow_test_changes,
    )
    try:
        task = commit(project, request)
    except BaseException:
        for line in unsaid:
            say(line)
        raise
    if task:
        reply = render.about(project, task.name)
    else:
        head = project.store.commit(project.here.run("rev-parse", "HEAD").strip())
        reply = Reply({"reworded_as": head.oid}, [f"Reworded as {head.oid[:7]}: {one_line(head.message)}"])
    return reply._replace(lines=[]) if quiet else reply
