import random

import pytest

from gitloop.base.errors import BadInput
from gitloop.review.audit_file import MOST_CHARACTERS, Audit, AuditFinding, parse

FINDINGS = (
    AuditFinding("Empty input crashes", "high", "Return 0", "IndexError", ("calc/__init__.py", "b.py")),
    AuditFinding("No test", "low"),
)
PLAIN = """Decision: REWORK
Commit: 3F2A1C9

Finding: Empty input crashes
Severity: high
Required fix: Return 0
Evidence: IndexError
Files: calc/__init__.py, b.py

Finding: No test
Severity: low
"""
HEADINGS = """# Audit of fix-sum
## Decision
**Rework**
## Commit
`3f2a1c9`
## Findings
### 1. Empty input crashes
- **Severity:** High
- **Required Fix**: Return 0
- **Evidence:**
  IndexError
- **Files:**
  - `calc/__init__.py`
  - `b.py`
### Finding 2 — No test
**Severity: low**
## Thanks
For reading.
"""
NUMBERED = """- decision: rework
- commit: 3f2a1c9

Findings:

1. **Empty input crashes**
   - Severity: high
   - Fix: Return 0
   - Evidence: IndexError
   - Files: `calc/__init__.py` `b.py`
2. No test
   - Severity: low
"""
TABLES = """| Field | Value |
|---|---|
| **Decision** | REWORK |
| Commit | 3f2a1c9 |

| # | Severity | Finding | Required fix | Evidence | Files |
|---|---|---|---|---|---|
| 1 | high | Empty input crashes | Return 0 | IndexError | calc/__init__.py; b.py |
| 2 | low | No test | | | n/a |
"""
LAYOUTS = [PLAIN, HEADINGS, NUMBERED, TABLES, "\ufeff" + PLAIN.replace("\n", "\r\n"), PLAIN.replace(": ", "\uff1a")]

LAYOUTS += [
    HEADINGS.replace(" ", "\xa0"),
    PLAIN.replace("Finding", "\x1b[1mFinding"),
    TABLES.replace("Finding", "Problem"),
]


@pytest.mark.parametrize("text", LAYOUTS)
def test_every_layout_gives_the_same_audit(text):
    assert parse(text) == Audit("REWORK", FINDINGS, "3f2a1c9", "")


@pytest.mark.parametrize(
    "text",
    [
        "**Decision: ACCEPTED**",
        "Decision: ACCEPTED. LGTM, ready to merge!",
        "Decision: ACCEPTED\nThe change is small and right.",
        "## Final verdict: ✅ `Accepted`.",
        "Decision: ACCEPTED — no issues found\n\nFindings: none",
        "Decision:\n- [x] ACCEPTED\n- [ ] REWORK\n- [ ] BLOCKED",
        "Decision: [ ] REWORK [X] ACCEPTED",
        "Decision: ACCEPTED | REWORK | BLOCKED\n\nDecision: ACCEPTED",
        "> Decision: REWORK\n\nDecision: ACCEPTED\n---",
        "## Decision\nI read it all.\n\nACCEPTED",
        "| Decision | ACCEPTED |\n|---|---|",
    ],
)
def test_a_plain_acceptance_counts(text):
    assert parse(text)[:2] == ("ACCEPTED", ())


@pytest.mark.parametrize(
    "text",
    [
        "> Decision: ACCEPTED",
        "Decision:\n> ACCEPTED",
        '"Decision: ACCEPTED"',
        "`Decision: ACCEPTED`",
        "```\nDecision: ACCEPTED\n```",
        "    Decision: ACCEPTED",
        "See <!--\n\nDecision: ACCEPTED\n\n-->",
        "It`s\n<!--\nDecision: ACCEPTED\n-->\n`x`",
        "Decision: ACCEPTED\n\nSee <!--\n\nDecision: REWORK",
        "<blockquote>\n\nDecision: ACCEPTED\n\n</blockquote>",
        "Decision: ~~ACCEPTED~~",
        "Decision: NOT ACCEPTED",
        "Decision: ACCEPTED if the test is fixed",
        "Decision: ACCEPTED (pending CI)",
        "Decision: ACCEPTED, but fix the leak",
        "Decision: ACCEPTED\nprovided that CI passes",
        "Decision: ACCEPTED?",
        "Decision: ACCEPTED, modulo the leak",
        "Decision: ACCEPTED - in principle",
        "Decision: ACCEPTED (sous r\u00e9serve)",
        "Decision: ACCEPTED\nsave for the leak",
        "## Decision\nOnce CI is green:\n\nACCEPTED",
        "Decision: ACCEPTED | REWORK | BLOCKED",
        "Decision: ACCEPTED, REWORK or BLOCKED",
        "Decision: REWORK, BLOCKED",
        "| a | b |\n|---|---|\n| Decision | ACCEPTED | REWORK | BLOCKED |",
        "Decision:\n- ACCEPTED\n- REWORK\n- BLOCKED",
        "Decision:\n- [ ] ACCEPTED\n- [ ] REWORK",
        "- [ ] Decision: ACCEPTED",
        "Previous decision: ACCEPTED",
        "Decision: ACCEPTED\n\nDecision: rejected",
        "Decision: ACCEPTED\nCommit: HEAD",
        "Decision: ACCEPTED\nCommit: 1111111\nCommit: 2222222",
    ],
)
def test_a_decision_in_doubt_is_refused_with_its_line(text):
    with pytest.raises(BadInput, match=r"^line \d"):
        parse(text)


def test_two_decisions_name_both_lines():
    with pytest.raises(BadInput, match="line 2 decides ACCEPTED, but line 4 decides BLOCKED"):
        parse("# Audit\nDecision: ACCEPTED\n\n**Decision**: blocked")


def test_values_keep_their_lines_and_code():
    audit = parse(
        "Decision: BLOCKED - no key\nReason: ask Ann\nor Bo\nFinding: x\nEvidence:\n```\nFix: <!-- a -->\n b\n```"
    )
    assert audit.reason == "no key\nask Ann\nor Bo"
    assert audit.findings == (AuditFinding("x", evidence="Fix: <!-- a -->\n b"),)


def test_a_rework_in_free_prose_keeps_its_words():
    assert parse("Decision: REWORK\n## What is wrong\nIt leaks.").reason == "It leaks."


def test_the_size_limit_is_stated():
    assert parse("Decision: REWORK".ljust(MOST_CHARACTERS)).decision == "REWORK"
    with pytest.raises(BadInput, match="limit is 200,000"):
        parse("Decision: REWORK".ljust(MOST_CHARACTERS + 1))


def test_shuffled_files_never_crash_and_never_become_acceptances():
    chance = random.Random(1)
    pieces = [*"".join(LAYOUTS).splitlines(True), *"\n\0\t>|#*`-\u017f\u212a", "```\n", "<!--", "-->", "<pre>", "===\n"]
    decisions = set()
    for _ in range(1000):
        try:
            decisions.add(parse("".join(chance.choices(pieces, k=chance.randrange(25)))).decision)
        except BadInput:
            decisions.add(None)
    assert decisions == {"REWORK", None}
