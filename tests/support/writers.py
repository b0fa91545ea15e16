"""Each writing command, with a repository made ready for it, and what must hold after a fault has cut it short."""

import re
import shutil
import subprocess
from pathlib import Path

from tests.support import packets, plans
from tests.support.forks import Forked
from tests.support.repo import CHECK, FIX, Home

# Each takes a set-up repository, prepares it, and returns the command's words.
WRITERS = {}
# How a command may decline to repeat itself. Whether that is true is then checked.
_DONE = "already|has no key of|nothing is staged|nothing in fix awaits approval"


def writer(prepare):
    WRITERS[prepare.__name__] = prepare
    return prepare


def teammate(repo):
    other = Forked(Home(repo.home.path / "other", "other").clone(repo.origin), repo.server)
    repo.loop("sync")
    other.loop("init", "--trust", repo.json("policy", "show")["root"])
    for key in other.json("key", "show").values():
        if str(key).startswith("ssh-"):
            repo.loop("key", "add", key)
    repo.loop("sync")
    other.loop("sync")
    return other


@writer
def init(repo):
    return "init", "--check", CHECK


@writer
def init_join(repo):
    first = Forked(Home(repo.home.path / "first", "first").clone(repo.origin), repo.server)
    root = first.json("init", "--check", CHECK)["root"]
    first.task()
    first.loop("sync")
    return "init", "--trust", root


@writer
def start(repo):
    return "start", "fix", "Mend it", "--command", FIX


@writer
def run(repo):
    repo.loop(*start(repo))
    repo.worktree("fix").write({"mine": "precious\n"})
    return "run", "fix"


@writer
def verify(repo):
    repo.loop(*start(repo))
    repo.worktree("fix").write({"src/app.txt": "fixed\n", "mine": "precious\n"})
    return "verify", "fix"


@writer
def adopt(repo):
    repo.git("switch", "-qc", "side")
    repo.commit("Mend it", {"src/app.txt": "fixed\n"})
    return "adopt", "fix"


@writer
def commit(repo):
    repo.write({"src/app.txt": "fixed\n", "mine": "precious\n"})
    return "commit", "-am", "Mend it"


@writer
def feedback(repo):
    repo.task()
    return "feedback", "fix", "Mind the gap"


@writer
def accept(repo):
    repo.task()
    return "accept", "fix"


@writer
def rework(repo):
    repo.task()
    return "rework", "fix", "Not yet"


@writer
def land(repo):
    repo.task()
    repo.loop("accept", "fix")
    repo.land("first", f"{FIX}; echo one > first")
    repo.write({"README.md": "precious\n"})
    return "land", "fix"


@writer
def land_all(repo):
    for name in ("one", "two"):
        repo.task(name, f"{FIX}; echo {name} > {name}")
        repo.loop("accept", name)
    return "land", "--all"


@writer
def cancel(repo):
    repo.task()
    repo.worktree("fix").write({"mine": "precious\n"})
    return "cancel", "fix"


@writer
def restart(repo):
    repo.task("fix", f"{FIX}; echo old > attempt")
    repo.worktree("fix").write({"mine": "precious\n"})
    return "restart", "fix"


@writer
def policy_set(repo):
    return "policy", "set", "protect", "main", "release"


@writer
def key_add(repo):
    subprocess.run(["ssh-keygen", "-qN", "", "-ted25519", "-Cnew", "-f", repo.home.path / "new"], check=True)
    return "key", "add", repo.home.path / "new.pub"


@writer
def key_rotate(repo):
    repo.land()
    return "key", "rotate", "machine"


@writer
def key_rotate_personal(repo):
    repo.land()
    return "key", "rotate", "personal"


@writer
def key_revoke(repo):
    repo.loop(*key_add(repo))
    return "key", "revoke", "new"


@writer
def sync(repo):
    other = teammate(repo)
    repo.task("both")
    repo.loop("sync")
    other.loop("sync")
    other.loop("feedback", "both", "Theirs")
    other.task("theirs")
    other.loop("sync")
    repo.loop("feedback", "both", "Ours")
    return ("sync",)


@writer
def sync_clash(repo):
    other = teammate(repo)
    other.task("fix", f"{FIX}; echo theirs > whose")
    other.loop("sync")
    repo.task("fix", f"{FIX}; echo ours > whose")
    repo.worktree("fix").write({"mine": "precious\n"})
    return ("sync",)


@writer
def purge(repo):
    repo.task("fix", FIX, "--check", "echo leaked-$((6 * 7))")
    repo.loop("sync")
    return "purge", "fix", next(path for path in repo.json("audit", "fix")["evidence"] if path.endswith("task-1.log"))


@writer
def memory_add(repo):
    return "memory", "add", "Mind the gap"


@writer
def memory_set(repo):
    repo.loop(*memory_add(repo))
    return "memory", "set", "brief", "A project"


@writer
def approve(repo):
    plan = plans.saved(repo, plans.plan(*[plans.step(FIX, CHECK)] * 3))
    repo.loop("start", "fix", "Mend it", "--plan", plan, "--command", plans.OBEYS)
    return "approve", "fix"


@writer
def feature_approve(repo):
    repo.land()
    packets.write(repo, "f", packets.task("one"))
    return "feature", "approve", "f"


@writer
def feature_run(repo):
    repo.loop(*feature_approve(repo))
    return "feature", "run", "f", "--command", packets.WORKER


@writer
def feature_verify(repo):
    repo.loop(*feature_run(repo))
    return "feature", "verify", "f"


@writer
def feature_deliver(repo):
    repo.loop(*feature_verify(repo))
    return "feature", "deliver", "f"


class Trial:
    """One command, tried again and again from the same start. Paths are absolute, so the copy goes back in place."""

    def __init__(self, name, home, spare, server):
        self.repo, self.spare = Forked(home.project(), server), spare
        if not name.startswith("init"):
            self.repo.loop("init", "--check", CHECK)
        self.words = WRITERS[name](self.repo)
        subprocess.run(["cp", "-a", home.path, spare], check=True)
        self.records = self.reachable("--glob=refs/loop/tasks", "--glob=refs/loop/work", "--glob=refs/loop/[pmf]*")
        self.steps = self.repo.loop(*self.words, fault="kill").steps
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
            tasks[task["name"]] = task["state"], files, _files(task["worktree"])
        rows = repo.git("for-each-ref", "--format=%(refname):%(tree)").splitlines()
        # A crash may leave more to rescue, which does no harm.
        refs = dict(row.split(":") for row in rows if not row.startswith("refs/loop/rescue/"))
        keys, mine = repo.json("key", "list")["keys"], repo.json("key", "show")
        folder = repo.home.path / ".config/git-loop/keys"
        ours, theirs = (set(each.git("for-each-ref", "refs/loop/").splitlines()) for each in (repo, repo.origin))
        memory = "".join(repo.loop("memory", "show", page).stdout for page in ("decisions", "brief"))
        if self.words[0] == "commit" or self.words[:2] == ("feature", "verify"):
            # Each try names a task of its own, and must leave none of the earlier ones waiting.
            tasks, memory = sorted(repr(each) for each in tasks.values() if each[0] != "cancelled"), ""
            refs = {ref: tree for ref, tree in refs.items() if not ref.startswith("refs/loop/")}
        return {
            "tasks": tasks,
            "refs": sorted(refs),
            "branches": {ref: tree for ref, tree in refs.items() if ref.startswith("refs/heads/")},
            "main": repo.git("rev-list", "--count", "main"),
            "checkout": repo.git("status", "--porcelain"),
            "hooks": sorted(path.name for path in repo.path.glob(".git/hooks/[a-z]*")),
            "policy": re.sub(r"(?m)^#.*|AAAA\S+", "", repo.loop("policy", "show").stdout),
            "public": [mine[path.stem][:80] == path.read_text()[:80] for path in sorted(folder.glob("*.pub"))],
            "keys": [any(key["key"] in mine[which] for key in keys) for which in ("machine", "personal")],
            # Saying a thing twice does no harm.
            "memory": set(re.sub(r"\b[0-9a-f]{7,}\b|\d{4}-\d\d-\d\d\S*", "", memory).splitlines()),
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
        if self.words[0] != "init":
            repo.loop("fsck")
        again = repo.loop(*self.words, status=None)
        assert again.returncode == 0 or re.search(_DONE, again.stderr), again.output
        repo.loop("fsck")
        repo.git("fsck", "--no-dangling")
        assert self.records <= self.reachable("--glob=refs/loop"), "a record or a checkpoint was lost"
        found = self.outcome()
        differing = {name: (found[name], wanted) for name, wanted in self.wanted.items() if found[name] != wanted}
        assert not differing, f"{differing}\n{again.output}"


def _files(folder):
    files = Path(folder).rglob("*") if folder else ()
    return {str(path.relative_to(folder)): path.read_text() for path in files if path.is_file() and path.name != ".git"}
