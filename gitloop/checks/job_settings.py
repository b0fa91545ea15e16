"""What a task's worker, setup and checks may reach."""

import hashlib
import itertools
import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from gitloop.base import locks, places
from gitloop.base.errors import Stopped
from gitloop.core.paths import matcher
from gitloop.core.policy import Policy
from gitloop.core.task import Task
from gitloop.git import filters, hooks
from gitloop.ledger.local_state import LocalState
from gitloop.ledger.project import Project
from gitloop.ledger.runs import Stop, never
from gitloop.ledger.tasks import TaskLedger
from gitloop.sandbox import backends, credentials
from gitloop.sandbox.jobs import Confinement
from gitloop.sandbox.supervise import ABANDONED, ctrl_c_ends_jobs
from gitloop.worktrees import neighbours, submodules, tampering


class JobSettings(NamedTuple):
    """The sandbox, network and time limits with which a task's programs run."""

    project: Project
    # One snapshot, so that a change to the policy cannot reach half of a run.
    policy: Policy
    name: str
    network: bool
    sandboxed: bool
    check_timeout: float
    stopping: Stop = never
    # For single check lines, in place of `check_timeout`.
    timeouts: tuple[tuple[str, float], ...] = ()
    # The branch that the work is for, and the commit that it is measured from, if the caller knows them.
    target: str | None = None
    base: str | None = None

    @classmethod
    def of(cls, ledger: TaskLedger, task: Task, stopping: Stop = never) -> "JobSettings":
        sandboxed = not (ledger.project.unsandboxed or ledger.local.unsandboxed)

        return cls(
            project=ledger.project,
            policy=ledger.project.policy,
            name=task.name,
            network=task.worker.network,
            sandboxed=sandboxed,
            check_timeout=task.limits.check_timeout,
            stopping=ledger.run.or_asked(stopping),
            timeouts=task.started.timeouts,
            target=task.started.target,
        )

    @classmethod
    def without_task(cls, project: Project, name: str, *, network: bool = False) -> "JobSettings":
        """Return the settings for a command that runs the policy's checks by itself. `name` heads its progress."""
        policy = project.policy
        return cls(project, policy, name, network, not project.unsandboxed, policy.limits.check_timeout)

    @property
    def folder(self) -> Path:
        return LocalState(self.project, self.name).folder

    @property
    def branch(self) -> str:
        """The branch that a job finds itself on."""
        return f"loop/{self.name.lstrip('.')}"

    @property
    def agent_state(self) -> Path:
        # It may hold an agent's login, so all of them lie in one folder, hidden from every other job.
        return places.checkouts_folder() / "agents" / self.project.outside.name / self.name

    @property
    def environment(self) -> dict[str, str]:
        if self.sandboxed:
            return {"GIT_LOOP_TASK": self.name, **filters.in_sandbox(self.project)}
        return {"GIT_LOOP_TASK": self.name, **tampering.environment(self.project)}

    def timeout_of(self, command: str) -> float:
        return dict(self.timeouts).get(command, self.check_timeout)

    def landed_part(self, commit: str) -> str | None:
        """Return the newest ancestor of `commit` that the protected branch has, and that no worker wrote unseen."""
        branch = self.target if self.target and self.policy.protects(self.target) else self.policy.default_branch
        tip = self.project.store.ref(f"refs/heads/{branch}")
        return tip and self.project.store.merge_base(commit, tip)

    def dependencies(self, commit: str) -> "Dependencies":
        return dependencies(self.project, self.project.store.tree(commit), self.policy.setup, self.policy.setup_inputs)

    def cache(self, commit: str) -> Path:
        return self.project.outside / "caches" / self.dependencies(commit).cache

    def warm_cache(self, commit: str) -> Path:
        """Return the part of the cache that holds what compilers made of landed commits."""
        return self.cache(commit) / "warm"

    def confinement(self, checkout: Path, commit: str, *, setup: bool = False) -> Confinement | None:
        """Return what a job in `checkout`, which holds `commit`, may reach. None means no sandbox."""
        if not self.sandboxed:
            return None
        backends.require()
        project = self.project
        cache = self.cache(commit)
        with suppress(FileNotFoundError):
            os.utime(cache)  # So that it is not tidied away.
        if setup:
            # Setup may run a worker's code, and only what exists can be kept from it.
            self.warm_cache(commit).mkdir(parents=True, exist_ok=True)
        modules = submodules.of_user(project, commit)
        links = (checkout / module.path / ".git" for module in modules)
        copies = [module.copy for module in modules if module.copy]
        # Named, so that they stay read-only even inside a folder that the user made writable.
        guarded = (project.store.path, project.user_checkout.checkout, project.outside)
        confinement = Confinement(
            writable=(checkout, *self._shared_folders),
            network=self.network or (setup and self.may_setup_reach_all(commit)),
            hosts=self.policy.network,
            read_only=(
                checkout / ".git",
                *(link for link in links if link.is_file()),
                *([self.warm_cache(commit)] if setup else ()),
            ),
            readable=tuple(filter(None, guarded)),
            hidden=(*_private_folders(project), *_secret_files(project)),
            stand_ins=_config_without_tokens(project, [project.store.path, *copies]),
            variables=tuple(project.config.get("loop.passenv", ())),
            cache=cache,
            fills_cache=setup,
        )
        return _with_neighbours(confinement, checkout, self.dependencies(commit).neighbours)

    @property
    def _shared_folders(self) -> list[Path]:
        return [Path(folder).expanduser() for folder in self.project.config.get("loop.writable", ())]

    def may_setup_reach_all(self, commit: str) -> bool:
        """Return True unless the policy lists hosts, and a worker may have changed what setup installs or runs."""
        if not self.policy.network:
            return True
        from gitloop.checks import setup_inputs

        store, landed = self.project.store, self.landed_part(commit)
        if landed is None:
            return False
        before, after = store.tree(landed), store.tree(commit)
        return not setup_inputs.is_steered_by(
            self.policy.setup,
            store.changes(before, after),
            lambda path: store.content(store.item(before, path)),
            lambda path: store.content(store.item(after, path)),
        )

    @property
    def shared(self) -> list[str]:
        """The servers and folders that other jobs can reach too, unless policy says that checks may share them."""
        shared = [str(folder.resolve()) for folder in self._shared_folders]
        has_own_ports = self.sandboxed and backends.backend() != "seatbelt"
        reaches_a_server = self.network or any(":" in entry for entry in self.policy.network)
        if reaches_a_server or (self.policy.services and not has_own_ports):
            shared.append("ports")
        return [] if self.policy.parallel_checks else sorted(set(shared))

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait until no other check, of any task or repository, can reach a server or folder that ours can."""
        with ExitStack() as held:
            for name in self.shared:
                lock = places.checkouts_folder() / "turns" / digest(name)[:16]
                held.enter_context(self.holding(lock, "another check, which can reach the same server or folder"))
            yield

    @contextmanager
    def holding(self, lock: Path, holder: str) -> Iterator[None]:
        """Wait for a lock, unless told to stop, and hold it. After a while, say that we wait for `holder`."""
        with ExitStack() as held:
            for waits in itertools.count():
                with suppress(locks.Busy):
                    held.enter_context(locks.hold(lock, wait=0.2))
                    break
                if self.stopping() or ABANDONED.is_set():
                    raise Stopped
                if waits == 25:
                    self.project.say(f"{self.name}: waiting for {holder}")
            yield

    @contextmanager
    def watch(self) -> Iterator[list[str]]:
        """Undo, when the block ends, what the sandbox could not prevent. Yields a list that then names it."""
        with ctrl_c_ends_jobs():
            if not self.sandboxed:
                with tampering.watch(self.project, self.name) as restored:
                    yield restored
                return
            try:
                yield []
            finally:
                if backends.backend() == "landlock":
                    hooks.make_executable(self.project)  # Without namespaces, Landlock cannot stop chmod.


def _with_neighbours(confinement: Confinement, checkout: Path, named: Collection[str]) -> Confinement:
    """Show the links beside `checkout`. Those that a manifest names show as folders, or a lock file would change."""
    links = neighbours.links(checkout) if checkout.parent.is_dir() else []
    mounted = tuple(link for link in links if link.name in named)
    if mounted and backends.mounts():
        hidden = (*confinement.hidden, checkout.parent)
        return confinement._replace(hidden=hidden, aliases={link: link for link in links}, mounted_links=mounted)
    return confinement._replace(readable=(*confinement.readable, checkout.parent)) if links else confinement


def _private_folders(project: Project) -> list[Path]:
    """Return the folders of keys and of other tasks. Each is made first, since only what exists can be hidden."""
    folders = [
        places.keys_folder(),
        places.checkouts_folder() / "agents",
        project.outside / "tasks",
        project.tasks_folder,
        project.local / "run",
    ]
    for folder in folders:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    return folders


def _secret_files(project: Project) -> list[Path]:
    keys = (Path(key.removesuffix(".pub")).expanduser() for key in project.config.get("loop.personalkey", ()))
    return [path for path in (*keys, *project.secret_files) if path.is_file()]


def _config_without_tokens(project: Project, gitdirs: list[Path]) -> dict[Path, str]:
    """Return a cleaned text for each git config that holds a token, as a remote's URL or header can.

    Hiding the file would stop git from working at all.
    """
    texts = {gitdir / "config": credentials.read_settings(str(gitdir / "config")) for gitdir in gitdirs}
    clean = {config: project.redactor.text(credentials.cleaned(text, {})) for config, text in texts.items()}
    return {config: text for config, text in clean.items() if text != texts[config]}


class Dependencies(NamedTuple):
    # Changes whenever setup must run again.
    setup: str
    # Names the package cache. Each set of manifests has its own, so a dependency that one task adds cannot poison
    # the packages that another is checked with.
    cache: str
    # The folders beside the checkout that its manifests name.
    neighbours: frozenset[str] = frozenset()


def digest(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()


@lru_cache(32)
def dependencies(project: Project, tree: str, command: str, declared: tuple[str, ...]) -> Dependencies:
    if not command:
        return Dependencies("", "none")
    from gitloop.checks import guarded_files, setup_inputs

    files = project.store.files(tree)
    inputs = setup_inputs.inputs(command, declared, files, lambda path: project.store.read(files[path].oid))
    manifests = list(filter(matcher(guarded_files.SETUP_INPUTS), files))
    texts = (project.store.content(files[path]) or b"" for path in manifests if "lock" not in path)
    return Dependencies(
        digest(command, [(path, files[path]) for path in inputs]),
        digest([(path, files[path]) for path in manifests])[:16],
        frozenset(name.decode() for text in texts for name in re.findall(rb"\.\./([\w@-][\w.@-]*)", text)),
    )
