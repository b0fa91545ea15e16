"""Point an editable install, PYTHONPATH and PATH at the room, for where room_view.py cannot mount it."""

import os
import re
from pathlib import Path

from gitloop.ledger.project import Project


def redirect(project: Project, tree: str, room: Path, command: str) -> dict[str, str]:
    """Return the variables that lead from the user's checkout to `room`, which holds `tree`."""
    store, root = project.store, project.user_checkout.checkout
    if root is None:
        return {}
    given, programs = _entries("PYTHONPATH"), _entries("PATH")
    folders = [Path(entry).relative_to(root) for entry in given if Path(entry).is_relative_to(root)]
    folders += _editable_folders(root, [*programs, *re.findall(r"(?<![^\s'\"=])(/[^\s'\"]+/bin)/", command)])

    top = store.entries(tree)
    if not top.keys().isdisjoint(("pyproject.toml", "setup.py", "setup.cfg")):
        folders.append(Path("src" if "src" in top and not store.item(tree, "src/__init__.py") else "."))
    env = {}
    if folders:
        env["PYTHONPATH"] = os.pathsep.join(dict.fromkeys([*(str(room / folder) for folder in folders), *given]))
    inside = {entry: Path(entry).relative_to(root).as_posix() for entry in programs if Path(entry).is_relative_to(root)}
    if moved := {entry: str(room / place) for entry, place in inside.items() if store.item(tree, place)}:
        env["PATH"] = os.pathsep.join(moved.get(entry, entry) for entry in programs)
    return env


def _entries(variable: str) -> list[str]:
    return [entry for entry in os.environ.get(variable, "").split(os.pathsep) if entry]


def _editable_folders(root: Path, program_folders: list[str]) -> list[Path]:
    """Return the folders of `root` that the user's own site, or a Python in one of these folders, imports from."""
    prefixes = {Path.home() / ".local", *(Path(folder).parent for folder in program_folders)}
    inside = re.escape(root.as_posix())
    found = []
    sites = "Lib/site-packages" if os.name == "nt" else "lib/python*/site-packages"
    for site in sorted(site for prefix in prefixes for site in prefix.glob(sites)):
        for file in (*site.glob("*.pth"), *site.glob("__editable__*_finder.py")):
            text = file.read_text(errors="replace") if os.access(file, os.R_OK) else ""
            if os.name == "nt":
                text = text.replace(os.sep * 2, "/").replace(os.sep, "/")
            found += re.findall(rf"(?m)^{inside}(?:/(.*))?$", text)
            found += re.findall(rf"': '{inside}/(?:([^']*)/)?[^'/]+'", text)
    return [Path(folder) for folder in found if not (root / folder).is_relative_to(root / ".venv")]
