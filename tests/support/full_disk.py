"""Run by a test in a mount namespace of its own: one command on a small disk with less and less room to spare."""

import os
import random
import sys
from pathlib import Path

from tests.support import forks
from tests.support.repo import Home
from tests.support.trial import Trial

SIZE = 8 << 20


def main(folder, name, count):
    disk, filler = folder / "disk", folder / "disk/filler"
    found = os.statvfs(disk)
    assert found.f_blocks * found.f_frsize == SIZE, "this is not the small disk"
    with forks.serving(Home(folder / "forks").env):
        trial = Trial(name, Home(disk / "home"), folder / "spare")
        after = os.statvfs(disk).f_bavail
        trial.rewind()
        used = os.statvfs(disk).f_bavail - after
        needed = used if used > 1 else 20  # A landing frees as much as it takes, but only at its end.
        refused, failures = 0, []
        for blocks in (tried := sorted(random.Random(name).sample(range(needed), min(needed, count)))):
            trial.rewind()
            filler.write_bytes(bytes((os.statvfs(disk).f_bavail - blocks) * found.f_frsize))
            try:
                try:
                    cut = trial.repo.loop(*trial.words, status=None)
                finally:
                    filler.unlink()
                refused += bool(cut.returncode)
                assert cut.returncode == 0 or "a disk seems to be full" in cut.stderr, cut.output
                trial.require_recovery()
            except AssertionError as error:
                failures.append(f"with {blocks} blocks free: {error}")
    print(f"{name}: {len(tried)} levels tried, {refused} refused, {len(failures)} failed")
    assert refused and not failures, "\n".join(failures)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
