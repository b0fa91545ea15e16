"""What must hold after a fault has cut a writing command short."""

import re
import shutil
import subprocess
from pathlib import Path

from gitloop.plugin import command_rights
from tests.support.packets import states
from tests.support.repo import CHECK
from tests.support.team import Gh
from tests.support.writers import WRITERS

# How a command may decline to repeat itself. Whether that is true is then checked.
_DONE = (
    "already|fix is cancelled|has no key of|backup exists|nothing is staged|nothing in fix awaits approval"
    "|no longer has the change"
)
_IDS_AND_TIMES = r"\b[0-9a-f]{7,}\b|\d{4}-\d\d-\d\d\S*"
# A file is written under such a name and then renamed. A kill in between leaves it behind.
_DRAFT = r"(^|[ /])\.[^/]+\.[0-9a-f]{8}(/|$)"


class Trial:
    """One command, tried again and again from the same start. Paths are absolute, so the copy goes back in place."""

    def __init__(self, name, home, spare):
        self.name, self.repo, self.spare = name, home.project(), spare
        if not name.startswith("init"):
            self.repo.loop("init", "--check", CHECK)
        self.words = WRITERS[name](self.repo)
        assert name.startswith(command_rights.name(self.words).replace(" ", "_")), "name a scenario after its command"
        subprocess.run(["cp", "-a", home.path, spare], check=True)
        self.records = self.reachable("--glob=refs/loop/tasks", "--glob=refs/loop/work", "--glob=refs/loop/[pmf]*")
        unhindered = self.repo.loop(*self.words, fault="kill", status=None)
        self.steps, self.status = unhindered.steps, unhindered.returncode
        # A plan's task stops short after each step.
        assert self.status == (name == "run_later_step"), unhindered.output
        self.wanted = self.outcome()

    def rewind(self):
        shutil.rmtree(self.repo.home.path)
        subprocess.run(["cp", "-a", self.spare, self.repo.home.path], check=True)

    def reachable(self, *refs):
        return set(self.repo.git("rev-list", *refs, "--").split())

    def outcome(self):
        """What the user has, less the ids and times that differ from one try to the next."""
        repo = self.repo
        tasks = {}
        for task in repo.json("status", "--all")["tasks"]:
            files = repo.git("ls-tree", "-r", task["commit"]) if task["commit"] else None
            tasks[task["name"]] = task["state"], files, _files(task["worktree"]), task["pull_request"]
        rows = repo.git("for-each-ref", "--format=%(refname):%(tree)").splitlines()
        # A crash may leave more to rescue or archive, which does no harm.
        refs = dict(row.split(":") for row in rows if not row.startswith(("refs/loop/rescue/", "refs/loop/archive/")))
        keys, mine = repo.json("key", "list")["keys"], repo.json("key", "show")
        folder = repo.home.path / ".config/git-loop/keys"
        ours, theirs = (set(each.git("for-each-ref", "refs/loop/").splitlines()) for each in (repo, repo.origin))
        if self.name in ("accept_pr", "pr_check"):  # The evidence of a verdict that was cut short stays at home.
            ours |= {row for row in theirs if "refs/loop/evidence/" in row}
        pages = repo.json("memory", "show")
        memory = [repr(each) for page in ("decisions", "lessons") for each in pages[page]] + [pages["brief"]]
        memory += [repo.loop("memory", "proposals").stdout] if self.words[0] == "memory" else []
        features = repo.json("feature", "list")["features"] if self.words[0] in ("feature", "nightly") else []
        if self.words[0] in ("commit", "undo") or self.words[:2] in (("feature", "verify"), ("feature", "run")):
            # Each try names a task of its own, and must leave none of the earlier ones waiting.
            tasks, memory = sorted(repr(each) for each in tasks.values() if each[0] != "cancelled"), []
            refs = {ref: tree for ref, tree in refs.items() if not ref.startswith("refs/loop/")}
        return {
            "tasks": tasks,
            "refs": {re.sub(_IDS_AND_TIMES, "", ref): "there" for ref in refs},
            "branches": {ref: tree for ref, tree in refs.items() if ref.startswith("refs/heads/")},
            "main": repo.git("rev-list", "--count", "main"),
            "features": [
                (each["state"], states(each), [row["status"] for row in each["coverage"]]) for each in features
            ],
            "checkout": [row for row in repo.git("status", "-s", "-uall").splitlines() if not re.search(_DRAFT, row)],
            "files": _files(repo.path, _IDS_AND_TIMES),
            "out": _files(repo.home.path / "out", _IDS_AND_TIMES),
            "requests": len(Gh(repo).calls("pr create")) if "pr" in self.name.split("_") else 0,
            "hooks": sorted(path.name for path in repo.path.glob(".git/hooks/[a-z]*")),
            "policy": re.sub(r"(?m)^#.*|AAAA\S+", "", repo.loop("policy", "show").stdout),
            "public": [mine[path.stem][:80] == path.read_text()[:80] for path in sorted(folder.glob("*.pub"))],
            "keys": [any(key["key"] in mine[which] for key in keys) for which in ("machine", "personal")],
            # Saying a thing twice does no harm.
            "memory": {re.sub(_IDS_AND_TIMES, "", line) for line in memory},
            "shared": (len(theirs), len(theirs - ours)),
            "precious": self.holds("precious"),
            "leak": self.holds("leaked-42"),
        }

    def holds(self, line):
        """Whether a file with just this line is in a checkout, or under a ref here or on the remote."""
        blob = self.repo.git("hash-object", "--stdin", stdin=f"{line}\n")
        stored = any(blob in each.git("rev-list", "--objects", "--all") for each in (self.repo, self.repo.origin))
        files = (*self.repo.home.path.rglob("mine"), self.repo.path / "README.md")
        return stored or any(path.read_text() == f"{line}\n" for path in files)

    def require_recovery(self):
        """After a fault: all is sound at once, and the same command leaves what it would have left unhindered."""
        repo = self.repo
        if self.words[0] != "fsck":
            sound = repo.loop("fsck", status=None)
            assert sound.returncode == 0 or (self.words[0] == "init" and "not set up" in sound.stderr), sound.output
        again = repo.loop(*self.words, status=None)
        assert again.returncode == self.status or re.search(_DONE, again.stderr), again.output
        repo.loop("fsck")
        repo.git("fsck", "--no-dangling")
        assert self.records <= self.reachable("--glob=refs/loop"), "a record or a checkpoint was lost"
        differences = list(_differences(self.wanted, self.outcome()))
        assert not differences, "\n".join([*differences, again.output])


def _differences(wanted, found, where=""):
    if isinstance(wanted, dict) and isinstance(found, dict):
        for key in wanted | found:
            yield from _differences(wanted.get(key), found.get(key), f"{where}/{key}")
    elif wanted != found:
        yield f"{where} is {found!r:.300}, not {wanted!r:.300}"


def _files(folder, varying=r"\Z"):
    found = {str(path.relative_to(folder)): path for path in (Path(folder).rglob("*") if folder else ())}
    wanted = (name for name in found if name.split("/")[0] != ".git" and not re.search(_DRAFT, name))
    return {name: re.sub(varying, "", found[name].read_text()) for name in wanted if found[name].is_file()}
