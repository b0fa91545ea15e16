"""Writing the policy. Every change goes through `change`, and is signed by an owner."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import tomlkit

from gitloop.base.errors import BadInput, Refused
from gitloop.base.files import replace
from gitloop.base.places import shipped
from gitloop.base.programs import call
from gitloop.base.text import one_line
from gitloop.core.policy import Key, Limits, Policy, parse
from gitloop.core.trust import honoured_path, lost_roles
from gitloop.ledger import policies, policy_files
from gitloop.ledger.project import Project
from gitloop.ledger.validation import patterns, require_no_secret

if TYPE_CHECKING:
    from gitloop.checks.detect import Detected

LEDGERS = ("refs/loop/tasks/", "refs/loop/features/")


def parsed(text: str) -> Policy:
    try:
        policy = parse(text)
    except ValueError as error:
        raise BadInput(f"that is not a valid policy: {error}", "git loop policy edit") from error
    for given in (
        policy.guarded,
        policy.allow_sensitive,
        policy.setup_inputs,
        *(each.when for each in policy.checks.values()),
    ):
        patterns(given)
    return policy


def draft(project: Project, default: str, checks: Sequence[str], setup: str | None, protect: Sequence[str]) -> str:
    """A first policy, still without keys. What the user did not give is looked for on the default branch."""
    found = _detector(project, None if checks else default)(shutil.which)
    document: Any = tomlkit.parse(shipped("templates/policy.toml").read_text())
    document["default_branch"], document["protect"] = default, list(dict.fromkeys([default, *protect]))
    document["setup"] = (found.setup or "") if setup is None else setup
    document["checks"].update(_named(checks) or found.checks)
    return tomlkit.dumps(document)


def _detector(project: Project, branch: str | None) -> Callable[[Callable[[str], str | None]], "Detected"]:
    """Return a call that finds a branch's checks, given a way to find programs."""
    from gitloop.checks.detect import detect

    store = project.store
    tip = branch and (store.ref(f"refs/heads/{branch}") or store.ref(f"refs/remotes/origin/{branch}"))
    files = store.files(store.tree(tip)) if tip else {}
    return partial(detect, files, lambda path: (store.content(files.get(path)) or b"").decode("utf-8-sig", "replace"))


def way_to_checks(project: Project) -> str:
    """For a policy that has none. A project's test runner may not be installed, or may not have been at first."""
    detect = _detector(project, project.policy.default_branch)
    usable = detect(shutil.which)
    # Python is the one program that detection runs, so it alone must really be there.
    found = usable if usable.checks else detect(lambda name: None if "python" in name else name)
    if not found.checks:
        return "add one: git loop policy set checks.test 'CMD'"
    options = [word for line in found.checks.values() for word in ("--check", line)]
    command = shlex.join(["git", "loop", "init", *options, *(("--setup", found.setup) if found.setup else ())])
    return f"{'to use its tests' if usable.checks else 'install what its tests run with, then'}: {command}"


def _named(checks: Sequence[str]) -> dict[str, str]:
    return {"test" if number == 1 else f"test-{number}": line for number, line in enumerate(checks, 1)}


def with_key_list(text: str, keys: Sequence[Key]) -> str:
    document = tomlkit.parse(text)
    document["keys"] = [{"person": key.person, "roles": list(key.roles), "key": key.key} for key in keys]
    return tomlkit.dumps(document)


def amend(project: Project, checks: Sequence[str], setup: str | None, protect: Sequence[str], key: str | None) -> None:
    """What `init` was told, in a repository that already has a policy."""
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
    document: Any = tomlkit.parse(project.trust.text())
    *tables, field = name.split(".")
    known = [
        *Policy.model_fields.keys() - {"keys", "format", "checks", "limits"},
        *(f"limits.{each}" for each in Limits.model_fields),
    ]
    if name not in known and not (tables[:1] == ["checks"] and (len(tables) == 1 or field in ("run", "when"))):
        from difflib import get_close_matches

        nearest = get_close_matches(name, [*known, "checks.test"], 1, 0.4)
        raise BadInput(
            f"policy has no setting {one_line(name)}", f"git loop policy set {(nearest or ['checks.NAME'])[0]} VALUE"
        )
    table = document
    for each in tables:
        if isinstance(line := table.setdefault(each, {}), str):
            table[each] = {"run": str(line)}
        table = table[each]
    current = getattr(project.policy, name, () if field == "when" and len(tables) == 2 else "")
    if unset:
        table.pop(field, None)
    elif isinstance(current, tuple):
        given = _literal(values[0]) if len(values) == 1 and values[0].startswith("[") else None
        table[field] = list(
            dict.fromkeys([*(table.get(field, ()) if add else ()), *(given if isinstance(given, list) else values)])
        )
    elif len(values) != 1:
        raise BadInput(f"{name} takes one value", f"git loop policy set {name} 'VALUE'")
    else:
        table[field] = values[0] if isinstance(current, str) and tables != ["limits"] else _literal(values[0])
    return change(project, tomlkit.dumps(document), f"{'Unset' if unset else 'Set'} {name}")


def _literal(text: str) -> object:
    try:
        return json.loads(text) if text != "null" else text
    except ValueError:
        return text


def change(
    project: Project, text: str, message: str, files: Mapping[str, str] = {}, *, edited_from: str | None = None
) -> bool:
    """Sign and publish `text` as the policy, with any other `files`. Returns False if nothing differs."""
    trust, text = project.trust, text.removeprefix("\ufeff").replace("\r\n", "\n")
    text = re.sub(r"\A# root \w+\n# this policy \w+\n", "", text)  # What `policy show` puts above it.
    if text == trust.text() and all(trust.item(path) and trust.text(path) == files[path] for path in files):
        return False
    new = parsed(text)
    require_no_secret(project, text, "policy")
    signer, owner = project.signer("owner")
    files = {policies.POLICY: text, **_honoured(project, trust.policy, new), **files}
    commit = policies.commit(project.store, signer, owner.name, [trust.tip], files, one_line(message))
    if (edited_from or trust.tip) != trust.tip or not project.store.swap(policies.REF, trust.tip, commit):
        raise Refused("the policy changed meanwhile", "look at it again: git loop policy show")
    project.see(policies.REF, commit)
    policy_files.refresh(project)
    return True


def _honoured(project: Project, old: Policy, new: Policy) -> dict[str, str]:
    """A key that loses a role keeps the records that this clone has now, and no others."""
    return {honoured_path(key, role): ledger_tips(project) for key, role in lost_roles(old, new)}


def ledger_tips(project: Project) -> str:
    """Return the tip of every ledger in this clone, as a list for the policy."""
    tips = [*project.store.refs(*LEDGERS).values(), project.store.ref("refs/loop/memory")]
    return policies.lines(filter(None, tips))


def edit(project: Project, read: Callable[[str], str]) -> bool:
    """A draft that is refused is kept, and the next edit of the same policy opens it again."""
    tip = project.trust.tip
    project.signer("owner")
    draft = project.local / f"policy-{tip[:7]}.toml"
    if not draft.exists():
        replace(draft, project.trust.text().encode())
    editor = project.git.run("var", "GIT_EDITOR", as_user=True).strip()
    if not os.isatty(0) and not any(map(os.environ.get, ("GIT_EDITOR", "VISUAL", "EDITOR"))):
        raise BadInput(
            "there is no terminal to edit in", "git loop policy show > FILE, change it, then: git loop policy edit FILE"
        )
    if call(["sh", "-c", f'{editor} "$@"', editor, draft], attached=True).returncode:
        raise Refused("the editor failed, so nothing was signed", "git loop policy edit")
    changed = change(project, read(str(draft)), "Edited", edited_from=tip)
    draft.unlink()
    return changed
