"""What a keeper is told to do, and what the evidence may say about it afterwards."""

import os
from typing import Literal, TypedDict

from gitloop.base.programs import child_environment
from gitloop.sandbox.jobs import NOTHING_ENFORCED, Ending, Job

# The ending, the status, the seconds, and the words that the job's side wrote before it started.
Result = tuple[Ending, int, float, str]

# `keep` is read-only inside a writable folder. `private` is empty and writable, where there are mounts.
# Only there, too, do `link` and `alias` show something else at a path.
Access = Literal["read", "write", "keep", "hide", "private", "link", "alias"]
# A real path, what may be done under it, and what stands in for it. A deeper layer overrides a shallower one.
Layer = tuple[str, Access, str]

# Tells the keeper that the sandbox is up, so that its failure is never taken for the job's.
_ANNOUNCE = ("/bin/sh", "-c", 'echo started >&3; exec "$@" 3>&-', "git-loop")


class JobSpec(TypedDict):
    argv: list[str]
    cwd: str
    env: dict[str, str]
    timeout: float
    # The name of a variable that the job's processes inherit.
    marker: str
    backend: str | None
    network: bool
    layers: list[Layer]
    # A cache that the job gets a throwaway copy of, and the folder to put that in.
    copy: tuple[str, str] | None


def draw_up(job: Job, marker: str, scratch: str) -> JobSpec:
    spec = JobSpec(
        argv=[*_ANNOUNCE, *map(os.fspath, job.argv)],
        cwd=os.path.realpath(job.cwd),
        env=child_environment(),
        timeout=job.timeout,
        marker=marker,
        backend=None,
        network=True,
        layers=[],
        copy=None,
    )
    if job.confinement:
        from gitloop.sandbox.confine import confine

        confine(spec, job, job.confinement, scratch)
    spec["env"] |= {**job.env, marker: "1"}
    return spec


def enforced(job: Job, spec: JobSpec, namespaces: bool) -> str:
    if job.confinement is None:
        return NOTHING_ENFORCED
    from gitloop.sandbox.confine import describe

    return describe(spec, job.confinement, namespaces)
