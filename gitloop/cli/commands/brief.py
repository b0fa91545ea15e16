from gitloop.cli.base import Reply, define
from gitloop.process.places import shipped


@define("brief", "Work")
def command() -> Reply:
    """Print the template for `start --brief`."""
    text = shipped("templates/brief.md").read_text()
    return Reply({"template": text}, [text.rstrip()])
