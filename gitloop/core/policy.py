"""What a team agrees on: protected branches, checks, limits and keys."""

import hashlib
import json
import re
import tomllib
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError, model_validator

from gitloop.base import hosts
from gitloop.core.stored import FORMAT, Stored, explain, require_known_format

Role = Literal["owner", "auditor", "supervisor", "verifier", "ci"]
MACHINE_ROLES: tuple[Role, ...] = ("supervisor", "verifier")

# tomllib takes time and memory by the square of a dotted key's length.
_MOST_PARTS = 64
_LONG_KEY = r"""(?:\.[ \t]*+(?:[\w-]++|"(?>(?:[^"\\\n]|\\.)*)"|'[^'\n]*+')[ \t]*+){%d}""" % _MOST_PARTS  # noqa: UP031

Line = Annotated[str, Field(pattern=r"\S")]
Branch = Annotated[str, Field(pattern=r"^[^\s~^:\\\x00-\x1f]+$")]


def _host(entry: str) -> str:
    host, _, port = entry.partition(":")
    if not hosts.is_entry(entry) or not 0 < int(port or 1) < 1 << 16:
        raise ValueError(f"{entry[:80]!r} is not HOST or HOST:PORT, such as example.com or localhost:5432")
    if hosts.is_local(hosts.canonical(host)) and not port:
        raise ValueError(f"{entry} needs its port, as in localhost:5432")
    return entry


class Setting(Stored):
    # A setting that we do not know may be a typo, or a rule that we would fail to enforce.
    model_config = ConfigDict(extra="forbid")


class Key(Setting):
    person: Annotated[str, Field(pattern=r"^[^\s\",*?!\x00-\x1f]+$")]
    key: Annotated[str, Field(pattern=r"^[a-z0-9@.-]+ [A-Za-z0-9+/]+=*$")]
    roles: tuple[Role, ...]

    @property
    def name(self) -> str:
        """How stock git shows the signer."""
        return self.person if {"owner", "auditor"} & set(self.roles) else f"machine:{self.person}"


class Limits(Setting):
    rounds: PositiveInt = 15
    errors: PositiveInt = 3
    failures: PositiveInt = 3
    idle_rounds: PositiveInt = 2
    round_timeout: PositiveFloat = 3600
    check_timeout: PositiveFloat = 3600
    seconds: PositiveFloat | None = None
    tokens: PositiveInt | None = None
    cost: PositiveFloat | None = None


class Check(Setting):
    run: Line
    # The check applies only when a change touches one of these paths; none means always.
    when: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _from_line(cls, value: Any) -> Any:
        return {"run": value} if isinstance(value, str) else value


class Policy(Setting):
    format: int = FORMAT
    default_branch: Branch
    protect: tuple[Branch, ...]
    setup: str = ""
    setup_inputs: tuple[str, ...] = ()
    checks: dict[Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$")], Check] = Field(default_factory=dict)
    # The hosts and local ports that jobs may reach.
    network: tuple[Annotated[str, AfterValidator(_host)], ...] = ()
    # Shell lines that start private servers inside each job.
    services: tuple[Line, ...] = ()
    # Checks need not take turns, although they can reach something shared.
    parallel_checks: bool = False
    # For each check, the tests that may go on failing.
    tolerated: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    allow_sensitive: tuple[str, ...] = ()
    guarded: tuple[str, ...] = ()
    # The paths in which a test must hold each changed piece.
    require_tests: tuple[str, ...] = ()
    # The time for finding out which pieces a test holds. None: see tested.py.
    tested_seconds: Annotated[float, Field(ge=0)] | None = None
    # For commands that come from a plan, graph or packet.
    allow_commands: tuple[Line, ...] = ()
    deny_commands: tuple[Line, ...] = ()
    ship: str = ""
    landing: Literal["merge", "pr"] = "merge"
    acceptances: PositiveInt = 1
    independent_auditor: bool = False
    agent_auditors: tuple[str, ...] = ()
    code_owners: bool = False
    # Only a pass that a key with the role `ci` signed counts.
    require_ci: bool = False
    # Such a key may record an approval on the forge as an acceptance.
    forge_approvals: bool = False
    # The person behind each account on the forge, and the people of each team that CODEOWNERS names.
    accounts: dict[str, str] = Field(default_factory=dict)
    teams: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    # The accounts of people who were revoked. They stand only for the approvals that their revocation honours.
    former_accounts: dict[str, str] = Field(default_factory=dict)
    limits: Limits = Field(default_factory=Limits)
    keys: tuple[Key, ...]

    @model_validator(mode="after")
    def _keys_can_govern(self) -> Self:
        if not any("owner" in key.roles for key in self.keys):
            raise ValueError("keys: no key has the role owner, so nobody could change the policy again")
        if len({key.key for key in self.keys}) < len(self.keys):
            raise ValueError("keys: a key is listed twice")
        return self

    def protects(self, branch: str) -> bool:
        return any(fnmatchcase(branch, pattern) for pattern in self.protect)

    def person_of(self, account: str, *, or_former: bool = False) -> str | None:
        """Return the person behind an account on the forge. Forges ignore letter case in its name."""
        listed = [*self.accounts.items(), *(self.former_accounts.items() if or_former else ())]
        return next((person for name, person in listed if name.lower() == account.lower()), None)

    @property
    def revoked_accounts(self) -> set[str]:
        """The former accounts that no owner has listed again, in lower case."""
        return {name.lower() for name in self.former_accounts if not self.person_of(name)}

    def holder(self, public_key: str, role: Role | None = None) -> Key | None:
        return next((key for key in self.keys if key.key == public_key and role in (None, *key.roles)), None)

    @property
    def suite(self) -> str:
        """The hash by which a format 1 record names the setup line and checks that it ran."""
        checks = {name: [check.run, check.when] for name, check in self.checks.items()}
        return hashlib.sha256(json.dumps([self.setup, checks], sort_keys=True).encode()).hexdigest()


def parse(text: str) -> Policy:
    """Raises ValueError, with the line or field at fault."""
    if text.count(".") >= _MOST_PARTS and re.search(_LONG_KEY, text):
        raise ValueError(f"a key has more than {_MOST_PARTS} parts")
    try:
        settings = tomllib.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    require_known_format(settings.get("format", FORMAT))
    try:
        return Policy.model_validate(settings)
    except ValidationError as error:
        raise ValueError(explain(error)) from error
