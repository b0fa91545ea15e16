import time

import click

from gitloop.base.errors import Refused
from gitloop.base.text import is_name
from gitloop.cli import options, render
from gitloop.cli.base import Reply, define, opened
from gitloop.features.listing import feature_views
from gitloop.ledger import runs
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks.status import views
from gitloop.tasks.steer import wait


@define("wait")
@click.argument("names", nargs=-1, metavar="[NAME...]")
@click.option("--all", is_flag=True, expose_value=False, help="Every running task. This is the default.")
@click.option("--timeout", type=options.AMOUNT, metavar="SECONDS", help="Give up after this long.")
def command(names: tuple[str, ...], timeout: float | None) -> Reply:
    """Wait for running tasks and features. Exits 0 if all their tasks end verified or beyond."""
    project = opened()
    began = time.monotonic()
    tasks, features = _named(project, names) if names else _running(project)
    if not tasks and not features:
        return Reply({"tasks": []}, ["No task is running."])
    ended = wait(project, tasks, timeout)
    if features:
        from gitloop.features.ledger import FeatureLedger

        left = timeout and began + timeout - time.monotonic()
        ended &= runs.wait([FeatureLedger(project, name).run for name in features], left)
    reply = render.about_all(project, tasks, [] if ended else [Refused("still running", "git loop wait")])
    if not features:
        return reply
    from gitloop.cli import feature_text

    return feature_text.after_waiting(project, features, reply)


def _running(project: Project) -> tuple[list[str], list[str]]:
    """Return the names of the running tasks, and of the running features.

    A running feature stands for its tasks, most of which are yet to begin.
    """
    features = [feature for feature in feature_views(project) if feature["state"] == "running"]
    members = {node["task"] for feature in features for node in feature["nodes"]}
    tasks = [task["name"] for task in views(project, finished=False) if task["state"] in ("running", "stalled")]
    return [name for name in tasks if name not in members], [feature["name"] for feature in features]


def _named(project: Project, names: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """Split names into tasks and features.

    A feature's head is a task of the same name, and is meant unless the feature is running.
    """
    features = []
    for name in names:
        if is_name(name) and project.store.ref(f"refs/loop/features/{name}"):
            from gitloop.features.ledger import FeatureLedger

            if FeatureLedger(project, name).run.is_running or not TaskLedger(project, name).exists:
                features.append(name)
    return [name for name in names if name not in features], features
