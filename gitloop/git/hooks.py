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
from gitloop.git.repository import Repository

GATES = ("pre-commit", "pre-merge-commit", "pre-push")
# It refuses nothing, and gives a reworded or rebased commit its note.
_REWRITE = "post-rewrite"
# The ref whose notes our settings have `git log` show.
NOTES = "refs/notes/loop"
_OTHER_HOOKS = (
    "applypatch-msg",
    "pre-applypatch",
    "post-applypatch",
    "prepare-commit-msg",
    "commit-msg",
    "post-commit",
    "pre-rebase",
    "post-checkout",
    "post-merge",
    _REWRITE,
    "pre-auto-gc",
    "sendemail-validate",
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
    """Return True if this is a shim of ours, just as this or another release wrote it."""
    data = path.read_bytes() if path.is_file() else b""
    return _MARK in data[:100] and data == _sealed(data[: -len(_sealed(b""))])


def _is_truncated(path: Path) -> bool:
    """Return True if this is a shim that was cut off before the end of our mark.

    It does nothing, and must not be kept in place of the user's hook.
    """
    return path.is_file() and not path.is_symlink() and (b"#!/bin/sh\n" + _MARK).startswith(path.read_bytes())


def _displaced(folder: Path) -> Path:
    # A sibling, so that a hook keeps its name, and a relative symlink its target.
    return folder.with_name(f"{folder.name}.before-loop")


def users_path(repository: Repository, name: str, ours: str) -> Path | None:
    """Return the path that the user set for `name` in their config, ignoring any value that ends in `ours`."""
    values = [value for value in repository.config.get(name, ()) if value and not value.endswith(ours)]
    root = repository.user_checkout.checkout or repository.store.path
    return root / os.path.expanduser(values[-1]) if values else None


def _users_folder(repository: Repository) -> Path | None:
    return users_path(repository, "core.hookspath", "/loop/hooks")


def _active_folder(repository: Repository) -> Path:
    if value := repository.setting("core.hookspath"):
        return (repository.here.checkout or repository.store.path) / os.path.expanduser(value)
    return repository.store.path / "hooks"


def _place(repository: Repository, folder: Path, name: str) -> Path:
    """Return where the gate `name` belongs, given the folder whose hooks git runs."""
    return (name == "pre-receive" and _forges_place(repository)) or folder / name


def _forges_place(repository: Repository) -> Path | None:
    """Return where a forge that keeps this repository looks for more hooks. It writes over any other."""
    giteas, gitlabs = (repository.store.path / folder / "pre-receive.d" for folder in ("hooks", "custom_hooks"))
    if giteas.is_dir() and _calls_folder(giteas.with_suffix("")):
        return giteas / "git-loop"
    return gitlabs / "git-loop" if gitlabs.is_dir() else None


def _legacy(hook: Path) -> Path:
    """Return where the pre-commit framework keeps the hook that it replaced, which it goes on running."""
    return hook.with_name(f"{hook.name}.legacy")


def _is_framework(hook: Path) -> bool:
    return hook.is_file() and b"pre-commit.com" in hook.read_bytes()


def _is_chained(hook: Path) -> bool:
    """Return True if this hook is the pre-commit framework's, and hands on to our shim."""
    return _is_ours(_legacy(hook)) and _is_framework(hook)


def users_hook(repository: Repository, name: str) -> Path | None:
    """Return the hook that git would run if we were not here."""
    folders = (_users_folder(repository) or repository.store.path / "hooks", _displaced(_active_folder(repository)))
    found = (folder / name for folder in folders)
    return next((path for path in found if os.access(path, os.X_OK) and not _is_ours(path)), None)


def _calls_folder(hook: Path) -> bool:
    """Return True if this is a forge's hook, which runs those in the folder beside it."""
    if _is_ours(hook):  # It was installed ahead of the forge's.
        hook = _displaced(hook.parent) / hook.name
    return os.access(hook, os.X_OK) and re.search(rb"\.d\b", hook.read_bytes()) is not None


def missing(repository: Repository, gates: tuple[str, ...] = GATES) -> list[str]:
    """Return the gates that git would not run, or not in full."""

    def runs(hook: Path) -> bool:
        shim = _legacy(hook) if _is_chained(hook) else hook
        return _is_whole(shim) and os.access(shim, os.X_OK) and os.access(hook, os.X_OK)

    folder = _active_folder(repository)
    return [name for name in gates if not runs(_place(repository, folder, name))]


def damaged(repository: Repository) -> list[Path]:
    """Return the files of an installation, other than the gates, that are not as `install` would leave them."""
    redirected = _is_redirected(repository)
    found = [
        repository.local / name
        for name, text in _settings(repository, redirected).items()
        if not repository.holds(name, text)
    ]
    shims = sorted(repository.local.glob("hooks/[!.]*-*")) if redirected else []
    return found + [path for path in shims if _is_truncated(path) or (_is_ours(path) and not _is_whole(path))]


def tool_called(repository: Repository, gate: str) -> Path | None:
    """Return the program that an installed gate runs."""
    hook = _place(repository, _active_folder(repository), gate)
    found = re.search(r"(?m)^tool=(.*)$", read_line(_legacy(hook) if _is_chained(hook) else hook))
    return Path(*shlex.split(found[1])) if found else None


def make_executable(repository: Repository) -> None:
    for hook in (_active_folder(repository) / name for name in GATES):
        if _is_ours(hook) and not os.access(hook, os.X_OK):
            hook.chmod(0o755)


def install(repository: Repository, tool: Path, gates: tuple[str, ...] = GATES) -> None:
    plain = repository.store.path / "hooks"
    theirs = _users_folder(repository)
    husky = repository.git.checkout and (repository.git.checkout / ".husky").is_dir()
    # Setting a hook aside takes symlinks, which an ordinary Windows user may not make.
    names = {*gates, _REWRITE} if gates == GATES else set(gates)
    stuck = sys.platform == "win32" and any((plain / name).exists() and not _is_ours(plain / name) for name in names)
    on_forge = "pre-receive" in gates and _forges_place(repository)
    redirected = bool(theirs or husky or plain.is_symlink() or stuck) and not on_forge
    folder = repository.local / "hooks" if redirected else plain
    if redirected:
        # The remaining hooks run very often, or change what git does by existing, so they get a shim only if used.
        names |= {*_OTHER_HOOKS, *(path.name for path in (theirs or plain).glob("*-*") if "." not in path.name)}
        _restore(plain)
    elif on_forge:
        _restore(plain)
    shim = shipped("hooks/gate.sh").read_text().replace("@REDIRECTED@", "yes" if redirected else "")
    for name in names:
        text = shim.replace("@HOOK@", shlex.quote(name)).replace("@TOOL@", shlex.quote(tool.as_posix()))
        replace(_make_way(_place(repository, folder, name)), _sealed(os.fsencode(text)), 0o777)
    _write_settings(repository, redirected)
    repository.configure("--fixed-value", "--unset-all", "include.path", _INCLUDE)
    repository.configure("--add", "include.path", _INCLUDE)


def _make_way(hook: Path) -> Path:
    """Set aside any hook of the user's that is in the way, and return where our shim belongs."""
    if _is_chained(hook) and os.access(hook, os.X_OK):
        return _legacy(hook)
    # Copies that other tools made of our shim. lefthook will not install while its own is there.
    for copy in (_legacy(hook), hook.with_name(f"{hook.name}.old")):
        if _is_ours(copy):
            copy.unlink()
    if os.path.lexists(hook) and not (_is_ours(hook) or _is_truncated(hook)):
        _set_aside(hook)
    return hook


def _settings(repository: Repository, redirected: bool) -> dict[str, str]:
    """Return the text of each of our config files, by its name under .git/loop."""
    files = {}
    text = f"[notes]\n\tdisplayRef = {quoted(NOTES)}\n"
    text += f'[gpg "ssh"]\n\tallowedSignersFile = {quoted((repository.local / "allowed_signers").as_posix())}\n'
    if redirected:
        # Only the full path works from every worktree. Once the repository is moved or copied it would lead nowhere,
        # and git would run no hook at all, so elsewhere the relative one holds.
        files[_AT_HOME] = f"[core]\n\thooksPath = {quoted((repository.local / 'hooks').as_posix())}"
        home = re.sub(r"[][*?\\]", r"\\\g<0>", repository.store.path.as_posix()).replace("\n", "?")
        text += "[core]\n\thooksPath = .git/loop/hooks\n"
        text += "".join(f"[includeIf {quoted(f'gitdir:{home}{end}')}]\n\tpath = {_AT_HOME}\n" for end in ("", "/"))
    return files | {"gitconfig": text.strip()}


def _write_settings(repository: Repository, redirected: bool) -> None:
    for name, text in _settings(repository, redirected).items():
        repository.remember(name, text)
    repository.__dict__.pop("config", None)


def _is_redirected(repository: Repository) -> bool:
    return "\thooksPath = " in (repository.recall("gitconfig") or "")


def follow_move(repository: Repository) -> None:
    """Rewrite our settings, which hold full paths, after the repository has moved."""
    if installed(repository):
        _write_settings(repository, _is_redirected(repository))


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
        is_gate = sibling.name.removesuffix(".legacy") in (*GATES, _REWRITE)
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
        elif not os.path.lexists(place) or _same(path, place) or _is_truncated(place):
            path.replace(place)
        elif _is_framework(place) and not _is_framework(path) and not os.path.lexists(_legacy(place)):
            path.rename(_legacy(place))
    if aside.is_dir() and not any(aside.iterdir()):
        aside.rmdir()


def uninstall(repository: Repository) -> None:
    repository.configure("--fixed-value", "--unset-all", "include.path", _INCLUDE)
    _restore(repository.store.path / "hooks")
    _restore(repository.local / "hooks")
    if on_forge := _forges_place(repository):
        on_forge.unlink(missing_ok=True)
    repository.remember("gitconfig", None)
    repository.remember(_AT_HOME, None)


def installed(repository: Repository) -> bool:
    return (repository.store.path / _INCLUDE).exists()
