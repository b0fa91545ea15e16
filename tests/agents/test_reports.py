import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gitloop.agents.reports import LIMIT, read_report

DONE = '{"status": "done", "summary": "Fixed {it}."}'


@pytest.mark.parametrize(
    "text",
    [
        DONE,
        f"I am finished.\n\n```json\n{DONE}\n```\nAnything else?",
        f'It now returns {{"a": ...}} and {{"b": 1}}. {DONE}',
        f'Before: {{"status": "in_progress"}}\nNow: {DONE}',
    ],
)
def test_report_is_found_among_prose(text):
    report = read_report(text)
    assert (report.status, report.summary) == ("done", "Fixed {it}.")


@pytest.mark.parametrize("text", ["", "All done!", '{"summary": "no status"}', '{"result": {"status": "done"}}', "{"])
def test_text_without_a_report_gives_none(text):
    assert read_report(text) is None


@pytest.mark.parametrize("status", ["blocked", "in_progress"])
def test_malformed_field_costs_only_itself(status):
    report = read_report(json.dumps({"status": status, "summary": "No key.", "risks": 3, "unfinished": ["\ud800"]}))
    assert (report.status, report.summary, report.risks, report.unfinished) == (status, "No key.", (), ())


@pytest.mark.parametrize(
    "text",
    [
        '{"status": "blocked", "summary": "a "quoted" word"}',
        '{"summary": "a "quoted" word", "status": "blocked"}',
        '{"status": "blocked", oops "tests": [{"status": "done"}]}',
        '{"status": "blocked", "deep": ' + "[" * 5000,
        f'{DONE} No, wait: {{"status": "blocked", "summary": "cut sho',
    ],
    ids=range(5),
)
def test_blocked_survives_broken_json(text):
    assert read_report(text).status == "blocked"


@pytest.mark.parametrize("status", ['"failed"', '"DONE"', "null", "true", '["done"]', '"done", oops'])
def test_unknown_or_unreadable_status_is_not_done_and_says_why(status):
    report = read_report(f'{{"status": {status}}}')
    assert report.status == "in_progress"
    assert report.unfinished[0].startswith("The report")


@pytest.mark.parametrize(("status", "read"), [("done", "in_progress"), ("blocked", "blocked")])
def test_oversized_report_names_the_limit(status, read):
    report = read_report(json.dumps({"status": status, "summary": "x" * LIMIT}))
    assert report.status == read
    assert "65,536" in report.summary


@given(st.lists(st.sampled_from(["{", "}", '"status"', ":", ",", '"blocked"', '"a"', "[", "]", "1", '"', "\\", " "])))
def test_no_text_is_done_unless_it_says_so(pieces):
    report = read_report("".join(pieces))
    assert report is None or report.status != "done"
