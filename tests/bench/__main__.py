"""`python -m tests.bench [GROUP...]`. Each other module here is a group, with a `rows(home)` generator."""

import compileall
import pkgutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import gitloop
from tests.support.repo import Home

compileall.compile_dir(Path(gitloop.__file__).parent, quiet=1)  # As an installed copy is.
found = {each.name for each in pkgutil.iter_modules([str(Path(__file__).parent)])}
# `large` prints a table of its own, so it goes last.
groups = sorted(found - {"__main__", "timing", "history", "replay", "tour"}, key=lambda name: (name == "large", name))
print("| Work | Measured | Compared with | Ratio | At most | |\n|---|---|---|---|---|---|")
for group in sys.argv[1:] or groups:
    with tempfile.TemporaryDirectory(prefix="git-loop-bench-") as folder:
        for row in import_module(f"tests.bench.{group}").rows(Home(folder)):
            print(row, flush=True)
