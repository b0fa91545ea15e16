"""Point package managers at a cache folder of ours, so that the user's own are never written."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress

from gitloop.base.posix_only import refuse_windows
from gitloop.sandbox import credentials

if sys.platform == "win32":
    refuse_windows()

_CACHES = {
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "npm_config_cache": "npm",
    "npm_package_config_node_gyp_devdir": "node-gyp",
    "PNPM_HOME": "pnpm",
    "YARN_CACHE_FOLDER": "yarn",
    "YARN_GLOBAL_FOLDER": "yarn-berry",
    "POETRY_CACHE_DIR": "poetry",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "GOCACHE": "go-build",
    "CCACHE_DIR": "ccache",
    "GRADLE_USER_HOME": "gradle",
}
# A hard link from a checkout into the cache would let a later job change the cache through it.
_NO_LINKS = {"UV_LINK_MODE": "copy"}


def variables(env: Mapping[str, str], cache: str, filled: str | None, fills: bool) -> dict[str, str]:
    """Return `env` with the package managers pointed at `cache`, the path where the job sees our cache.

    `filled` is where to look for what setup left. `fills` says that this job is the setup.
    """
    home = env.get("HOME", "")

    def use_ours(name: str, theirs: str) -> bool:
        # These tools can build offline from a read-only store, so the user's serves until setup has filled ours.
        return fills or not os.path.isdir(theirs) or bool(filled and os.path.isdir(f"{filled}/{name}"))

    chosen = {name: f"{cache}/{folder}" for name, folder in _CACHES.items()} | _NO_LINKS
    cargo = _cargo_home(env)
    if use_ours("cargo/registry", cargo) or use_ours("cargo/git", cargo):
        chosen["CARGO_HOME"] = f"{cache}/cargo"
    if use_ours("go-mod", env.get("GOMODCACHE") or f"{env.get('GOPATH') or home + '/go'}/pkg/mod"):
        chosen["GOMODCACHE"] = f"{cache}/go-mod"
    if use_ours("corepack", env.get("COREPACK_HOME") or f"{home}/.cache/node/corepack"):
        chosen["COREPACK_HOME"] = f"{cache}/corepack"
    if fills:
        # Go keeps its checksum database under GOPATH, wherever the modules go.
        chosen["GOPATH"] = f"{cache}/go"
    # Maven's launcher splits its options at spaces, and has no quoting.
    if use_ours("maven", f"{home}/.m2/repository") and " " not in cache:
        chosen["MAVEN_OPTS"] = f"{env.get('MAVEN_OPTS', '')} -Dmaven.repo.local={cache}/maven".lstrip()
    # npm reads its variables in either case.
    replaced = {name.upper() for name in chosen}
    return {name: value for name, value in env.items() if name.upper() not in replaced} | chosen


def bring_settings(env: Mapping[str, str], cache: str) -> None:
    """Copy the user's Cargo and Gradle settings into `cache`, without their credentials.

    These tools keep settings and cache in one folder, so moving the cache would lose a private registry.
    """
    gradle = env.get("GRADLE_USER_HOME") or f"{env.get('HOME', '')}/.gradle"
    for tool, theirs, name in (("cargo", _cargo_home(env), "config.toml"), ("gradle", gradle, "gradle.properties")):
        if text := credentials.cleaned(credentials.read_settings(f"{theirs}/{name}"), env):
            _write(f"{cache}/{tool}", name, text)


def _cargo_home(env: Mapping[str, str]) -> str:
    return env.get("CARGO_HOME") or f"{env.get('HOME', '')}/.cargo"


def _write(folder: str, name: str, text: str) -> None:
    """Write a file without following links: an earlier setup may have left some here, and we are not confined."""
    if os.path.islink(folder):
        os.unlink(folder)
    with suppress(FileExistsError):
        os.mkdir(folder)
    parent = os.open(folder, os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        draft = f"{name}.{os.urandom(6).hex()}"
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent)
        with open(descriptor, "w", errors="surrogateescape") as file:
            file.write(text)
        os.rename(draft, name, src_dir_fd=parent, dst_dir_fd=parent)
    finally:
        os.close(parent)
