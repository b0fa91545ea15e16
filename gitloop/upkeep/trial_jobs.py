"""The real jobs that `doctor` runs in the sandbox, to see what works there on this machine."""

import os
import socket
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from gitloop.agents import catalog
from gitloop.agents.client import Client
from gitloop.agents.turn import Request
from gitloop.base.errors import LoopError
from gitloop.base.files import replace
from gitloop.base.text import listing, one_line
from gitloop.checks.job_settings import JobSettings
from gitloop.git.program import Git
from gitloop.ledger.project import Project
from gitloop.sandbox import backends, causes, supervise
from gitloop.sandbox.jobs import Confinement, Job, shell
from gitloop.upkeep.finding import Finding
from gitloop.worktrees import scratch_git

# Python for each. The first three are what nearly every project needs.
_FACILITIES = {
    "temporary files": "subprocess.run(['sh', '-c', 'echo > \"$(mktemp)\"'], check=True)",
    "loopback": "s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname(), 5)",
    "a listed port": "socket.create_connection(('127.0.0.1', int(sys.argv[1])), 5)",
    "Unix sockets": "socket.create_server(os.environ['TMPDIR'] + '/socket', family=socket.AF_UNIX)",
    "terminals": "os.openpty()",
    "semaphores": "import multiprocessing; multiprocessing.Lock()",
}
_ESSENTIAL = tuple(_FACILITIES)[:3]
_PROGRAM = """import os, socket, subprocess, sys
for name, line in {!r}.items():
    try:
        exec(line)
        print("works:", name)
    except Exception as error:
        print("fails:", name + ":", error)
"""


def facilities() -> Iterator[Finding]:
    python = os.path.realpath(sys.executable)
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        readable = (Path(python), Path(sys.base_prefix))
        confinement = Confinement(writable=(), network=False, hosts=(f"localhost:{port}",), readable=readable)
        argv = (python, "-I", "-S", "-c", _PROGRAM.format(_FACILITIES), str(port))
        _, said = _run(Job(argv, Path("/"), Path(folder, "log"), 60, confinement))
    lines = said.splitlines()
    working = [name for name in _FACILITIES if f"works: {name}" in lines]
    if working:
        yield Finding("sandbox", "ok", f"a job can use {listing(working, 10)}")
    for name in (name for name in _FACILITIES if name not in working):
        why = next((line.split(": ", 2)[2] for line in lines if line.startswith(f"fails: {name}: ")), said)
        cure = backends.cure()
        if name == "semaphores":
            cure += "; or share the host's: git config --add loop.writable /dev/shm"
        what = f"a job cannot use {name}: {one_line(why, 200)}"
        yield Finding("sandbox", "problem" if name in _ESSENTIAL else "note", what, cure)


def agents(names: list[str], config: catalog.Config) -> Iterator[Finding]:
    """Ask each client for its version, with all that a round would let it read, and no network."""
    if backends.backend() is None:
        return
    for name in names:
        agent = catalog.find(name, config)
        if not isinstance(agent, Client):
            continue
        with tempfile.TemporaryDirectory() as folder:
            state = Path(folder).resolve()
            confinement = Confinement(writable=(state,), network=False, readable=tuple(agent.needs()))
            request = Request("", cwd=state, log=state / "log", state=state, timeout=60, confinement=confinement)
            agent.home(request).ours.mkdir(parents=True)
            job = Job(
                (*agent.program, "--version"), state, request.log, 60, confinement, env=agent.environment(request)
            )
            worked, said = _run(job)
        if worked:
            version = one_line(said.rpartition("\n")[2])
            yield Finding("agents", "ok", f"{name} starts in the sandbox: {version}")
        else:
            cure = causes.likely(said, confinement) or f"git config --add loop.agent.{name}.state FOLDER_THAT_IT_NEEDS"
            yield Finding("agents", "problem", f"{name} does not start in the sandbox: {one_line(said, 300)}", cure)


def git(project: Project) -> Iterator[Finding]:
    """Run git on this repository in the sandbox, as a check would."""
    tip = project.store.ref(f"refs/heads/{project.policy.default_branch}")
    if tip is None or backends.backend() is None:
        return
    settings = JobSettings.without_task(project, "doctor")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve() / "checkout"
        replace(folder / ".git", b"")
        empty = Git(folder.with_name("git"), folder)
        with scratch_git.lent(project, empty, settings.branch, tip, settings.confinement(folder, tip)) as confinement:
            line = "git log -1 --format=%H && git -c user.name=a -c user.email=a@b commit -qn --allow-empty -m trial"
            worked, said = _run(Job(shell(line), folder, folder.with_name("log"), 60, confinement))
    if worked:
        yield Finding("sandbox", "ok", "a job can use git")
    else:
        cure = causes.likely(said, confinement) or "move the setting that git names out of a hidden file"
        yield Finding("sandbox", "problem", f"a job cannot use git: {one_line(said, 300)}", cure)


def _run(job: Job) -> tuple[bool, str]:
    try:
        return supervise.run(job).ok, job.log.read_text(errors="replace").strip()
    except LoopError as error:
        return False, error.message
