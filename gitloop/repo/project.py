"""An opened repository: its objects, its policy, and this clone's own settings and folders."""

import hashlib
import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pygit2
from pygit2.enums import RepositoryOpenFlag

from gitloop.model.errors import BadInput, Refused, Untrusted
from gitloop.model.policy import Key, Policy, Role
from gitloop.process import places
from gitloop.repo import policies
from gitloop.repo.git import Git
from gitloop.repo.policies import Trust
from gitloop.repo.store import Store

if TYPE_CHECKING:
    from gitloop.process.redact import Redactor
    from gitloop.trust.keys import Signer


class Project:
    def __init__(self, start: str | Path | None = None, *, say: Callable[[str], None] = lambda line: None) -> None:
        """Open the repository around `start`, or the one that git itself would use. `say` receives progress."""
        opened = _open(start)
        gitdir = Path(opened.path)
        # The checkout that the command was run in, which may be a linked worktree.
        self.here = Git(gitdir, Path(opened.workdir) if opened.workdir else None)
        if (gitdir / "commondir").exists():
            opened = pygit2.Repository(str(gitdir / (gitdir / "commondir").read_text().strip()))
        self.store = Store(opened)
        self.git = Git(self.store.path, Path(opened.workdir) if opened.workdir else None)
        self.local = self.store.path / "loop"
        self.say = say
        # Set by --no-sandbox, for this command.
        self.unsandboxed = False
        self._trust: Trust | None = None

    @property
    def initialised(self) -> bool:
        return bool(self.store.ref(policies.REF) or self.seen(policies.REF))

    @property
    def trust(self) -> Trust:
        """The newest policy. It is looked up at each use, so that a long run obeys a revocation."""
        seen, tip = self.seen(policies.REF), self.store.ref(policies.REF)
        if self._trust is None or self._trust.tip != tip:
            if tip is None and seen is None:
                raise BadInput("git loop is not set up in this repository", "git loop init")
            trust = Trust(self.store, tip, self.recall("root")) if tip else None
            if trust is None or (seen and seen not in trust.policies):
                raise Untrusted("the policy was rewound, replaced or deleted", "git loop fsck --repair")
            self._trust = trust
        return self._trust

    @property
    def policy(self) -> Policy:
        return self.trust.policy

    def recall(self, name: str) -> str | None:
        try:
            return (self.local / name).read_text(errors="surrogateescape").strip() or None
        except FileNotFoundError:
            return None

    def remember(self, name: str, text: str | None) -> None:
        if text is None:
            (self.local / name).unlink(missing_ok=True)
        else:
            replace(self.local / name, os.fsencode(f"{text}\n"))

    def seen(self, ref: str) -> str | None:
        """The newest tip of a ledger that this clone has known. Read it before the ref, which moves first."""
        return self.recall(ref.replace("refs/loop", "seen", 1))

    def see(self, ref: str, tip: str | None) -> None:
        self.remember(ref.replace("refs/loop", "seen", 1), tip)

    @cached_property
    def clone(self) -> str:
        """Tells this clone's tasks from those that another one runs."""
        return self.recall("clone") or "unknown"

    @cached_property
    def config(self) -> dict[str, list[str]]:
        settings: dict[str, list[str]] = {}
        for setting in self.git.run("config", "-z", "--list", as_user=True).split("\0")[:-1]:
            name, has_value, value = setting.partition("\n")
            settings.setdefault(name, []).append(value if has_value else "true")
        return settings

    def setting(self, name: str) -> str | None:
        return self.config.get(name, [None])[-1]

    def configure(self, *args: str) -> None:
        self.git.run("config", "--local", *args, as_user=True, finish=True, ok=(0, 5))
        self.__dict__.pop("config", None)

    def identity(self) -> str:
        """The user's email, as git would put it in a commit."""
        done = self.git.call("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT")
        email = done.stdout.decode(errors="replace").partition("<")[2].partition(">")[0]
        if done.returncode or not email:
            hint = 'git config --global user.name "Your Name" && git config --global user.email you@example.com'
            raise BadInput("git does not know who you are", hint)
        return email

    @cached_property
    def machine(self) -> "Signer":
        from gitloop.trust import keys

        return keys.load("machine", self._lists)

    @cached_property
    def personal(self) -> "Signer":
        from gitloop.trust import keys

        if os.environ.get("GIT_LOOP_TASK"):
            raise Refused("a worker or a check may not sign with the personal key", "leave that to the user")
        own = self.setting("loop.personalkey")
        return keys.of_user(Path(own).expanduser()) if own else keys.load("personal", self._lists)

    def _lists(self, public_key: str) -> bool:
        return not self.store.ref(policies.REF) or self.policy.holder(public_key) is not None

    def make_keys(self, person: str) -> None:
        from gitloop.trust import keys

        keys.create("machine", person)
        if not self.setting("loop.personalkey"):
            keys.create("personal", person)

    def forget_keys(self) -> None:
        for which in ("machine", "personal"):
            self.__dict__.pop(which, None)

    def signer(self, *roles: Role) -> tuple["Signer", Key]:
        """The key of ours that policy lets sign in one of `roles`: the machine's wherever that will do."""
        policy = self.policy
        for which in ("machine", "personal") if {"supervisor", "verifier"} & set(roles) else ("personal",):
            signer: Signer = getattr(self, which)
            if (key := policy.holder(signer.public)) and set(key.roles) & set(roles):
                return signer, key
        hint = "ask an owner" if roles == ("owner",) else "send an owner the lines that this prints: git loop key show"
        raise Refused(f"policy gives none of your keys the role {roles[0] if len(roles) == 1 else 'of any kind'}", hint)

    @cached_property
    def user_checkout(self) -> Git:
        """Where the user's untracked files are. A bare repository has only the worktree that we were run in."""
        return self.git if self.git.checkout else self.here

    @cached_property
    def included(self) -> dict[str, Path]:
        """Untracked files that `.worktreeinclude` asks for in every checkout, as the user's own copy lists them."""
        root = self.user_checkout.checkout
        if not root or not (root / ".worktreeinclude").is_file():
            return {}
        patterns = (root / ".worktreeinclude").read_text("utf-8-sig", "surrogateescape").splitlines()
        wanted = [f"--exclude={each}" for each in map(str.rstrip, patterns) if each and not each.startswith("#")]
        listed = self.user_checkout.items("ls-files", "-z", "--others", "--ignored", *wanted) if wanted else []
        return {path: root / path for path in listed if (root / path).is_file()}

    @cached_property
    def redactor(self) -> "Redactor":
        from gitloop.model.paths import is_sensitive
        from gitloop.process.redact import Redactor, dotenv_values

        secret = (file for path, file in self.included.items() if is_sensitive(path, ()))
        return Redactor(value for file in secret for value in dotenv_values(file.read_text("utf-8-sig", "replace")))

    @cached_property
    def outside(self) -> Path:
        """This clone's folder for worktrees, check rooms and caches."""
        name = (self.git.checkout or self.store.path).name.lstrip(".")
        return places.checkouts_folder() / f"{name}-{hashlib.sha256(bytes(self.store.path)).hexdigest()[:8]}"

    def branch_tip(self, branch: str) -> str:
        tip = self.store.ref(f"refs/heads/{branch}")
        if tip is None:
            raise BadInput(f"there is no branch {branch}, or it has no commit yet", "git branch --list")
        return tip


def replace(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Write a file whole: a reader, or a crash, sees the old content or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _open(start: str | Path | None) -> pygit2.Repository:
    flags = RepositoryOpenFlag.DEFAULT if start else RepositoryOpenFlag.FROM_ENV
    try:
        return pygit2.Repository(str(start or os.environ.get("GIT_DIR", ".")), flags)
    except pygit2.GitError as error:
        why = str(error).lower()
        if "refstorage" in why:
            raise BadInput(
                "repositories that use reftable are not supported", "git refs migrate --ref-format=files"
            ) from error
        if "object format" in why or "objectformat" in why:
            hint = "copy it into a SHA-1 repository: git fast-export --all | git -C NEW fast-import"
            raise BadInput("SHA-256 repositories are not supported", hint) from error
        if "not found" in why:
            raise BadInput("this is not a git repository", "cd into one, or make one: git init") from error
        raise BadInput(f"cannot open this repository: {error}", "git status") from error
