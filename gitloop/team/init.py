"""Setting a repository up: beginning a ledger, or joining the one that a remote holds."""

import os
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from gitloop.base import locks
from gitloop.base.errors import BadInput, Refused, Untrusted
from gitloop.base.files import delete, read_line
from gitloop.core.policy import MACHINE_ROLES, Key
from gitloop.core.trust import BASELINE, PINNED
from gitloop.git import checkouts
from gitloop.git.program import require_recent
from gitloop.ledger import keys, notes, policies, policy_files, remotes
from gitloop.ledger.note_text import TASK
from gitloop.ledger.policies import Trust
from gitloop.ledger.project import Damaged, Project
from gitloop.ledger.remotes import Remote
from gitloop.ledger.tasks import rebuild_notes
from gitloop.ledger.validation import require_no_secret
from gitloop.team import policy
from gitloop.team.keys import person_name
from gitloop.team.sync import archived, ledger_of, local_refs, sync
from gitloop.worktrees import relocation


class InitOptions(NamedTuple):
    """The options of `init`."""

    checks: Sequence[str] = ()
    setup: str | None = None
    protect: Sequence[str] = ()
    trust: str | None = None
    key: Path | None = None
    # Begin a root of trust without asking the remotes, in place of any that this clone has.
    new_root: bool = False
    # Put this clone's records away, and take the remote's.
    rejoin: bool = False


def init(project: Project, options: InitOptions, tool: Path, ask: Callable[[str], bool] | None) -> bool:
    """Set the repository up, and return True if that began a ledger.

    Run again, it mends the hooks and applies only what is asked for.
    """
    require_recent()
    person = person_name(project.identity())
    if options.trust is not None and not options.trust.strip():
        raise BadInput("the root of trust is blank", "git loop init --trust ROOT")
    for line in filter(None, (*options.checks, options.setup)):
        require_no_secret(project, line, "command")
    if not project.initialised:
        project.consent.assume()  # There is no policy yet to go round.
    elif options.new_root:
        project.consent.require()
    if options.key:
        project.consent.require()
        keys.of_user(options.key).sign(b"Can this key sign?", "git-loop-test")
    if options.new_root and (options.trust or options.rejoin):
        raise BadInput("--new-root begins a ledger, and --trust or --rejoin joins one", "give one or the other")
    found = None
    if not options.new_root and (options.rejoin or not project.initialised):
        found = _find_ledger(project, options, ask)
    elif options.trust is not None:
        _mend_root(project, options.trust)
        project.trust.require_root(options.trust)
    begin = not found and (options.new_root or not project.initialised)
    if begin:
        text = _first_policy(project, options)

    with locks.hold(project.local / "init.lock"):
        if options.key and (begin or found):
            _use_key(project, options.key)
        project.make_keys(person)
        if options.new_root or options.rejoin:
            # The old policy stays until the new one replaces it: after a crash, its settings are needed again.
            _archive(project, keep_policy=options.new_root)
        arrived = {}
        if found:
            arrived = _join(*found)
        elif options.new_root or (begin and not project.initialised):
            _begin(project, text, person)
        else:
            if not project.recall("clone"):  # Joining was cut short.
                for remote in remotes.holders(project):
                    sync(remote, send=False)
            key = keys.of_user(options.key).public if options.key else None
            policy.amend(project, options.checks, options.setup, options.protect, key)
            _use_key(project, options.key)
        project.remember("root", project.trust.root)
        project.see(policies.REF, project.trust.tip)
        first_time = not project.recall("clone")
        has_notes = project.store.ref(notes.ALIAS)
        if found or first_time or not has_notes or not notes.is_ours(project, project.store.ref(notes.REF)):
            rebuild_notes(project, arrived)
        if first_time:
            project.remember("clone", os.urandom(8).hex())
        if project.place is None:
            relocation.mark(project)
        policy_files.install_hooks(project, tool)
    return begin


def _mend_root(project: Project, given: str) -> None:
    """If this clone's note of its root is damaged, write it anew, provided that the policy has the root `given`."""
    try:
        project.root  # noqa: B018
    except Damaged:
        if trust := project.unpinned_trust():
            trust.require_root(given)
            project.remember("root", trust.root)


def serve(project: Project, options: InitOptions, tool: Path) -> str:
    """Install the gate of a server, which holds no key. Returns the root that it pins."""
    require_recent()
    tip = project.store.ref(policies.REF)
    held = Trust(project.store, tip, None).root if tip else None
    root = (project.root or held) if options.trust is None else options.trust.strip().lower()
    if root is None or len(root) != 40:
        raise BadInput(
            "a server must be told the root of trust",
            "git loop init --server --trust ROOT, from an owner's: git loop policy show",
        )
    if options.rejoin:
        _archive(project)
    elif held not in (None, root):
        hint = f"to put its records away and serve that root: git loop init --server --trust {root} --rejoin"
        raise Untrusted(f"this server's records have the root {held}", hint)
    project.remember("root", root)
    policy_files.install_hooks(project, tool, ("pre-receive",))
    return root


def _archive(project: Project, *, keep_policy: bool = False) -> None:
    """Put every record under refs/loop/archive/, where nothing reads it, and forget the root."""
    store = project.store
    refs = local_refs(project)
    delete(project.local / "seen")
    # A ledger goes before its files, and the policy last, so that whatever a crash leaves is whole.
    for ref in sorted(refs, key=lambda ref: (ref == policies.REF, ref != ledger_of(ref))):
        kept = archived(ref, refs)
        if store.ref(kept) not in (None, refs[ref]):
            kept += f"-{refs[ref][:12]}"  # What an earlier rejoin put there may exist nowhere else.
        store.swap(kept, store.ref(kept), refs[ref])
        if not (keep_policy and ref == policies.REF):
            store.swap(ref, refs[ref], None)
    store.update(notes.REF, lambda tip: None)
    project.remember("root", None)
    project.forget_keys()


def _find_ledger(
    project: Project, options: InitOptions, ask: Callable[[str], bool] | None
) -> tuple[Remote, Trust] | None:
    """Return a remote's ledger once the user has agreed to its root, or None if there is certainly no ledger."""
    anew = "if nobody uses git loop here: git loop init --new-root"
    doubt = None
    for name in remotes.names(project):
        remote = Remote(project, name)
        try:
            remote.prefetch()
            tip = remote.fetch().get(policies.REF)
        except Refused as error:
            doubt = Refused(f"{remote.name} may hold a ledger, but {error.message}", f"{error.hint}; or, {anew}")
            continue
        if tip:
            trust = Trust(project.store, tip, None)
            owners = ", ".join(dict.fromkeys(key.person for key in trust.policy.keys if "owner" in key.roles))
            holds = f"{remote.name} holds a ledger with the root of trust {trust.root}, owned by {owners}"
            if options.trust:
                trust.require_root(options.trust)
            elif not (ask and ask(f"{holds}. Has an owner confirmed that root?")):
                raise Refused(holds, f"once an owner confirms that root: git loop init --trust {trust.root}")
            return remote, trust
    if doubt:
        raise doubt
    elsewhere = "git remote add records URL && git config loop.remote records"
    if options.trust or options.rejoin:
        raise Untrusted(
            "no remote holds a ledger to join", f"an owner must run git loop sync; or name theirs: {elsewhere}"
        )
    if f"\n{TASK}: " in project.here.call("log", "-200", "--format=%B").stdout.decode(errors="replace"):
        message = "this history was landed with git loop, but no remote holds its ledger"
        raise Refused(message, f"an owner must run git loop sync; or name theirs: {elsewhere}; or, {anew}")
    return None


def _join(remote: Remote, trust: Trust) -> dict[str, dict[str, str]]:
    """Take in the remote's records. Return the notes that are known by then."""
    project = remote.project
    if remote.name != remotes.names(project)[0]:
        project.configure("loop.remote", remote.name)  # Or the next sync would publish them elsewhere.
    project.store.swap(policies.REF, None, trust.tip)
    project.remember("root", trust.root)
    rebuild_notes(project)  # After a crash, notes that lag are finished, but missing ones look like tampering.
    outcome = sync(remote, send=False)
    for remark in (*outcome.remarks, *(error.message for error in outcome.errors.values())):
        project.say(remark)
    return outcome.notes


def _first_policy(project: Project, options: InitOptions) -> str:
    """Return the first policy's text, before its keys are set. A new root keeps the settings of the old one."""
    tip = project.store.ref(policies.REF)
    if tip and not (options.checks or options.protect or options.setup):
        return Trust(project.store, tip, None).text()
    text = policy.draft(project, _default_branch(project), options.checks, options.setup, options.protect)
    policy.parsed(policy.with_key_list(text, [Key(person="-", key="- A", roles=("owner",))]))
    return text


def _use_key(project: Project, key: Path | None) -> None:
    if key:
        project.configure("loop.personalKey", str(key.absolute()))
        project.forget_keys()


def _begin(project: Project, text: str, person: str) -> None:
    personal = Key(person=person, key=project.personal.public, roles=("owner", "auditor"))
    machine = Key(person=person, key=project.machine.public, roles=MACHINE_ROLES)
    text = policy.with_key_list(text, [personal, machine])
    store = project.store
    first = policy.parsed(text)
    # The id makes two ledgers begun in the same second, on the same history, differ.
    files = {
        policies.POLICY: text,
        BASELINE: policies.lines(remotes.guarded_tips(project, first)),
        PINNED: "",
        "id": os.urandom(16).hex() + "\n",
    }
    root = policies.commit(store, project.personal, person, (), files, "Root of trust")
    store.swap(policies.REF, store.ref(policies.REF), root)


def _default_branch(project: Project) -> str:
    store = project.store
    local = [ref.removeprefix("refs/heads/") for ref in store.refs("refs/heads/")]
    current = checkouts.checked_out(project.git.gitdir)
    if not local:
        if fetched := [ref.split("/", 3)[-1] for ref in sorted(store.refs("refs/remotes/"))]:
            raise BadInput("no branch is checked out", f"git switch {shlex.quote(fetched[0])}, then: git loop init")
        raise BadInput("this repository has no commit yet", 'git commit --allow-empty -m "Begin", then: git loop init')
    heads = sorted(store.path.glob("refs/remotes/*/HEAD"), key=lambda head: head.parent.name != "origin")
    for head in heads:
        line = read_line(head)
        if line.startswith("ref:"):
            return line.removeprefix(f"ref: refs/remotes/{head.parent.name}/")
    # A bare clone keeps no remote's HEAD but as its own.
    if current and current in local and project.git.checkout is None:
        return current
    for name in (project.setting("init.defaultbranch"), "main", "master", "trunk", "develop"):
        if name and name in local:
            return name
    # Nothing names one, so take the branch that the repository was born on.
    for name in local:
        first_entry = read_line(store.path / "logs/refs/heads" / name).partition("\n")[0]
        if "commit (initial)" in first_entry:
            return name
    return current if current and current in local else local[0]
