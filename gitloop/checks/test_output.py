"""Read test runners' output, a line at a time."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache

from gitloop.base.text import uncoloured
from gitloop.core.test_results import RAN, SET_ASIDE, TROUBLE, Results

MOST_NAMES = 100_000
_LONGEST_LINE = 1000

_PYTEST = {"PASSED": "passed", "FAILED": "failed", "ERROR": "failed", "SKIPPED": "skipped"}
_PYTEST |= {"XFAIL": "xfailed", "XPASS": "xfailed"}
_UNITTEST = {"ok": "passed", "FAIL": "failed", "ERROR": "failed", "skipped": "skipped"}
_UNITTEST |= {"expected failure": "xfailed", "unexpected success": "xfailed"}
_WORDS = {"ok": "passed", "PASS": "passed", "FAILED": "failed", "FAIL": "failed", "SKIP": "skipped", "TODO": "todo"}
_BUN = {"pass": "passed", "fail": "failed", "skip": "skipped", "todo": "todo"}

# The mark before a test's name, for each JavaScript runner.
_MARKS = {
    "mocha": {"✔": "passed", "✓": "passed", ")": "failed", "-": "skipped"},
    "jest": {"✓": "passed", "✕": "failed", "○ skipped": "skipped", "✎ todo": "todo"},
    "vitest": {"✓": "passed", "\u00d7": "failed", "↓": "skipped", "□": "todo"},
    "ava": {"✔": "passed", "✘ [fail]:": "failed", "✔ [expected fail]": "xfailed", "- [skip]": "skipped"}
    | {"- [todo]": "todo"},
    "node": {"✔": "passed", "✖": "failed", "﹣": "skipped", "⚠": "todo"},
}


def reporting_environment(env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables to add to `env`, so that runners name each test.

    pytest 8 and later then name tests as they go, whatever -q says, and failures stay at the end of the log.
    A file that cannot be imported still fails the run, but no longer hides the other files' names.
    A plain -v in GOFLAGS would reach `go build` and `go run` too.
    """
    additions = {
        "PYTEST_ADDOPTS": "-o verbosity_test_cases=1 --continue-on-collection-errors",
        "GOFLAGS": "-test.v=true",
    }
    return {name: f"{env.get(name, '')} {addition}".strip() for name, addition in additions.items()}


class OutputReader:
    """Collects each test's name and outcome from the lines that it is fed."""

    def __init__(self) -> None:
        self._names: Results = {}
        self._errors: Results = {}
        self._repeats: Counter[str] = Counter()
        # Both are by runner, and by whether the tests ran.
        self._counted: Counter[tuple[str, bool]] = Counter()
        self._unkept: Counter[tuple[str, bool]] = Counter()
        # How many things went wrong, by each runner's own totals.
        self._failures: Counter[str] = Counter()
        # A Python test whose outcome will follow whatever the test itself prints.
        self._waiting: tuple[str, str] | None = None
        # Many tools print ticks. These count only once a runner's totals say whose they are.
        self._marked: list[tuple[str, str]] = []
        self._after_totals = False
        self._suites: list[str] = []
        self._tap_group: str | None = None
        self._tap_last = ""

    def feed(self, line: bytes) -> None:
        text = uncoloured(line[:_LONGEST_LINE].decode(errors="replace")).rstrip()
        if not text:
            return
        for pattern, handle in _rules():
            if found := pattern.match(text):
                handle(self, *found.groups(""))
                break

    def result(self) -> Results:
        listed = Counter((key.partition(":")[0], outcome in RAN) for key, outcome in self._names.items())
        totals = {}
        for runner in sorted({runner for runner, _ in (*self._counted, *self._unkept)}):
            # These two name all tests or none, and their totals count subtests too.
            complete = runner in ("pytest", "unittest") and listed[runner, True] + listed[runner, False]
            ran, skipped = (
                max(self._unkept[kind], 0 if complete else self._counted[kind] - listed[kind])
                for kind in ((runner, True), (runner, False))
            )
            totals[f"{runner}:"] = f"{ran} ran, {skipped} skipped"
        named = Counter(key.partition(":")[0] for key, outcome in self._names.items() if outcome == "failed")
        for runner in named:
            if self._failures[runner] > named[runner]:
                self._note(runner, "more failures than failing tests")
        return {**self._errors, **self._names, **totals}

    def _add(self, runner: str, name: str, outcome: str) -> str:
        key = f"{runner}:{name}"
        if not name or len(self._names) >= MOST_NAMES:
            self._unkept[runner, outcome in RAN] += 1
            return ""
        if key in self._names and runner == "pytest":
            # The same test again: its teardown failed, or pytest was run twice.
            if outcome != "failed" and self._names[key] in RAN:
                outcome = self._names[key]
        elif key in self._names:
            self._repeats[key] += 1
            key += f" (#{self._repeats[key] + 1})"
        self._names[key] = outcome
        return key

    def _error(self, runner: str, name: str) -> None:
        if len(self._errors) < MOST_NAMES:
            self._errors[f"{runner}:{name}"] = "error"

    def _note(self, runner: str, trouble: str) -> None:
        self._errors[f"{runner}:({trouble})"] = TROUBLE

    def _count(self, runner: str, ran: int, skipped: int) -> None:
        self._counted[runner, True] += ran
        self._counted[runner, False] += skipped

    def _totals(self, runner: str, text: str) -> None:
        counts = [(int(number), word.lower()) for number, word in re.findall(r"(\d{1,9}) (?:tests? )?(\w+)", text)]
        ran = sum(number for number, word in counts if word in ("passed", "failed", "passing", "failing"))
        aside = sum(number for number, word in counts if word in (*SET_ASIDE, "xpassed", "pending", "known"))
        self._count(runner, ran, aside)
        self._failures[runner] += sum(number for number, word in counts if word.startswith(("fail", "error")))
        if runner in _MARKS:
            self._claim_marks(runner)

    def _maven(self, total: str, skipped: str) -> None:
        self._count("maven", int(total) - int(skipped), int(skipped))

    def _unittest_end(self, counts: str) -> None:
        aside = sum(map(int, re.findall(r"(?:skipped|expected failures|successes)=(\d{1,9})", counts)))
        self._count("unittest", -aside, aside)
        wrong = re.findall(r"(?:^|, )(?:failures|errors|unexpected successes)=(\d{1,9})", counts)
        self._failures["unittest"] += sum(map(int, wrong))

    def _pytest(self, name: str, rest: str) -> None:
        self._waiting = ("pytest", name)
        self._outcome(rest)

    def _unittest(self, method: str, place: str, rest: str) -> None:
        # Before Python 3.11, the brackets leave out the method.
        name = place if place.endswith(f".{method}") else f"{place}.{method}"
        if "_FailedTest" in place or method.startswith(("setUp", "tearDown")):
            self._waiting = None
            self._error("unittest", name)
        elif rest == "error":
            self._error("unittest", name)
        else:
            self._waiting = ("unittest", name)
            self._outcome(rest)

    def _failed_subtest(self, method: str, place: str) -> None:
        self._unittest(method, place, "error")
        self._note("unittest", "subtests")

    def _outcome(self, text: str) -> None:
        if self._waiting:
            runner, name = self._waiting
            words = _PYTEST if runner == "pytest" else _UNITTEST
            end = r"(?: \(.*)?(?: +\[.*\])?$" if runner == "pytest" else r"""(?: ['"].*)?$"""
            if found := re.search(f"(?<!SUB)({'|'.join(words)}){end}", text):
                self._add(runner, name, words[found[1]])
                self._waiting = None

    def _ctest(self, name: str, word: str) -> None:
        self._add("ctest", name, {"Passed": "passed", "Skipped": "skipped", "Not Run": "skipped"}.get(word, "failed"))

    def _bun(self, word: str, name: str) -> None:
        if f"bun:{name}" not in self._names or word == "pass":  # It lists the others again at its end.
            self._add("bun", name, _BUN[word])

    def _cargo(self, name: str, word: str) -> None:
        self._add("cargo", re.sub(r" ?\(line \d+\)", "", name), _WORDS.get(word, "ignored"))

    def _tap(self, failed: str, dash: str, name: str, directive: str) -> None:
        # tape numbers assertions, and names their test in a comment above them.
        if self._tap_group and not dash:
            name = f"{self._tap_group}: {name}"
        self._tap_last = self._node("tap", name, _WORDS.get(directive.upper(), "failed" if failed else "passed"))

    def _tap_comment(self, version: str, comment: str) -> None:
        if version or self._tap_group is not None:
            self._tap_group = comment

    def _tap_suite(self) -> None:
        self._names.pop(self._tap_last, None)

    def _node(self, runner: str, name: str, outcome: str) -> str:
        # node reports a file that fails to load, or holds no test, under its path, which varies by checkout.
        if file := re.fullmatch(r"(?:/.*/|\S*/)?([^/\s]+\.[cm]?[jt]s)", name):
            name = file[1]
            if outcome == "failed":
                self._error(runner, name)
                return ""
        return self._add(runner, name, outcome)

    def _mark(self, mark: str, name: str) -> None:
        mark = mark.lstrip("0123456789")
        name = re.sub(r" (\((\d+m )?[\d.]+ ?m?s\)|[\d.]+m?s)(?=$| #)", "", name)
        # After its totals, a runner lists its failures again.
        if mark in "✔✓▶✕\u00d7":
            self._after_totals = False
        if self._suites and name == self._suites[-1]:
            self._suites.pop()
        elif mark == "▶":
            self._suites = [*self._suites[-50:], name]
        elif not self._after_totals and len(self._marked) < MOST_NAMES:
            self._marked.append((mark, name))

    def _claim_marks(self, runner: str) -> None:
        for mark, name in self._marked:
            outcome = _MARKS[runner].get(mark)
            # Neither a whole file's line nor a failed hook is a test.
            if not outcome or re.search(r'\(\d+ tests?( \|.*)?\)$|^"(before|after) \w+" hook', name):
                continue
            if runner != "node":
                self._add(runner, name, outcome)
            elif directive := re.fullmatch(r"(.*) # (.*)", name):
                self._node(runner, directive[1], "skipped" if outcome == "skipped" else "todo")
            else:
                self._node(runner, name, outcome)
        self._marked, self._suites = [], []
        self._after_totals = True


@cache
def _rules() -> list[tuple[re.Pattern[str], Callable[..., object]]]:
    """Return the patterns with their handlers. The first that matches a line hands its groups to its handler."""
    marks = "|".join(sorted({re.escape(mark) for known in _MARKS.values() for mark in known}, key=len, reverse=True))
    test_id = r"[^\s:]+::[^\s\[]+(?:\[.*?\](?= |$))?"
    rules: list[tuple[str, Callable[..., object]]] = [
        # Each of these is a failure that belongs to no test, or says that the run did not reach its end.
        (r"!+ (?:stopping|Interrupted|KeyboardInterrupt|xdist)", lambda self: self._note("pytest", "stopped early")),
        (r"(?:FAIL Required test coverage|ERROR: Coverage failure)", lambda self: self._note("pytest", "coverage")),
        (r"Jest: .*coverage threshold", lambda self: self._note("jest", "coverage")),
        (r"ERROR: Coverage for |⎯+ (?:Unhandled Errors|Failed Suites)", lambda self: self._note("vitest", "errors")),
        (r"(?:FAIL|ERROR): (\w+) \(([\w.]+)\) [(\[]", OutputReader._failed_subtest),
        (r"SUBFAIL", lambda self: self._note("pytest", "subtests")),
        (r"\W*(?:Error|Warning): .*asynchronous activity", lambda self: self._note("node", "uncaught error")),
        (r"(?:#|\u2139) cancelled [1-9]", lambda self: self._note("node", "cancelled tests")),
        (r"# Unhandled error between tests", lambda self: self._note("bun", "uncaught error")),
        (r"panic: ", lambda self: self._note("go", "panic")),
        (r" *\d+/\d+ Test +#\d+: (\S+) \.* *(?:\*\*\*)?(\w+(?: Run)?)", OutputReader._ctest),
        (r"\((pass|fail|skip|todo)\) (.+?)(?: \[[\d.]+m?s\])?$", OutputReader._bun),
        (r" (\d+) (pass|fail|skip|todo)$", lambda self, number, word: self._totals("bun", f"{number} {_BUN[word]}")),
        (r"test (.+?) \.\.\. (ok|FAILED|ignored)\b", OutputReader._cargo),
        (r"test result: (.*)", lambda self, text: self._totals("cargo", text)),
        (r"(\S+) --- FAILED$", lambda self, name: self._error("cargo", name)),
        (r".*--- (PASS|FAIL|SKIP): (\S+) \(", lambda self, word, name: self._add("go", name, _WORDS[word])),
        (r"FAIL\t(\S+) \[\w+ failed\]", lambda self, name: self._error("go", name)),
        (r"((?:[^\s:]+\.\w+)::[^\s\[]+(?:\[.*?\](?= |$))?)(.*)", OutputReader._pytest),
        (rf"\[gw\d+\] (?:\[.*?\] )?(\w+) ({test_id})", lambda self, word, name: self._pytest(name, word)),
        (rf"(?:FAILED|ERROR) ({test_id}|\S+\.py)(?: - |$)", lambda self, name: self._error("pytest", name)),
        (
            r"=* ?((?:\d+ [a-z ]+, )*\d+ (?:passed|failed|skipped|deselected|x\w+|errors?|warnings?)) in [\d.]+s",
            lambda self, text: self._totals("pytest", text),
        ),
        (r"(\w+) \((\w+(?:\.\w+)+)\)( \.\.\..*)?$", OutputReader._unittest),
        (r"(?:FAIL|ERROR): (\w+) \(([\w.]+)\)", lambda self, method, place: self._unittest(method, place, "error")),
        (r"Ran (\d{1,9}) tests? in ", lambda self, total: self._count("unittest", int(total), 0)),
        (r"(?:OK|FAILED) \((\w[\w ]*=\d.*)\)$", OutputReader._unittest_end),
        (r"\s*(not )?ok \d+ ?(- )?(.*?)(?: ?# ((?i:SKIP|TODO))\b.*)?$", OutputReader._tap),
        (r"(TAP version)|# (.*)", OutputReader._tap_comment),
        (r"\s+type: 'suite'$", OutputReader._tap_suite),
        (r"\u2139 tests \d+$", lambda self: self._claim_marks("node")),
        (r"  (\d+ (?:passing \(.*\)|pending|failing))$", lambda self, text: self._totals("mocha", text)),
        (r"  (\d+ (?:tests? \w+|known failures?))$", lambda self, text: self._totals("ava", text)),
        (r"Tests: +(.*\d total)$", lambda self, text: self._totals("jest", text)),
        (r" +Tests  (\d.*\))$", lambda self, text: self._totals("vitest", text)),
        (r"  ● (?!Console$)(?:.* \u203a )?(.+)", lambda self, name: self._error("jest", name)),
        # Only node prints marks at the margin. A bundler's ticks stand there too.
        (rf"(?:\s+|(?=[✔✖﹣⚠▶]))({marks}|▶|\d+\)) (.+)", OutputReader._mark),
        (
            r"(?:\[\w+\] )?Tests run: (\d{1,9}), Failures: \d+, Errors: \d+, Skipped: (\d{1,9})(?:, Flakes.*)?$",
            OutputReader._maven,
        ),
        (
            r"\w+! +- Failed: +(\d+), Passed: +(\d+), Skipped: +(\d+)",
            lambda self, *counts: self._totals("dotnet", "{} failed {} passed {} skipped".format(*counts)),
        ),
        (r"(.*)", OutputReader._outcome),
    ]
    return [(re.compile(pattern), handle) for pattern, handle in rules]
