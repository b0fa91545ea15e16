"""The merge that a proof by content rests on. It compares bytes, follows renamed files, and writes nothing here.

No config, attribute or merge driver has a say, so every machine computes the same tree.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import pygit2
from pygit2.enums import ObjectType

from gitloop.base.errors import Refused
from gitloop.git.program import Git, quoted
from gitloop.git.store import EMPTY_TREE, GITLINK, TREE, Item, Store, tree_bytes

_SETTINGS = (
    "merge.renames=true",
    "merge.renameLimit=7000",
    "merge.directoryRenames=false",
    f"core.attributesFile={os.devnull}",
)
_NO_CONFIG = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "0",
    "GIT_CONFIG_PARAMETERS": "",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_ATTR_SOURCE": EMPTY_TREE,
}


@contextmanager
def _scratch_repository() -> Iterator[Path]:
    """Yield an empty repository, which has none of this one's config or attributes.

    It lasts for one merge, since a fork that shares the work ends without cleaning up.
    """
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="git-loop-proof-") as folder:
        for name in ("objects", "refs"):
            Path(folder, name).mkdir()
        Path(folder, "HEAD").write_bytes(b"ref: refs/heads/none\n")
        yield Path(folder)


class ProofMerge:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._entries = lru_cache(256)(store.entries)
        self.merged = lru_cache(1024)(self._merge)

    def _merge(self, base: str, ours: str, theirs: str) -> str | None:
        """Return the id of the merged tree, or None if they conflict."""
        return self._by_folder(base, ours, theirs) or self._by_git(base, ours, theirs)

    def _by_folder(self, base: str, ours: str, theirs: str) -> str | None:
        """Merge without opening a file. Return None if both sides changed the same one, which is for git."""
        if base in (ours, theirs) or ours == theirs:
            return theirs if base == ours else ours
        before = self._entries(base)
        result = dict(self._entries(ours))
        after = self._entries(theirs)
        for name in {name for name, _ in before.items() ^ after.items()}:
            old, new = before.get(name), after.get(name)
            current = result.pop(name, None)
            if current not in (old, new):
                if any(side and side.mode != TREE for side in (old, current, new)):
                    return None
                folder = self._by_folder(*(side.oid if side else EMPTY_TREE for side in (old, current, new)))
                if folder is None:
                    return None
                new = None if folder == EMPTY_TREE else Item(TREE, folder)
            if new:
                result[name] = new
        data = tree_bytes(result)
        return hashlib.sha1(b"tree %d\0%s" % (len(data), data)).hexdigest()

    def _by_git(self, base: str, ours: str, theirs: str) -> str | None:
        if self.store.is_partial:
            self._fetch_files(base, ours, theirs)
        with _scratch_repository() as folder:
            return self._merge_in(folder, base, ours, theirs)

    def _merge_in(self, folder: Path, base: str, ours: str, theirs: str) -> str | None:
        objects = pygit2.Odb()
        objects.add_backend(pygit2.OdbBackendLoose(str(folder / "objects"), 1, False), 1)

        def commit(tree: str, parent: str = "") -> str:
            lines = [f"tree {tree}"]
            if parent:
                lines.append(f"parent {parent}")
            lines += [f"{role} git loop <git-loop@localhost> 0 +0000" for role in ("author", "committer")]
            return str(objects.write(ObjectType.COMMIT, "\n".join([*lines, "", ""]).encode()))

        # git 2.39 has no --merge-base, so the two sides get a history in which `base` is the only choice.
        root = commit(base)
        git = Git(folder, settings=(*_SETTINGS, "core.fsync=none"), env=_NO_CONFIG | self._borrowed_objects())
        done = git.call("merge-tree", "--write-tree", "--no-messages", commit(ours, root), commit(theirs, root))
        if not done.stdout:
            why = done.stderr.decode(errors="replace").strip()
            raise Refused(f"git could not merge: {why}", "fix that, then run the same command again")
        return None if done.returncode else done.stdout[:40].decode()

    def _borrowed_objects(self) -> dict[str, str]:
        """Return the variable that lets the scratch repository read our objects.

        On a server, those that are being pushed still lie in a quarantine folder, which GIT_OBJECT_DIRECTORY names.
        """
        folders = [str(self.store.path / "objects"), os.environ.get("GIT_OBJECT_DIRECTORY")]
        listed = [quoted(os.path.abspath(folder)) for folder in folders if folder]
        return {"GIT_ALTERNATE_OBJECT_DIRECTORIES": os.pathsep.join(listed)}

    def _fetch_files(self, base: str, ours: str, theirs: str) -> None:
        """Fetch what git will read: the files that they changed, and those that we may have renamed."""
        wanted = self.store.changes(base, theirs)
        own = (change for path, change in self.store.differences(base, ours) if path in wanted or None in change)
        for change in (*wanted.values(), *own):
            for item in change:
                if item and item.mode != GITLINK:
                    self.store.fetch(item.oid)
