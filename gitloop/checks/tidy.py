"""Freeing the disk of rooms and package caches by ourselves, each time that a task's worktree goes."""

import os
import time
from contextlib import ExitStack

from gitloop.base import locks
from gitloop.base.files import delete
from gitloop.checks import rooms
from gitloop.git.repository import PREFIX
from gitloop.ledger.project import Project

# While tasks are open, what they have used within this many seconds stays.
_IDLE = 24 * 3600


def tidy(project: Project) -> None:
    """Keep the room that was used last, with its cache. Do nothing while a check runs."""
    every = [rooms.Room(project, number) for number in range(rooms.MOST)]
    made = sorted((room for room in every if room.gitdir.exists()), key=lambda room: room.last_used)
    caches = list(project.outside.glob("caches/*"))
    if len(made) < 2 and len(caches) < 2:
        return
    has_tasks = any(project.store.path.glob(f"worktrees/{PREFIX}*"))
    since = time.time() - (_IDLE if has_tasks else 0)
    with ExitStack() as held:
        try:
            for room in every:
                held.enter_context(locks.hold(room.lock, wait=0))
        except locks.Busy:
            return
        for room in made[:-1]:
            if room.last_used < since:
                for part in room.parts:
                    delete(part)
        needed = {room.cache for room in made}
        for cache in caches:
            if cache.name not in needed and cache.exists() and cache.stat().st_mtime < since:
                # Moved in one step, so that no job finds half a cache.
                delete(cache.replace(cache.with_name(f"pruned-{os.urandom(4).hex()}")))
