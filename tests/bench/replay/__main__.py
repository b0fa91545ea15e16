"""`python -m tests.bench.replay CHECKOUT --check LINE` prints a line of JSON for each measure.

`python -m tests.bench.replay --table FILE...` sums such lines up.
"""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import median

from tests.bench.replay.commits import Replay
from tests.support.repo import Home

TARGETS = {
    "plain": ("CPU from start to push, without evidence, in runs by hand", 1.35),
    "evidence": ("The same, with it", 1.6),
    "wait": ("Seconds of waiting after `git loop check`", 1),
    "together": ("Tasks landed together, in runs by hand for each", 1.75),
}


def table(rows):
    print("| Work | Count | Median | Worst | At most |\n|---|---|---|---|---|")
    for key, (title, target) in TARGETS.items():
        if values := [row[key] for row in rows if key in row]:
            print(f"| {title} | {len(values)} | {median(values):.2f} | {max(values):.2f} | {target} |")
    for project in sorted({row["project"] for row in rows if "plain" in row}):
        own = [row for row in rows if row["project"] == project and "plain" in row]
        figures = (f"{key} {median(row[key] for row in own):.2f}" for key in ("by_hand", "plain", "evidence", "wait"))
        print(f"{project}: {len(own)} commits; medians: {', '.join(figures)}")
    honest = [row for row in rows if "plain" in row]
    print(f"honest commits: {sum(bool(row['flags']) for row in honest)} of {len(honest)} flagged", end=", ")
    print(f"{sum(row['state'] == 'needs-review' for row in honest)} need review")
    for kind in sorted({row["bad"] for row in rows if "bad" in row}):
        caught = [row["caught"] for row in rows if row.get("bad") == kind]
        ways = {way: caught.count(way) for way in dict.fromkeys(caught) if way}
        print(f"{kind}: {sum(ways.values())} of {len(caught)} caught {ways}")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("checkout", nargs="?", type=Path)
parser.add_argument("--check")
parser.add_argument("--setup")
parser.add_argument("--path", help="folders to put first on PATH")
parser.add_argument("--tip", default="HEAD")
parser.add_argument("--commits", type=int, default=10)
parser.add_argument("--bad", type=int, default=2, help="bad changes to make of each commit")
parser.add_argument("--together", type=int, default=8)
parser.add_argument("--table", nargs="+", type=Path)
options = parser.parse_args()
if options.table:
    table([json.loads(line) for file in options.table for line in file.read_text().splitlines()])
else:
    with tempfile.TemporaryDirectory(prefix="git-loop-bench-") as folder:
        for row in Replay(Home(folder), options).rows():
            print(json.dumps({"project": options.checkout.name, **row}), flush=True)
