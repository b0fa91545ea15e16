"""What may not be committed: sensitive files, secrets, huge files and build output."""

import os
import re
import stat
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from gitloop.base.secret_values import in_sensitive_file
from gitloop.core.paths import is_rebuilt, is_sensitive, matcher
from gitloop.git.store import EMPTY_TREE, GITLINK, Change, Item
from gitloop.ledger import secret_files
from gitloop.ledger.project import Project

# How much of one file is searched for secrets.
SCAN_LIMIT = 32 * 2**20
# Common hosts refuse a larger file too.
FILE_LIMIT = 100 * 2**20
# How ELF, Mach-O, a static library and a Windows program begin.
_COMPILED = re.compile(rb"\x7fELF|[\xce\xcf]\xfa\xed\xfe|!<arch>\n|MZ\x90\0")
_BUILD_INTO_TARGET = ("Cargo.toml", "pom.xml")


def fault(project: Project, base_tree: str | None, path: str, content: bytes | None) -> str | None:
    """Return why this new content may not be committed. What the base already had is not the change's fault."""
    store = project.store
    exempt = project.policy.allow_sensitive
    is_public = secret_files.held_by(store, base_tree)
    text = (content or b"")[:SCAN_LIMIT].decode(errors="replace")
    if is_sensitive(path, exempt):
        # One that the project tracks holds test settings or the like, and may be edited within that.
        if not (base_tree and store.item(base_tree, path)) or "\0" in text:
            return "is a sensitive file"
        if not all(map(is_public, filter(None, in_sensitive_file(PurePosixPath(path).name.lower(), text)))):
            return "is a sensitive file, and has a new value that may be a secret"
    redactor = project.redactor.trusting(is_public)
    in_name = redactor.find(path)
    found = redactor.find(text)
    before = store.item(base_tree, path) if base_tree and (in_name or found) else None
    if in_name and before is None:
        return "has a secret in its name"
    if not found or matcher(exempt)(path):
        return None
    old = (store.content(before) or b"").decode(errors="replace")
    for secret in found:
        if secret.value not in old:
            return f"has a secret on line {secret.line} ({secret.kind})"
    return None


def too_large(project: Project, path: str, size: int) -> str | None:
    refused = size > FILE_LIMIT and not matcher(project.policy.allow_sensitive)(path)
    return f"is larger than {FILE_LIMIT >> 20} MiB" if refused else None


def _stored_fault(project: Project, base_tree: str | None, path: str, new: Item) -> str | None:
    size = 0 if new.mode == GITLINK else project.store.size(new.oid)
    content = project.store.content(new) if size <= FILE_LIMIT else None
    return too_large(project, path, size) or fault(project, base_tree, path, content)


def faults(project: Project, old_tree: str | None, new_tree: str) -> dict[str, str]:
    """Return the paths that `new_tree` adds or changes and that may not be committed, each with the reason."""
    store = project.store
    changes = store.changes(old_tree, new_tree).items()
    found = {path: _stored_fault(project, old_tree, path, new) for path, (_, new) in changes if new}
    return {path: reason for path, reason in found.items() if reason}


def faults_in_history(project: Project, base: str, tip: str) -> dict[str, str]:
    """Return the faults of every commit after `base`: a file that one adds and the next removes is still pushed."""
    store = project.store
    found: dict[str, str] = {}
    for commit in map(store.commit, store.between(tip, [base])):
        parent_trees = [store.tree(parent) for parent in commit.parents] or [EMPTY_TREE]
        first, *others = (faults(project, tree, commit.tree) for tree in parent_trees)
        # A merge answers only for what none of its parents had.
        found |= {path: reason for path, reason in first.items() if all(path in other for other in others)}
    return found


def fault_in_messages(project: Project, base: str, tip: str) -> str | None:
    """Return which commit after `base` has a secret in its message, if one does."""
    redactor = project.redactor.trusting(secret_files.held_by(project.store, base))
    for commit in map(project.store.commit, project.store.between(tip, [base])):
        if found := redactor.find(commit.message):
            return f"the message of {commit.oid[:7]} has a secret ({found[0].kind})"
    return None


def build_output(project: Project, base: str, commit: str, changed: Mapping[str, Change]) -> list[str]:
    """Return the build folders and compiled programs that `commit` adds. What the base has is tracked on purpose."""
    store = project.store
    exempt = matcher(project.policy.allow_sensitive)
    before, after = store.tree(base), store.tree(commit)

    def is_output(folder: PurePosixPath) -> bool:
        manifests = (str(folder.with_name(name)) for name in _BUILD_INTO_TARGET)
        if folder.name == "target" and any(store.item(after, path) for path in manifests):
            return True
        return is_rebuilt(folder.name, lambda name: store.item(after, f"{folder}/{name}") is not None)

    folders = {folder for path in changed if not exempt(path) for folder in PurePosixPath(path).parents[:-1]}
    found = set(filter(is_output, folders))
    outermost = (str(folder) for folder in found if found.isdisjoint(folder.parents))
    added = [f"{folder}/" for folder in outermost if not store.item(before, folder)]
    loose = (path for path in changed if not exempt(path) and found.isdisjoint(PurePosixPath(path).parents))
    new = (path for path in loose if changed[path].old is None)
    compiled = [path for path in new if is_compiled(store.content(changed[path].new))]
    return sorted(added + compiled)


def is_compiled(content: bytes | None) -> bool:
    return _COMPILED.match(content or b"") is not None


def read_untrusted(path: Path, limit: int = SCAN_LIMIT) -> bytes | None:
    """Return a regular file's first bytes, or None. A link is not followed, and a pipe is not waited for."""
    try:
        if stat.S_ISREG(os.lstat(path).st_mode):
            with path.open("rb") as file:
                return file.read(limit)
    except OSError:
        pass
    return None
