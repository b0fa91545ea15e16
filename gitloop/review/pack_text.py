"""The audit pack in reading order: the results, then what was asked for and claimed, and the diff."""

from collections.abc import Iterator, Mapping
from typing import Any

from gitloop.base.markdown import document, fenced, section
from gitloop.base.text import counted, listing
from gitloop.git.diffs import one_row
from gitloop.ledger.note_text import remarks

Pack = Mapping[str, Any]
Section = tuple[str, list[str] | str]

_NEW_TESTS = {True: "the new tests fail without the change", False: "the new tests also pass without the change"}
_CLAIM_LISTS = {"unfinished": "unfinished", "risks": "risk", "manual_checks": "check by hand"}


def headline(pack: Pack) -> str:
    spent = "by hand"
    if pack["rounds"]:
        costs = [counted(pack["rounds"], "round")]
        if pack["tokens"]:
            costs.append(counted(pack["tokens"], "token"))
        if pack["cost"]:
            costs.append(f"${pack['cost']:.2f}")
        spent = f"{pack['agent']}: {', '.join(costs)}"
    elif held := pack["holds"]:
        agents = dict.fromkeys(source["agent"] for source in held if source["agent"])
        spent = f"from {listing(source['task'] for source in held)}"
        if agents:
            spent = f"{listing(agents)}: {spent}"
    return f"{pack['name']}: {pack['state']} at {(pack['commit'] or pack['base'])[:7]}, for {pack['target']} ({spent})"


def sections(pack: Pack) -> Iterator[Section]:
    """Yield each section's title and body. A body is a list of lines or a diff, and may be empty."""
    yield from _results(pack)
    if resolved := pack["only_resolved"]:
        whole = f"for the whole change: git loop diff {pack['name']}"
        accepted = (
            f"You accepted {pack['last_audited'][:7]}. All that is new resolves its conflict in {listing(resolved)}"
        )
        yield "Since you accepted it", [accepted, whole]
        yield "Commit message", (pack["message"] or "").splitlines()
        yield "The resolution", pack["since_last_audit"]
    else:
        yield from _story(pack)
        yield from _diffs(pack)


def _results(pack: Pack) -> Iterator[Section]:
    if paths := pack.get("target_conflicts"):
        conflict = f"it now conflicts with {pack['target']} in {listing(paths)}"
        yield "It cannot land as it is", [conflict, f"to resolve that first: {pack['accept_command']}"]
    yield "Objections", pack["objections"]
    yield "Measured", _measured(pack)
    override = [f"override: {pack['override']}"] if pack["override"] else []
    yield "Needs your judgement", [*pack["test_changes"], *override]
    yield "Flags", pack["flags"]
    yield "No new test notices these", _pieces(pack, "unnoticed")
    yield "The tests only need these to build or load", _pieces(pack, "needed")
    yield "Not tried, for want of time", _pieces(pack, "untried")
    for name, log in pack["failures"].items():
        yield f"Log of {name}", log.splitlines()
    if advice := pack["advice"]:
        yield f"{advice['agent']} advises {advice['decision']}", advice["reason"].splitlines() or ["no findings"]


def _story(pack: Pack) -> Iterator[Section]:
    yield "Files", [*pack["files"], pack["size"]] if pack["files"] else []
    yield "Commits", pack["commits"]
    yield "Commit message", (pack["message"] or "").splitlines()
    claims = pack["claims"] or {}
    yield "The worker claims", [*claims.get("summary", "").splitlines(), *claimed(claims)]
    yield "Goal", pack["goal"].splitlines()
    yield "Brief", pack["brief"].splitlines()
    yield "Scope", list(pack["scope"])
    yield "The worker was told", "\n".join(pack["told"]).splitlines()
    yield "The last audit asked", pack["asked_for"].splitlines()


def _diffs(pack: Pack) -> Iterator[Section]:
    if pack["since_last_audit"] is not None:
        yield f"Since the last audit, of {pack['last_audited'][:7]}", pack["since_last_audit"] or ["no change"]
    yield "Diff, existing tests first" if pack["changed_tests"] else "Diff", pack["diff"]


def _measured(pack: Pack) -> list[str]:
    lines = list(pack["problems"])
    lines += [f"{result['name']}: {_outcome(result)}: {result['command']}" for result in pack["checks"]]
    lines += [f"{result['name']}, with the base's tests: {_outcome(result)}" for result in pack["checks_as_base"]]
    if pack["new_tests_fail_on_base"] is not None:
        lines.append(_NEW_TESTS[pack["new_tests_fail_on_base"]])
    if pack["tested_line"]:
        lines.append(pack["tested_line"])
    return lines or ["no check ran"]


def _pieces(pack: Pack, outcome: str) -> list[str]:
    lines = []
    for piece in pack["pieces"]:
        if piece["outcome"] == outcome:
            end = f"-{piece['last_line']}" if piece["last_line"] > piece["line"] else ""
            what = " (a new function, emptied)" if piece["emptied"] else ""
            lines.append(f"{one_row(piece['path'])}:{piece['line']}{end}{what}")
    return lines


def _outcome(result: Mapping[str, Any]) -> str:
    notes = [f"{result['seconds']:.1f} s", *remarks(result)]
    if result["reused"]:
        notes.append("reused")
    return f"{result['outcome']} ({', '.join(notes)})"


def claimed(claims: Mapping[str, Any]) -> list[str]:
    """Return the lines of a worker's report that follow its summary."""
    lines = [f"changed {change['path']}: {change['why']}" for change in claims.get("changes", ()) if change["why"]]
    lines += [f"ran {test['command']}: {test['result']}" for test in claims.get("tests", ())]
    lines += [f"{label}: {text}" for key, label in _CLAIM_LISTS.items() for text in claims.get(key, ())]
    return lines


def markdown(pack: Pack) -> str:
    """Return the pack as Markdown. Everyone's words are fenced, so none can pose as a heading, link or decision."""
    parts = [f"# {headline(pack)}"]
    for title, body in sections(pack):
        text, language = (body, "diff") if isinstance(body, str) else ("\n".join(body), "text")
        parts.append(section(title, text.strip() and fenced(text, language)))
    return document(*parts, f"`{pack['accept_command']}`") + "\n"
