import click

from gitloop.cli import options, render
from gitloop.cli.base import Reply, define, opened
from gitloop.landing.adopt import commit


@define("commit")
@click.option("--message", "-m", "paragraphs", multiple=True, required=True, help="As for git commit.")
@click.option("--all", "-a", "everything", is_flag=True, help="Stage changes to tracked files first.")
@options.together(options.override, options.allow_test_changes, options.no_sandbox)
def command(
    paragraphs: tuple[str, ...], everything: bool, override: str | None, allow_test_changes: bool, no_sandbox: bool
) -> Reply:
    """Verify, accept and land what you have staged: `git commit` for a protected branch."""
    project = opened(no_sandbox)
    task = commit(
        project,
        "\n\n".join(paragraphs),
        everything=everything,
        override=override,
        allow_test_changes=allow_test_changes,
    )
    return render.about(project, task.name)
