"""Our blocks in AGENTS.md and CLAUDE.md, and our links in .agents/skills."""

import os
import shlex
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from string import Template
from typing import Literal, NamedTuple

from gitloop.base import managed_blocks, user_files
from gitloop.base.errors import BadInput
from gitloop.base.files import replace
from gitloop.base.places import shipped
from gitloop.git import checkouts
from gitloop.ledger.project import Project
from gitloop.plugin import contents

SKILLS = ".agents/skills"


class FileUpdate(NamedTuple):
    path: str
    # Applying an "edited" one would lose what someone wrote inside our block.
    state: Literal["missing", "outdated", "edited"]
    apply: Callable[[], object]


def checkout(project: Project) -> Path:
    if project.here.checkout is None:
        raise BadInput("this repository has no working tree", "run it in a clone")
    return project.here.checkout.resolve()


def _inside(root: Path, name: str) -> Path:
    """Resolve `name` within `root`. A cloned repository's symlink must not lead our writes to the user's files."""
    path = Path(os.path.realpath(root / name))
    if not path.is_relative_to(root) or ".git" in path.relative_to(root).parts:
        raise BadInput(f"{name} leads out of the project, to {path}", "replace that link, and try again")
    return path


def _instructions(project: Project) -> str:
    policy = project.policy
    lines = [f"# setup\n{policy.setup}"] if policy.setup else []
    lines += [f"# {name}\n{check.run}" for name, check in policy.checks.items()]
    listed = "".join(f"\n    {line}" for line in "\n".join(lines).splitlines())
    checks = (
        f"Every change is checked in a fresh checkout, with:\n{listed}" if policy.checks else "It has no checks yet."
    )
    protected = ", ".join(f"`{branch}`" for branch in policy.protect)
    return Template(shipped("templates/setup/agents.md").read_text()).substitute(protected=protected, checks=checks)


def _documents(project: Project) -> dict[Path, tuple[str, str]]:
    root = checkout(project)
    # Where one is a link to the other, the instructions are all that it needs.
    return {
        _inside(root, "CLAUDE.md"): ("pointer", shipped("templates/setup/claude.md").read_text()),
        _inside(root, "AGENTS.md"): ("instructions", _instructions(project)),
    }


def stale_blocks(project: Project) -> Iterator[FileUpdate]:
    for path, (name, content) in sorted(_documents(project).items()):
        text = user_files.read(path)
        shown = str(path.relative_to(checkout(project)))
        try:
            found = managed_blocks.find(text, name)
            new = managed_blocks.replace(text, name, content)
        except BadInput as error:
            raise BadInput(f"{shown}: {error.message}", error.hint) from error
        write = partial(user_files.write, path, new)
        if found is None:
            if name != "pointer" or {"@AGENTS.md", "@./AGENTS.md"}.isdisjoint(text.lstrip("\ufeff").split()):
                yield FileUpdate(shown, "missing", write)
        elif found.content.split() != content.split():
            yield FileUpdate(shown, "edited" if found.edited else "outdated", write)


def _stale_links(project: Project) -> Iterator[FileUpdate]:
    root = checkout(project)
    folder = _inside(root, SKILLS)
    own = {file.parent.name: Path(os.path.relpath(file.parent, folder)) for file in root.glob("skills/*/SKILL.md")}
    for name, target in sorted((contents.skills("plugin") | own).items()):
        link = folder / name
        make = partial(_link, project, link, target)
        if not os.path.lexists(link):
            yield FileUpdate(f"{SKILLS}/{name}", "missing", make)
        # Anything else that stands there is the user's own choice.
        elif link.is_symlink() and link.readlink() != target and link.readlink().match("templates/plugin/*"):
            yield FileUpdate(f"{SKILLS}/{name}", "outdated", make)


def _link(project: Project, link: Path, target: Path) -> None:
    # It may name a path of this machine, so it stays out of commits.
    exclude = project.store.path / "info/exclude"
    pattern = f"/{link.relative_to(checkout(project))}"
    listed = exclude.read_bytes() if exclude.exists() else b""
    if os.fsencode(pattern) not in listed.splitlines():
        if listed and not listed.endswith(b"\n"):
            listed += b"\n"
        replace(exclude, listed + os.fsencode(f"{pattern}\n"))
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(target)


def pending(project: Project) -> list[FileUpdate]:
    return [*stale_blocks(project), *_stale_links(project)]


def update(project: Project, *, force: bool) -> tuple[list[FileUpdate], list[FileUpdate]]:
    """Apply the pending updates. Return those applied, and those skipped since they would lose someone's edit."""
    found = pending(project)
    applied = [change for change in found if force or change.state != "edited"]
    for change in applied:
        change.apply()
    return applied, [change for change in found if change not in applied]


def commit_command(project: Project) -> str | None:
    """Return the command that gets the documents through the gate, if they are not committed yet."""
    here, root = project.here, checkout(project)
    names = [str(path.relative_to(root)) for path in sorted(_documents(project))]
    changed = [row[3:] for row in here.items("status", "-z", "--no-renames", "--untracked-files=all", "--", *names)]
    if not changed:
        return None
    branch = checkouts.checked_out(here.gitdir)
    commit = "git loop commit" if branch and project.policy.protects(branch) else "git commit"
    paths = shlex.join(os.path.relpath(root / name) for name in changed)
    return f'git add {paths} && {commit} -m "Tell agents about git loop"'
