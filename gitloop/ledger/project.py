"""An opened repository: its objects, its policy, and this clone's own settings and folders."""

import hashlib
import json
import os
import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gitloop.base import places
from gitloop.base.consent import Consent
from gitloop.base.errors import BadInput, Refused, Untrusted
from gitloop.base.files import replace
from gitloop.core.policy import Key, Policy, Role
from gitloop.git.opening import open_repository
from gitloop.git.program import Git
from gitloop.git.store import Store
from gitloop.ledger import policies
from gitloop.ledger.policies import Trust

if TYPE_CHECKING:
    from gitloop.base.redact import Redactor
    from gitloop.ledger.keys import Signer

# What the gitdir of a task's worktree is called, before the task's name.
PREFIX = "loop-"
_ID = re.compile(rb"[0-9a-f]{40}")


class Damaged(Untrusted):
    """A file of this clone's own, which no other clone and no repair of the records can mend."""

    def __reduce__(self) -> tuple[type["Damaged"], tuple[str, str]]:
        return Damaged, (self.message, self.hint)  # A fork that reads ledgers hands it back.


class Place(NamedTuple):
    """Where the repository was when we last saw it."""

    gitdir: str
    identity: str
    # The name of its folder outside.
    folder: str


class Project:
    def __init__(self, start: str | Path | None = None, *, say: Callable[[str], None] = lambda line: None) -> None:
        """Open the repository around `start`, or the one that git itself would use. `say` receives progress."""
        opened = open_repository(start)
        gitdir = Path(opened.path)
        # The checkout that the command was run in, which may be a linked worktree.
        self.here = Git(gitdir, Path(opened.workdir) if opened.workdir else None)
        if (gitdir / "commondir").exists():
            opened = open_repository(gitdir / os.fsdecode((gitdir / "commondir").read_bytes()).strip(), start or ".")
        self.store = Store(opened)
        # For a gitdir that is kept apart from its checkout, libgit2 guesses the folder above.
        known = opened.workdir and (gitdir == self.store.path or os.path.lexists(f"{opened.workdir}.git"))
        self.git = Git(self.store.path, Path(opened.workdir) if known else None)
        self.local = self.store.path / "loop"
        self.say = say
        # Set by --no-sandbox, for this command.
        self.unsandboxed = False
        self.consent = Consent()
        self._trust: Trust | None = None
        place = self.place
        if place.gitdir != str(self.store.path) if place else (self.local / "place").exists():
            from gitloop.worktrees import relocation

            relocation.settle(self)

    @property
    def place(self) -> Place | None:
        try:
            return Place(*json.loads(self.recall("place") or ""))
        except (ValueError, TypeError):
            return None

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
            trust = Trust(self.store, tip, self.root) if tip else None
            if trust is None or (seen and seen not in trust.policies):
                raise Untrusted("the policy was rewound, replaced or deleted", "git loop fsck --repair")
            self._trust = trust
        return self._trust

    @property
    def policy(self) -> Policy:
        return self.trust.policy

    @property
    def root(self) -> str | None:
        """The root of trust that this clone is pinned to. Only the user may pin it again."""
        try:
            return self._recall_id("root")
        except Damaged as error:
            held = self.unpinned_trust()
            hint = f"once an owner confirms that root: git loop init --trust {held.root if held else 'ROOT'}"
            raise Damaged(error.message, hint) from None

    def unpinned_trust(self) -> Trust | None:
        """The policy as this clone last knew it, whatever its root."""
        tip = self.seen(policies.REF) or self.store.ref(policies.REF)
        return Trust(self.store, tip, None) if tip else None

    def _recall_id(self, name: str) -> str | None:
        try:
            data = (self.local / name).read_bytes().strip()
        except FileNotFoundError:
            return None
        if not _ID.fullmatch(data):
            raise Damaged(f"{self.local / name} is damaged: it should hold a commit id", "git loop doctor --fix")
        return data.decode()

    def recall(self, name: str) -> str | None:
        try:
            return os.fsdecode((self.local / name).read_bytes()).strip() or None
        except FileNotFoundError:
            return None

    def remember(self, name: str, text: str | None) -> None:
        if text is None:
            (self.local / name).unlink(missing_ok=True)
        else:
            replace(self.local / name, os.fsencode(f"{text}\n"))

    def seen(self, ref: str) -> str | None:
        """The newest tip of a ledger that this clone has known. Read it before the ref, which moves first."""
        return self._recall_id(ref.replace("refs/loop", "seen", 1))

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
        from gitloop.ledger import keys

        return keys.load("machine", self._lists)

    @cached_property
    def personal(self) -> "Signer":
        from gitloop.ledger import keys

        if os.environ.get("GIT_LOOP_TASK"):
            raise Refused("a worker or a check may not sign with the personal key", "leave that to the user")
        own = self.setting("loop.personalkey")
        key = keys.of_user(Path(own).expanduser()) if own else keys.load("personal", self._lists)

        def sign(message: bytes, namespace: str) -> bytes:
            self.consent.require()
            return key.sign(message, namespace)

        return key._replace(sign=sign)

    def _lists(self, public_key: str) -> bool:
        return not self.store.ref(policies.REF) or self.policy.holder(public_key) is not None

    def make_keys(self, person: str) -> None:
        from gitloop.ledger import keys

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
        """Where the user's untracked files are. In a bare repository it is one of their worktrees, never a task's."""
        if self.git.checkout:
            return self.git
        if self.here.checkout and not self.here.gitdir.name.startswith(PREFIX):
            return self.here
        from gitloop.git import branches

        own = (git for git in branches.linked(self) if not git.gitdir.name.startswith(PREFIX))
        return next((git for git in own if branches.is_attached(git)), self.git)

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
    def secret_files(self) -> list[Path]:
        """The sensitive files of the user's checkout that git does not track."""
        from gitloop.ledger import secret_files

        return secret_files.find(self.user_checkout)

    @cached_property
    def redactor(self) -> "Redactor":
        """Knows the user's secrets. A value that the default branch's files already hold is none."""
        from gitloop.base.redact import Redactor
        from gitloop.ledger import secret_files

        tip = self.store.ref(f"refs/heads/{self.policy.default_branch}") if self.store.ref(policies.REF) else None
        values = secret_files.values(self.secret_files, self.included)
        return Redactor(values).trusting(secret_files.held_by(self.store, tip))

    @cached_property
    def outside(self) -> Path:
        """This clone's folder for worktrees, check rooms and caches."""
        if place := self.place:
            return places.checkouts_folder() / place.folder
        return places.checkouts_folder() / f"{self.name}-{hashlib.sha256(bytes(self.store.path)).hexdigest()[:8]}"

    @property
    def name(self) -> str:
        return (self.git.checkout or self.store.path).name.lstrip(".")

    def branch_tip(self, branch: str) -> str:
        tip = self.store.ref(f"refs/heads/{branch}")
        if tip is None:
            raise BadInput(f"there is no branch {branch}, or it has no commit yet", "git branch --list")
        return tip
