"""Turn a job's confinement into a keeper's spec."""

import os
import shutil
from collections.abc import Iterable, Mapping

from gitloop.base.places import shipped
from gitloop.sandbox import backends, bubblewrap, caches, credentials, enter, home, seatbelt
from gitloop.sandbox.job_spec import JobSpec
from gitloop.sandbox.jobs import Confinement, Job
from gitloop.sandbox.view import View, host_sockets, within


def confine(spec: JobSpec, job: Job, limits: Confinement, scratch: str, files: Mapping[str, str]) -> None:
    """Add the sandbox to `spec`: its environment, its layers and, for some backends, a wrapper around its command.

    `files` are texts to show in place of the system's own.
    """
    spec["backend"], spec["mounts"] = backends.backend(), backends.mounts()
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
    # A cache that the user has both named and made writable stays where it is, as does one that lies in ours.
    declared = [*_real(limits.writable), *([str(limits.cache)] if limits.cache else ())]
    chosen = {name: path for name, path in env.items() if any(within(path, folder) for folder in declared)}
    env, cache = _provide_cache(spec, view, limits, env, scratch)
    env |= chosen
    # One that a worker has turned into a link to something hidden must not bring that into view.
    view.add("keep", [path for path in _real(limits.read_only) if view.access(path) == "write"])
    view.add("hide", limits.hidden)
    view.add("hide", [path for path in host_sockets(ours) if view.access(path) in ("read", "keep")])
    for path, source in limits.aliases.items():
        view.alias(str(path), os.path.join(os.path.realpath(source.parent), source.name))
    for link in limits.mounted_links:
        view.mount_link(str(link))

    for file, text in files.items():
        view.alias(file, _stand_in(f"{scratch}/{os.path.basename(file)}", text))
    env = _provide_home(spec, view, env, f"{cache}/home", limits, scratch)

    spec["env"] = env | _temporary_files(view, env, scratch)
    spec["network"] = limits.network
    spec["layers"] = view.layers()
    if spec["backend"] == "bubblewrap":
        spec["argv"][:0] = bubblewrap.command(spec["layers"], spec["cwd"], limits.network)
    elif spec["backend"] == "seatbelt":
        enter.use_copy_in_place(spec)
        closed = set(seatbelt.closed_ports(limits)) - {port for _, port in spec["listen"]}
        spec["argv"][:0] = seatbelt.command(spec["layers"], limits.network, sorted(closed))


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
    view.add(
        "read", [path for name, path in credentials.pointers(ours) if credentials.is_passed(name, limits.variables)]
    )
    return view


def _replace_settings(view: View, limits: Confinement, ours: dict[str, str], env: dict[str, str], scratch: str) -> None:
    """Swap each settings file that holds a credential for a copy that does not."""
    given = [(str(path), text, "") for path, text in limits.stand_ins.items()]
    for number, (path, text, variable) in enumerate([*credentials.mixed_settings(ours, env), *given]):
        if os.path.realpath(path) in _real((*limits.readable, *limits.writable)):
            continue
        copy = _stand_in(f"{scratch}/{number}-{os.path.basename(path)}", text)
        view.add("hide", [path], source=copy)
        # git's variable would keep a test from giving git a home of its own, so it is set only where it must be.
        if variable and not (variable == "GIT_CONFIG_GLOBAL" and backends.mounts()):
            view.add("read", [copy])
            env.pop(variable.upper(), None)
            env[variable] = copy


def _stand_in(path: str, text: str) -> str:
    with open(path, "w", errors="surrogateescape") as file:
        file.write(text)
    return path


def _provide_cache(
    spec: JobSpec, view: View, limits: Confinement, env: dict[str, str], scratch: str
) -> tuple[dict[str, str], str]:
    """Give the job a package cache. Return `env` pointed at it, and its path.

    Setup writes the cache itself. Any other job writes a copy of it, which is thrown away.
    """
    cache = os.path.realpath(limits.cache) if limits.cache else None
    throwaway = f"{scratch}/cache"
    if cache and limits.fills_cache:
        os.makedirs(cache, exist_ok=True)
        caches.bring_settings(env, cache)
        view.add("write", [cache])
        return caches.variables(env, cache, cache, fills=True), cache
    if cache and os.path.isdir(cache):
        spec["copy"] = (cache, throwaway)
        view.add("write", [cache], source=throwaway)
        return caches.variables(env, cache, cache, fills=False), cache
    return caches.variables(env, throwaway, None, fills=False), throwaway


def _provide_home(
    spec: JobSpec, view: View, env: dict[str, str], ours: str, limits: Confinement, scratch: str
) -> dict[str, str]:
    """Give the job a home folder at `ours`, and return `env` pointed at it."""
    real = env.get("HOME", "")
    if not os.path.isdir(real) or not os.access(real, os.R_OK):
        return env | {"HOME": os.path.dirname(ours)}
    if view.access(os.path.realpath(real)) == "write":
        return env  # The user has asked for that.
    if spec["mounts"]:
        for number, folder in enumerate(home.copied_folders(view, real, for_setup=limits.fills_cache)):
            view.add("copy", [folder], source=f"{scratch}/copy-{number}")
    spec["argv"][2] = home.script(real, _real(limits.writable)) + spec["argv"][2]
    return env | home.variables(env, ours)


def _temporary_files(view: View, env: dict[str, str], scratch: str) -> dict[str, str]:
    """Return the variables that lead each kind of program to the job's own temporary folder."""
    folder = f"{scratch}/tmp"
    chosen = dict.fromkeys(("TMPDIR", "TMP", "TEMP", "CLAUDE_CODE_TMPDIR"), folder) | {"TMPPREFIX": f"{folder}/zsh"}
    java = [env.get("JAVA_TOOL_OPTIONS", ""), f"-Djava.io.tmpdir={folder}", "-XX:-UsePerfData"]
    if backends.backend() == "seatbelt":
        os.mkdir(shims := f"{scratch}/bin")
        os.chmod(shutil.copy(shipped("templates/mktemp"), shims), 0o755)
        view.add("read", [shims])
        chosen |= {"PATH": f"{shims}:{env.get('PATH', os.defpath)}", "xcrun_db": f"{folder}/xcrun_db"}
        java.append("-Djava.net.preferIPv4Stack=true")  # A profile's `localhost` does not match ::ffff:127.0.0.1.
    if not backends.mounts():
        chosen["JAVA_TOOL_OPTIONS"] = " ".join(java).strip()
    return chosen
