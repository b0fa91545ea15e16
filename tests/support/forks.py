"""`git loop` imported once and forked for each call, with a fault at one of its durable steps if that is asked for.

Run as a program, it answers each line of JSON with one. A step is whatever changes the disk for good: a ref moves,
a file is renamed, linked, emptied or removed, or git writes.
"""

import errno
import gc
import itertools
import json
import os
import pkgutil
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from tests.support.repo import BIN, Home, Repo

FULL = os.strerror(errno.ENOSPC)


class Forked(Repo):
    """A repository whose `git loop` calls are forks. Hooks and workers still start the installed command."""

    def __init__(self, repo, server):
        super().__init__(repo.home, repo.path)
        self.origin, self.server = repo.origin, server

    def loop(self, *args, status=0, fault=None, at=None):
        """`fault` is "kill" or "full". It strikes `at` a step's number or text. The result lists the `steps` begun."""
        order = {"args": [*map(str, args)], "cwd": str(self.path), "env": self.home.env, "fault": fault, "at": at}
        print(json.dumps(order), file=self.server.stdin, flush=True)
        code, out, err, steps = json.loads(self.server.stdout.readline())
        done = subprocess.CompletedProcess(args, code, out, err)
        done.output, done.steps = out + err, steps.splitlines()
        assert status in (None, code), f"{args} exited {code}:\n{done.output}"
        assert code != 70 and "Traceback" not in err, done.output
        return done


@contextmanager
def fork_server(folder):
    argv, pipe = [sys.executable, "-m", __spec__.name], subprocess.PIPE
    root, env = Path(__file__).parents[2], Home(folder).env
    with subprocess.Popen(argv, cwd=root, env=env, stdin=pipe, stdout=pipe, text=True) as server:
        yield server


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

        from gitloop.repo.git import Git
        from gitloop.repo.store import Store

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


def _become(order, out, err, log):
    import pygit2

    from gitloop.cli import main

    sys.dont_write_bytecode = True  # Or a module's first import would count as a step.
    os.setsid()
    signal.alarm(200)
    for source, target in ((os.open(os.devnull, os.O_RDONLY), 0), (out, 1), (err, 2)):
        os.dup2(source, target)
    os.chdir(order["cwd"])
    os.environ.clear()
    os.environ.update(order["env"])
    # libgit2 looked for HOME when it was imported.
    pygit2.settings.search_path[pygit2.enums.ConfigLevel.GLOBAL] = order["env"]["HOME"]
    sys.argv = [str(BIN / "git-loop"), *order["args"]]
    if order["fault"]:
        Steps(order["fault"], order["at"], log).watch()
    try:
        main()
    except SystemExit as end:
        sys.stdout.flush()
        os._exit(end.code or 0)


def serve():
    from pydantic import BaseModel

    import gitloop

    for module in pkgutil.walk_packages(gitloop.__path__, "gitloop."):
        if module.name.startswith(("gitloop.workflows.", "gitloop.cli.", "gitloop.model.")):
            import_module(module.name)
    models = [BaseModel]
    for model in models:
        models += model.__subclasses__()
        if model.__module__.startswith("gitloop."):
            model.model_rebuild()
    gc.freeze()
    for line in sys.stdin:
        files = [tempfile.TemporaryFile("w+", errors="replace") for _ in range(3)]  # noqa: SIM115 - closed below
        if not (child := os.fork()):
            try:
                _become(json.loads(line), *(file.fileno() for file in files))
            finally:
                os._exit(70)
        answer = [os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])]
        for file in files:
            with file:
                file.seek(0)
                answer.append(file.read())
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    serve()
