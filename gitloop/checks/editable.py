"""Leading an editable install, PYTHONPATH and PATH to the room, for where room_view.py cannot mount it."""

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
    folders = [Path(each).relative_to(root) for each in given if Path(each).is_relative_to(root)]
    folders += _editable_folders(root, [*programs, *re.findall(r"(?<![^\s'\"=])(/[^\s'\"]+/bin)/", command)])

    top = store.entries(tree)
    if not top.keys().isdisjoint(("pyproject.toml", "setup.py", "setup.cfg")):
        folders.append(Path("src" if "src" in top and not store.item(tree, "src/__init__.py") else "."))
    env = {}
    if folders:
        env["PYTHONPATH"] = os.pathsep.join(dict.fromkeys([*(str(room / each) for each in folders), *given]))
    inside = {each: Path(each).relative_to(root).as_posix() for each in programs if Path(each).is_relative_to(root)}
    if moved := {each: str(room / place) for each, place in inside.items() if store.item(tree, place)}:
        env["PATH"] = os.pathsep.join(moved.get(each, each) for each in programs)
    return env


def _entries(variable: str) -> list[str]:
    return [each for each in os.environ.get(variable, "").split(os.pathsep) if each]


def _editable_folders(root: Path, program_folders: list[str]) -> list[Path]:
    """Folders of `root` that the user's own site, or a Python in one of these folders, imports from."""
    prefixes = {Path.home() / ".local", *(Path(each).parent for each in program_folders)}
    inside, found = re.escape(root.as_posix()), []
    sites = "Lib/site-packages" if os.name == "nt" else "lib/python*/site-packages"
    for site in sorted(site for prefix in prefixes for site in prefix.glob(sites)):
        for file in (*site.glob("*.pth"), *site.glob("__editable__*_finder.py")):
            text = file.read_text(errors="replace") if os.access(file, os.R_OK) else ""
            text = text.replace(os.sep * 2, "/").replace(os.sep, "/") if os.name == "nt" else text
            found += re.findall(rf"(?m)^{inside}(?:/(.*))?$", text)
            found += re.findall(rf"': '{inside}/(?:([^']*)/)?[^'/]+'", text)
    return [Path(each) for each in found if not (root / each).is_relative_to(root / ".venv")]
