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
groups = [
    each.name
    for each in pkgutil.iter_modules([str(Path(__file__).parent)])
    if each.name not in ("__main__", "timing", "history")
]
print("| Work | Measured | Compared with | Ratio | At most | |\n|---|---|---|---|---|---|")
for group in sys.argv[1:] or groups:
    with tempfile.TemporaryDirectory(prefix="git-loop-bench-") as folder:
        for work, ours, unit, theirs, most, measure in import_module(f"tests.bench.{group}").rows(Home(folder)):
            verdict = "" if most is None else "met" if ours / theirs <= most else "**missed**"
            figures = f"{ours:,.1f} {measure} | {unit}: {theirs:,.1f} {measure} | {ours / theirs:.2f}"
            print(f"| {work} | {figures} | {'' if most is None else f'{most:g}'} | {verdict} |", flush=True)
