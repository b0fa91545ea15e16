"""The repository's own pre-commit hook, as a check. Our commits run no hooks, so nothing else would run it."""

import hashlib
import re
import shlex
from collections.abc import Mapping
from pathlib import PurePosixPath

from gitloop.base.text import one_line
from gitloop.checks import runner
from gitloop.checks.job_settings import JobSettings
from gitloop.core.checks import HOOK, Check
from gitloop.core.verdict import Run
from gitloop.git import hooks
from gitloop.git.store import Change
from gitloop.ledger.project import Project

_LACKS = r"(?im)^.*(: not found|command not found|` not found|No module named|Cannot find module|ENOENT|ENOTCACHED).*"


def find(project: Project, base: str) -> dict[str, Check]:
    hook = hooks.users_hook(project, "pre-commit")
    if hook is None:
        return {}
    # husky's hook is a stub that runs the file of the same name one folder up.
    script = hook.parent.parent / hook.name
    files = [hook, script] if hook.parent.name == "_" and script.is_file() else [hook]
    contents = [file.read_bytes() for file in files]
    root = project.user_checkout.checkout
    lines = [content.decode(errors="replace") for content in contents if b"\0" not in content]
    lines += [shlex.join(["sh", str(file.relative_to(root))]) for file in files if root and file.is_relative_to(root)]
    # The digest keeps a pass of an earlier hook from being reused.
    edition = hashlib.sha256(b"\0".join(contents)).hexdigest()[:12]
    own = (*(file.parent for file in files if file.parent != root), hook, hook.resolve())
    command = f"{shlex.quote(str(hook))} # {edition}"
    return {HOOK: Check(command, staged_on=base, runs=tuple(lines), files=tuple(map(str, own)))}


def excuse(settings: JobSettings, base: str, changes: Mapping[str, Change], check: Check, ran: Run) -> str | None:
    """Return what a failed hook lacks here, if it lacks that for the base's files too: the change is not to blame."""
    if not _lack(ran):
        return None
    store, base_tree = settings.project.store, settings.project.store.tree(base)
    # A hook may act only on staged files of some kinds, so stage one of the base's for each kind that changed.
    samples = {PurePosixPath(path).suffix: path for path in store.files(base_tree)}
    samples |= {PurePosixPath(path).suffix: path for path, change in changes.items() if change.old}
    staged = [samples[kind] for path in changes if (kind := PurePosixPath(path).suffix) in samples]
    without = store.scratch_commit(store.edit(base_tree, dict.fromkeys(staged)))
    try:
        return _lack(runner.run(settings, base, check._replace(staged_on=without)))
    except runner.SetupFailed:
        return None


def _lack(ran: Run) -> str | None:
    if ran.outcome == "passed":
        return None
    if "pre-commit/.lock" in ran.log:
        # Not `loop.writable`: the user's own commits run what is in that folder.
        return "its environments are not installed; run `pre-commit install-hooks`, and verify again"
    if found := re.search(_LACKS, ran.log):
        return one_line(found[0], 300)
    return one_line(ran.obstacle, 300) or None
