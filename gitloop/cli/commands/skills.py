import os
import shutil
from pathlib import Path
from typing import Any

import click

from gitloop.base.errors import BadInput
from gitloop.base.places import shipped
from gitloop.base.text import listing, one_line
from gitloop.cli import options, render
from gitloop.cli.base import Family, Reply, opened
from gitloop.ledger.tasks import TaskLedger
from gitloop.research import links, skills
from gitloop.research.skill_file import KINDS, PROFILES


@click.group("skills", cls=Family)
def command() -> None:
    """See the research skills and your own, and hold a task to them."""


def _fields(skill: skills.Skill) -> dict[str, Any]:
    return skill.use.model_dump() | {"description": skill.declared.description, "path": str(skill.folder)}


@command.command("list")
def list_() -> Reply:
    """List the skills, each with its source, and the profiles and kinds."""
    project = opened()
    good, broken = skills.available(project)
    rows = {skill.name: f"{skill.source}: {one_line(skill.declared.description, 70)}" for skill in good}
    rows |= {skill.name: f"broken: {skill.fault}" for skill in broken}
    sets = {f"--profile {name}": members for name, members in PROFILES.items()}
    sets |= {f"--kind {name}": members for name, members in KINDS.items()}
    short = {name: ", ".join(skill.partition("-")[0] for skill in members) or "none" for name, members in sets.items()}
    data = {
        "skills": [_fields(skill) for skill in good],
        "broken": [{"name": skill.name, "path": str(skill.folder), "fault": skill.fault} for skill in broken],
        "profiles": PROFILES,
        "kinds": KINDS,
        "triggers": skills.triggers(project),
    }
    return Reply(data, [*render.fields(rows), "", *render.fields(short)])


@command.command("show")
@click.argument("skill")
def show(skill: str) -> Reply:
    """Print a skill, with the template of each file that it requires."""
    found = skills.resolve(opened(), skill)
    templates = {path: found.template(path) for path in found.declared.requires}
    return Reply(
        _fields(found) | {"text": found.declared.body, "templates": templates},
        [
            [(f"{found.folder}  sha256 {found.sha256}\n", "dim")],
            found.declared.body,
            *(f"\n==> {path} <==\n{text.rstrip() or '(no template)'}" for path, text in templates.items()),
        ],
    )


@command.command("usage")
@options.name
def usage(name: str) -> Reply:
    """Show a task's skills with their source and hash, whether each link holds, and what its diff suggests."""
    project = opened()
    task = TaskLedger.named(project, name).load()
    store = project.store
    followed = {use: links.follow(project, use) for use in task.started.skills}
    faults = {use: found if isinstance(found, str) else None for use, found in followed.items()}
    changed = store.changes(store.tree(task.base), store.tree(task.commit)) if store.has(task.commit) else {}
    suggested = links.suggested(project, task, changed)
    lines = [f"{use.name}  {use.source}  {use.sha256[:12]}  {fault or 'whole'}" for use, fault in faults.items()]
    advice = [f"suggested: {skill}, for {listing(paths, 3)}" for skill, paths in suggested.items()]
    return Reply(
        {"skills": [use.model_dump() | {"fault": fault} for use, fault in faults.items()], "suggested": suggested},
        [*(lines or [f"{name} follows no skill."]), *advice],
        int(any(faults.values())),
    )


@command.command("link")
@options.name
@click.argument("skill", nargs=-1, metavar="[SKILL]...")
@click.option("--without", multiple=True, metavar="SKILL", help="Release the task from this skill.")
def link(name: str, skill: tuple[str, ...], without: tuple[str, ...]) -> Reply:
    """As an auditor, hold a task to its skills as they are now, and to any more. It must then be verified again."""
    from gitloop.research import relink

    project = opened()
    task = relink.link(project, name, skill, without)
    return render.about(project, name, f"Skills: {', '.join(use.name for use in task.started.skills) or 'none'}")


@command.command("scaffold")
@options.name
def scaffold(name: str) -> Reply:
    """Copy the templates of a task's required files into its worktree. No file is overwritten."""
    from gitloop.research import relink

    written = relink.scaffold(opened(), name)
    return Reply({"written": written}, [*written, f"next: fill in its files, then: git loop verify {name}"])


@command.command("example")
@click.argument("folder", type=click.Path(path_type=Path))
def example(folder: Path) -> Reply:
    """Copy a small simulation into a new FOLDER, with a walk through the research gates."""
    if folder.exists():
        raise BadInput(f"{folder} already exists", "name a new folder: git loop skills example FOLDER")
    draft = folder.with_name(f".{folder.name}.{os.urandom(4).hex()}")
    try:
        shutil.copytree(shipped("templates/research-example"), draft, ignore=shutil.ignore_patterns("__pycache__"))
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return Reply({"folder": str(folder)}, [f"next: follow {folder / 'README.md'}"])
