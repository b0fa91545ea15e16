from gitloop.cli.base import Reply, define
from gitloop.sandbox import requests


@define("check")
def command() -> Reply:
    """Inside a job: ask for the verdict on the files as they stand."""
    reply = requests.ask()
    return Reply(reply, reply["lines"], 0 if reply["verdict"] == "verified" else 1)
