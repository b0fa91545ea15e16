"""Carrying records to and from a remote. What arrives lands in a tracking namespace, and is believed once verified.

A host that refuses refs outside refs/heads/ gets them on one branch instead. Each commit of that branch lists the
refs in a file, and has the new tips as extra parents, so that their objects travel with it.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from pygit2 import reference_is_valid_name

from gitloop.base.errors import BadInput, Refused
from gitloop.core.gate import protects
from gitloop.core.policy import Policy
from gitloop.git import packed_refs
from gitloop.git.store import FILE, Item
from gitloop.ledger import policies
from gitloop.ledger.project import Project

LOOP = "refs/loop/"
BRANCH = "loop-records"
# Notes are derived, and rescued files and bad records are nobody else's business.
SHARED = re.compile(r"refs/loop/(policy|memory|(tasks|features|evidence|work)/[^/]+)")

Refs = dict[str, str]


def names(project: Project) -> list[str]:
    """Return the names of the remotes, with the one for records first."""
    urls = (key for key in project.config if key.startswith("remote.") and key.endswith(".url"))
    found = [key.removeprefix("remote.").removesuffix(".url") for key in urls]
    found.sort(key=lambda name: name != "origin")
    for_records = project.config.get("loop.remote", [])[-1:]
    return list(dict.fromkeys([*for_records, *found]))


class Remote:
    def __init__(self, project: Project, name: str | None = None) -> None:
        known = names(project)
        if not known or (name and name not in known) or f"remote.{name or known[0]}.url" not in project.config:
            raise BadInput(
                f"there is no remote {name or next(iter(known), 'to share records with')}",
                f"git remote add {name or 'origin'} URL",
            )
        self.project = project
        self.store = project.store
        self.name = name or known[0]
        # Outside refs/remotes/, so that `git fetch --prune` leaves it alone.
        self._tracking = f"refs/loop-remotes/{self.name}/"
        self._branch = f"refs/loop-carriers/{self.name}/{BRANCH}"

    def git(self, *args: str, stdin: bytes = b"") -> tuple[int, str, str]:
        """Run git in the user's checkout. Return its exit status, stdout and stderr."""
        quiet = {} if os.isatty(0) else {"GIT_TERMINAL_PROMPT": "0"}
        done = self.project.user_checkout.call(*args, env=quiet, stdin=stdin)
        return done.returncode, os.fsdecode(done.stdout), done.stderr.decode(errors="replace").strip()

    @property
    def on_branch(self) -> bool:
        return self.store.ref(self._branch) is not None

    def known(self, *refs: str) -> Refs:
        """Return what the remote held when we last spoke to it: these refs, or all."""
        if tip := self.store.ref(self._branch):
            listed = (self.store.content(self.store.item(self.store.tree(tip), "refs")) or b"").decode(errors="replace")
            found = {ref: oid for oid, ref in re.findall(r"(?m)^([0-9a-f]{40}) (\S+)$", listed)}
        elif refs:
            found = {ref: tip for ref in refs if (tip := self.store.ref(self._tracked(ref)))}
        else:
            found = {LOOP + ref[len(self._tracking) :]: tip for ref, tip in self.store.refs(self._tracking).items()}
        return {ref: tip for ref, tip in found.items() if SHARED.fullmatch(ref) and (not refs or ref in refs)}

    def _tracked(self, ref: str) -> str:
        return self._tracking + ref.removeprefix(LOOP)

    def fetch(self, *more: str, evidence: bool = True) -> Refs:
        specs = [f"+{LOOP}*:{self._tracking}*", f"+refs/heads/{BRANCH}*:{self._branch}*", *more]
        if not evidence:
            specs.append(f"^{LOOP}evidence/*")
        self.fetch_refs("--prune", self.name, *specs)
        return self.known()

    def prefetch(self) -> None:
        """Before a first fetch of thousands of refs, get their objects and make the refs in one step, for speed."""
        if self.store.names(self._tracking):
            return
        rows = (row.split("\t") for row in self.git("ls-remote", "--refs", self.name, f"{LOOP}*")[1].splitlines())
        listed = {ref: tip for tip, ref in rows if SHARED.fullmatch(ref) and reference_is_valid_name(ref)}
        if len(listed) >= packed_refs.WORTH_PACKING:
            with suppress(Refused):  # A ref may have moved, and the fetch that follows will say what else is wrong.
                self.fetch_refs("--stdin", self.name, stdin="\n".join([*set(listed.values()), ""]).encode())
                commits = {self._tracked(ref): tip for ref, tip in listed.items() if self.store.peel(tip) == tip}
                packed_refs.create(self.store, commits)

    def fetch_policy(self) -> str | None:
        """Fetch only the policy of a remote that is known to hold one, and return its tip."""
        if self.on_branch:
            return self.fetch().get(policies.REF)
        self.fetch_refs(self.name, f"+{policies.REF}:{self._tracked(policies.REF)}")
        return self.known(policies.REF).get(policies.REF)

    def fetch_refs(self, *args: str, stdin: bytes = b"") -> None:
        options = (
            "--quiet",
            "--no-tags",
            "--no-filter",  # In a partial clone, records would otherwise come one object at a time.
            "--refmap=",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--no-auto-gc",
        )
        status, _, said = self.git(
            "-c",
            "fetch.pruneTags=false",
            "-c",
            f"remote.{self.name}.pruneTags=false",
            "fetch",
            *options,
            *args,
            stdin=stdin,
        )
        if status:
            raise Refused(f"cannot fetch from {self.name}: {said}", f"git ls-remote {self.name}")

    def push(
        self,
        updates: Mapping[str, str | None],
        known: Refs,
        replacing: frozenset[str] = frozenset(),
        *,
        on_branch: bool = False,
    ) -> str | None:
        """Push these refs. Return why the remote refused, or None if it did not.

        Only the refs in `replacing` may do anything but advance, and only from their `known` value.
        """
        if on_branch or self.on_branch:
            return self._push_branch(updates, afresh=bool(replacing))
        # The policy goes first, then each task's files and ledger together.
        ordered = sorted(updates, key=lambda ref: (ref != policies.REF, ref.rpartition("/")[2]))
        for start in range(0, len(ordered), 3000):
            batch = ordered[start : start + 3000]
            leases = [f"--force-with-lease={ref}:{known.get(ref, '')}" for ref in batch if ref in replacing]
            if refusal := self.push_refs(*leases, *(f"{updates[ref] or ''}:{ref}" for ref in batch)):
                if policies.REF not in known and "[remote rejected]" in refusal and "hint: git loop" not in refusal:
                    self.project.say(f"{self.name} refuses refs/loop/*, so the records go on the branch {BRANCH}")
                    return self._push_branch(updates, afresh=False)
                return refusal
            commands = (f"update {self._tracked(ref)} {updates[ref] or '0' * 40}\n" for ref in batch)
            self.project.git.run(
                "-c", "core.fsync=none", "update-ref", "--stdin", stdin="".join(commands).encode(), finish=True
            )
        return None

    def push_refs(self, *args: str) -> str | None:
        options = ("--porcelain", "--no-verify", "--no-follow-tags", "--recurse-submodules=no", "--no-signed")
        status, table, said = self.git("-c", f"remote.{self.name}.mirror=false", "push", *options, self.name, *args)
        rejected = [line.partition(":")[2].replace("\t", " ") for line in table.splitlines() if line.startswith("!")]
        return "\n".join([*rejected[:3], said]) if status else None

    def _push_branch(self, updates: Mapping[str, str | None], afresh: bool) -> str | None:
        store = self.store
        old = store.ref(self._branch)
        held = {ref: tip for ref, tip in {**self.known(), **updates}.items() if tip}
        listing = "".join(f"{tip} {ref}\n" for ref, tip in sorted(held.items()))
        tree = store.edit(None, {"refs": Item(FILE, store.write(listing.encode()))})
        parents = [*held.values()] if afresh or not old else [old, *filter(None, updates.values())]
        new = store.scratch_commit(tree, *dict.fromkeys(parents), message="Records of git loop [skip ci]")
        lease = [f"--force-with-lease=refs/heads/{BRANCH}:{old}"] if afresh and old else []
        refusal = self.push_refs(*lease, f"{new}:refs/heads/{BRANCH}")
        if refusal is None:
            store.update(self._branch, lambda tip: new)
        return refusal


def holders(project: Project) -> list[Remote]:
    """Return the remotes that we know to hold our ledger."""
    remotes = (Remote(project, name) for name in names(project))
    return [remote for remote in remotes if remote.known(policies.REF)]


def remote_tips(project: Project, remote: str | None = None) -> list[str]:
    """Return where the protected branches of a remote, or of every remote, were when we last fetched."""
    prefix = f"refs/remotes/{remote}/" if remote else "refs/remotes/"

    def branch(ref: str) -> str:
        return ref.removeprefix(prefix) if remote else ref.split("/", 3)[-1]

    return [tip for ref, tip in project.store.refs(prefix).items() if project.policy.protects(branch(ref))]


def tips_at_push_url(project: Project, remote: str, url: str | None) -> list[str]:
    """Return the tips of the protected branches where a push goes. That may not be where we fetch from."""
    has_one_url = len(project.config.get(f"remote.{remote}.url", ())) < 2
    is_redirected = f"remote.{remote}.pushurl" in project.config or any(
        key.endswith(".pushinsteadof") for key in project.config
    )
    if url is None or (has_one_url and not is_redirected):
        return remote_tips(project, remote)
    rows = (row.split("\t") for row in project.git.run("ls-remote", "--heads", "--", url, as_user=True).splitlines())
    return [tip for tip, ref in rows if protects(project.policy, ref) and project.store.has(tip)]


def guarded_tips(project: Project, policy: Policy) -> list[str]:
    """Return the commits at every tag and at every protected branch, here or on a remote."""
    store = project.store
    local = (tip for ref, tip in store.refs("refs/heads/").items() if protects(policy, ref))
    remote = (tip for ref, tip in store.refs("refs/remotes/").items() if policy.protects(ref.split("/", 3)[-1]))
    tips = {*local, *remote, *store.refs("refs/tags/").values()}
    return [commit for tip in tips if (commit := store.peel(tip))]


def code_remote(project: Project, branch: str) -> Remote:
    """Return the remote where `branch` lives, which need not be where the records do."""
    others = [name for name in names(project) if name != project.setting("loop.remote") or name == "origin"]
    tracked = project.setting(f"branch.{branch}.remote")
    return Remote(project, tracked if tracked in others else next(iter(others), None))


def fetch_branch(project: Project, branch: str) -> str:
    remote = code_remote(project, branch)
    tracking = f"refs/remotes/{remote.name}/{branch}"
    remote.fetch_refs(remote.name, f"+refs/heads/{branch}:{tracking}")
    return str(project.store.ref(tracking))


def tips_of(project: Project, branch: str) -> Iterator[tuple[str, str]]:
    """Yield each remote that has `branch`, with where it was when we last fetched."""
    for remote in names(project):
        if tip := project.store.ref(f"refs/remotes/{remote}/{branch}"):
            yield remote, tip
