"""`git loop` imported once and forked for each call, with a fault at one of its durable steps if that is asked for.

Run as a program, it serves the socket that is its stdin; forks.py is the other end. A step is whatever changes the
disk for good: a ref moves, a file is renamed, linked, emptied or removed, or git writes.
"""

import errno
import gc
import itertools
import json
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from importlib import import_module
from pathlib import Path

FULL = os.strerror(errno.ENOSPC)


class Steps:
    """Counts steps. A kill comes just before one; a full disk fails that write and all that follow."""

    def __init__(self, fault, at, log):
        self.fault, self.at, self.log = fault, at, log
        self.pid, self.numbers, self.full, self.lock = os.getpid(), itertools.count(), False, threading.Lock()

    def step(self, what, *, needs_space=True, begin=lambda: None):
        if os.getpid() != self.pid:
            return
        with self.lock:
            os.write(self.log, f"{what}\n".encode(errors="replace"))
            if self.at in (next(self.numbers), what):
                begin()
                if self.fault == "kill":
                    os.killpg(0, signal.SIGKILL)
                self.full = True
        if needs_space:
            self.write()

    def write(self):
        if self.full:
            raise OSError(errno.ENOSPC, FULL)

    def audit(self, event, args):
        if event in ("os.rename", "os.link"):
            self.step(f"write {args[1]}")
        elif event == "shutil.rmtree" or (event == "os.remove" and args[1] == -1 and os.path.lexists(args[0])):
            self.step(f"remove {args[0]}", needs_space=False)
        elif event == "open" and args[2] & os.O_TRUNC and not (isinstance(args[0], int) or os.path.isdir(args[0])):
            # Written in place, so the fault finds it empty.
            self.step(f"empty {args[0]}", begin=lambda: _empty(args[0]))

    def watch(self):
        import pygit2

        from gitloop.git.program import Git
        from gitloop.git.store import Store

        def before(owner, name, action):
            real = getattr(owner, name)
            setattr(owner, name, lambda *args, **rest: action(*args, **rest) or real(*args, **rest))

        def git(_, *args, finish=False, **rest):
            try:
                if finish or {"push", "fetch"} & set(args):
                    self.step(" ".join(["git", *args])[:200].replace("\n", " "))
            except OSError:
                return subprocess.CompletedProcess(args, 128, b"", f"fatal: {FULL}".encode())

        before(Git, "call", git)
        before(Store, "swap", lambda _, name, old, new: self.step(f"move {name}"))
        before(Store, "write", lambda *args: self.write())
        before(pygit2.Repository, "add_worktree", lambda _, name, *rest: self.step(f"add worktree {name}"))
        sys.addaudithook(self.audit)


def _empty(path):
    Path(path).touch()
    os.truncate(path, 0)


def _become(order, stdin, stdout, stderr, log):
    import pygit2
    from pygit2.enums import ConfigLevel

    from gitloop.cli import main

    sys.dont_write_bytecode = True  # Or a module's first import would count as a step.
    os.setsid()
    signal.alarm(order["timeout"])
    for target, source in enumerate((stdin, stdout, stderr)):
        os.dup2(source, target)
    os.chdir(order["cwd"])
    os.environ.clear()
    os.environ.update(order["env"])
    tempfile.tempdir = None
    # libgit2 looked for these when it was imported.
    home = os.environ["HOME"]
    pygit2.settings.search_path[ConfigLevel.GLOBAL] = home
    pygit2.settings.search_path[ConfigLevel.XDG] = os.environ.get("XDG_CONFIG_HOME", f"{home}/.config") + "/git"
    sys.argv = order["argv"]
    if order["fault"]:
        Steps(order["fault"], order["at"], log).watch()
    try:
        main()
    except SystemExit as end:
        sys.stdout.flush()
        os._exit(end.code or 0)


def _answer(reply, order_file, *streams):
    """Run one command in a child, and write its exit status to `reply`."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if not (child := os.fork()):
        os.close(reply)
        with open(order_file) as file:
            order = json.load(file)
        _become(order, *streams)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    os.write(reply, str(status).encode())


def _preload():
    from pydantic import BaseModel

    import gitloop

    # These need an extra, another system or a process of their own.
    apart = ("gitloop.web", "gitloop.mcp", "gitloop.__main__", "gitloop.base.windows", "gitloop.sandbox.windows_job")
    for module in pkgutil.walk_packages(gitloop.__path__, "gitloop."):
        if not module.name.startswith(apart):
            import_module(module.name)
    for library in ("pathspec", "platformdirs", "psutil", "concurrent.futures.thread", "rich.console"):
        import_module(library)
    models = [BaseModel]
    for model in models:
        models += model.__subclasses__()
        if model.__module__.startswith("gitloop."):
            model.model_rebuild()
    gc.freeze()


def serve():
    _preload()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    calls = socket.socket(fileno=os.dup(0))
    while descriptors := socket.recv_fds(calls, 1, 6)[1]:
        if not os.fork():
            try:
                calls.close()
                _answer(*descriptors)
            finally:
                os._exit(70)
        for descriptor in descriptors:
            os.close(descriptor)


if __name__ == "__main__":
    serve()
