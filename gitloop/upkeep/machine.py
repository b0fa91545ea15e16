"""What `doctor` finds on this machine: git, the sandbox, agents, the plugin and keys."""

import os
import shlex
import stat
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from gitloop.agents import catalog
from gitloop.base import places
from gitloop.base.errors import Refused
from gitloop.base.programs import call
from gitloop.base.text import listing
from gitloop.core import sshsig
from gitloop.git.program import require_recent
from gitloop.ledger.project import Project
from gitloop.plugin import health
from gitloop.sandbox import backends, supervise
from gitloop.sandbox.jobs import Confinement, Job, shell
from gitloop.upkeep import trial_jobs
from gitloop.upkeep.finding import Finding, fixable


def git() -> Iterator[Finding]:
    require_recent()
    yield Finding("git", "ok", call(["git", "--version"]).stdout.decode(errors="replace").strip())


def confinement() -> Iterator[Finding]:
    """Try the sandbox with a real job, which must be able to write to its own folder and not to another."""
    backends.require()
    with tempfile.TemporaryDirectory() as name:
        root = Path(name).resolve()
        own = root / "own"
        other = root / "other"
        log = root / "log"
        own.mkdir()
        other.mkdir()
        line = f"touch mark; touch {shlex.quote(str(other))}/mark"
        confined = Confinement(writable=(own,), network=False, readable=(other,))
        try:
            outcome = supervise.run(Job(shell(line), cwd=own, log=log, timeout=60, confinement=confined))
        except Refused:
            outcome = None  # Its hint is to run us, and its log says why.
        if outcome and (own / "mark").exists() and not (other / "mark").exists():
            yield Finding("sandbox", "ok", outcome.enforced)
            yield from trial_jobs.facilities()
        else:
            what = f"{backends.backend()} failed a trial job: {log.read_text(errors='replace').strip()}"
            yield Finding("sandbox", "problem", what, f"{backends.cure()}; or pass --no-sandbox")


def agents(config: catalog.Config) -> Iterator[Finding]:
    """List the installed agents, and any faults in their settings.

    Each is only asked for its version, in the sandbox, so nothing here says whether it is logged in.
    """
    if names := catalog.installed(config):
        yield Finding("agents", "ok", f"installed: {listing(names, 20)}")
        yield from trial_jobs.agents(names, config)
    else:
        hint = f"{catalog.KNOWN['codex'].install}; or give each task a --command"
        yield Finding("agents", "note", "no coding agent is installed", hint)
    for error in catalog.faults(config):
        yield Finding("agents", "problem", error.message, error.hint)


def plugin() -> Iterator[Finding]:
    for what, hint in health.findings():
        yield Finding("plugin", "problem", what, hint)


def key_modes() -> Iterator[Finding]:
    if os.name == "nt":
        return  # Access lists take the place of modes, and the folder has that of the user's profile.
    folder = places.keys_folder()
    for path in (folder, *sorted(folder.glob("*"))):
        if not path.exists() or path.suffix == ".pub":
            continue
        mode = stat.S_IMODE(path.stat().st_mode)
        if mode & 0o077:
            yield fixable("keys", f"{path} is open to other users (mode {mode:o})", partial(path.chmod, mode & 0o700))


def key_roles(project: Project, which: str) -> Iterator[Finding]:
    public = getattr(project, which).public
    what = f"the {which} key {sshsig.fingerprint(public)}"
    if (key := project.policy.holder(public)) and key.roles:
        yield Finding("keys", "ok", f"{what} is {', '.join(key.roles)}")
    else:
        # Someone who only audits, or only runs tasks, needs just one of the two.
        hint = "send an owner the line that this prints: git loop key show"
        yield Finding("keys", "note", f"{what} has no role here", hint)
