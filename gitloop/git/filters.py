"""Filters, and hooks set in config. Our git runs them unconfined, so they must not run code that a worker wrote."""

import os
import re
import shlex
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from gitloop.git.program import Git, quoted
from gitloop.git.repository import Repository


def settings(repository: Repository) -> tuple[str, ...]:
    """Return config for git in a worktree or a room, under which each filter finds its code in the user's checkout."""
    lines = {key: values[-1] for key, values in repository.config.items() if key.startswith(("filter.", "hook."))}
    return _settings(lines, repository.user_checkout.checkout or repository.store.path)


@lru_cache(64)
def of_submodule(gitdir: Path, checkout: Path) -> tuple[str, ...]:
    """Return the same config as `settings`, from the user's copy of a submodule."""
    rows = Git(gitdir, gitdir).run("config", "-z", "--get-regexp", r"^(filter|hook)\.", ok=(0, 1)).split("\0")
    lines = {key: line for key, _, line in (row.partition("\n") for row in rows)}
    return _settings(lines, checkout if checkout.is_dir() else gitdir)


def in_sandbox(repository: Repository) -> dict[str, str]:
    """Return variables that give a job's Git LFS a throw-away store. It writes to its store even for `git status`."""
    store = repository.store.path
    line = repository.setting("filter.lfs.process")
    if not line or not any((store / name).is_dir() for name in ("lfs", "modules")):
        return {}
    # It reads large files from beside any alternate. A repository that a test makes for itself is left alone.
    lent = f"GIT_ALTERNATE_OBJECT_DIRECTORIES={shlex.quote(quoted(str(store / 'objects')))}"
    aside = f'{lent} exec git -c lfs.storage="$TMPDIR/lfs" lfs filter-process'
    ours = "|".join(f"{shlex.quote(str(folder))}/*" for folder in (repository.outside, repository.tasks_folder))
    setting = f'filter.lfs.process=case "$PWD" in {ours}) {aside};; esac; {line}'
    return with_setting({}, setting)


def with_setting(env: Mapping[str, str], setting: str) -> dict[str, str]:
    """Return the variable that gives every git a setting, as `-c` would, beside those that `env` gives."""
    quoted = "'" + setting.replace("'", "'\\''") + "'"
    return {"GIT_CONFIG_PARAMETERS": f"{env.get('GIT_CONFIG_PARAMETERS', '')} {quoted}".lstrip()}


def _settings(lines: dict[str, str], root: Path) -> tuple[str, ...]:
    programs = {key: line for key, line in lines.items() if line and key.endswith((".clean", ".smudge", ".process"))}
    anchored = {key: _anchored(line, root, key.endswith(".process")) for key, line in programs.items()}
    filters = (f"{key}={line}" for key, line in anchored.items() if line != programs[key])
    # git 2.54 cannot turn off a whole event, as program.py asks, but only each hook by its name.
    hooks = (key.removesuffix(".event") for key in lines if key.startswith("hook.") and key.endswith(".event"))
    return (*filters, *(f"{hook}.enabled=false" for hook in hooks))


def _anchored(line: str, root: Path, is_process: bool) -> str:
    """Rewrite a filter's shell line so that it runs the scripts under `root`, and not a worker's copies."""
    folder = shlex.quote(str(root))
    if not is_process:
        folder = folder.replace("%", "%%")  # git expands % in all but a process.
    if not is_process and "%f" not in line:
        return f"cd {folder} || exit; unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE; {line}"

    # It is told a file's name and may open that file, so it stays in place, and only its scripts are the user's.
    def anchor(word: re.Match[str]) -> str:
        path = word[0].strip("'\"")
        is_script = not os.path.isabs(path) and ("/" in path or "." in path) and os.path.isfile(root / path)
        return f"{folder}/{word[0]}" if is_script else word[0]

    safe_path = "export PYTHONSAFEPATH=1; " if " -m " in line else ""
    return safe_path + re.sub(r"""(?:"[^"]*"|'[^']*'|[^\s;|&<>()'"])+""", anchor, line)
