"""A home folder that a job can write to, without touching the real one.

It is a folder of links to what the real one holds, so that settings and tools are found, and what is hidden stays
hidden. Anything new lands in it. It lies in the package cache: what setup puts there is kept, and the rest thrown away.
Where overlays can be mounted, the real home's dot folders also show as copies, which are thrown away too.
"""

import os
import shlex
from collections.abc import Mapping

from gitloop.sandbox.view import View, within

# Names the folders of which the job got copies.
COPIED = "GIT_LOOP_COPIED"
# These are made anew, with links to their entries, so that a tool can make its own folder in them.
_CACHES = (".cache", "Library/Caches")
_FOLDERS = ("", ".config", ".local", ".local/share", ".local/state", "Library", "Library/Application Support", *_CACHES)
# So are these, where they exist: setup may add a version of a program to them.
_STORES = (
    *(".cache/ms-playwright", ".cache/Cypress", ".cache/puppeteer", ".cache/puppeteer/chrome", ".cache/selenium"),
    *("Library/Caches/ms-playwright", "Library/Caches/Cypress"),
    *(".local/bin", ".local/share/pipx", ".local/share/pipx/venvs", ".local/share/uv", ".local/share/uv/python"),
    *(".local/share/uv/tools", ".rustup", ".rustup/toolchains", ".rustup/update-hashes"),
)
# What is kept among the caches, and that a job could not fetch again.
_NEEDED = ("huggingface", "torch", "pre-commit", "pypoetry", "node")
# What a program in a store makes again, and must be able to write.
_SCRATCH = (".lock", ".links", ".temp", ".cache", "tmp", "downloads")
_MOST_LINKS = 300
_MOST_COPIES = 64


def variables(env: Mapping[str, str], ours: str) -> dict[str, str]:
    """Return the variables that lead a job from the real home to `ours`."""
    real = env["HOME"].rstrip("/")
    usual = {f"{real}/{folder}" for folder in _FOLDERS}
    moved = {name: value for name, value in env.items() if name.startswith("XDG_") and value.rstrip("/") in usual}
    chosen = {name: ours + value.removeprefix(real) for name, value in moved.items()}
    if "XDG_CACHE_HOME" in env:
        chosen["XDG_CACHE_HOME"] = f"{ours}/.cache"
    if f"{real}/.local/bin" in env.get("PATH", "").split(":"):
        chosen["PATH"] = f"{env['PATH']}:{ours}/.local/bin"
    return chosen | {"HOME": ours}


def script(real: str, writable: list[str]) -> str:
    """Return the shell text that fills $HOME. It runs inside the sandbox, since setup may have left links there."""
    folders = [folder for folder in _FOLDERS if not folder.startswith("Library") or os.path.isdir(f"{real}/{folder}")]
    folders += [store for store in _STORES if os.path.isdir(f"{real}/{store}")]
    lines = ["mkdir -p " + " ".join(f'"$HOME"/{shlex.quote(folder)}' for folder in folders)]
    for folder in folders:
        place = os.path.join(real, folder).rstrip("/")
        names = sorted(os.listdir(place)) if os.access(place, os.R_OK) and os.path.isdir(place) else []
        if folder in _STORES:
            names = [name for name in names if name not in _SCRATCH]
        paths = [f"{place}/{name}" for name in names if os.path.join(folder, name) not in folders][:_MOST_LINKS]
        # A copy, since `git config --global` would write through a link.
        if (settings := f"{real.rstrip('/')}/.gitconfig") in paths:
            paths.remove(settings)
            lines.append(f'test -L "$HOME/.gitconfig" || cat {shlex.quote(settings)} >"$HOME/.gitconfig"')
        link = _link(paths, folder)
        if folder in _CACHES and paths:
            # A cache that cannot be written to is worse than an empty one.
            needed = [path for path in paths if _is_needed(path, writable)]
            is_copied = f"*:{shlex.quote(os.path.realpath(place))}:*"
            link = f'case ":${COPIED}:" in {is_copied}) {link};; *) {_link(needed, folder)};; esac'
        lines.append(link)
    return "{ " + "\n".join(lines) + f"\n}} 2>/dev/null; unset {COPIED}\n"


def _is_needed(path: str, writable: list[str]) -> bool:
    real = os.path.realpath(path)
    return os.path.basename(path) in _NEEDED or any(within(real, own) or within(own, real) for own in writable)


def _link(paths: list[str], folder: str) -> str:
    return f'ln -s -- {shlex.join(paths)} "$HOME"/{shlex.quote(folder)}' if paths else ":"


def copied_folders(view: View, real: str, *, for_setup: bool) -> list[str]:
    """Return the real home's dot folders that the job may read, and of which nothing more is said."""
    real = os.path.realpath(real)
    dotted = [entry.path for entry in os.scandir(real) if entry.name[0] == "." and entry.is_dir(follow_symlinks=False)]
    if for_setup:  # What it caches is to last, so it must not go into a copy.
        dotted = [path for path in dotted if os.path.basename(path) not in _CACHES]
    return sorted(path for path in dotted if view.access(path) == "read" and not view.names(path))[:_MOST_COPIES]
