"""Build the spec that a keeper is given for a job, and say afterwards what was enforced."""

import os
import socket
from contextlib import ExitStack
from typing import TYPE_CHECKING

from gitloop.base.programs import child_environment
from gitloop.sandbox import backends
from gitloop.sandbox.confine import confine
from gitloop.sandbox.enforced import describe
from gitloop.sandbox.job_spec import JobSpec
from gitloop.sandbox.jobs import NOTHING_ENFORCED, Job
from gitloop.sandbox.network import upstream

if TYPE_CHECKING:
    from gitloop.sandbox.network.access import Access

# Tells the keeper that the sandbox is up, so that its failure is never taken for the job's.
_ANNOUNCE = ("/bin/sh", "-c", 'echo started >&3; exec "$@" 3>&-', "git-loop")


def network_access(job: Job, channel: socket.socket, stack: ExitStack) -> "Access | None":
    """Start serving the job's connections, unless it needs nothing of us."""
    limits = job.confinement
    if limits is None:
        return None
    backends.require()
    needs_broker = backends.backend() == "landlock" and not backends.mounts()
    if not (upstream.has_login() if limits.network else limits.hosts or needs_broker):
        return None
    from gitloop.sandbox.network.access import Access

    return Access(limits, channel, stack)


def build_spec(job: Job, marker: str, scratch: str, access: "Access | None") -> JobSpec:
    spec = JobSpec(
        argv=[*_ANNOUNCE, *map(os.fspath, job.argv)],
        cwd=os.path.realpath(job.cwd),
        env={name: value for name, value in child_environment().items() if name not in job.without},
        timeout=job.timeout,
        marker=marker,
        backend=None,
        mounts=False,
        network=True,
        listen=access.listen if access else [],
        layers=[],
        copy=None,
    )
    if job.confinement:
        confine(spec, job, job.confinement, scratch, access.files if access else {})
    if access and access.variables:
        spec["env"] = {name: value for name, value in spec["env"].items() if name not in upstream.VARIABLES}
        spec["env"] |= access.variables
    spec["env"] |= {**job.env, marker: "1"}
    return spec


def enforced(job: Job, spec: JobSpec) -> str:
    return describe(spec, job.confinement) if job.confinement else NOTHING_ENFORCED
