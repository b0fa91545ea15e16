"""Running `git loop` as a fork of one that has already started. Hooks and workers still start the installed command."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

# A started interpreter has already acted on variables such as these.
_READ_AT_START = ("PYTHON", "LC_", "LD_", "TZ", "GIT_DIR", "GIT_CONFIG_GLOBAL")

_server = None


@contextmanager
def serving(env):
    """Within this, `run` has a server to ask. Any number of threads may ask at once."""
    global _server
    ours, theirs = socket.socketpair()
    argv = [sys.executable, "-m", "tests.support.fork_server"]
    with subprocess.Popen(argv, cwd=Path(__file__).parents[2], env=env, stdin=theirs), ours:
        theirs.close()
        _server = ours
        try:
            yield
        finally:
            _server = None


def can_run(env):
    fresh = os.environ.get("GIT_LOOP_FRESH") or any(name.startswith(_READ_AT_START) for name in env)
    return _server is not None and not fresh and env.get("LANG") == os.environ.get("LANG")


def run(argv, cwd, env, stdin, timeout, fault=None, at=None):
    """`fault` is "kill" or "full". It strikes `at` a step's number or text. The result lists the `steps` begun."""
    order = {"argv": argv, "cwd": str(cwd), "env": env, "timeout": timeout, "fault": fault, "at": at}
    with ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile("w+", errors="surrogateescape")) for _ in range(5)]
        for file, text in zip(files, (json.dumps(order, default=str), stdin), strict=False):
            file.write(text)
            file.seek(0)
        reading, writing = os.pipe()
        socket.send_fds(_server, [b"."], [writing, *(file.fileno() for file in files)])
        os.close(writing)
        with open(reading) as reply:
            status = int(reply.read())
        for file in files:
            file.seek(0)
        stdout, stderr, steps = (file.read() for file in files[2:])
    done = subprocess.CompletedProcess(argv, status, stdout, stderr)
    done.steps = steps.splitlines()
    return done
