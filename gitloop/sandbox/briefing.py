"""Build the spec that a keeper is given for a job, and say afterwards what was enforced."""

import os

from gitloop.base.programs import child_environment
from gitloop.sandbox.confine import confine, describe
from gitloop.sandbox.job_spec import JobSpec
from gitloop.sandbox.jobs import NOTHING_ENFORCED, Job

# Tells the keeper that the sandbox is up, so that its failure is never taken for the job's.
_ANNOUNCE = ("/bin/sh", "-c", 'echo started >&3; exec "$@" 3>&-', "git-loop")


def build_spec(job: Job, marker: str, scratch: str) -> JobSpec:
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
        confine(spec, job, job.confinement, scratch)
    spec["env"] |= {**job.env, marker: "1"}
    return spec


def enforced(job: Job, spec: JobSpec, namespaces: bool) -> str:
    if job.confinement is None:
        return NOTHING_ENFORCED
    return describe(spec, job.confinement, namespaces)
