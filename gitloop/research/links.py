"""Linking skills to a task, and keeping those links whole."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from gitloop.base.errors import BadInput, Refused
from gitloop.base.text import one_line, printable
from gitloop.core.paths import matcher
from gitloop.core.records.task import SkillUse
from gitloop.core.task import Task
from gitloop.ledger.project import Project
from gitloop.research import required_files, skills
from gitloop.research.skill_file import KINDS, PROFILES
from gitloop.research.skills import Skill


def choose(project: Project, kind: str | None, profile: str | None, names: Sequence[str]) -> tuple[SkillUse, ...]:
    """Return the union of a kind's, a profile's and the named skills, as each resolves now."""
    wanted = [*_members("kind", kind, KINDS), *_members("profile", profile, PROFILES), *names]
    return tuple(skills.resolve(project, name).use for name in dict.fromkeys(wanted))


def _members(what: str, name: str | None, table: Mapping[str, tuple[str, ...]]) -> tuple[str, ...]:
    if name and name.lower() not in table:
        raise BadInput(f"there is no {what} {one_line(name)}, only {', '.join(table)}", "git loop skills list")
    return table[name.lower()] if name else ()


def follow(project: Project, use: SkillUse) -> Skill | str:
    """Return the skill that a task's link leads to, or a message that says what is wrong with the link."""
    try:
        skill = skills.resolve(project, use.name, prefer=use.source)
    except BadInput as error:
        why = error.fault if isinstance(error, skills.BrokenSkill) else "it is gone"
        return f"the link to the skill {use.name} ({use.source}) is broken: {why}"
    if skill.sha256 != use.sha256:
        was = f"{use.sha256[:12]} in {use.source}"
        now = f"{skill.sha256[:12]} in {skill.source}"
        return f"the skill {use.name} has changed since it was linked: it was {was}, and is {now}"
    return skill


def faults(project: Project, task: Task) -> list[str]:
    """Return a message for each of the task's links that is broken, or whose skill has changed."""
    found = [follow(project, use) for use in task.started.skills]
    return [fault for fault in found if isinstance(fault, str)]


def linked(project: Project, task: Task) -> list[Skill]:
    """Return the task's skills. Refuses unless each is as it was when it was linked."""
    found = [follow(project, use) for use in task.started.skills]
    if wrong := [fault for fault in found if isinstance(fault, str)]:
        raise Refused("; ".join(wrong), _way_on(task))
    return [skill for skill in found if isinstance(skill, Skill)]


def problems(project: Project, task: Task, commit: str) -> Iterator[str]:
    """Yield what is wrong with the task's skills and their required files.

    A file that is missing or empty is left to `verify`, which reports that for every task.
    """
    found = [follow(project, use) for use in task.started.skills]
    yield from (_as_problem(task, fault) for fault in found if isinstance(fault, str))
    followed = [skill for skill in found if isinstance(skill, Skill)]
    yield from required_files.problems(project.store, task, commit, followed)


def is_as_judged(project: Project, task: Task) -> bool:
    """Return True unless a link has a fault that the verdict does not name. One that it names can be waived."""
    named = task.checked.missing_evidence if task.checked else ()
    return all(_as_problem(task, fault) in named for fault in faults(project, task))


def _as_problem(task: Task, fault: str) -> str:
    return printable(f"{fault}. A person must {_way_on(task)}")


def _way_on(task: Task) -> str:
    return f"put the skill back, or hold the task to the skill as it is now: git loop skills link {task.name}"


def suggested(project: Project, task: Task, changed: Collection[str]) -> dict[str, list[str]]:
    """Return the skills that the task does not follow and that changed paths call for, each with those paths."""
    used = {use.name for use in task.started.skills}
    owed = {path for use in task.started.skills for path in use.requires}
    paths = sorted(set(changed) - owed)
    table = {name: patterns for name, patterns in skills.triggers(project).items() if name not in used}
    found = {name: list(filter(matcher(patterns), paths)) for name, patterns in table.items()}
    return {name: paths for name, paths in found.items() if paths}


def prompt_sections(project: Project, task: Task) -> Iterator[tuple[str, str]]:
    """Yield each skill in full, since a sandboxed worker may not see its folder. A broken link raises."""
    tree = project.store.tree(task.commit)
    for skill in linked(project, task):
        parts = [skill.declared.body]
        for path in skill.declared.requires:
            again = ", and this task must update it" if path in skill.declared.per_task else ""
            parts.append(f"`{path}` must exist, with every `[FILL: ...]` replaced{again}. It is always in scope.")
            if (template := skill.template(path)) and not project.store.item(tree, path):
                parts.append(f"````\n{template.strip()}\n````")
        yield f"Skill to follow: {skill.name}", "\n\n".join(parts)
