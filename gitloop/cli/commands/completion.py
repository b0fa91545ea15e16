import click

from gitloop.base.places import shipped
from gitloop.cli.base import Reply, define


@define("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def command(shell: str) -> Reply:
    """Print a script that completes commands, options and task names, after `git loop` too.

    \b
    ~/.bashrc                   eval "$(git loop completion bash)"
    ~/.zshrc, after compinit    eval "$(git loop completion zsh)"
    ~/.config/fish/config.fish  git loop completion fish | source
    """
    script = shipped(f"templates/completion/git-loop.{shell}").read_text()
    return Reply({"script": script}, [script.rstrip()])
