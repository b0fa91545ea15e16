"""The one door to the git program, which checks out, stages, merges and talks to remotes.

libgit2 does not apply filters, merge drivers or sparse patterns, so anything that depends on file content in a
checkout comes through here. The repository and the checkout are always named, never discovered, so nothing that a
worker leaves in its folder can redirect us.
"""

import os
import time
from collections.abc import Container, Mapping
from pathlib import Path
from subprocess import CompletedProcess
from typing import NamedTuple

from gitloop.model.errors import Refused
from gitloop.process.programs import call

# No hook or monitor runs, objects are what they say they are, and what is written survives a power cut.
_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "core.fsync=committed", "core.fsyncMethod=batch")
_OURS = ("--no-replace-objects", "--literal-pathspecs", *(word for each in _SETTINGS for word in ("-c", each)))


class Git(NamedTuple):
    gitdir: Path
    checkout: Path | None = None

    def call(
        self,
        *args: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        as_user: bool = False,
        finish: bool = False,
    ) -> CompletedProcess[bytes]:
        """`as_user` runs it with the user's settings and hooks. With `finish`, it outlives a signal to us."""
        place = [f"--git-dir={self.gitdir}", *([f"--work-tree={self.checkout}"] if self.checkout else [])]
        argv = ["git", *place, *(() if as_user else _OURS), *args]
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
    ) -> str:
        done = self.call(*args, stdin=stdin, env=env, as_user=as_user, finish=finish)
        if done.returncode not in ok:
            why = (done.stderr or done.stdout).decode(errors="replace").strip()
            raise Refused(f"git failed: {why}", "fix that, then run the same command again")
        return os.fsdecode(done.stdout)

    def items(self, *args: str) -> list[str]:
        """The output of a command that was given -z."""
        return self.run(*args).split("\0")[:-1]


def nul_separated(items: list[str]) -> bytes:
    return b"".join(os.fsencode(item) + b"\0" for item in items)
