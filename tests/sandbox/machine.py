"""A made-up user's machine in a temporary folder, and the ways to run a job on it."""

import functools
import os
import pickle
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import gitloop
from gitloop.sandbox.jobs import Confinement, Job, shell

BARE = "landlock-bare"
SANDBOXES = ("bubblewrap", "landlock", BARE)
NOBODY = 65534


def succeeds(*argv, **options):
    try:
        return subprocess.run(argv, capture_output=True, cwd="/", **options).returncode == 0
    except OSError:
        return False


def identity(demoted):
    return {"user": NOBODY, "group": NOBODY, "extra_groups": []} if demoted else {}


@functools.cache
def python(demoted):
    check = "import sys; assert sys.version_info >= (3, 11)"
    usable = (one for one in (sys.executable, "/usr/bin/python3") if succeeds(one, "-c", check, **identity(demoted)))
    return next(usable, None)


@functools.cache
def missing(kind, demoted):
    """Why this kind of sandbox cannot be tried here. Not asked of the product, whose bug would then skip its tests."""
    who = identity(demoted)
    if not python(demoted):
        return "no Python that an ordinary user may run"
    if kind == "bubblewrap" and not succeeds(
        "bwrap", "--unshare-all", "--bind", "/", "/", "--proc", "/proc", "true", **who
    ):
        return "bubblewrap does not work here"
    landlock = "import ctypes, sys; assert sys.platform == 'linux' and ctypes.CDLL(None).syscall(444, 0, 0, 1) >= 6"
    if kind.startswith("landlock") and not succeeds(python(demoted), "-c", landlock, **who):
        return "no Landlock 6 or later here"
    if kind == "landlock" and not succeeds("unshare", "-Urnpf", "--mount-proc", "true", **who):
        return "no user namespaces here"
    return None


class Machine:
    def __init__(self, root: Path, kind: str, user: str = "") -> None:
        if user == "root" and os.getuid() != 0:
            pytest.skip("not running as root")
        self.demoted = user == "ordinary" and os.getuid() == 0
        if reason := missing(kind, self.demoted):
            pytest.skip(reason)
        self.root, self.kind = root, kind
        self.home, self.work, self.log = root / "home", root / "checkouts/task", root / "job.log"
        for folder in (self.home, self.work):
            folder.mkdir(parents=True)
        package = Path(gitloop.__file__).parent
        if self.demoted:
            package = shutil.copytree(package, root / "lib/gitloop")
        self.env = {"HOME": str(self.home), "PATH": "/usr/bin:/bin", "PYTHONPATH": str(package.parent)}
        if kind != "none":
            self.env["GIT_LOOP_SANDBOX"] = kind.removesuffix("-bare")

    def write(self, name, text=""):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def job(self, command, **limits):
        confinement = Confinement(**{"writable": (self.work,), "network": False, **limits})
        argv = shell(command) if isinstance(command, str) else command
        return Job(argv, self.work, self.log, 60, None if self.kind == "none" else confinement)

    def start(self, job, terminal=None):
        if self.demoted:
            subprocess.run(["chown", "-hR", f"{NOBODY}:{NOBODY}", self.root], check=True)
        driver = subprocess.Popen(
            [python(self.demoted), "-c", Path(__file__).with_name("driver.py").read_text()],
            cwd="/",
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
            **identity(self.demoted),
        )
        with driver.stdin:
            pickle.dump((job, self.kind != BARE, terminal), driver.stdin)
        return driver

    def run(self, job, terminal=None):
        with self.start(job, terminal) as driver:
            return pickle.load(driver.stdout)

    def output(self, command, **limits):
        outcome = self.run(self.job(command, **limits))
        assert outcome.ok, self.log.read_text()
        return self.log.read_text()


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
