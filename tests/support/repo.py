"""Real repositories under a throw-away HOME, driven through the real command."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from tests.support import forks

BIN = Path(sys.executable).parent
# A worker and a check for the project that `Home.project` makes.
FIX = "echo fixed > src/app.txt"
CHECK = "grep -q fixed src/app.txt"
_INHERITED = ("LANG", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "PIP_CERT", "GIT_LOOP_SANDBOX")


class Home:
    """One person's machine: their HOME, git identity and keys."""

    def __init__(self, path, person="dev"):
        self.path, self.email = Path(path), f"{person}@example.com"
        self.path.mkdir(parents=True, exist_ok=True)
        (self.path / ".gitconfig").write_text(
            f"[user]\nname = {person}\nemail = {self.email}\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n"
        )
        # Whether each `git loop` is a new process, started by git.
        self.fresh = False
        self.env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        # It marks this person's processes, jobs too, which have a HOME of their own.
        self.env["STORY_HOME"] = str(self.path)
        # No agent CLI that the machine happens to have may be found.
        self.env |= {"HOME": str(self.path), "PATH": f"{BIN}:{_system_path()}", "GIT_CONFIG_NOSYSTEM": "1"}

    def repo(self, name, *options):
        repo = Repo(self, self.path / name)
        repo.path.mkdir(parents=True)
        repo.git("init", "-q", *options)
        return repo

    def project(self, name="project", files=None):
        """A repository with one commit, pushed to a bare `origin`. git loop is not set up yet."""
        repo = self.repo(name)
        repo.commit("Begin", files or {"src/app.txt": "broken\n", "README.md": "A project.\n"})
        repo.origin = self.repo(f"{name}-origin.git", "--bare")
        repo.git("remote", "add", "origin", repo.origin.path)
        repo.git("push", "-qu", "origin", "main")
        return repo

    def clone(self, source, name="clone", *options):
        Repo(self, self.path).git("clone", "-q", *options, getattr(source, "path", source), name)
        return Repo(self, self.path / name)


def _system_path():
    agents = ("codex", "claude", "gemini", "opencode", "pi", "cursor-agent", "kimi", "aider")
    folders = dict.fromkeys(os.environ["PATH"].split(os.pathsep))
    return os.pathsep.join(each for each in folders if not any(Path(each, name).exists() for name in agents))


class Repo:
    def __init__(self, home, path):
        self.home, self.path, self.origin = home, Path(path), None

    def run(self, *argv, status=0, env=None, stdin="", timeout=300):
        """Asserts the exit status, unless `status` is None, and that nothing crashed."""
        done = subprocess.run(
            [str(each) for each in argv],
            cwd=self.path,
            env=self.home.env | (env or {}),
            input=stdin,
            capture_output=True,
            text=True,
            errors="surrogateescape",
            timeout=timeout,
        )
        return _as_expected(done, status)

    def spawn(self, *args, env=None):
        """Start `git loop ARGS` as a process group of its own, whose id is the tool's."""
        return subprocess.Popen(
            [BIN / "git-loop", *map(str, args)],
            cwd=self.path,
            env=self.home.env | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def git(self, *args, **how):
        return self.run("git", *args, **how).stdout.strip()

    def loop(self, *args, status=0, env=None, stdin="", timeout=300, **fault):
        """A fork, unless the story needs fresh processes. See forks.run for `fault`."""
        variables = self.home.env | (env or {})
        if not fault and (self.home.fresh or not forks.can_run(variables)):
            return self.run("git", "loop", *args, status=status, env=env, stdin=stdin, timeout=timeout)
        argv = [str(each) for each in (BIN / "git-loop", *args)]
        return _as_expected(forks.run(argv, self.path, variables, stdin, timeout, **fault), status)

    def json(self, *args, **how):
        return json.loads(self.loop(*args, "--json", **how).stdout)

    def show(self, name):
        return self.json("show", name, status=None)

    def state(self, name):
        return self.show(name)["state"]

    def worktree(self, name):
        return Repo(self.home, self.show(name)["worktree"])

    def rev(self, name="HEAD"):
        return self.git("rev-parse", name)

    def write(self, files):
        for path, content in files.items():
            place = self.path / path
            place.parent.mkdir(parents=True, exist_ok=True)
            place.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, message, files):
        """Past any hook, as `--no-verify` does."""
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-q", "--no-verify", "-m", message)
        return self.rev()

    def task(self, name="fix", command=FIX, *options, status=0):
        """Start a task and run a shell line as its worker."""
        return self.loop("start", name, f"Goal of {name}", "--command", command, "--run", *options, status=status)

    def land(self, name="fix", command=FIX, *options):
        self.task(name, command, *options)
        self.loop("accept", name, "--land")
        return self.rev()


def _as_expected(done, status):
    done.output = done.stdout + done.stderr
    assert status in (None, done.returncode), f"{done.args} exited {done.returncode}:\n{done.output}"
    crashed = done.returncode == 70 or f'File "{Path(__file__).parents[2] / "gitloop"}' in done.stderr
    assert not crashed, done.output
    return done


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result
