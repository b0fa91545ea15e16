"""Writing the policy. Every change goes through `change`, and is signed by an owner."""

import json
import re
import shlex
import shutil
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from functools import partial
from typing import Any

import tomlkit

from gitloop.base.errors import BadInput, Refused
from gitloop.base.files import replace
from gitloop.base.places import shipped
from gitloop.base.text import one_line
from gitloop.checks.detect import Detected, detect
from gitloop.core.policy import Key, Limits, Policy, parse
from gitloop.git.branches import is_branch_name
from gitloop.git.editor import edit_file
from gitloop.ledger import policies, policy_files
from gitloop.ledger.project import Project
from gitloop.ledger.validation import patterns, require_no_secret
from gitloop.team import revocation

# Tables whose keys are names on a forge, which may hold dots.
_NAMED = ("accounts.", "teams.")


def parsed(text: str) -> Policy:
    try:
        policy = parse(text)
    except ValueError as error:
        raise BadInput(f"that is not a valid policy: {error}", "git loop policy edit") from error
    for given in (policy.guarded, policy.allow_sensitive, policy.setup_inputs):
        patterns(given)
    for check in policy.checks.values():
        patterns(check.when)
    return policy


def draft(project: Project, default: str, checks: Sequence[str], setup: str | None, protect: Sequence[str]) -> str:
    """Return a first policy, still without keys. What the user did not give is looked for on the default branch."""
    found = _detector(project, default)(shutil.which)
    document: Any = tomlkit.parse(shipped("templates/policy.toml").read_text())
    document["default_branch"] = default
    document["protect"] = list(dict.fromkeys([default, *protect]))
    document["setup"] = (found.setup or "") if setup is None else setup
    document["network"] = list(found.network)
    document["services"] = [line for line in found.services if not (checks or project.redactor.find(line))]
    document["checks"].update(_named(checks) or found.checks)
    return tomlkit.dumps(document)


def _detector(project: Project, branch: str | None) -> Callable[[Callable[[str], str | None]], Detected]:
    """Return a call that finds a branch's checks, given a way to find programs."""
    store = project.store
    tip = branch and (store.ref(f"refs/heads/{branch}") or store.ref(f"refs/remotes/origin/{branch}"))
    files = store.files(store.tree(tip)) if tip else {}
    return partial(detect, files, lambda path: (store.content(files.get(path)) or b"").decode("utf-8-sig", "replace"))


def way_to_checks(project: Project) -> str:
    """Return a hint on how to add checks to a policy that has none.

    A project's test runner may not be installed, or may not have been at first.
    """
    detect_with = _detector(project, project.policy.default_branch)
    usable = detect_with(shutil.which)
    # Python is the one program that detection runs, so it alone must really be there.
    found = usable if usable.checks else detect_with(lambda name: None if "python" in name else name)
    if not found.checks:
        return "add one: git loop policy set checks.test 'CMD'"
    options = [word for line in found.checks.values() for word in ("--check", line)]
    if found.setup:
        options += ["--setup", found.setup]
    command = shlex.join(["git", "loop", "init", *options])
    advice = "to use its tests" if usable.checks else "install what its tests run with, then"
    return f"{advice}: {command}"


def _named(checks: Sequence[str]) -> dict[str, str]:
    return {"test" if number == 1 else f"test-{number}": line for number, line in enumerate(checks, 1)}


def with_key_list(text: str, keys: Sequence[Key]) -> str:
    document = tomlkit.parse(text)
    document["keys"] = [{"person": key.person, "roles": list(key.roles), "key": key.key} for key in keys]
    return tomlkit.dumps(document)


def without_accounts(text: str, accounts: Mapping[str, str]) -> str:
    """Return the policy with these accounts among the former ones."""
    document: Any = tomlkit.parse(text)
    for account, person in accounts.items():
        document.get("accounts", {}).pop(account, None)
        document.setdefault("former_accounts", {})[account] = person
    return tomlkit.dumps(document)


def amend(project: Project, checks: Sequence[str], setup: str | None, protect: Sequence[str], key: str | None) -> None:
    """Apply the options of `init` to a repository that already has a policy."""
    policy = project.policy
    document: Any = tomlkit.parse(project.trust.text())
    if checks and list(checks) != [check.run for check in policy.checks.values()]:
        document["checks"] = _named(checks)
    if setup is not None and setup != policy.setup:
        document["setup"] = setup
    document["protect"].extend(branch for branch in dict.fromkeys(protect) if branch not in policy.protect)
    if key and not policy.holder(key):
        for entry in document["keys"]:
            if entry["key"] == project.personal.public:
                entry["key"] = key
    change(project, tomlkit.dumps(document), "Changed by init")


def set_value(project: Project, name: str, values: Sequence[str], *, add: bool = False, unset: bool = False) -> bool:
    """Set, add to or unset the setting with this dotted name. Return False if nothing differs."""
    document: Any = tomlkit.parse(project.trust.text())
    _require_setting(name)
    *tables, field = name.split(".", 1 if name.startswith(_NAMED) else -1)
    table = document
    for part in tables:
        entry = table.setdefault(part, {})
        if isinstance(entry, str):  # A check that was written as its line alone.
            table[part] = {"run": str(entry)}
        table = table[part]
    is_when = field == "when" and len(tables) == 2
    current = getattr(project.policy, name, () if is_when or tables == ["teams"] else "")
    if unset:
        table.pop(field, None)
    elif isinstance(current, tuple):
        literal = _literal(values[0]) if len(values) == 1 and values[0].startswith("[") else None
        given = literal if isinstance(literal, list) else values
        kept = table.get(field, ()) if add else ()
        table[field] = list(dict.fromkeys([*kept, *given]))
    elif len(values) != 1:
        raise BadInput(f"{name} takes one value", f"git loop policy set {name} 'VALUE'")
    else:
        table[field] = values[0] if isinstance(current, str) and tables != ["limits"] else _literal(values[0])
    return change(project, tomlkit.dumps(document), f"{'Unset' if unset else 'Set'} {name}")


def _require_setting(name: str) -> None:
    *tables, field = name.split(".")
    known = [
        *Policy.model_fields.keys() - {"keys", "format", "checks", "limits", "former_accounts"},
        *(f"limits.{limit}" for limit in Limits.model_fields),
    ]
    is_of_check = tables[:1] == ["checks"] and (len(tables) == 1 or field in ("run", "when"))
    if name not in known and not is_of_check and not (name.startswith(_NAMED) and field):
        nearest = get_close_matches(name, [*known, "checks.test"], n=1, cutoff=0.4)
        suggestion = nearest[0] if nearest else "checks.NAME"
        raise BadInput(f"policy has no setting {one_line(name)}", f"git loop policy set {suggestion} VALUE")


def _literal(text: str) -> object:
    try:
        return json.loads(text) if text != "null" else text
    except ValueError:
        return text


def change(
    project: Project, text: str, message: str, files: Mapping[str, str] = {}, *, edited_from: str | None = None
) -> bool:
    """Sign and publish `text` as the policy, with any other `files`. Returns False if nothing differs."""
    trust = project.trust
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    text = re.sub(r"\A# root \w+\n# this policy \w+\n", "", text)  # What `policy show` puts above it.
    if text == trust.text() and all(trust.item(path) and trust.text(path) == files[path] for path in files):
        return False
    new = parsed(text)
    if new.default_branch != trust.policy.default_branch and not is_branch_name(new.default_branch):
        raise BadInput(f"git allows no branch named {new.default_branch}", "git branch --list")
    require_no_secret(project, text, "policy")
    signer, owner = project.signer("owner")
    files = {policies.POLICY: text, **revocation.honoured(project, trust.policy, new, files), **files}
    commit = policies.commit(project.store, signer, owner.name, [trust.tip], files, one_line(message))
    if (edited_from or trust.tip) != trust.tip or not project.store.swap(policies.REF, trust.tip, commit):
        raise Refused("the policy changed meanwhile", "look at it again: git loop policy show")
    project.see(policies.REF, commit)
    policy_files.refresh(project)
    return True


def edit(project: Project, read: Callable[[str], str]) -> bool:
    """Open the policy in the user's editor, and sign the result. Return False if nothing differs.

    A draft that is refused is kept, and the next edit of the same policy opens it again.
    """
    tip = project.trust.tip
    project.signer("owner")
    draft = project.local / f"policy-{tip[:7]}.toml"
    if not draft.exists():
        replace(draft, project.trust.text().encode())
    edit_file(project, draft, "git loop policy show > FILE, change it, then: git loop policy edit FILE")
    changed = change(project, read(str(draft)), "Edited", edited_from=tip)
    draft.unlink()
    return changed
