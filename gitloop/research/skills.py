"""Finding skills. The first folder that has one by that name wins, and a broken one never gives way to the next."""

import hashlib
import os
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from gitloop.base.errors import BadInput
from gitloop.base.places import keys_folder, shipped
from gitloop.base.text import is_name, one_line
from gitloop.core.paths import matcher
from gitloop.core.records.task import SkillUse
from gitloop.ledger.project import Project
from gitloop.research.skill_file import TRIGGERS, Declared, parse

SIZE_LIMIT = 20 * 2**20


class Skill(NamedTuple):
    name: str
    # A key of `folders`, so that it means the same on every machine.
    source: str
    folder: Path
    sha256: str
    declared: Declared

    @property
    def use(self) -> SkillUse:
        return SkillUse(name=self.name, source=self.source, sha256=self.sha256, requires=self.declared.requires)

    def template(self, path: str) -> str:
        """Return the template of a required file, or "" if it has none."""
        places = (self.folder / "templates" / name for name in (path, path.rpartition("/")[2]))
        return next((place.read_text("utf-8-sig", "replace") for place in places if place.is_file()), "")


class BrokenSkill(BadInput):
    def __init__(self, name: str, folder: Path, fault: str) -> None:
        super().__init__(f"the skill {name} at {folder} is broken: {fault}", "mend or remove it: git loop skills list")
        self.name = name
        self.folder = folder
        self.fault = fault


def folders(project: Project) -> dict[str, Path]:
    """Return the folders that hold skills, by source, in the order of search.

    The project's are in the user's own checkout, which no worker can write.
    """
    root = project.user_checkout.checkout
    own = {name: root / name for name in ("skills", ".agents/skills")} if root else {}
    return {"user": keys_folder().parent / "skills", **own, "built-in": shipped("templates/research")}


def resolve(project: Project, name: str, prefer: str | None = None) -> Skill:
    """Find and load a skill, trying the source `prefer` first.

    Raises BadInput, which for a skill that cannot be read is BrokenSkill.
    """
    for source, folder in sorted(folders(project).items(), key=lambda place: place[0] != prefer):
        if is_name(name) and (_is_skill(folder / name) or (source == prefer and _dangles(folder))):
            return _load(name, source, folder / name)
    nearest = get_close_matches(name, names(project), 1)
    hint = f"did you mean {nearest[0]}? See all: git loop skills list" if nearest else "git loop skills list"
    raise BadInput(f"there is no skill named {one_line(name)}", hint)


def names(project: Project) -> list[str]:
    found = (entry for folder in folders(project).values() for entry in folder.glob("*"))
    return sorted({entry.name for entry in found if is_name(entry.name) and _is_skill(entry)})


def available(project: Project) -> tuple[list[Skill], list[BrokenSkill]]:
    good, broken = [], []
    for name in names(project):
        try:
            good.append(resolve(project, name))
        except BrokenSkill as error:
            broken.append(error)
    return good, broken


def triggers(project: Project) -> dict[str, tuple[str, ...]]:
    """Return the paths that suggest each skill: the built-in table, with what users' skills declare.

    Every audit asks, so only a skill that mentions triggers is parsed.
    """
    table = dict(TRIGGERS)
    for file in (file for folder in folders(project).values() for file in folder.glob("*/SKILL.md")):
        try:
            if b"triggers" in file.read_bytes().lower():
                name = file.parent.name
                table[name] = resolve(project, name).declared.triggers or table.get(name, ())
        except (OSError, BadInput):
            continue  # It cannot be linked, so it is not suggested.
    return table


def _dangles(path: Path) -> bool:
    return path.is_symlink() and not os.path.exists(path)


def _is_skill(folder: Path) -> bool:
    return os.path.lexists(folder / "SKILL.md") or _dangles(folder) or (folder.is_symlink() and folder.is_dir())


def _load(name: str, source: str, folder: Path) -> Skill:
    try:
        if _dangles(folder):
            raise ValueError(f"it links to {folder.readlink()}, which does not exist")
        sha256 = _digest(folder)
        declared = parse((folder / "SKILL.md").read_text("utf-8-sig"))
        for patterns in (declared.triggers, declared.traces):
            matcher(patterns)
    except OSError as error:
        raise BrokenSkill(name, folder, f"{error.filename}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise BrokenSkill(name, folder, "SKILL.md is not saved as UTF-8") from error
    except ValueError as error:
        raise BrokenSkill(name, folder, str(error)) from error
    return Skill(name, source, folder, sha256, declared)


def _digest(folder: Path) -> str:
    """Hash SKILL.md and its templates. Line endings do not count, since git changes them from clone to clone."""
    templates = (file for file in (folder / "templates").rglob("[!.]*") if file.is_file())
    files = sorted([folder / "SKILL.md", *templates])
    if sum(file.stat().st_size for file in files) > SIZE_LIMIT:
        raise ValueError(f"SKILL.md and its templates are larger than {SIZE_LIMIT >> 20} MiB")
    digest = hashlib.sha256()
    for file in files:
        content = hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
        digest.update(os.fsencode(f"{content}  {file.relative_to(folder).as_posix()}\n"))
    return digest.hexdigest()
