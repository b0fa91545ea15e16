"""Our git hooks and git settings: put in place beside the user's own, kept current, and taken out again.

Normally the shims go into .git/hooks, and a hook that was there moves to .git/hooks.before-loop. When
core.hooksPath is set, that folder may be tracked or shared with other repositories, so it is left alone: we point
core.hooksPath at a folder of our own, whose shims hand on to it.
"""

import os
import re
import shlex
import sys
import zlib
from pathlib import Path

from gitloop.base.files import read_line, replace
from gitloop.base.places import shipped
from gitloop.git.program import quoted
from gitloop.ledger import notes
from gitloop.ledger.project import Project

GATES = ("pre-commit", "pre-merge-commit", "pre-push")
_OTHERS = (
    *("applypatch-msg", "pre-applypatch", "post-applypatch", "prepare-commit-msg", "commit-msg", "post-commit"),
    *("pre-rebase", "post-checkout", "post-merge", "post-rewrite", "pre-auto-gc", "sendemail-validate"),
)
_MARK = b"# git-loop gate."
# One line in .git/config brings in all our settings. It stands last, so that `npm install` rerunning husky's
# `git config core.hooksPath` changes what we hand on to, and does not displace us.
_INCLUDE = "loop/gitconfig"
_AT_HOME = "hooks/gitconfig"


def _is_ours(path: Path) -> bool:
    return path.is_file() and _MARK in path.read_bytes()[:100]


def _sealed(shim: bytes) -> bytes:
    return shim + b"# %08x\n" % zlib.crc32(shim)


def _is_whole(path: Path) -> bool:
    """A shim of ours, just as this or another release wrote it."""
    data = path.read_bytes() if path.is_file() else b""
    return _MARK in data[:100] and data == _sealed(data[: -len(_sealed(b""))])


def _is_stump(path: Path) -> bool:
    """Cut off before the end of our mark. It does nothing, and must not be kept in place of the user's hook."""
    return path.is_file() and not path.is_symlink() and (b"#!/bin/sh\n" + _MARK).startswith(path.read_bytes())


def _displaced(folder: Path) -> Path:
    # A sibling, so that a hook keeps its name, and a relative symlink its target.
    return folder.with_name(f"{folder.name}.before-loop")


def _users_value(project: Project, name: str, ours: str) -> Path | None:
    values = [value for value in project.config.get(name, ()) if value and not value.endswith(ours)]
    root = project.user_checkout.checkout or project.store.path
    return root / os.path.expanduser(values[-1]) if values else None


def _users_folder(project: Project) -> Path | None:
    return _users_value(project, "core.hookspath", "/loop/hooks")


def _active_folder(project: Project) -> Path:
    if value := project.setting("core.hookspath"):
        return (project.here.checkout or project.store.path) / os.path.expanduser(value)
    return project.store.path / "hooks"


def _legacy(hook: Path) -> Path:
    """Where the pre-commit framework keeps the hook that it replaced, which it goes on running."""
    return hook.with_name(f"{hook.name}.legacy")


def _is_framework(hook: Path) -> bool:
    return hook.is_file() and b"pre-commit.com" in hook.read_bytes()


def _is_chained(hook: Path) -> bool:
    return _is_ours(_legacy(hook)) and _is_framework(hook)


def users_hook(project: Project, name: str) -> Path | None:
    """The hook that git would run if we were not here."""
    folders = (_users_folder(project) or project.store.path / "hooks", _displaced(_active_folder(project)))
    found = (folder / name for folder in folders)
    return next((path for path in found if os.access(path, os.X_OK) and not _is_ours(path)), None)


def missing(project: Project, gates: tuple[str, ...] = GATES) -> list[str]:
    """The gates that git would not run, or not in full."""

    def runs(hook: Path) -> bool:
        shim = _legacy(hook) if _is_chained(hook) else hook
        return _is_whole(shim) and os.access(shim, os.X_OK) and os.access(hook, os.X_OK)

    folder = _active_folder(project)
    return [name for name in gates if not runs(folder / name)]


def damaged(project: Project) -> list[Path]:
    """The files of an installation, other than the gates, that are not as `install` would leave them."""
    redirected = _is_redirected(project)
    wanted = _settings(project, redirected) | (_derived(project) if project.recall("clone") else {})
    found = [project.local / name for name, text in wanted.items() if not _holds(project, name, text)]
    shims = sorted(project.local.glob("hooks/[!.]*-*")) if redirected else []
    return found + [path for path in shims if _is_stump(path) or (_is_ours(path) and not _is_whole(path))]


def tool_called(project: Project, gate: str) -> Path | None:
    """Return the program that an installed gate runs."""
    hook = _active_folder(project) / gate
    found = re.search(r"(?m)^tool=(.*)$", read_line(_legacy(hook) if _is_chained(hook) else hook))
    return Path(*shlex.split(found[1])) if found else None


def make_executable(project: Project) -> None:
    for hook in (_active_folder(project) / name for name in GATES):
        if _is_ours(hook) and not os.access(hook, os.X_OK):
            hook.chmod(0o755)


def install(project: Project, tool: Path, gates: tuple[str, ...] = GATES) -> None:
    plain = project.store.path / "hooks"
    theirs = _users_folder(project)
    husky = project.git.checkout and (project.git.checkout / ".husky").is_dir()
    # Setting a hook aside takes symlinks, which an ordinary Windows user may not make.
    stuck = sys.platform == "win32" and any((plain / name).exists() and not _is_ours(plain / name) for name in gates)
    redirected = bool(theirs or husky or plain.is_symlink() or stuck)
    folder = project.local / "hooks" if redirected else plain
    names = set(gates)
    if redirected:
        # The remaining hooks run very often, or change what git does by existing, so they get a shim only if used.
        names |= {*_OTHERS, *(path.name for path in (theirs or plain).glob("*-*") if "." not in path.name)}
        _restore(plain)
    shim = shipped("hooks/gate.sh").read_text().replace("@REDIRECTED@", "yes" if redirected else "")
    for name in names:
        text = shim.replace("@HOOK@", shlex.quote(name)).replace("@TOOL@", shlex.quote(tool.as_posix()))
        replace(_make_way(folder / name), _sealed(os.fsencode(text)), 0o777)
    _write_settings(project, redirected)
    project.configure("--fixed-value", "--unset-all", "include.path", _INCLUDE)
    project.configure("--add", "include.path", _INCLUDE)
    if project.initialised:  # A new server is not, until its first push.
        refresh(project)


def _make_way(hook: Path) -> Path:
    """Returns where the shim for this hook belongs."""
    if _is_chained(hook) and os.access(hook, os.X_OK):
        return _legacy(hook)
    # Copies that other tools made of our shim. lefthook will not install while its own is there.
    for copy in (_legacy(hook), hook.with_name(f"{hook.name}.old")):
        if _is_ours(copy):
            copy.unlink()
    if os.path.lexists(hook) and not (_is_ours(hook) or _is_stump(hook)):
        _set_aside(hook)
    return hook


def _settings(project: Project, redirected: bool) -> dict[str, str]:
    files = {}
    text = f"[notes]\n\tdisplayRef = {quoted(notes.ALIAS)}\n"
    text += f'[gpg "ssh"]\n\tallowedSignersFile = {quoted((project.local / "allowed_signers").as_posix())}\n'
    if redirected:
        # Only the full path works from every worktree. Once the repository is moved or copied it would lead nowhere,
        # and git would run no hook at all, so elsewhere the relative one holds.
        files[_AT_HOME] = f"[core]\n\thooksPath = {quoted((project.local / 'hooks').as_posix())}"
        home = re.sub(r"[][*?\\]", r"\\\g<0>", project.store.path.as_posix()).replace("\n", "?")
        text += "[core]\n\thooksPath = .git/loop/hooks\n"
        text += "".join(f"[includeIf {quoted(f'gitdir:{home}{end}')}]\n\tpath = {_AT_HOME}\n" for end in ("", "/"))
    return files | {"gitconfig": text.strip()}


def _write_settings(project: Project, redirected: bool) -> None:
    for name, text in _settings(project, redirected).items():
        project.remember(name, text)
    project.__dict__.pop("config", None)


def _is_redirected(project: Project) -> bool:
    return "\thooksPath = " in (project.recall("gitconfig") or "")


def follow_move(project: Project) -> None:
    if installed(project):
        _write_settings(project, _is_redirected(project))


def _same(one: Path, other: Path) -> bool:
    return one.is_file() and other.is_file() and one.read_bytes() == other.read_bytes()


def _set_aside(hook: Path) -> None:
    aside = _displaced(hook.parent)
    aside.mkdir(exist_ok=True)
    for path in filter(os.path.lexists, (hook, _legacy(hook))):
        older = aside / path.name
        if os.path.lexists(older) and not _same(older, path):
            older.rename(aside / f"{path.name}.replaced-{os.urandom(2).hex()}")
        path.replace(older)
    # Hooks often source or run files that lie beside them.
    for sibling in hook.parent.iterdir():
        is_gate = sibling.name.removesuffix(".legacy") in GATES
        if not is_gate and not _is_ours(sibling) and not os.path.lexists(aside / sibling.name):
            (aside / sibling.name).symlink_to(Path("..", hook.parent.name, sibling.name))


def _restore(folder: Path) -> None:
    aside = _displaced(folder)
    for path in folder.glob("*"):
        if _is_ours(path):
            path.unlink()
    for path in list(aside.glob("*")):
        place = folder / path.name
        if path.is_symlink() and path.readlink() == Path("..", folder.name, path.name):
            path.unlink()
        elif not os.path.lexists(place) or _same(path, place) or _is_stump(place):
            path.replace(place)
        elif _is_framework(place) and not _is_framework(path) and not os.path.lexists(_legacy(place)):
            path.rename(_legacy(place))
    if aside.is_dir() and not any(aside.iterdir()):
        aside.rmdir()


def uninstall(project: Project) -> None:
    project.configure("--fixed-value", "--unset-all", "include.path", _INCLUDE)
    _restore(project.store.path / "hooks")
    _restore(project.local / "hooks")
    project.remember("gitconfig", None)
    project.remember(_AT_HOME, None)


def installed(project: Project) -> bool:
    return (project.store.path / _INCLUDE).exists()


def refresh(project: Project) -> None:
    """Rewrite the two files that are derived from the policy for the shims and for stock git, if they changed."""
    for name, text in _derived(project).items():
        if not _holds(project, name, text):
            project.remember(name, text)


def _holds(project: Project, name: str, text: str) -> bool:
    return (project.recall(name) or "") == text and (project.local / name).exists()


def _derived(project: Project) -> dict[str, str]:
    signers = [f'{key.name} namespaces="git" {key.key}' for key in project.trust.keys]
    # git reads one file of allowed signers, so ours carries the user's own along.
    theirs = _users_value(project, "gpg.ssh.allowedsignersfile", "/loop/allowed_signers")
    if theirs and theirs.is_file():
        signers.insert(0, theirs.read_text(errors="surrogateescape"))
    # A shim guards every branch unless it reaches the last line.
    return {"allowed_signers": "\n".join(signers).strip(), "protected": "\n".join([*project.policy.protect, "# end"])}
