"""The page and the HTML export. They call the same functions as the commands, and hold no rule of their own."""

from collections.abc import Iterator
from contextlib import contextmanager

from gitloop.base.errors import BadInput


@contextmanager
def extra() -> Iterator[None]:
    """Wrap an import from this package, and explain how to install its optional libraries if one is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        hint = "from git loop's source folder: make install"
        raise BadInput(f"this needs the optional extra ui, and {error.name} is not installed", hint) from error
