"""Turn a job's confinement into a keeper's spec, and say afterwards what was enforced."""

import os
from collections.abc import Iterable

from gitloop.sandbox import backends, bubblewrap, caches, credentials, enter, seatbelt
from gitloop.sandbox.job_spec import JobSpec
from gitloop.sandbox.jobs import Confinement, Job
from gitloop.sandbox.view import View, host_sockets, within


def confine(spec: JobSpec, job: Job, limits: Confinement, scratch: str) -> None:
    """Add the sandbox to `spec`: its environment, its layers and, for some backends, a wrapper around its command."""
    backends.require()
    ours = spec["env"]
    env = credentials.without_credentials(ours, limits.variables)
    if "PATH" in env:
        # NixOS and some version managers reach their programs through links in /run, which is hidden.
        entries = env["PATH"].split(":")
        env["PATH"] = ":".join(os.path.realpath(entry) if within(entry, "/run") else entry for entry in entries)
    for folder in (scratch, f"{scratch}/tmp", f"{scratch}/cache"):
        os.mkdir(folder, 0o700)

    view = _surroundings(job, limits, ours, env, scratch)
    _replace_settings(view, limits, ours, env, scratch)
    view.add("read", _real_unless_escaping(limits.readable, limits))
    view.add("write", (*_real_unless_escaping(limits.writable, limits), f"{scratch}/tmp", f"{scratch}/cache"))
    if view.access(spec["cwd"]) in ("hide", "private"):
        view.add("read", [spec["cwd"]])
    # A cache that the user has both named and made writable stays where it is.
    declared = _real(limits.writable)
    chosen = {name: path for name, path in env.items() if any(within(path, folder) for folder in declared)}
    env = _provide_cache(spec, view, limits, env, scratch) | chosen
    # One that a worker has turned into a link to something hidden must not bring that into view.
    view.add("keep", [path for path in _real(limits.read_only) if view.access(path) == "write"])
    view.add("hide", limits.hidden)
    for path, source in limits.aliases.items():
        view.alias(str(path), os.path.join(os.path.realpath(source.parent), source.name))
    view.add("hide", [path for path in host_sockets(ours) if view.access(path) in ("read", "keep")])

    spec["env"] = env | dict.fromkeys(("TMPDIR", "TMP", "TEMP"), f"{scratch}/tmp")
    spec["backend"] = backends.backend()
    spec["network"] = limits.network
    spec["layers"] = view.layers()
    if spec["backend"] == "bubblewrap":
        spec["argv"][:0] = bubblewrap.command(spec["layers"], spec["cwd"], limits.network)
    elif spec["backend"] == "seatbelt":
        enter.use_copy_in_place(spec)
        spec["argv"][:0] = seatbelt.command(spec["layers"], limits.network)


def _real(paths: Iterable[str | os.PathLike[str]]) -> list[str]:
    return [os.path.realpath(path) for path in paths]


def _real_unless_escaping(paths: Iterable[str | os.PathLike[str]], limits: Confinement) -> list[str]:
    """Return the real paths, less any that leads out of a writable folder: an earlier job may have made that link."""
    folders = {*map(os.path.abspath, limits.writable), *_real(limits.writable)}
    kept = []
    for path in map(os.path.abspath, paths):
        real = os.path.realpath(path)
        enclosing = [folder for folder in folders if within(os.path.dirname(path), folder)]
        if all(within(real, folder) for folder in _real(enclosing)):
            kept.append(real)
    return kept


def _surroundings(job: Job, limits: Confinement, ours: dict[str, str], env: dict[str, str], scratch: str) -> View:
    """Return the view that every job gets, before its own confinement is laid over it."""
    view = View()
    view.add("private", ["/tmp"])
    mentions = [*job.argv, job.cwd, *limits.readable, *limits.writable, *env.values(), *job.env.values()]
    view.show_temporary(os.path.realpath("/tmp"), "\0".join(map(str, mentions)))
    view.add("hide", ["/run", *filter(None, [ours.get("XDG_RUNTIME_DIR")]), os.path.dirname(scratch)])
    usual = _real(credentials.files(ours, limits.variables))
    view.add("hide", usual)
    # Programs get installed beside logins, as in ~/.docker/bin, and /etc/resolv.conf often leads into /run.
    needed = ["/etc/resolv.conf", *(entry for entry in env.get("PATH", "").split(":") if entry.startswith("/"))]
    hidden = _real(limits.hidden)
    for path in _real_unless_escaping(needed, limits):
        if view.access(path) == "hide" and path not in usual and not any(within(path, folder) for folder in hidden):
            view.add("read", [path])
    view.add("read", [path for name, path in credentials.pointers(ours) if credentials.passed(name, limits.variables)])
    return view


def _replace_settings(view: View, limits: Confinement, ours: dict[str, str], env: dict[str, str], scratch: str) -> None:
    """Swap each settings file that holds a credential for a copy that does not."""
    given = [(str(path), text, "") for path, text in limits.stand_ins.items()]
    for number, (path, text, variable) in enumerate([*credentials.mixed_settings(ours, env), *given]):
        if os.path.realpath(path) in _real((*limits.readable, *limits.writable)):
            continue
        copy = f"{scratch}/{number}-{os.path.basename(path)}"
        with open(copy, "w", errors="surrogateescape") as file:
            file.write(text)
        view.add("hide", [path], source=copy)
        if variable:
            view.add("read", [copy])
            env.pop(variable.upper(), None)
            env[variable] = copy


def _provide_cache(spec: JobSpec, view: View, limits: Confinement, env: dict[str, str], scratch: str) -> dict[str, str]:
    """Give the job a package cache, and return `env` pointed at it.

    Setup writes the cache itself. Any other job writes a copy of it, which is thrown away.
    """
    cache = os.path.realpath(limits.cache) if limits.cache else None
    throwaway = f"{scratch}/cache"
    if cache and limits.fills_cache:
        os.makedirs(cache, exist_ok=True)
        caches.bring_settings(env, cache)
        view.add("write", [cache])
        return caches.variables(env, cache, cache, fills=True)
    if cache and os.path.isdir(cache):
        spec["copy"] = (cache, throwaway)
        view.add("write", [cache], source=throwaway)
        return caches.variables(env, cache, cache, fills=False)
    return caches.variables(env, throwaway, None, fills=False)


def describe(spec: JobSpec, limits: Confinement, namespaces: bool) -> str:
    """Return one line for the evidence: the sandbox that ran the job, what it enforced, and what it could not."""
    name = spec["backend"] or ""
    network = "its own loopback only"
    gaps = []
    if name == "seatbelt":
        network = "loopback only"
        gaps += ["a loopback apart from the host's"] if not limits.network else ["hiding the keychain service"]
        gaps += ["hiding other processes", "ending a daemon that clears its environment"]
    else:
        from gitloop.sandbox import landlock, seccomp

        version = landlock.version()
        mounted = namespaces or name == "bubblewrap"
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
            network = "none, not even loopback"
            gaps += ["modes, times and attributes of read-only files", "hiding file names and process lists"]
            gaps += ["a separate System V IPC"]
            if version < landlock.TRUNCATION:
                gaps += ["truncation of read-only files"]
            if version < landlock.SCOPES:
                gaps += ["signals to other processes"]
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
