"""A run ledger, as a script writes it or a spreadsheet saves it, and the budget that it must keep."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from gitloop.base.text import counted, one_line

_COLUMNS = {
    "run": ("run", "runid", "id", "runno", "runnumber"),
    "command": ("command", "cmd"),
    "seconds": ("seconds", "walltimes", "wallseconds", "durations", "runtimes", "elapseds", "times"),
    "status": ("status", "outcome"),
}
_BUDGET = re.compile(r"(?i)[\W_]*run[ _-]budget[*_ \t]*:(.*)")
_AMOUNT = re.compile(r"(?i)(?<![\w.,-])(\d+(?:[., ]\d+)*)\s*(runs?|s|secs?|seconds?|mins?|minutes?|h|hours?)\b")
_SECONDS = {"s": 1, "m": 60, "h": 3600}
_GROUPING = "[ '\u2019\u00a0\u202f]"


class LedgerRun(NamedTuple):
    name: str
    seconds: Decimal


class Budget(NamedTuple):
    runs: Decimal | None = None
    seconds: Decimal | None = None


def read(text: str) -> list[LedgerRun]:
    """Parse a run ledger. Raises ValueError, naming the line at fault."""
    if "\0" in text:
        raise ValueError("it is not UTF-8 text; save it as CSV UTF-8")
    delimiter, rows = _table(text)
    if not rows:
        raise ValueError("it lists no run")
    mark = _decimal_mark([row["seconds"] for _, row in rows])
    runs: dict[str, LedgerRun] = {}
    for line, row in rows:
        if empty := next((name for name, value in row.items() if not value), None):
            raise ValueError(f"line {line} has no {empty}")
        if row["run"] in runs:
            raise ValueError(f"line {line} repeats the run {one_line(row['run'], 40)}")
        # Where commas part the cells, a point is a decimal point.
        assumed = "." if delimiter == "," and "," not in row["seconds"] else None
        try:
            runs[row["run"]] = LedgerRun(row["run"], _seconds(row["seconds"], mark or assumed))
        except ValueError as error:
            raise ValueError(f"line {line}, seconds: {error}") from error
    return list(runs.values())


def _table(text: str) -> tuple[str, list[tuple[int, dict[str, str]]]]:
    """Return the delimiter, and the rows with their line numbers.

    The delimiter is the one that makes some line a header. What stands above that line is a title.
    """
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        try:
            records = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise ValueError(f"line {reader.line_num}: {error}") from error
        for index, (_, header) in enumerate(records):
            if columns := _columns(header):
                _require_closed_quotes(text, delimiter)
                return delimiter, list(_rows(records[index + 1 :], columns, len(header)))
    raise ValueError(f"no line is a header with the columns {', '.join(_COLUMNS)}")


def _require_closed_quotes(text: str, delimiter: str) -> None:
    """Raise if a quotation mark is left open, since it would swallow the runs after it."""
    *_, last = csv.reader(io.StringIO(text + "\n.", newline=None), delimiter=delimiter, skipinitialspace=True)
    if last != ["."]:
        raise ValueError(f"the quotation mark before {one_line(last[-1], 40)!r} is never closed")


def _columns(cells: Sequence[str]) -> dict[str, int] | None:
    names = [re.sub(r"[\W_]", "", cell.casefold()) for cell in cells]
    found = {}
    for column, spellings in _COLUMNS.items():
        if spelling := next((name for name in spellings if name in names), None):
            found[column] = names.index(spelling)
    if len(found) < len(_COLUMNS):
        return None
    if twice := next((column for column, index in found.items() if names.count(names[index]) > 1), None):
        raise ValueError(f"its header has the column {twice} twice")
    return found


def _rows(
    records: Sequence[tuple[int, list[str]]], columns: dict[str, int], width: int
) -> Iterator[tuple[int, dict[str, str]]]:
    for line, cells in records:
        filled = [cell for cell in cells if cell]
        row = {name: cells[index] if index < len(cells) else "" for name, index in columns.items()}
        is_total = filled and re.fullmatch(r"(?i)(grand )?(totals?|sum):?", filled[0]) and not row["command"]
        is_comment = filled and filled[0].startswith("#") and not (row["command"] and row["status"])
        if not filled or is_total or is_comment or _columns(cells) == columns:
            continue
        if any(cells[width:]):
            raise ValueError(f"line {line} has more cells than the header; put a cell with a comma in quotation marks")
        yield line, row


def _decimal_mark(values: Sequence[str]) -> str | None:
    """Return the decimal mark that the column's unambiguous numbers agree on, if they do."""
    marks: set[str] = set()
    for value in values:
        readings = _readings(value)
        if len(readings) == 1:
            marks.update(mark for mark in readings if mark in value)
    return marks.pop() if len(marks) == 1 else None


def _readings(value: str) -> dict[str, Decimal]:
    """Return what `value` is, under each decimal mark that makes it a number."""
    plain = re.sub(rf"(?i)(?<=\d){_GROUPING}(?=\d{{3}})|^['+]|\s*(s|secs?|seconds?)$", "", value)
    found = {}
    for mark, group in ((".", ","), (",", ".")):
        whole = rf"[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|\d+"
        if re.fullmatch(rf"(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d{{1,3}})?", plain):
            found[mark] = Decimal(plain.replace(group, "").replace(mark, "."))
    return found


def _seconds(value: str, mark: str | None) -> Decimal:
    if clock := re.fullmatch(r"(\d{1,6}):([0-5]\d):([0-5]\d(?:\.\d+)?)", value):
        hours, minutes, seconds = map(Decimal, clock.groups())
        return hours * 3600 + minutes * 60 + seconds
    found = _readings(value)
    if not found:
        raise ValueError(f"{one_line(value, 40)!r} is not a number of zero or more")
    if len(set(found.values())) == 1:
        return next(iter(found.values()))
    if mark is None:
        raise ValueError(f"{value} may be {found['.']} or {found[',']}; write it with no separator or more decimals")
    return found[mark]


def budgets(text: str) -> list[Budget]:
    """Return a budget for each amount on a line such as `Run budget: 20 runs, 10 minutes`. Raises ValueError."""
    found = []
    for line in (match[1][:300] for match in map(_BUDGET.match, text.splitlines()) if match):
        stated = re.sub(r"\(.*?\)", "", line)
        amounts = _AMOUNT.findall(stated)
        # One amount of time only: "1 h 30 min" is not two budgets.
        kinds = [unit[0].lower() == "r" for _, unit in amounts]
        if not amounts or len(set(kinds)) < len(kinds) or re.search(r"\d", _AMOUNT.sub("", stated)):
            raise ValueError(f"the run budget {one_line(line, 60)!r} is not written as `20 runs, 600 seconds`")
        for number, unit in amounts:
            amount = _seconds(number, ".")
            scale = _SECONDS.get(unit[0].lower())
            found.append(Budget(seconds=amount * scale) if scale else Budget(runs=amount))
    return found


def overruns(runs: Sequence[LedgerRun], stated: Sequence[Budget]) -> Iterator[str]:
    """Yield each way in which the runs exceed the tightest budget.

    Every budget holds, so a worker cannot raise the one that its task was given.
    """
    spent = sum(run.seconds for run in runs)
    most_runs = min((budget.runs for budget in stated if budget.runs is not None), default=None)
    most_seconds = min((budget.seconds for budget in stated if budget.seconds is not None), default=None)
    if most_runs is not None and len(runs) > most_runs:
        yield f"it lists {counted(len(runs), 'run')}, and the budget is {most_runs}"
    if most_seconds is not None and spent > most_seconds:
        yield f"its runs took {spent} seconds, and the budget is {most_seconds}"
