"""Where a task's change may reach."""

from collections.abc import Callable, Iterable

from gitloop.core.paths import outside
from gitloop.core.task import Task

# As many as Linux follows for one path.
_MOST_LINKS = 40


def required_files(task: Task) -> list[str]:
    """Return the files that the finished work must have: those that the task names, and those that its skills do."""
    of_skills = (path for skill in task.started.skills for path in skill.requires)
    return list(dict.fromkeys([*task.started.require, *of_skills]))


def out_of_scope(task: Task, paths: Iterable[str]) -> list[str]:
    return outside(task.started.scope, _optional(task, paths))


def unwritable(task: Task, paths: Iterable[str]) -> list[str]:
    """Return the paths that none of the task's stages may write."""
    return task.steps.forbids(_optional(task, paths)) if task.steps else []


def _optional(task: Task, paths: Iterable[str]) -> list[str]:
    """Leave out the required files, which are always in scope."""
    required = set(required_files(task))
    return [path for path in paths if path not in required]


def leads_out(link: str, target_of: Callable[[str], str | None]) -> bool:
    """Return True if following this link leaves the checkout, or enters its .git.

    `target_of` gives the text of the link at a path, or None if no link is there.
    """
    place: list[str] = []
    ahead, followed = link.split("/"), 0
    while ahead:
        name = ahead.pop(0)
        if name == "..":
            if not place:
                return True
            place.pop()
        elif name.lower() == ".git":
            return True
        elif name not in ("", "."):
            target = target_of("/".join([*place, name]))
            if target is None:
                place.append(name)
            elif target.startswith("/") or followed == _MOST_LINKS:
                return True
            else:
                ahead[:0] = target.split("/")
                followed += 1
    return False
