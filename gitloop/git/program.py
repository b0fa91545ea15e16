"""The one door to the git program, which checks out, stages, merges and talks to remotes.

libgit2 does not apply filters, merge drivers or sparse patterns, so anything that depends on file content in a
checkout comes through here. The repository and the checkout are always named, never discovered, so nothing that a
worker leaves in its folder can redirect us.
"""

import os
import re
import shlex
import time
from collections.abc import Container, Mapping
from pathlib import Path
from subprocess import CompletedProcess
from typing import NamedTuple

from gitloop.base.errors import BadInput, Refused
from gitloop.base.programs import beginning, call

# `merge-tree --write-tree` came with it.
OLDEST = (2, 38)
# What our commands can fire. Since git 2.54 a hook can be set in config, and core.hooksPath does not stop those.
_HOOK_EVENTS = ("post-index-change", "reference-transaction", "post-checkout", "post-merge", "pre-auto-gc", "pre-push")
# No hook or fsmonitor runs, no submodule is entered, and what is written survives a power cut.
_SETTINGS = (
    *(f"hook.{event}.enabled=false" for event in _HOOK_EVENTS),
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "submodule.recurse=false",
    "core.fsync=committed",
    "core.fsyncMethod=batch",
)
_DOCTOR = "git loop doctor --fix"
# For a checkout that must hold every file, and in which no change may go unseen.
THOROUGH = (
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
)


class Git(NamedTuple):
    gitdir: Path
    checkout: Path | None = None
    # Config, as NAME=VALUE, and variables for every call.
    settings: tuple[str, ...] = ()
    env: Mapping[str, str] = {}

    def call(
        self,
        *args: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        as_user: bool = False,
        finish: bool = False,
        most: int | None = None,
    ) -> CompletedProcess[bytes]:
        """Run git, whatever its exit status. Try again for a moment if another git holds a lock.

        `as_user` runs it with the user's settings and hooks. With `finish`, it outlives a signal to us. With `most`, it
        is ended once it has printed more than that many bytes.
        """
        argv = ["git", f"--git-dir={self.gitdir}"]
        if self.checkout:
            argv.append(f"--work-tree={self.checkout}")
        if not as_user:
            argv += ["--no-replace-objects", "--literal-pathspecs", *_config_options(_SETTINGS)]
        argv += [*_config_options(self.settings), *args]
        env = {**self.env, **(env or {})}
        if most:
            return beginning(argv, self.checkout or self.gitdir, env, most)
        # These look like reading, but rewrite the index. Killed with us, they would leave its lock behind.
        finish = finish or args[0] in ("status", "write-tree")
        deadline = time.monotonic() + 3
        while True:
            done = call(argv, cwd=self.checkout or self.gitdir, env=env, stdin=stdin, finish=finish)
            # An editor or a prompt holds these locks for moments at a time.
            held = done.returncode and (b"index.lock" in done.stderr or b"could not lock config" in done.stderr)
            if not held or time.monotonic() > deadline:
                return done
            time.sleep(0.05)

    def run(
        self,
        *args: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        as_user: bool = False,
        finish: bool = False,
        ok: Container[int] = (0,),
        most: int | None = None,
    ) -> str:
        """Run git as `call` does, and return its output. Raise unless its exit status is in `ok`."""
        done = self.call(*args, stdin=stdin, env=env, as_user=as_user, finish=finish, most=most)
        if done.returncode not in ok:
            self.require_sound(done)
            why = (done.stderr or done.stdout).decode(errors="replace").strip()
            raise Refused(f"git failed: {why}", "fix that, then run the same command again")
        return os.fsdecode(done.stdout)

    def require_sound(self, done: CompletedProcess[bytes]) -> None:
        """Refuse, with the cure, if git failed on what a killed git leaves behind."""
        said = done.stderr.decode(errors="replace")
        lock = self.gitdir / "index.lock"
        of_task = self.gitdir.match("worktrees/loop-*")
        if "index.lock" in said and lock.exists():
            # `doctor` leaves the user's own, which `git commit` holds for as long as its editor is open.
            hint = _DOCTOR if of_task else f"if no git is at work: rm {shlex.quote(str(lock))}"
            raise Refused(f"{lock} is held by another git, or was left by one that was killed", hint)
        if held := re.search(r"'(.*(?<!/index)\.lock)': File exists", said):
            raise Refused(f"{held[1]} is held by another git, or was left by one that was killed", _DOCTOR)
        if of_task and re.search(r"index file (corrupt|smaller)|unknown index entry|name field in the index", said):
            raise Refused(f"git's index in {self.checkout or self.gitdir} is damaged", _DOCTOR)

    def items(self, *args: str) -> list[str]:
        """Run a command that was given -z, and return the items of its output."""
        return self.run(*args).split("\0")[:-1]


def _config_options(settings: tuple[str, ...]) -> list[str]:
    return [word for setting in settings for word in ("-c", setting)]


def require_recent() -> None:
    said = call(["git", "version"]).stdout.decode(errors="replace")
    found = re.search(r"(\d+)\.(\d+)\S*", said)
    if found and (int(found[1]), int(found[2])) < OLDEST:
        needed = ".".join(map(str, OLDEST))
        raise BadInput(
            f"git {found[0]} is too old: git loop needs {needed} or later", "upgrade git, then: git loop init"
        )


def quoted(value: str) -> str:
    """Quote a value as git reads it in a config file, or in a list of paths."""
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def nul_separated(items: list[str]) -> bytes:
    return b"".join(os.fsencode(item) + b"\0" for item in items)
