"""Picking a task's name from its goal."""

import re
import unicodedata

from gitloop.base.redact import MARK
from gitloop.base.text import slug
from gitloop.ledger import tasks
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks.start import TaskSpec, unused_name

_MOST_WORDS = 4
_LONGEST = 32
_FILLER = frozenset(
    """a an the and or but so that this these those it its is are was be been to of in on at by for from with as into
    when if i we you my our your me us please hey hi can could would should will just some""".split()  # noqa: SIM905
)


def from_goal(goal: str) -> str:
    """Return a few of the first words that say something, as a name."""
    plain = unicodedata.normalize("NFKD", goal.strip().partition("\n")[0][:500].replace(MARK, " "))
    words = re.findall(r"[a-z0-9]+", re.sub("['\u2019\u0300-\u036f]", "", plain.lower()))
    telling = [word for word in words if word not in _FILLER][:_MOST_WORDS]
    while len(telling) > 1 and len("-".join(telling)) > _LONGEST:
        telling.pop()
    return slug("-".join(telling)) or "task"


def pick(project: Project, spec: TaskSpec) -> str:
    """Return a free name for the spec. If the same start was cut short or refused, return the name that it had."""
    wish = from_goal(project.redactor.text(spec.goal[:2000]))
    names = [name for name in tasks.tips(project) if name.startswith(wish)]
    for ledger in (TaskLedger(project, name) for name in sorted(names)):
        if ledger.local.starting or ledger.local.from_here:
            started = ledger.load().started
            if (started.goal, started.worker) == (spec.goal.strip(), spec.worker):
                return started.try_of or ledger.name
    # The first of several tries holds the name that they share.
    return unused_name(project, wish, also_taken=[name.removesuffix("-a") for name in names])
