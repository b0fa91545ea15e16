"""The repository as the gate's rule sees it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from gitloop.base import parallel
from gitloop.base.files import read_line
from gitloop.core.proof import Commit, Proof, proof_of
from gitloop.git.proof_merge import ProofMerge
from gitloop.ledger import notes, remotes, tasks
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
        """Open the history. `trust` and the refs in `pending` stand in for the repository's own.

        `strict` judges every acceptance by the newest policy, as for a push. Otherwise a landing is judged by the
        policy that it was made under.
        """
        self.project = project
        self.store = project.store
        self.strict = strict
        self.trust = trust or project.trust
        self.pending = pending
        self.has = self.store.has
        self.peel = self.store.peel
        self.contains = self.store.contains
        self.merge_base = self.store.merge_base
        self.merged = ProofMerge(self.store).merged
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
        """Return a task's proof, or None if it has none. A task whose records cannot be trusted goes into `broken`."""
        if name not in self._proofs:
            self._proofs[name] = None
            ledger = TaskLedger(self.project, name, self.trust)
            if ledger.ref in self.pending or ledger.exists:
                try:
                    tip = self.pending.get(ledger.ref)
                    task = ledger.fold(ledger.read_at(tip) if tip else ledger.read())
                    policy = self.trust.tip if self.strict else task.landed_under or self.trust.tip
                    self._proofs[name] = proof_of(task, self.trust.policies[policy])
                except Broken as error:
                    self.broken[name] = error
        return self._proofs[name]

    def preload(self, names: Iterable[str]) -> None:
        """Read these tasks' proofs in parallel, only for speed. A task with none is read again later, to learn why."""
        wanted = [name for name in dict.fromkeys(names) if name not in self._proofs]
        self._proofs |= {proof.task: proof for proof in parallel.each(self.proof, wanted) if proof}

    def names(self, commit: Commit) -> Iterator[str]:
        """Yield the tasks that a commit's message or note names."""
        yield from named(commit.message)
        yield from named(notes.read(self.project, commit.oid))

    def hinted(self, commit: Commit) -> Iterator[Proof]:
        """Return the proofs of the tasks that a commit's message or note names."""
        return filter(None, map(self.proof, self.names(commit)))

    def _commit(self, oid: str) -> Commit:
        """Return a commit with the parents that it really has. libgit2 would obey the user's grafts."""
        commit = self.store.commit(oid)
        if oid not in self.grafted:
            return commit
        return commit._replace(parents=tuple(filter(self.has, Signed(self.store, oid).parents)))

    def between(self, tip: str, hidden: Iterable[str]) -> list[str]:
        return self._between(tip, tuple(hidden))

    def tips(self, branch: str) -> list[str]:
        """Return where a branch is on the remotes, and here. A local one that could not be pushed only has its name."""
        local = self.store.ref(f"refs/heads/{branch}")
        # On a server, anyone may push to refs/remotes/.
        is_server = self.project.here.checkout is None and not self.project.recall("clone")
        remote = [] if is_server else [oid for _, oid in remotes.tips_of(self.project, branch)]
        is_ahead = local and (not remote or any(self.contains(local, oid) for oid in remote))
        return [*remote, local] if local and is_ahead else remote

    def file(self, tree: str, path: str) -> bytes | None:
        return self.store.content(self.store.item(tree, path))

    def changed(self, old: str, new: str) -> Iterator[str]:
        return (path for path, _ in self.store.differences(old, new))

    def _touched(self, commit: Commit) -> frozenset[str]:
        return frozenset(self.changed(self.commit(commit.parents[0]).tree, commit.tree))

    def candidates(self, commit: Commit) -> Iterator[Proof]:
        """Yield the proofs that could cover a commit: those that name it, then those that touch the same files."""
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
            if proof.adopted:
                for commit in map(self.commit, self.between(proof.commit, [proof.base])):
                    if len(commit.parents) == 1:
                        paths |= self.touched(commit)
            for path in paths:
                self._by_path.setdefault(path, []).append(proof)

    def _of_renamed_files(self, commit: Commit) -> Iterator[Proof]:
        """Yield the changes to a file that has since been renamed to one that the commit touches."""
        parent = self.commit(commit.parents[0])
        touched = self.touched(commit)
        proofs = {proof.task: proof for of_path in self._by_path.values() for proof in of_path}
        for proof in proofs.values():
            if any(self.contains(parent.oid, landed) for landed in proof.landed):
                continue
            base = self.commit(proof.base).tree
            own = self.store.changes(base, self.commit(proof.commit).tree)
            unexplained = touched - own.keys()
            if unexplained and not any(self.store.item(base, path) for path in unexplained):
                gone = [path for path, change in own.items() if change.old and not self.store.item(parent.tree, path)]
                if len(gone) >= len(unexplained):
                    yield proof

    def _unspent(self, commit: Commit) -> list[str]:
        """Return the tasks to add to the candidates. One that landed in the commit's own past cannot cover it again.

        The index says which did, so that a refusal need not verify 10,000 ledgers. If it erred, a gate would stay shut.
        """
        if self._spent is not None:
            since = (self.between(tip, commit.parents) for tip in self._above if self._spent)
            return [name for oids in since for oid in oids for name in self._spent.pop(oid, ())]
        arriving = (ref.removeprefix(tasks.TASKS) for ref in self.pending if ref.startswith(tasks.TASKS))
        names = {*arriving, *tasks.tips(self.project)}
        self._spent = {}
        if len(names - self._proofs.keys()) >= WORTH_INDEXING and not self.pending and self.project.recall("clone"):
            from gitloop.ledger import index

            self._above = commit.parents
            past = {oid for parent in commit.parents for oid in self.between(parent, self.trust.baseline)}
            for name, summary in index.summaries(self.project).items():
                if summary["landed_as"] in past:
                    self._spent.setdefault(summary["landed_as"], []).append(name)
                    names.discard(name)
        return sorted(names)
