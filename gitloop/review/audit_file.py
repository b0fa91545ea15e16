"""Read an auditor's decision and findings. The layout may be loose, but a decision in doubt is never ACCEPTED."""

import re
from typing import Literal, NamedTuple

from gitloop.base.errors import BadInput
from gitloop.review.audit_lines import Line, labelled, lines

Decision = Literal["ACCEPTED", "REWORK", "BLOCKED"]

MOST_CHARACTERS = 200_000

_DECISIONS: dict[str, Decision] = {"acc": "ACCEPTED", "rew": "REWORK", "blo": "BLOCKED"}
_WORD = r"(?i:accept(?:ed)?|rework|block(?:ed)?)"
_DECORATION = r"[*_`\s✅✔✓⛔🚫🛑🔁🔄⚠\ufe0f]*+"
_TICKED, _UNTICKED = r"(?:[\[(][xX✓✔][\])]|[☑☒])", r"(?:\[ ?\]|\( \)|☐)"
_CONDITION = r"if|unless|once|when|after|until|provided|providing|pending|assuming|subject|only|as long|on condition"
_HEDGE = (
    rf"(?i)\?|n['\u2019]t\b|\b({_CONDITION}|but|except|however|though|although|not|never|or|yet|first|before|must|should"
    r"|needs?|would|maybe|probably|tbd|todo|draft|example|(condition|provision|tentativ|partial|contingent|reject)\w*"
    r"|caveats?|reservations?|rework|blocked)\b|\bno\W*$"
)
# All that may follow ACCEPTED on its line. No list of hedges is ever complete, so any other remark is refused.
_PRAISE = (
    r"(?i)(?>(?:[\s*_.,;:!()\u2013\u2014\u3002✅✔✓👍\ufe0f-]|\b(?:and|lgtm|thanks|approved?|as[ -]is|ship it|well done"
    r"|(?:with )?no (?:further |blocking )?(?:issues|findings|problems|concerns|objections)(?: found)?"
    r"|(?:looks|all) (?:good|correct|fine)(?: to me)?|(?:good|nice|great) (?:work|job|fix)"
    r"|(?:ready|safe|good|ok) to (?:land|merge|ship|go)|(?:all )?(?:tests|checks) (?:pass(?:ed)?|are green))\b)*)"
)
_GRAVE = r"high|critical|blocker|blocking|major|severe|p[01]\b"
_NOTHING = r"(?i)\W*(none|n/?a|no (findings|issues))?\W*"
_HINT = "write one line, outside any quote or code block, such as `Decision: REWORK` (or ACCEPTED, or BLOCKED)"


class AuditFinding(NamedTuple):
    title: str
    severity: str = ""
    required_fix: str = ""
    evidence: str = ""
    files: tuple[str, ...] = ()


class Audit(NamedTuple):
    decision: Decision
    findings: tuple[AuditFinding, ...]
    commit: str | None
    reason: str


class _Field(NamedTuple):
    label: str
    number: int
    value: list[Line]

    def text(self) -> str:
        return "\n".join(f"- {line.text}" if line.kind == "item" else line.text for line in self.value).strip()


def parse(text: str) -> Audit:
    """Read an audit file, or raise BadInput. The result's `commit` is in lower case, and may be abbreviated."""
    if len(text) > MOST_CHARACTERS:
        raise BadInput(
            f"the audit file has {len(text):,} characters, and the limit is {MOST_CHARACTERS:,}",
            "shorten it: name long logs instead of pasting them",
        )
    fields = _fields(text)
    decision, remarks = _decision([field for field in fields if field.label == "decision"], text)
    remarks += [field.text() for field in fields if field.label == "reason"]
    findings = _findings(fields)
    grave = next(filter(_is_grave, findings), None) if decision == "ACCEPTED" else None
    if grave:
        raise BadInput(
            f"it decides ACCEPTED, but has a finding of {grave.severity[:20] or 'high'} severity: {grave.title[:80]!r}",
            "decide REWORK, or lower the severity if it can land as it is",
        )
    if decision != "ACCEPTED" and not findings and not any(remarks):
        # The worker must be told something, so prose under any other heading will do.
        remarks = [field.text() for field in fields if not field.label]
    return Audit(decision, findings, commit=_commit(fields), reason="\n".join(filter(None, remarks)))


def _is_grave(finding: AuditFinding) -> bool:
    # With no field of its own, the severity may stand in the title: "[HIGH] ...", "High: ...", "(severity: high)".
    tagged = (
        rf"(?i)severity\W{{1,6}}({_GRAVE})|[\[(]({_GRAVE})[\])]|^\W*({_GRAVE})( severity)?[*_ ]*([:\u2013\u2014]|- )"
    )
    return bool(re.match(_GRAVE, finding.severity) if finding.severity else re.search(tagged, finding.title))


def _fields(text: str) -> list[_Field]:
    """Return each label with the lines that follow it, up to the next label or heading."""
    fields = [_Field("", 0, [])]
    # Under "Findings", each subheading or outermost list item begins a finding, with or without the label.
    section: Line | None = None
    starter: tuple[str, int] | None = None
    for line in lines(text):
        label, value = ("", line.text) if line.kind == "quoted" else labelled(line.text)
        if section and line.kind == "heading" and section.kind == "heading" and line.depth <= section.depth:
            section = None
        if label == "findings":
            section = line
            starter = None
            label = "title"
        elif section and label in ("", "title") and line.kind in ("heading", "item"):
            if not starter and fields[-1].label == "title" and fields[-1].number == section.number:
                starter = (line.kind, line.depth)
            if starter == (line.kind, line.depth):
                label = "title"
                value = re.sub(r"^(\*\*)?\d+[.)]\s+", r"\1", value)
        elif label == "decision":
            section = None
        if label:
            fields.append(_Field(label, line.number, [Line(line.number, value, "text")] if value else []))
        elif line.kind == "heading" and (fields[-1].value or fields[-1].label != "decision"):
            fields.append(_Field("", line.number, []))
        else:
            fields[-1].value.append(line)
    return fields


def _decision(fields: list[_Field], text: str) -> tuple[Decision, list[str]]:
    """Return the one decision that the fields state, and the remarks around it. Raise if it is in doubt."""
    stated: dict[Decision, int] = {}
    unclear: list[Line] = []
    remarks = []
    for field in fields:
        for index, line in enumerate(field.value):
            value = re.sub(rf"{_UNTICKED}{_DECORATION}{_WORD}[*_`]*|{_TICKED}", "", line.text).strip()
            found = re.fullmatch(
                rf"{_DECORATION}({_WORD}){_DECORATION}(?:$|[-.,;:!\u2013\u2014\u3002]\s*|(?=\())(.*)", value
            )
            # Below the value, prose may begin with one of the words; a list of choices has them alone or in capitals.
            is_choice = found and (not found[2] or found[1].isupper())
            if line.kind == "quoted" or (index > 0 and not is_choice):
                if index > 0 and _qualifies(line, field.value[index - 1], stated.get("ACCEPTED")):
                    unclear.append(line)
                remarks.append(value)
            elif found and not _in_doubt(_decision_of(found[1]), found[2]):
                stated.setdefault(_decision_of(found[1]), line.number)
                remarks.append(found[2])
            elif value and not _is_template(value):
                # Under a bare heading, the decision may follow some prose.
                if line.number == field.number or re.search(rf"\b{_WORD}\b|(?i:reject|\b({_CONDITION})\b)", value):
                    unclear.append(line)
                remarks.append(value)
    if len(stated) > 1:
        (one, here), (other, there), *_ = stated.items()
        raise BadInput(f"line {here} decides {one}, but line {there} decides {other}", "keep one, and delete the other")
    if unclear and (not stated or "ACCEPTED" in stated):
        raise BadInput(
            f"line {unclear[0].number}: {unclear[0].text[:80]!r} is not a plain decision",
            f"{_HINT}; put remarks after `Reason:`, and decide REWORK if there are conditions",
        )
    if not stated:
        near = [number for number, line in enumerate(text.splitlines(), 1) if re.search("(?i)decision|verdict", line)]
        if not near:
            raise BadInput("the audit file has no decision", _HINT)
        number = fields[0].number if fields else near[0]
        raise BadInput(f"line {number}: a decision that is quoted, in code or not filled in does not count", _HINT)
    return next(iter(stated)), remarks


def _decision_of(word: str) -> Decision:
    return _DECISIONS[word[:3].lower()]


def _qualifies(line: Line, before: Line, accepted_on: int | None) -> bool:
    """Return True if `line` may go on with the sentence that said ACCEPTED, or take it back."""
    if before.number != accepted_on or re.fullmatch(_PRAISE, line.text):
        return False
    if line.number == before.number + 1 and line.kind == "text":
        return not line.text.lstrip("*_`")[:1].isupper() or bool(re.search(_HEDGE, line.text))
    return bool(re.match(rf"(?i)\W*({_CONDITION}|but|or|except|however)\b", line.text))


def _is_template(value: str) -> bool:
    return bool(re.fullmatch(rf"(?i)[\W_]*+(one of\W*+)?{_WORD}((?>(?:[\W_]|or)+){_WORD}){{2}}[\W_]*", value))


def _in_doubt(decision: Decision, remark: str) -> bool:
    if decision == "ACCEPTED":
        return not re.fullmatch(_PRAISE, remark)
    return bool(re.match(rf"(?>(\W|or)*){_WORD}\W*($|or\b|{_WORD})", remark))


def _commit(fields: list[_Field]) -> str | None:
    commit = ""
    for field in fields:
        if field.label != "commit" or not field.value:
            continue
        line = field.value[0]
        found = re.match(r"[*_`\[\s]*([0-9a-f]{7,40})(?![0-9a-z]|\.\.)", line.text.lower())
        if not found:
            raise BadInput(
                f"line {line.number}: {line.text[:80]!r} is not a commit id",
                "give at least 7 digits of the commit that you audited, or delete the line",
            )
        shorter, longer = sorted((commit, found[1]), key=len)
        if not longer.startswith(shorter):
            raise BadInput(f"line {line.number} names a second commit", "keep only the commit that you audited")
        commit = longer
    return commit or None


def _findings(fields: list[_Field]) -> tuple[AuditFinding, ...]:
    groups: list[dict[str, str]] = [{}]
    for field in fields:
        if field.label in AuditFinding._fields and (text := field.text()):
            if field.label == "title" and "title" in groups[-1]:
                groups.append({})
            groups[-1][field.label] = f"{groups[-1].get(field.label, '')}\n{text}".strip()
        elif field.label == "title" and groups[-1]:
            groups.append({})
    return tuple(filter(None, map(_finding, groups)))


def _finding(group: dict[str, str]) -> AuditFinding | None:
    """Return the finding that these labelled texts describe, or None if they say that there is none."""
    title = group.get("title") or group.get("required_fix", "")
    if not title and "severity" in group:
        title = group.get("evidence", "")
    if re.fullmatch(_NOTHING, title[:100]):
        return None
    names = (name.strip(" `") for name in re.split(r"(?m)^- |[,;\n\uff0c\u3001]|`\s+`", group.get("files", "")))
    return AuditFinding(
        title=re.sub(r"^\*\*(.+?)\*\*", r"\1", title),
        severity=group.get("severity", "").strip("*_`").lower(),
        required_fix=group.get("required_fix", ""),
        evidence=group.get("evidence", ""),
        files=tuple(name for name in names if not re.fullmatch(_NOTHING, name[:100])),
    )
