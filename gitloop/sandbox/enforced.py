"""What the sandbox enforced on a job, in one line for the evidence."""

import os

from gitloop.sandbox.job_spec import JobSpec
from gitloop.sandbox.jobs import Confinement
from gitloop.sandbox.view import within


def describe(spec: JobSpec, limits: Confinement) -> str:
    """Return one line for the evidence: the sandbox that ran the job, what it enforced, and what it could not."""
    name = spec["backend"] or ""
    network = "its own loopback only"
    gaps = []
    if name == "seatbelt":
        network = "loopback only"
        gaps += (
            ["hiding the host's servers that start later"] if not limits.network else ["hiding the keychain service"]
        )
        gaps += ["hiding other processes", "ending a daemon that clears its environment"]
    else:
        from gitloop.sandbox import landlock, seccomp

        version = landlock.version()
        mounted = spec["mounts"]
        if name == "landlock":
            name = f"landlock {version} {'with' if mounted else 'without'} namespaces"
        if mounted:
            if name == "bubblewrap" or version < landlock.SOCKET_PATHS:
                gaps += ["hiding host sockets opened later, by a relative path or in another network namespace"]
            if limits.network and version < landlock.SCOPES:
                gaps += ["hiding the host's abstract sockets"]
            if not seccomp.works():
                gaps += ["hiding kernel keyrings"]
        else:
            gaps += ["a listener that wins a race with us"] if not limits.network else []
            gaps += ["modes, times and attributes of read-only files", "hiding file names and process lists"]
            gaps += ["a separate System V IPC"]
            if version < landlock.TRUNCATION:
                gaps += ["truncation of read-only files"]
            if version < landlock.SCOPES:
                gaps += ["signals to other processes"]
    if limits.hosts:
        network = f"{network.removesuffix(' only')}, and {', '.join(limits.hosts)}"
    bare = name.endswith("without namespaces")
    gaps += ["hiding files created or replaced after the start"]
    # Only a mount can protect these, and a mount needs something that is there and is no link.
    if loose := [path.name for path in limits.read_only if bare or not _is_read_only(spec, path)]:
        gaps += [f"keeping {', '.join(loose)} read-only"]
    return (
        f"{name}: writes only to its own folders; keys, usual credentials and host sockets hidden; "
        f"network: {'open' if limits.network else network}. Not enforced: {'; '.join(gaps)}"
    )


def _is_read_only(spec: JobSpec, path: os.PathLike[str]) -> bool:
    place = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
    around = [access for folder, access, _ in spec["layers"] if within(place, folder)]
    return around[-1:] != ["write"]
