"""The one door to HTML. Every value is escaped, and its control characters are spelt out."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from gitloop.base.text import counted, one_line, printable
from gitloop.ledger.note_text import remarks
from gitloop.reports.figures import spelt
from gitloop.web.change.source import readable, shown_path

STATIC = Path(__file__).with_name("static")

_TONES = {
    "good": ("verified", "accepted", "covered", "deliverable", "delivered"),
    "bad": ("failed", "verify-failed", "broken", "conflict", "stalled"),
    "warn": (
        "needs-review",
        "blocked",
        "budget-exceeded",
        "awaiting-approval",
        "rework",
        "stopped",
        "needs-person",
        "retry",
        "waived",
        "unproven",
    ),
    "busy": ("running",),
    "done": ("landed", "collected", "closed"),
}


def tone(state: str) -> str:
    return next((name for name, states in _TONES.items() if state in states), "idle")


def money(dollars: float) -> str:
    return f"${dollars:,.2f}"


@lru_cache(2)
def _environment(redact: Callable[[str], str]) -> Environment:
    def shown(value: object) -> object:
        return printable(redact(readable(value))) if isinstance(value, str) and not isinstance(value, Markup) else value

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        finalize=shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "counted": counted,
        "one_line": one_line,
        "tone": tone,
        "money": money,
        "spelt": spelt,
        "remarks": remarks,
        "path": shown_path,
    }
    return environment


def render(template: str, redact: Callable[[str], str] = str, /, **values: object) -> str:
    return _environment(redact).get_template(f"{template}.html").render(values)
