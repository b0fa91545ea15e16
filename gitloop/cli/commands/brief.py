from gitloop.base.places import shipped
from gitloop.cli.base import Reply, define


@define("brief")
def command() -> Reply:
    """Print the template for `start --brief`."""
    text = shipped("templates/brief.md").read_text()
    return Reply({"template": text}, [text.rstrip()])
