"""What a reviewer has typed and ticked, and not yet sent. It stays in this clone, and outlives the page."""

from collections.abc import Collection, Mapping
from pathlib import Path

from pydantic import BaseModel, ValidationError

from gitloop.base import locks
from gitloop.base.errors import BadInput, Refused
from gitloop.base.files import replace
from gitloop.base.text import is_name, one_line
from gitloop.core.stored import Oid, Stored
from gitloop.git import file_diffs
from gitloop.git.repository import Repository
from gitloop.review.audit_file import AuditFinding
from gitloop.web.change import source


class Comment(Stored):
    # The commit or tree in which `path` and `line` are counted.
    version: Oid
    path: str
    line: int
    # It is on a line that the change removes, so `version` is the old side.
    removed: bool = False
    code: str = ""
    text: str
    # Its line has since been changed or removed.
    outdated: bool = False

    @property
    def finding(self) -> AuditFinding:
        """The comment as the worker reads it. An outdated one gives no number, which would name another line."""
        line = "the removed line reads" if self.removed else "the line reads"
        if self.outdated:
            line = "the line, which has changed since, read"
        evidence = f"{line}: {one_line(self.code, 200)}" if self.code.strip() else ""
        place = self.path if self.outdated else f"{self.path}:{self.line}"
        return AuditFinding(self.text, evidence=evidence, files=(place,))


class Drafts(BaseModel):
    comments: dict[str, Comment] = {}
    # What is in each box, by its name.
    texts: dict[str, str] = {}
    # For each file that was ticked, the content that it had.
    viewed: dict[str, str] = {}
    # The checkpoints that the page showed, and those on which the reviewer wrote or ticked something.
    shown: set[str] = set()
    worked_on: set[str] = set()


class Edits(Stored):
    """Changes to the drafts, each by its own key, so that two tabs do not undo each other. None removes one."""

    clone: str
    comments: Mapping[str, Comment | None] = {}
    texts: Mapping[str, str | None] = {}
    viewed: Mapping[str, str | None] = {}
    shown: Mapping[Oid, bool] = {}
    # The checkpoint that was on screen.
    commit: Oid | None = None


def _file(repository: Repository, key: str) -> Path:
    if not is_name(key):
        raise BadInput(f"{one_line(key)!r} names no drafts", "reload the page")
    # No sandbox can see into run/. A task's own folder there is pruned, and its name can change.
    return repository.local / "run" / ".drafts" / f"{key}.json"


def load(repository: Repository, key: str) -> Drafts:
    """Return the drafts under `key`: a task's id, or the name of a form that belongs to none."""
    file = _file(repository, key)
    try:
        return Drafts.model_validate_json(file.read_bytes())
    except FileNotFoundError:
        return Drafts()
    except ValidationError:
        file.replace(file.with_suffix(".damaged"))
        return Drafts()


def save(repository: Repository, key: str, edits: Edits) -> None:
    if edits.clone != repository.clone:
        raise Refused("that was typed for another repository", "in that repository, on the same port: git loop ui")
    file = _file(repository, key)
    with locks.hold(file.with_name("lock")):
        drafts = load(repository, key)
        drafts.comments = {name: each for name, each in {**drafts.comments, **edits.comments}.items() if each}
        drafts.texts = {name: text for name, text in {**drafts.texts, **edits.texts}.items() if text}
        drafts.viewed = {path: content for path, content in {**drafts.viewed, **edits.viewed}.items() if content}
        drafts.shown.update(edits.shown)
        if edits.commit and (edits.comments or edits.texts or edits.viewed):
            drafts.worked_on.add(edits.commit)
        replace(file, drafts.model_dump_json().encode(), 0o600)


def unsent(repository: Repository, keys: Collection[str | None]) -> set[str]:
    """Return those of the keys under which something is typed."""
    saved = (file.stem for file in _file(repository, "any").parent.glob("*.json") if file.stem in keys)
    return {key for key in saved if (typed := load(repository, key)).comments or typed.texts}


def follow(repository: Repository, comments: Mapping[str, Comment], old: str, new: str) -> dict[str, Comment]:
    """Return the comments as they stand in the change from `old` to `new`: on the same line, or outdated."""
    changes: dict[tuple[str, str], dict[str, file_diffs.ChangedFile]] = {}

    def followed(comment: Comment) -> Comment:
        versions = comment.version, old if comment.removed else new
        if not repository.store.has(comment.version):
            return comment.model_copy(update={"outdated": True})
        if versions not in changes:
            changes[versions] = {}
            for file in file_diffs.files(repository, *versions) if len(set(versions)) > 1 else ():
                changes[versions][source.shown_path(file.old_path)] = file
        changed = changes[versions].get(comment.path)
        line = _moved(repository, changed, comment.line) if changed else comment.line
        if line is None:
            return comment.model_copy(update={"outdated": True})
        path = source.shown_path(changed.path) if changed else comment.path
        return comment.model_copy(update={"version": versions[1], "path": path, "line": line, "outdated": False})

    return {key: followed(comment) for key, comment in comments.items()}


def _moved(repository: Repository, changed: file_diffs.ChangedFile, line: int) -> int | None:
    """Return the number that a line of the old file has in the new one, unless more than its white space changed."""
    old, new = (source.read(repository.store, item).data for item in (changed.old, changed.new))
    if not old or not new:
        return None
    shift = 0
    for edit in file_diffs.edits(old, new, ignore_space=True):
        if line - 1 in edit.old:
            return None
        if edit.old.stop <= line - 1:
            shift += len(edit.new) - len(edit.old)
    return line + shift
