import click

from gitloop.base.errors import BadInput, Refused
from gitloop.base.places import shipped
from gitloop.cli import render
from gitloop.cli.base import Reply, define, opened
from gitloop.ledger.project import Project
from gitloop.plugin import project_files, project_survey


@define("setup")
@click.option("--check", is_flag=True, help="Only report what is missing or out of date. Exits 1 if anything is.")
@click.option("--force", is_flag=True, help="Also rewrite a block of ours that someone has edited.")
@click.option("--audit", is_flag=True, help="Look for dead links, bad skill entries and stale blocks.")
@click.option("--inspect", is_flag=True, help="Show the project's checks, build files, guides and skills.")
@click.option("--instructions", is_flag=True, help="Print a prompt with which an agent does the whole set-up.")
def command(**modes: bool) -> Reply:
    """Tell agents about git loop: a block in AGENTS.md, a pointer in CLAUDE.md, and skills in .agents/skills.

    Your own text stays as it is. Run it again to apply the updates that are safe.
    """
    chosen = [f"--{mode}" for mode in modes if modes[mode]]
    if len(chosen) > 1:
        raise BadInput(f"{' and '.join(chosen)} do not go together", f"git loop setup {chosen[0]}")
    if modes["instructions"]:
        text = shipped("templates/setup/instructions.md").read_text()
        return Reply({"instructions": text}, [text.rstrip()])
    project = opened()
    if modes["inspect"]:
        return _inspect(project)
    if modes["audit"]:
        faults = list(project_survey.audit(project))
        data = {"problems": [{"where": where, "what": what} for where, what in faults]}
        return Reply(data, [f"{where}: {what}" for where, what in faults] or ["The docs are sound."], int(bool(faults)))
    if modes["check"]:
        return _outcome([], project_files.pending(project), project_files.commit_command(project))
    applied, left = project_files.update(project, force=modes["force"])
    return _outcome(applied, left, project_files.commit_command(project))


def _inspect(project: Project) -> Reply:
    def shown(value: object) -> object:
        if isinstance(value, dict):
            return "\n".join(f"{name}: {line}" for name, line in value.items())
        if isinstance(value, bool):
            return "yes" if value else "no"
        return ", ".join(value) if isinstance(value, list) else value

    found = project_survey.inspect(project)
    return Reply(found, render.fields({key.replace("_", " "): shown(value) for key, value in found.items()}))


def _outcome(
    applied: list[project_files.FileUpdate], left: list[project_files.FileUpdate], commit: str | None
) -> Reply:
    edited = [file.path for file in left if file.state == "edited"]
    hint = "move your text out of the block, then: git loop setup --force"
    errors = [Refused(f"someone edited our block in {' and '.join(edited)}, so it stays", hint)] if edited else []
    following = commit
    if len(left) > len(edited):
        following = "git loop setup"
    elif edited and not applied:
        following = hint
    lines = [f"wrote {file.path}" for file in applied]
    lines += [f"{file.state}: {file.path}" for file in left]
    if not lines:
        lines.append("All is up to date.")
    if following:
        lines.append(f"next: {following}")
    data = {
        "written": [file.path for file in applied],
        "pending": [{"path": file.path, "state": file.state} for file in left],
        "next_command": following,
    }
    return Reply(data, lines, int(bool(left)), errors)
