"""The repository as the gate's rule sees it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from gitloop.base import parallel
from gitloop.base.files import read_line
from gitloop.core.proof import Commit, Proof, proof_of
from gitloop.git.proof_merge import ProofMerge
from gitloop.ledger import notes, tasks
from gitloop.ledger.note_text import named
from gitloop.ledger.policies import Trust
from gitloop.ledger.project import Project
from gitloop.ledger.signed_commits import Signed
from gitloop.ledger.tasks import Broken, TaskLedger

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
        self.has, self.peel, self.contains = self.store.has, self.store.peel, self.store.contains
        self.merge_base, self.merged = self.store.merge_base, ProofMerge(self.store).merged
        self.commit = lru_cache(2048)(self._commit)
        self.touched = lru_cache(2048)(self._touched)
        self._between = lru_cache(8)(self.store.between)
        self.grafted = {row[:40] for row in read_line(self.store.path / "info" / "grafts").splitlines()}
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
        self._proofs |= {proof.task: proof for proof in parallel.each(self.proof, wanted) if proof}

    def names(self, commit: Commit) -> Iterator[str]:
        yield from named(commit.message)
        yield from named(notes.read(self.project, commit.oid))

    def hinted(self, commit: Commit) -> Iterator[Proof]:
        return filter(None, map(self.proof, self.names(commit)))

    def _commit(self, oid: str) -> Commit:
        """Return it with the parents that it really has. libgit2 would obey the user's grafts."""
        commit = self.store.commit(oid)
        if oid not in self.grafted:
            return commit
        return commit._replace(parents=tuple(filter(self.has, Signed(self.store, oid).parents)))

    def between(self, tip: str, hidden: Iterable[str]) -> list[str]:
        return self._between(tip, tuple(hidden))

    def changed(self, old: str, new: str) -> Iterator[str]:
        return (path for path, _ in self.store.differences(old, new))

    def _touched(self, commit: Commit) -> frozenset[str]:
        return frozenset(self.changed(self.commit(commit.parents[0]).tree, commit.tree))

    def candidates(self, commit: Commit) -> Iterator[Proof]:
        names = self._unspent(commit)
        self.preload(names)
        for proof in filter(None, map(self.proof, names)):
            self._add_candidate(proof)
        naming = self._by_commit.get(commit.oid, [])
        yield from naming
        if len(commit.parents) == 1:
            # A change can be the proof only if it touches every file that the commit does, under some name.
            touching = (self._by_path.get(path, []) for path in self.touched(commit))
            yield from (proof for proof in min(touching, key=len, default=[]) if proof not in naming)
            yield from self._of_renamed_files(commit)

    def _add_candidate(self, proof: Proof) -> None:
        for oid in {*proof.landed, proof.commit}:
            self._by_commit.setdefault(oid, []).append(proof)
        if self.has(proof.base) and self.has(proof.commit):
            paths = set(self.changed(self.commit(proof.base).tree, self.commit(proof.commit).tree))
            own = map(self.commit, self.between(proof.commit, [proof.base])) if proof.adopted else ()
            for path in paths.union(*(self.touched(each) for each in own if len(each.parents) == 1)):
                self._by_path.setdefault(path, []).append(proof)

    def _of_renamed_files(self, commit: Commit) -> Iterator[Proof]:
        """Yield the changes to a file that has since been renamed to one that the commit touches."""
        parent, touched = self.commit(commit.parents[0]), self.touched(commit)
        proofs = {proof.task: proof for each in self._by_path.values() for proof in each}
        for proof in proofs.values():
            if any(self.contains(parent.oid, landed) for landed in proof.landed):
                continue
            base = self.commit(proof.base).tree
            own = self.store.changes(base, self.commit(proof.commit).tree)
            strangers = touched - own.keys()
            if strangers and not any(self.store.item(base, path) for path in strangers):
                gone = [path for path, change in own.items() if change.old and not self.store.item(parent.tree, path)]
                if len(gone) >= len(strangers):
                    yield proof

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
            from gitloop.ledger import index

            self._above = commit.parents
            past = {oid for parent in commit.parents for oid in self.between(parent, self.trust.baseline)}
            for name, summary in index.summaries(self.project).items():
                if summary["landed_as"] in past:
                    self._spent.setdefault(summary["landed_as"], []).append(name)
                    names.discard(name)
        return sorted(names)
