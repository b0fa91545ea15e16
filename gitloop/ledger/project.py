"""A repository that uses git loop: its policy, its root of trust, the user's keys and their secrets."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gitloop.base.consent import Consent
from gitloop.base.errors import BadInput, LoopError, Refused, Untrusted
from gitloop.base.files import delete
from gitloop.core.policy import Key, Policy, Role
from gitloop.git.repository import Repository
from gitloop.ledger import policies
from gitloop.ledger.policies import Trust

if TYPE_CHECKING:
    from gitloop.base.redact import Redactor
    from gitloop.ledger.keys import Signer

_ID = re.compile(rb"[0-9a-f]{40}")


class Damaged(Untrusted):
    """A file of this clone's own is damaged. No other clone and no repair of the records can mend it."""


class Project(Repository):
    def __init__(self, start: str | Path | None = None, *, say: Callable[[str], None] = lambda line: None) -> None:
        super().__init__(start, say=say)
        # Set by --no-sandbox, for this command.
        self.unsandboxed = False
        self.consent = Consent()
        # Fetches the policy, and returns True if it changed. It is called once, if the policy lists no key of ours.
        self.catch_up: Callable[[], bool] | None = None
        self._trust: Trust | None = None

    @property
    def initialised(self) -> bool:
        return bool(self.store.ref(policies.REF) or self.seen(policies.REF))

    @property
    def trust(self) -> Trust:
        """The newest policy. It is looked up at each use, so that a long run obeys a revocation."""
        seen = self.seen(policies.REF)
        tip = self.store.ref(policies.REF)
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
        """Return the policy as this clone last knew it, whatever its root."""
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

    def seen(self, ref: str) -> str | None:
        """Return the newest tip of a ledger that this clone has known. Read it before the ref, which moves first."""
        return self._recall_id(ref.replace("refs/loop", "seen", 1))

    def see(self, ref: str, tip: str | None) -> None:
        """Remember `tip` as the newest tip of a ledger, so that a rewind is noticed."""
        self.remember(ref.replace("refs/loop", "seen", 1), tip)

    def see_all(self, prefix: str, tips: Mapping[str, str]) -> None:
        """Remember the tips of many ledgers under `prefix`, by name. The first are put in place all together."""
        folder = self.local / prefix.replace("refs/loop", "seen", 1)
        draft = self.local / "seen-draft"
        delete(draft)
        draft.mkdir()
        for name, tip in tips.items():
            with open(f"{draft}/{name}", "wb", buffering=0) as file:
                file.write(f"{tip}\n".encode())
        try:
            draft.rename(folder)
        except OSError:  # It has others already.
            folder.mkdir(parents=True, exist_ok=True)
            for name in tips:
                (draft / name).replace(folder / name)
            draft.rmdir()

    @cached_property
    def machine(self) -> "Signer":
        from gitloop.ledger import keys

        return keys.load("machine", self._policy_lists)

    @cached_property
    def personal(self) -> "Signer":
        from gitloop.ledger import keys

        if os.environ.get("GIT_LOOP_TASK"):
            raise Refused("a worker or a check may not sign with the personal key", "leave that to the user")
        own = self.setting("loop.personalkey")
        key = keys.of_user(Path(own).expanduser()) if own else keys.load("personal", self._policy_lists)

        def sign(message: bytes, namespace: str) -> bytes:
            self.consent.require()
            return key.sign(message, namespace)

        return key._replace(sign=sign)

    @cached_property
    def people(self) -> set[str]:
        """The names, in lower case, under which the policy lists the user's keys."""
        found = set()
        for which in ("machine", "personal"):
            with suppress(LoopError):
                if key := self.policy.holder(getattr(self, which).public):
                    found.add(key.person.lower())
        return found

    def _policy_lists(self, public_key: str) -> bool:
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
        """Return the key of ours that policy lets sign in one of `roles`: the machine's wherever that will do."""
        policy = self.policy
        machine_may_sign = not {"supervisor", "verifier", "ci"}.isdisjoint(roles)
        candidates = ("machine", "personal") if machine_may_sign else ("personal",)
        for which in candidates:
            signer: Signer = getattr(self, which)
            key = policy.holder(signer.public)
            if key and set(key.roles) & set(roles):
                return signer, key
        catch_up, self.catch_up = self.catch_up, None
        if catch_up and not policy.holder(signer.public) and catch_up():
            return self.signer(*roles)
        hint = "ask an owner" if roles == ("owner",) else "send an owner the line that this prints: git loop key show"
        raise Refused(f"policy gives none of your keys the role {roles[0] if len(roles) == 1 else 'of any kind'}", hint)

    @cached_property
    def secret_files(self) -> list[Path]:
        """The sensitive files of the user's checkout that git does not track."""
        from gitloop.ledger import secret_files

        return secret_files.find(self.user_checkout)

    @cached_property
    def redactor(self) -> "Redactor":
        """A redactor that knows the user's secrets. A value that the default branch's files already hold is not one."""
        from gitloop.base.redact import Redactor
        from gitloop.ledger import secret_files

        tip = self.store.ref(f"refs/heads/{self.policy.default_branch}") if self.store.ref(policies.REF) else None
        values = secret_files.values(self.secret_files, self.included)
        return Redactor(values).trusting(secret_files.held_by(self.store, tip))
