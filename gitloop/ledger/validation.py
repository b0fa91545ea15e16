"""Refusing patterns and shell lines that must not be stored."""

import re
from collections.abc import Sequence

from gitloop.base.errors import BadInput
from gitloop.core.paths import matcher
from gitloop.ledger.project import Project


def require_no_secret(project: Project, text: str, what: str) -> None:
    if project.redactor.text(text) != text:
        hint = "keep it in a variable, and let that through: git config --add loop.passEnv NAME"
        raise BadInput(f"the {what} holds a secret, and it would be stored", hint)


def patterns(given: Sequence[str]) -> tuple[str, ...]:
    """Return the path patterns in the form in which they are stored. Raise if one is malformed or can match nothing."""
    cleaned = tuple("*" if pattern in (".", "./") else re.sub(r"^(!?)\./", r"\1/", pattern) for pattern in given)
    try:
        if any(not pattern.strip() or pattern.startswith("#") or ".." in pattern.split("/") for pattern in cleaned):
            raise ValueError("it can match nothing")
        matcher(cleaned)
    except ValueError as error:
        raise BadInput(
            f"bad pattern in {', '.join(map(repr, given))}: {error}", "write it as in .gitignore: 'src/auth/'"
        ) from error
    return cleaned
