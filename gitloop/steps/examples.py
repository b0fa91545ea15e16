"""The plans and graphs that ship with the tool."""

from pathlib import Path

from gitloop.base.errors import BadInput
from gitloop.base.files import replace
from gitloop.base.places import shipped
from gitloop.base.text import one_line


def _files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped("templates/examples").iterdir()) if path.is_file()}


def _file(name: str) -> Path:
    files = _files()
    if name not in files:
        raise BadInput(f"there is no example named {one_line(name)}", "git loop examples list")
    return files[name]


def text(name: str) -> str:
    return _file(name).read_text("utf-8")


def described() -> dict[str, str]:
    """Return each example's description, by name. It is the comment on its first line."""
    return {name: text(name).partition("\n")[0].removeprefix("# ") for name in _files()}


def copy(name: str, place: Path, *, dry_run: bool = False) -> Path:
    source = _file(name)
    path = place / source.name if place.is_dir() else place
    if path.exists() or path.is_symlink():
        raise BadInput(f"{path} exists, and was left as it is", f"git loop examples copy {name} ANOTHER{source.suffix}")
    if not dry_run:
        replace(path, source.read_bytes())
    return path
