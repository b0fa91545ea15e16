import click

from gitloop.base.errors import BadInput
from gitloop.cli import options
from gitloop.cli.base import Family, Reply, opened, read_text
from gitloop.ledger.project import Project


@click.group("policy", cls=Family)
def command() -> None:
    """Show or change the signed policy."""


@command.command("show")
def show() -> Reply:
    """Print the policy and its root of trust."""
    trust = opened().trust
    data = {"root": trust.root, "commit": trust.tip, **trust.policy.model_dump()}
    return Reply(data, [[(f"# root {trust.root}\n# this policy {trust.tip}", "dim")], trust.text().rstrip()])


@command.command("set")
@click.argument("setting")
@click.argument("values", nargs=-1)
@click.option("--add", is_flag=True, help="Add to a list instead of replacing it.")
@click.option("--unset", is_flag=True, help="Remove the setting.")
def set_(setting: str, values: tuple[str, ...], add: bool, unset: bool) -> Reply:
    """Change one setting, such as checks.test, protect or limits.rounds."""
    from gitloop.team.policy import set_value

    if bool(values) == unset:
        raise BadInput("give a value, or --unset", f"git loop policy set {setting} VALUE")
    project = opened()
    return _signed(project, set_value(project, setting, values, add=add, unset=unset))


@command.command("edit")
@click.argument("file", required=False)
def edit(file: str | None) -> Reply:
    """Open the policy in git's editor, or take it from FILE, and sign it."""
    from gitloop.team import policy

    project = opened()
    changed = policy.change(project, read_text(file), "Edited") if file else policy.edit(project, read_text)
    return _signed(project, changed)


@command.command("tolerate")
@options.no_sandbox
def tolerate_(no_sandbox: bool) -> Reply:
    """Sign the names of the tests that fail on the default branch, so that only new failures count."""
    from gitloop.team.tolerate import tolerate

    project = opened(no_sandbox)
    names, changed = tolerate(project)
    signed = _signed(project, changed)
    lines = [f"Tolerated in {check}: {test}" for check, tests in names.items() for test in tests]
    return Reply({**signed.data, "tolerated": names}, [*(lines or ["No test fails."]), *signed.lines])


def _signed(project: Project, changed: bool) -> Reply:
    tip = project.trust.tip
    return Reply({"changed": changed, "commit": tip}, [f"Signed policy {tip[:7]}." if changed else "Nothing changed."])
