"""The repository as the gate's rule sees it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

import pygit2
from pygit2.enums import FileMode

from gitloop.core.gate import Commit, Proof, proof_of
from gitloop.model.notes import named
from gitloop.repo import many, notes, tasks
from gitloop.repo.policies import Trust
from gitloop.repo.project import Project
from gitloop.repo.store import Change, Item
from gitloop.repo.tasks import Broken, TaskLedger

# Fewer ledgers than this are simply verified.
WORTH_INDEXING = 20


class History:
    def __init__(
        self, project: Project, *, strict: bool, trust: Trust | None = None, pending: Mapping[str, str] = {}
    ) -> None:
        """`strict` judges every acceptance by the newest policy, as for a push; otherwise a landing is judged by
        the policy that it was made under. `trust` and the refs in `pending` stand in for the repository's own.
        """
        self.project, self.store, self.strict = project, project.store, strict
        self.trust, self.pending = trust or project.trust, pending
        self.has, self.between, self.merge_base = self.store.has, self.store.between, self.store.merge_base
        self.commit = lru_cache(256)(self.store.commit)
        self._changes = lru_cache(256)(self._diff)
        self._proofs: dict[str, Proof | None] = {}
        # Broken tasks that a judged commit pointed to.
        self.broken: dict[str, Broken] = {}
        self._by_commit: dict[str, list[Proof]] = {}
        self._by_path: dict[str, list[Proof]] = {}
        # The tasks that are not yet candidates, by the commit that each landed as. All are ancestors of `_above`.
        self._spent: dict[str, list[str]] | None = None
        self._above: Sequence[str] = ()

    def proof(self, name: str) -> Proof | None:
        if name not in self._proofs:
            self._proofs[name] = None
            ledger = TaskLedger(self.project, name, self.trust)
            if ledger.ref in self.pending or ledger.exists:
                try:
                    task = ledger.fold(ledger.read_at(tip) if (tip := self.pending.get(ledger.ref)) else ledger.read())
                    policy = self.trust.tip if self.strict else task.landed_under or self.trust.tip
                    self._proofs[name] = proof_of(task, self.trust.policies[policy])
                except Broken as error:
                    self.broken[name] = error
        return self._proofs[name]

    def preload(self, names: Iterable[str]) -> None:
        """Only a speed-up. A task with no proof is read again when asked for, to learn why."""
        wanted = [name for name in dict.fromkeys(names) if name not in self._proofs]
        self._proofs |= {proof.task: proof for proof in many.each(self.proof, wanted) if proof}

    def names(self, commit: Commit) -> Iterator[str]:
        yield from named(commit.message)
        yield from named(notes.read(self.project, commit.oid))

    def hinted(self, commit: Commit) -> Iterator[Proof]:
        return filter(None, map(self.proof, self.names(commit)))

    def candidates(self, commit: Commit) -> list[Proof]:
        names = self._unspent(commit)
        self.preload(names)
        for proof in filter(None, map(self.proof, names)):
            for oid in proof.landed:
                self._by_commit.setdefault(oid, []).append(proof)
            if self.has(proof.base) and self.has(proof.commit):
                for path in self._diff(proof.base, proof.commit):
                    self._by_path.setdefault(path, []).append(proof)
        if commit.oid in self._by_commit or len(commit.parents) != 1:
            return self._by_commit.get(commit.oid, [])
        # A change can be the proof only if it touches every file that the commit does.
        touching = (self._by_path.get(path, []) for path in self._changes(commit.parents[0], commit.oid))
        return min(touching, key=len, default=[])

    def _unspent(self, commit: Commit) -> list[str]:
        """The tasks to add to the candidates. One that landed in the commit's own past cannot cover it again.

        The index says which did, so that a refusal need not verify 10,000 ledgers. If it erred, a gate would stay shut.
        """
        if self._spent is not None:
            since = (self.between(tip, commit.parents) for tip in self._above if self._spent)
            return [name for oids in since for oid in oids for name in self._spent.pop(oid, ())]
        arriving = (ref.removeprefix(tasks.TASKS) for ref in self.pending if ref.startswith(tasks.TASKS))
        names, self._spent = {*arriving, *tasks.tips(self.project)}, {}
        if len(names - self._proofs.keys()) >= WORTH_INDEXING and not self.pending and self.project.recall("clone"):
            from gitloop.repo import index

            self._above = commit.parents
            past = {oid for parent in commit.parents for oid in self.between(parent, self.trust.baseline)}
            for name, summary in index.summaries(self.project).items():
                if summary["landed_as"] in past:
                    self._spent.setdefault(summary["landed_as"], []).append(name)
                    names.discard(name)
        return sorted(names)

    def _diff(self, old: str, new: str) -> dict[str, Change]:
        return self.store.changes(self.store.tree(old), self.store.tree(new))

    def is_clean_merge(self, base: str, ours: str, theirs: str, result: str) -> bool:
        """File by file, with no renames, config, attributes or drivers, so that every machine agrees."""
        wanted, made = self._changes(base, theirs), self._changes(ours, result)
        if not made.keys() <= wanted.keys():
            return False
        for path, (old, new) in wanted.items():
            if path in made:
                before, after = made[path]
            else:
                item = self.store.item(self.commit(ours).tree, path)
                before = after = item if item and item.mode != "40000" else None
            if not (after == new if before in (old, new) else self._merges(old, before, new, after)):
                return False
        return True

    def _merges(self, base: Item | None, ours: Item | None, theirs: Item | None, result: Item | None) -> bool:
        if not (base and ours and theirs and result) or any(not i.mode.startswith("100") for i in (base, ours, theirs)):
            return False
        if result.mode != (theirs.mode if ours.mode == base.mode else ours.mode):
            return False
        if base.oid in (ours.oid, theirs.oid) or ours.oid == theirs.oid:
            return result.oid == (theirs.oid if ours.oid == base.oid else ours.oid)
        for item in (base, ours, theirs):
            self.store.fetch(item.oid)
        sides = [pygit2.IndexEntry("file", pygit2.Oid(hex=item.oid), FileMode.BLOB) for item in (base, ours, theirs)]
        try:
            merged = self.store.repository.merge_file_from_index(sides[0], sides[1], sides[2])
        except UnicodeDecodeError:
            return False
        return bool(merged and merged.automergeable and merged.contents.encode() == self.store.read(result.oid))
