"""Our git hooks and git settings: put in place beside the user's own, kept current, and taken out again.

Normally the shims go into .git/hooks, and a hook that was there moves to .git/hooks.before-loop. When
core.hooksPath is set, that folder may be tracked or shared with other repositories, so it is left alone: we point
core.hooksPath at a folder of our own, whose shims hand on to it.
"""

import os
import shlex
from pathlib import Path

from gitloop.process.places import shipped
from gitloop.repo import notes
from gitloop.repo.project import Project, replace

GATES = ("pre-commit", "pre-merge-commit", "pre-push")
_OTHERS = (
    *("applypatch-msg", "pre-applypatch", "post-applypatch", "prepare-commit-msg", "commit-msg", "post-commit"),
    *("pre-rebase", "post-checkout", "post-merge", "post-rewrite", "pre-auto-gc", "sendemail-validate"),
)
_MARK = b"# git-loop gate."
# One line in .git/config brings in all our settings. It stands last, so that `npm install` rerunning husky's
# `git config core.hooksPath` changes what we hand on to, and does not displace us.
_INCLUDE = "loop/gitconfig"


def gates(project: Project) -> tuple[str, ...]:
    return GATES


def _is_ours(path: Path) -> bool:
    return path.is_file() and _MARK in path.read_bytes()[:100]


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
    value = project.setting("core.hookspath")
    return (
        (project.here.checkout or project.store.path) / os.path.expanduser(value)
        if value
        else project.store.path / "hooks"
    )


def users_hook(project: Project, name: str) -> Path | None:
    """The hook that git would run if we were not here."""
    folders = (_displaced(_active_folder(project)), _users_folder(project) or project.store.path / "hooks")
    found = (folder / name for folder in reversed(folders))
    return next((path for path in found if os.access(path, os.X_OK) and not _is_ours(path)), None)


def missing(project: Project, gates: tuple[str, ...] = GATES) -> list[str]:
    """The gates that git would not run."""
    folder = _active_folder(project)

    def runs(name: str) -> bool:
        # The pre-commit framework keeps the hook that it replaces as NAME.legacy, and runs it.
        hook, legacy = folder / name, folder / f"{name}.legacy"
        chained = _is_ours(legacy) and hook.is_file() and b"pre-commit.com" in hook.read_bytes()
        return os.access(hook, os.X_OK) and (_is_ours(hook) or chained)

    return [name for name in gates if not runs(name)]


def make_executable(project: Project) -> None:
    for hook in (_active_folder(project) / name for name in GATES):
        if _is_ours(hook) and not os.access(hook, os.X_OK):
            hook.chmod(0o755)


def install(project: Project, tool: Path, gates: tuple[str, ...] = GATES) -> None:
    plain = project.store.path / "hooks"
    theirs = _users_folder(project)
    husky = project.git.checkout and (project.git.checkout / ".husky").is_dir()
    redirected = bool(theirs or husky or plain.is_symlink())
    folder = project.local / "hooks" if redirected else plain
    names = set(gates)
    if redirected:
        # The remaining hooks run very often, or change what git does by existing, so they get a shim only if used.
        names |= {*_OTHERS, *(path.name for path in (theirs or plain).glob("*-*") if "." not in path.name)}
        _restore(plain)
    shim = shipped("hooks/gate.sh").read_text().replace("@TOOL@", shlex.quote(str(tool)))
    shim = shim.replace("@REDIRECTED@", "yes" * redirected)
    for name in names:
        hook = folder / name
        if _is_ours(legacy := folder / f"{name}.legacy"):
            legacy.unlink()
        if os.path.lexists(hook) and not _is_ours(hook):
            _set_aside(hook)
        replace(hook, os.fsencode(shim.replace("@HOOK@", shlex.quote(name))), 0o777)

    settings = {
        "notes": ("displayRef", notes.ALIAS),
        'gpg "ssh"': ("allowedSignersFile", project.local / "allowed_signers"),
    }
    if redirected:
        settings["core"] = ("hooksPath", folder)
    text = "".join(f"[{section}]\n\t{key} = {_quoted(str(value))}\n" for section, (key, value) in settings.items())
    replace(project.store.path / _INCLUDE, os.fsencode(text))
    project.configure("--fixed-value", "--unset-all", "include.path", _INCLUDE)
    project.configure("--add", "include.path", _INCLUDE)
    refresh(project)


def _quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _set_aside(hook: Path) -> None:
    aside = _displaced(hook.parent)
    aside.mkdir(exist_ok=True)
    if os.path.lexists(older := aside / hook.name):
        older.rename(aside / f"{hook.name}.replaced-{os.urandom(2).hex()}")
    hook.rename(aside / hook.name)
    # Hooks often source or run files that lie beside them.
    for sibling in hook.parent.iterdir():
        if sibling.name not in GATES and not _is_ours(sibling) and not os.path.lexists(aside / sibling.name):
            (aside / sibling.name).symlink_to(Path("..", hook.parent.name, sibling.name))


def _restore(folder: Path) -> None:
    aside = _displaced(folder)
    for path in folder.glob("*"):
        if _is_ours(path):
            path.unlink()
    for path in aside.glob("*"):
        if path.is_symlink() and path.readlink() == Path("..", folder.name, path.name):
            path.unlink()
        elif not os.path.lexists(folder / path.name):
            path.rename(folder / path.name)
    if aside.is_dir() and not any(aside.iterdir()):
        aside.rmdir()


def uninstall(project: Project) -> None:
    project.configure("--fixed-value", "--unset-all", "include.path", _INCLUDE)
    _restore(project.store.path / "hooks")
    _restore(project.local / "hooks")
    project.remember("gitconfig", None)


def installed(project: Project) -> bool:
    return (project.store.path / _INCLUDE).exists()


def refresh(project: Project) -> None:
    """Rewrite the two files that are derived from the policy for the shims and for stock git, if they changed."""
    signers = [f'{key.name} namespaces="git" {key.key}' for key in project.trust.keys]
    # git reads one file of allowed signers, so ours carries the user's own along.
    theirs = _users_value(project, "gpg.ssh.allowedsignersfile", "/loop/allowed_signers")
    if theirs and theirs.is_file():
        signers.insert(0, theirs.read_text(errors="surrogateescape"))
    for name, rows in (("allowed_signers", signers), ("protected", project.policy.protect)):
        if (project.recall(name) or "") != (text := "\n".join(rows).strip()) or not (project.local / name).exists():
            project.remember(name, text)
