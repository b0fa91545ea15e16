"""Ledgers and histories made of plain values, for the tests of core."""

import hashlib

from gitloop.core import trust
from gitloop.core.fold import fold
from gitloop.core.policy import Key, Limits, Policy
from gitloop.core.proof import Commit, Pass, Proof
from gitloop.core.records import task as r
from gitloop.core.records.envelope import Entry, Record
from gitloop.core.records.report import Usage

BASE, WORK, OTHER, TIP, TREE, ROOT = (digit * 40 for digit in "123456")
EVERY_ROLE = ("owner", "auditor", "supervisor", "verifier")
ALICE, BOB, CAROL = (
    Key(person=f"{name}@example.com", key=f"ssh-ed25519 {name.upper()}", roles=EVERY_ROLE)
    for name in ("alice", "bob", "carol")
)


def policy(**settings):
    return Policy(**{"default_branch": "main", "protect": ("main",), "keys": (ALICE, BOB, CAROL)} | settings)


def started(**fields):
    known = {"name": "fix", "goal": "Mend it", "target": "main", "base": BASE, "clone": "here"}
    return r.Started(**known | {"worker": r.Worker(), "limits": Limits()} | fields)


def files(*paths):
    return tuple(r.File(path=path, sha256="", size=0) for path in paths)


def result(name="test", outcome="passed", **fields):
    return r.Result(**{"name": name, "command": f"run {name}", "outcome": outcome, "seconds": 1, "log": ""} | fields)


def trial(*results, **fields):
    return r.CheckRun(**{"tree": TREE, "setup": "", "results": results or (result(),)} | fields)


def began(number=1, **fields):
    return r.RoundBegan(**{"round": number, "agent": "codex", "clone": "here"} | fields)


def ended(commit=WORK, outcome="done", **fields):
    known = {"base": BASE, "changed": True, "usage": Usage(input=1), "seconds": 2, "enforced": ""}
    return r.RoundEnded(commit=commit, outcome=outcome, **known | fields)


def checked(commit=WORK, verdict="verified", **fields):
    return r.Checked(commit=commit, verdict=verdict, **{"base": BASE, "trial": trial()} | fields)


def red(commit=WORK, **fields):
    return checked(commit, "verify-failed", **{"trial": trial(result(outcome="exit 1"))} | fields)


def decided(decision="ACCEPTED", commit=WORK, **fields):
    return r.Decided(decision=decision, commit=commit, **{"manifest": r.digest(()), "via": "script"} | fields)


class Ledger:
    def __init__(self, *events, **start):
        self.entries = []
        self.add(started(**start))
        for event in events:
            self.add(event)

    def add(self, event, *, by=ALICE, after=(), old_rules=False):
        oid = hashlib.sha1(f"{len(self.entries)} {event}".encode()).hexdigest()
        parents = after or tuple(entry.oid for entry in self.entries[-1:])
        record = Record(format=2, tool="", root=ROOT, policy=ROOT, task="id", time="", kind=event.kind, event={})
        self.entries.append(Entry(oid, parents, by, record, event, old_rules))
        return oid

    def land(self, *acceptances, old_rules=False, **fields):
        known = {"target": "main", "commits": (TIP,), "tip": TIP, "trial": trial(tree=OTHER)}
        return self.add(r.Landing(acceptances=acceptances, **known | fields), old_rules=old_rules)

    def task(self, **settings):
        return fold(self.entries, policy(**settings))


class Trust(trust.Trust):
    """A line of policies, each signed by Alice. The root is ROOT, and the others are named by their numbers."""

    def __init__(self, *policies, **lists):
        names = [ROOT, *(f"{number:040}" for number in range(1, len(policies)))]
        super().__init__(names[-1])
        self.lists = lists
        for number, each in enumerate(policies or [policy()]):
            self.admit(names[number], names[:number][-1:], ALICE.key, lambda each=each: each)

    def ids(self, name):
        return frozenset(self.lists[name]) if name in self.lists else None


class History:
    """Commits are named by their ids. Two changes to one file always conflict."""

    def __init__(self):
        self.commits, self.trees, self.proofs, self.hints = {}, {}, [], {}
        self.branches = {}

    def add(self, oid, *parents, **edits):
        """The tree is the first parent's with these edits. None deletes a file."""
        before = self.trees[self.commits[parents[0]].tree] if parents else {}
        self.commits[oid] = Commit(oid, self._store(before | edits), parents, "")
        return oid

    def accept(self, task, base, commit, *, passes=(), hinted=(), **fields):
        """`passes` are commands, each with a commit on whose tree it passed."""
        known = {"adopted": False, "landed": frozenset(), "signed": frozenset(), "accepted_by": (), "override": None}
        known |= {"waived_later": frozenset(), "target": "main", "rewritten": frozenset(), "heard": None}
        known |= {"worker": None, "checks": ()}
        passed = frozenset(Pass(command, "", self.commits[oid].tree) for command, oid in passes)
        proof = Proof(task=task, base=base, commit=commit, passes=passed, agent_decided=False, **known | fields)
        self.proofs.append(proof)
        for oid in hinted:
            self.hints.setdefault(oid, []).append(proof)
        return proof

    def _store(self, tree):
        tree = {path: text for path, text in tree.items() if text is not None}
        self.trees[name := repr(sorted(tree.items()))] = tree
        return name

    def _ancestors(self, oid):
        return {oid}.union(*map(self._ancestors, self.commits[oid].parents)) if oid in self.commits else set()

    def has(self, oid):
        return oid in self.commits or oid in self.trees

    def peel(self, oid):
        return oid.removeprefix("tag of ") if oid.removeprefix("tag of ") in self.commits else None

    def commit(self, oid):
        return self.commits[oid]

    def contains(self, tip, commit):
        return commit in self._ancestors(self.commits[tip].oid)

    def between(self, tip, hidden):
        wanted = self._ancestors(self.commits[tip].oid).difference(*map(self._ancestors, hidden))
        return [oid for oid in reversed(self.commits) if oid in wanted]

    def merge_base(self, one, other):
        return next((oid for oid in self.between(one, ()) if self.contains(other, oid)), None)

    def tips(self, branch):
        return [self.branches[branch]] if branch in self.branches else []

    def file(self, tree, path):
        return self.trees[tree][path].encode() if path in self.trees[tree] else None

    def changed(self, old, new):
        return {path for path, _ in self.trees[old].items() ^ self.trees[new].items()}

    def touched(self, commit):
        return frozenset(self.changed(self.commits[commit.parents[0]].tree, commit.tree))

    def merged(self, base, ours, theirs):
        old, current, new = (self.trees[tree] for tree in (base, ours, theirs))
        paths = self.changed(base, theirs)
        if any(current.get(path) not in (old.get(path), new.get(path)) for path in paths):
            return None
        return self._store(current | {path: new.get(path) for path in paths})

    def hinted(self, commit):
        return self.hints.get(commit.oid, [])

    def candidates(self, commit):
        return [proof for proof in self.proofs if commit.oid in self.commits]
