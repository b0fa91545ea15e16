"""What the hook shims call. It loads no argument parser, since git waits for it."""

import os
import sys

from gitloop.cli.output import complain, say
from gitloop.model.errors import BadInput, LoopError
from gitloop.repo.project import Project


def run(args: list[str]) -> int:
    try:
        project = Project(say=say)
        match args:
            case ["pre-commit" | "pre-merge-commit"]:
                from gitloop.workflows.commit_gate import pre_commit

                pre_commit(project)
            case ["pre-push", remote, *_]:
                from gitloop.workflows.gate import pre_push

                pre_push(project, remote, os.fsdecode(sys.stdin.buffer.read()).split("\n"))
            case _:
                raise BadInput("only git runs this, through our hooks", "git loop init")
    except LoopError as error:
        complain(error)
        return error.status
    return 0
