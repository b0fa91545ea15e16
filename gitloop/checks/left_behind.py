"""Telling from a failed job's output that it missed something which only the user's own checkout has."""

import re

from gitloop.base.files import read_line
from gitloop.core.paths import exactly
from gitloop.ledger import secret_files
from gitloop.ledger.project import Project


def cause(project: Project, log: str) -> str:
    """Return a sentence on what is missing and what to do about it, or ""."""
    return _lacks_env_file(project, log) or _lacks_far_neighbour(project, log)


def _lacks_far_neighbour(project: Project, log: str) -> str:
    root = project.user_checkout.checkout
    for path in re.findall(r"(?im)(?<![\w./])((?:\.\./){2,}[\w-][\w./-]*)(?=.*no such file)", log):
        if root and (root / path).exists():
            return f"A job finds only what lies right beside your checkout, so give the whole path of {path}."
    return ""


def _lacks_env_file(project: Project, log: str) -> str:
    """Return how to include an ignored .env file of the user's, if the log names it or one of its variables."""
    for path, file in secret_files.env_files_left_out(project.user_checkout, project.secret_files, project.included):
        names = [re.escape(file.name), *re.findall(r"(?m)^(?:export +)?([A-Z]\w{3,})=", read_line(file))]
        if re.search(rf"(?<![\w.])({'|'.join(names)})\b", log):
            return (
                f"A clean checkout lacks your {path}; for a copy, run `git config --add loop.include {exactly(path)}`."
            )
    return ""
