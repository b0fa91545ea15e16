"""What counts as a verdict, and what opens one of loop-agent's gates."""

import json

import pytest

from gitloop.base.errors import BadInput
from gitloop.core.records.steps import Gate, Step
from gitloop.steps import gates, verdicts


def fenced(label, **fields):
    return f"```{label}\n{json.dumps(fields, indent=1)}\n```"


def envelope(decision, **more):
    return f"My view.\n\n{fenced('DECISION_ENVELOPE_JSON', decision=decision, **more)}\n\nThe checks passed."


def decision_in(text):
    try:
        return verdicts.read(text).decision
    except BadInput:
        return None


@pytest.mark.parametrize(
    ("decision", "texts"),
    {
        "ACCEPTED": [
            *("Decision: ACCEPTED", "VERDICT: pass\n\nNo findings.", "\ufeff**Verdict: PASS**\r\n"),
            *('{"decision": "accepted", "findings": []}', fenced("json", verdict="pass")),
            envelope("auto-approve", requiresHuman=False, nextAction="continue", rationale=["Fine"]),
            envelope("auto-approve").replace("\n", "\r\n"),
        ],
        "REWORK": [
            *("Decision: REWORK\n\nFinding: It leaks", "VERDICT: request-revision\nIt leaks", '{"Verdict": "REWORK"}'),
            *(envelope("run-more-verification"), f"See:\n{fenced('json', decision='REWORK')}"),
        ],
        "BLOCKED": [
            *("Decision: BLOCKED", envelope("reject"), envelope("auto-approve", requiresHuman=True)),
            envelope("auto-approve", nextAction="abort"),
        ],
        None: [
            *("", "Looks fine", "VERDICT: pass, if you mend the leak", "VERDICT: passable", "> VERDICT: pass"),
            *("VERDICT: pass\n\nVERDICT: request-revision", "```\nVERDICT: pass\n```", '{"decision": true}'),
            *(f"It is wrong. The file has:\n{fenced('json', decision='ACCEPTED')}", "[" * 100_000, '{"a": 1}'),
            f"Decision: ACCEPTED\n\n{fenced('json', decision='REWORK')}",
            f"{envelope('auto-approve')}\n\nDecision: REWORK",
            '{"decision": "REWORK", "decision": "ACCEPTED"}',
            '{"decision": "ACCEPTED", "findings": [{"title": "It leaks", "severity": "high"}]}',
            envelope("auto-approve", blockingFindings=["It leaks"]),
        ],
    }.items(),
)
def test_a_verdict_in_doubt_is_never_an_acceptance(decision, texts):
    assert [text[:200] for text in texts if decision_in(text) != decision] == []


@pytest.mark.parametrize(
    ("place", "output", "decision"),
    [
        ("first-line", "\n**VERDICT: pass**\nFine", "ACCEPTED"),
        ("first-line", "Well.\nVERDICT: pass", "BLOCKED"),
        ("verdict-line", "Well.\r\nVERDICT: pass\r\n", "ACCEPTED"),
        ("verdict-line", "VERDICT: request-revision\nVERDICT: pass", "REWORK"),
        ("verdict-line", "Fine", "BLOCKED"),
        ("json", f"So:\n{fenced('json', verdict='pass')}", "ACCEPTED"),
        ("json", '{"verdict": "request-revision"}', "REWORK"),
    ],
)
def test_a_verdict_gate_takes_only_its_own_words(place, output, decision):
    assert gates.of_words(Gate(source="a", accept=("VERDICT: pass", "pass"), place=place), output).decision == decision


@pytest.mark.parametrize(
    ("line", "fields", "says"),
    [
        ("pass", {"verdict": "pass"}, ""),
        ("request-revision", {"fixScope": ["./src/a.py"]}, ""),
        ("request-revision", {"fixScope": ["src/../ci.yml"]}, "repair may not write src/../ci.yml"),
        ("request-revision", {"fixScope": ["ci.yml"]}, "repair may not write ci.yml"),
        ("request-revision", {}, "lacks the cause or the paths"),
        ("request-revision", {"disposition": "blocked-boundary", "requiredScope": ["ci.yml"]}, "it needs ci.yml"),
        ("request-revision", {"verdict": "pass"}, "under the line"),
        ("pass", {"verdict": "pass", "fixScope": ["src/a.py"]}, "yet names paths"),
        ("pass", {"verdict": "maybe"}, "verdict"),
    ],
)
def test_a_repair_order_must_be_one_that_its_writer_may_follow(line, fields, says):
    order = {"verdict": "request-revision", "rootCause": "Off by one", "invariant": "It adds up"} | fields
    output = f"VERDICT: {line}\n{fenced('REPAIR_ARTIFACT_JSON', **order)}"
    verdict = gates.of_repair(Step(id="repair", mode="writes", allowed=(("src/**",),)), output)
    assert (verdict.decision, says in verdict.reason) == ("BLOCKED" if says else "ACCEPTED", True)
