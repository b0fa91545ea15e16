"""What each command's help and `--json` print on the format 1 fixture: `python -m tests.formats.recording`.

Outside scripts read these, so a change to one should be meant, and shows in the diff of `recorded/`.
"""

import json
import tempfile
from pathlib import Path

from tests.support import forks
from tests.support.reference import sections
from tests.support.repo import Home

HERE = Path(__file__).parent
RECORDED = HERE / "recorded"
REPORTS = (
    *("status --all", "show fix", "show waived", "show planned", "show staged", "show given-up", "show missing"),
    *("log fix", "diff fix", "audit fix", "audit staged", "resume planned", "plan planned", "stages show staged"),
    *("gate", "why src/app.txt:1", "why late.txt:1", "fsck", "migrate --dry-run", "policy show", "key list"),
    *("feature list", "feature review shop", "memory show", "memory proposals", "handoff", "overlaps", "review"),
    *("metrics 2027-01", "prune", "land", "skills list", "examples list", "accept fix", "verify fix"),
)


def restored(home):
    """A clone that has joined the stored repository of format 1."""
    origin = home.repo("origin.git", "--bare")
    origin.git("fetch", "-q", HERE / "format-1.bundle", "refs/*:refs/*")
    repo = home.clone(origin)
    repo.origin = origin
    repo.loop("init", "--trust", json.loads((HERE / "format-1.json").read_text())["root"])
    return repo


def recording(home):
    """The text of each file in `recorded/`."""
    repo = restored(home)
    commands = [[], *(entry.name.split()[2:] for _, entries in sections() for entry in entries)]
    helps = [_shown(repo, [*words, "-h"]) for words in commands]
    reports = [_shown(repo, [*line.split(), "--json"]) for line in REPORTS]
    return {"help.txt": "\n".join(helps), "json.txt": "\n".join(reports)}


def _shown(repo, words):
    done = repo.loop(*words, status=None)
    text = done.stdout.replace(str(repo.home.path), "HOME").replace(str(HERE.parents[1]), "SOURCE")
    return f"$ git loop {' '.join(words)}\n{text}[exit {done.returncode}]\n"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, forks.serving(Home(folder).env):
        RECORDED.mkdir(exist_ok=True)
        for name, text in recording(Home(folder)).items():
            (RECORDED / name).write_text(text)
