"""Find secrets in text, and take them out."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from typing import NamedTuple

from gitloop.base.secret_values import is_secret, url_passwords

MARK = "[REDACTED]"

# These patterns are compiled on first use, and only when the text holds one of the literals beside them.
# Each repeat is bounded, or its match consumes what it scanned, which keeps the time linear.
_SHAPES = (
    ("GitHub token", ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"gh[pousr]_[A-Za-z0-9]{36,}"),
    ("GitHub token", ("github_pat_",), r"github_pat_[A-Za-z0-9_]{50,}"),
    ("GitLab token", ("glpat-",), r"glpat-[\w-]{20,}"),
    ("Anthropic key", ("sk-ant-",), r"sk-ant-[\w-]{24,}"),
    ("OpenAI key", ("sk-",), r"sk-(?:(?:proj|svcacct|admin|or-v1)-[\w-]{32,}|[A-Za-z0-9]{32,})"),
    ("AWS access key", ("AKIA", "ASIA"), r"A[KS]IA[A-Z0-9]{16}\b"),
    ("Google key", ("AIza",), r"AIza[\w-]{35,}"),
    ("Google token", ("ya29.",), r"ya29\.[\w-]{40,}"),
    ("Slack token", ("xox",), r"xox[abeprs]-[0-9]{1,20}-[A-Za-z0-9-]{10,}"),
    ("Slack webhook", ("hooks.slack.com",), r"hooks\.slack\.com/services/T\w{6,14}/B\w{6,14}/\w{20,}"),
    ("Stripe key", ("k_live_",), r"[sr]k_live_[A-Za-z0-9]{20,}"),
    ("npm token", ("npm_",), r"npm_[A-Za-z0-9]{36,}"),
    ("PyPI token", ("pypi-AgE",), r"pypi-AgE[\w-]{50,}"),
    ("Hugging Face token", ("hf_",), r"hf_[A-Za-z0-9]{34,}"),
    ("SendGrid key", ("SG.",), r"SG\.[\w-]{22}\.[\w-]{43,}"),
    ("age key", ("AGE-SECRET-KEY-1",), r"AGE-SECRET-KEY-1[A-Z0-9]{58}"),
)
_SHORTEST_TOKEN = 17
# Worth taking out of a log, but too common in tests and examples to block a change for.
_LIKELY = (
    (("eyJ",), r"(?<![\w-])(eyJ[\w-]{10,}+\.eyJ[\w-]{10,}+\.[\w-]{10,})"),
    (("://",), r"://[^\s:/@]{0,200}+:([^\s/@]{1,500}+)@"),
    (("uthorization",), r"uthorization[\"']?: ?[\"']?(?:[Bb]earer|[Bb]asic|token) ([\w.~+/=-]{12,})"),
    (("aws_secret", "AWS_SECRET"), r"(?i:aws_secret_access_key)[\"' :=]{1,6}([A-Za-z0-9/+]{40})"),
)
_KEY_EDGE = r"-----(BEGIN|END) [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_KEY_LINE = r"[A-Za-z0-9+/]{40,}={0,2}"
# Room for an 8192-bit key with a long prefix on each line.
KEY_SPAN = 32_768

_PLACEHOLDER = r"(?i)example|placeholder|change[-_ ]?(?:me|this)|your[-_ ]|dummy|redacted|x{6}|\*{3}|\.{3}"
_ORDINARY = (
    r"(?:~|\.{0,2})(?:/[\w.@ -]{1,40})+/?|[\d.:]{1,21}|localhost(?::\d+)?|\w+://[^@?]{0,40}"
    r"|\$\{?\w+\}?|<.*>|[a-z]{1,15}|[A-Z]{1,15}|[A-Z][a-z]{1,14}"
    r"|(?:(?:test|dev|local|my|api|secret|key|token|password)[-_]?){1,4}"
)


class Secret(NamedTuple):
    kind: str
    # Counted from 1.
    line: int
    value: str


def holds_token(text: str) -> bool:
    """Return True if `text` holds a token of a known shape, a private key or an authorization header."""
    return any(_tokens(text)) or any(_keys(text)) or "authorization:" in text.lower()


class Redactor:
    """A finder of secrets: token shapes, private keys, the given `secrets`, and the values of our secret variables."""

    def __init__(self, secrets: Mapping[str, str] = {}) -> None:
        """`secrets` gives each value with a few words on where it is from."""
        known = dict(secrets)
        for name, value in os.environ.items():
            secret_parts = [value] if is_secret(name, value) else url_passwords(value)
            known |= dict.fromkeys(secret_parts, f"value of {name}")
        self._values = {form: kind for value, kind in known.items() for form in _forms(value.strip())}
        self._is_public: Callable[[str], bool] = lambda value: False

    def trusting(self, is_public: Callable[[str], bool]) -> "Redactor":
        """Return a copy that lets public values be. It asks only about a value that turns up in a text."""
        other = copy(self)
        other._is_public = is_public
        return other

    @property
    def reach(self) -> int:
        """How many bytes on either side of a place decide whether it lies inside a secret."""
        return max([KEY_SPAN, *(4 * len(value) for value in self._values)])

    def find(self, text: str) -> list[Secret]:
        """Return the secrets that we are sure enough of to block a diff or a prompt."""
        found = []
        line = 1
        counted = covered = 0
        for start, end, kind in sorted(self._sure(text)):
            if start >= covered:
                line += text.count("\n", counted, start)
                counted = start
                found.append(Secret(kind, line, text[start:end]))
            covered = max(covered, end)
        return found

    def text(self, text: str, start: int = 0, end: int | None = None) -> str:
        """Return `text[start:end]` without its secrets, including any that the slice cuts through."""
        end = len(text) if end is None else end
        spans = [(first, last) for first, last, _ in self._sure(text)]
        spans += [match.span(1) for hints, pattern in _LIKELY for match in _matches(hints, pattern, text)]
        spans += _key_endings(text)
        pieces: list[str] = []
        for first, last in sorted(spans):
            if last > start and first < end:
                if first >= start or not pieces:
                    pieces += [text[start:first], MARK]
                start = last
        return "".join([*pieces, text[start:end]])

    def _sure(self, text: str) -> Iterator[tuple[int, int, str]]:
        yield from _tokens(text)
        yield from _keys(text)
        for value, kind in self._values.items():
            start = text.find(value)
            while start >= 0 and not self._is_public(value):
                yield start, start + len(value), kind
                start = text.find(value, start + len(value))


def _matches(hints: tuple[str, ...], pattern: str, text: str) -> Iterable[re.Match[str]]:
    return re.finditer(pattern, text, re.ASCII) if any(hint in text for hint in hints) else ()


def _tokens(text: str) -> Iterator[tuple[int, int, str]]:
    if len(text) < _SHORTEST_TOKEN:
        return
    for kind, hints, pattern in _SHAPES:
        for match in _matches(hints, pattern, text):
            if _starts_word(text, match.start()) and not _made_up(match[0]):
                yield *match.span(), kind


def _starts_word(text: str, at: int) -> bool:
    # The letter before it may only end an escape: `\n` in JSON, `%3D` in a URL, a terminal colour.
    before = text[max(0, at - 12) : at]
    return not before[-1:].isalnum() or bool(re.search(r"(?:\\[nrt]|%\w\w|\[[\d;]*m)\Z", before))


def _made_up(token: str) -> bool:
    return len(set(token[-16:])) < 3 or bool(re.search(_PLACEHOLDER, token))


def _forms(value: str) -> list[str]:
    """Return the ways in which a value shows up: as it is, inside a JSON string, and line by line in a diff.

    A value that is too short or too ordinary to be a secret has none.
    """
    shortest = 6 if re.search(r"[A-Za-z]", value) and re.search(r"[^A-Za-z_-]", value) else 8
    if len(value) < shortest or len(set(value)) < 4 or re.search(_PLACEHOLDER, value):
        return []
    # A random base64 value can begin with a slash too, and is no path.
    if re.fullmatch(_ORDINARY, value) and not re.fullmatch(r"(?=.*\d)(?=.*[A-Z])[A-Za-z0-9/]{32,}", value):
        return []
    escaped = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    key_lines = re.findall(_KEY_LINE, value) if "\n" in value else []
    return [value, escaped, *key_lines]


def _key_edges(text: str) -> list[re.Match[str]]:
    return list(_matches(("PRIVATE KEY",), _KEY_EDGE, text))


def _keys(text: str) -> Iterator[tuple[int, int, str]]:
    """Yield private key blocks, whole or cut short. Code that only names the header has no key material after it."""
    edges = _key_edges(text)
    for edge, following in zip(edges, [*edges[1:], None], strict=False):
        if edge[1] == "BEGIN":
            limit = min(edge.end() + KEY_SPAN, following.start() if following else len(text))
            end = edge.end()
            for line in re.compile(_KEY_LINE).finditer(text, end, limit):
                if line.start() - end > 200:
                    break
                end = line.end()
            if end > edge.end():
                if following and following[1] == "END" and following.start() - end <= 400:
                    end = following.end()
                yield edge.start(), end, "private key"


def _key_endings(text: str) -> Iterator[tuple[int, int]]:
    """Yield the spans of key material before a footer, as `tail` prints it."""
    after = 0
    for edge in _key_edges(text):
        if edge[1] == "END":
            start = edge.start()
            for line in reversed(list(re.compile(_KEY_LINE).finditer(text, max(after, start - KEY_SPAN), start))):
                if start - line.end() > 200:
                    break
                start = line.start()
            if start < edge.start():
                yield start, edge.end()
        after = edge.end()
