"""What a task's worker, setup and checks may reach."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from gitloop.base import places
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
from gitloop.sandbox.supervise import ctrl_c_ends_jobs
from gitloop.worktrees import submodules, tampering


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
        )

    @property
    def folder(self) -> Path:
        return LocalState(self.project, self.name).folder

    @property
    def agent_state(self) -> Path:
        # It may hold an agent's login, so all of them lie in one folder, hidden from every other job.
        return places.checkouts_folder() / "agents" / self.project.outside.name / self.name

    @property
    def environment(self) -> dict[str, str]:
        if self.sandboxed:
            return {"GIT_LOOP_TASK": self.name, **filters.in_sandbox(self.project)}
        return {"GIT_LOOP_TASK": self.name, **tampering.environment(self.project)}

    def confinement(self, checkout: Path, commit: str, *, setup: bool = False) -> Confinement | None:
        """Return what a job in `checkout`, which holds `commit`, may reach. None means no sandbox."""
        if not self.sandboxed:
            return None
        backends.require()
        project = self.project
        cache = dependencies(project, project.store.tree(commit), self.policy.setup, self.policy.setup_inputs).cache
        modules = submodules.of_user(project, commit)
        links = (checkout / module.path / ".git" for module in modules)
        copies = [module.copy for module in modules if module.copy]
        # Named, so that they stay read-only even inside a folder that the user made writable.
        guarded = (project.store.path, project.user_checkout.checkout, project.outside)
        return Confinement(
            writable=(checkout, *(Path(folder).expanduser() for folder in project.config.get("loop.writable", ()))),
            network=self.network or setup,
            read_only=(checkout / ".git", *(link for link in links if link.is_file())),
            readable=tuple(filter(None, guarded)),
            hidden=(*_private_folders(project), *_secret_files(project)),
            stand_ins=_config_without_tokens(project, [project.store.path, *copies]),
            variables=tuple(project.config.get("loop.passenv", ())),
            cache=project.outside / "caches" / cache,
            fills_cache=setup,
        )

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


def _private_folders(project: Project) -> list[Path]:
    """Return the folders of keys and of other tasks. Each is made first, since only what exists can be hidden."""
    folders = [
        places.keys_folder(),
        places.checkouts_folder() / "agents",
        project.outside / "tasks",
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


def digest(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()


@lru_cache(32)
def dependencies(project: Project, tree: str, command: str, declared: tuple[str, ...]) -> Dependencies:
    if not command:
        return Dependencies("", "none")
    from gitloop.checks import guarded_files, setup_inputs

    files = project.store.files(tree)
    inputs = setup_inputs.inputs(command, declared, files, lambda path: project.store.read(files[path].oid))
    manifests = filter(matcher(guarded_files.SETUP_INPUTS), files)
    return Dependencies(
        digest(command, [(path, files[path]) for path in inputs]),
        digest([(path, files[path]) for path in manifests])[:16],
    )
