"""What the hook shims call. It loads no argument parser, since git waits for it."""

import os
import sys

from gitloop.base.errors import BadInput, LoopError
from gitloop.cli.output import complain, say
from gitloop.worktrees.opening import open_project


def run(args: list[str]) -> int:
    try:
        project = open_project(say=say)
        match args:
            case ["pre-commit" | "pre-merge-commit"]:
                from gitloop.gate.commit import pre_commit

                pre_commit(project)
            case ["pre-push", remote, *url]:
                from gitloop.gate.push import pre_push

                pre_push(project, remote, next(iter(url), None), os.fsdecode(sys.stdin.buffer.read()).split("\n"))
            case ["post-rewrite", _]:
                from gitloop.landing.rewrites import after_rewrite

                after_rewrite(project, sys.stdin.read().splitlines())
            case ["pre-receive"]:
                from gitloop.gate.server import pre_receive

                pre_receive(project, os.fsdecode(sys.stdin.buffer.read()).split("\n"))
            case ["pre-commit-framework", "--trust", root]:
                from gitloop.gate.whole_history import prove_push

                prove_push(project, root, os.environ)
            case _:
                raise BadInput(
                    "only git runs this, through a hook",
                    "git loop init; or, in .pre-commit-config.yaml: args: [--trust, ROOT]",
                )
    except LoopError as error:
        complain(error)
        return error.status
    return 0
