from gitloop.cli.base import Reply, define, opened
from gitloop.memory.handoff import handoff


@define("handoff")
def command() -> Reply:
    """Print what someone with no history needs in order to go on: the memory, open tasks and next commands."""
    text = handoff(opened())
    return Reply({"handoff": text}, [text.rstrip()])
