"""Examples in Python docstrings and Rust doc comments, which a check may run as tests."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator

Doc = re.Match[bytes]

# A string need not close, or each quote of a broken file would begin a search to its end.
_LONG_STRING = b"|".join(rb"%s(?:\\.|.)*?(?:%s|\Z)" % (quotes, quotes) for quotes in (b'"' * 3, b"'" * 3))
_SHORT_STRING = b"|".join(rb"%s(?>(?:\\.|[^%s\\\n])*)%s?" % (quote, quote, quote) for quote in (b'"', b"'"))
# Comments and other strings are matched only to be passed over.
_PYTHON = rb"(?ms)\b(?:def|class)\s+(?P<name>\w+)|^(?:\xef\xbb\xbf)?[ \t]*+[rRuU]?(?P<doc>%s)|#[^\n]*|%s|%s" % (
    _LONG_STRING,
    _LONG_STRING,
    _SHORT_STRING,
)
_RUST = (
    rb"(?m)(?P<doc>(?>(?:^[ \t]*+///.*\n)+)|(?P<inner>(?>(?:^[ \t]*+//!.*\n)+)))|//.*"
    rb"|\b(?:fn|struct|enum|union|trait|type|mod|impl|static|const(?! +(?:unsafe +)?fn)|macro_rules!)\s+(?P<name>\w+)"
)


def _docstrings(source: bytes) -> Iterator[tuple[bytes, Doc]]:
    """Yield the first docstring after each name, with that name."""
    name: bytes | None = b""
    for token in re.finditer(_PYTHON, source):
        if token["name"]:
            name = token["name"]
        elif token["doc"] and name is not None:
            yield name, token
            name = None


def _doc_comments(source: bytes) -> Iterator[tuple[bytes, Doc]]:
    """Yield each doc comment with the name that follows it, or with none if it is about the whole module."""
    name = b""
    for token in reversed(list(re.finditer(_RUST, source))):
        if token["doc"]:
            yield b"" if token["inner"] else name, token
        name = token["name"] or name


# How to find a file's documentation, and an example in that.
_LANGUAGES: dict[str, tuple[Callable[[bytes], Iterator[tuple[bytes, Doc]]], bytes]] = {
    "py": (_docstrings, rb">>> .*(?:\n[ \t]*\S.*)*"),
    "rs": (_doc_comments, rb"(?s)```.*?```|~~~.*?~~~"),
}


def as_base_has_them(path: str, base: bytes, new: bytes) -> bytes:
    """Return `new`, with the base's documentation for each name whose examples changed."""
    find, example = _LANGUAGES.get(path.rpartition(".")[2], (None, b""))
    if find is None or not re.search(example, base):
        return new

    def by_name(source: bytes) -> dict[bytes, list[tuple[Doc, list[bytes]]]]:
        found = defaultdict(list)
        for name, doc in find(source):
            found[name].append((doc, re.findall(example, doc["doc"])))
        return found

    now = by_name(new)
    swaps = []
    for name, before in by_name(base).items():
        # Several things may have one name, as methods do. Those whose examples are on both sides stay out of it.
        had, has = ([examples for _, examples in side] for side in (before, now[name]))
        lost = [doc for doc, examples in before if examples and examples not in has]
        places = [doc for doc, examples in now[name] if examples and examples not in had]
        places += [doc for doc, examples in now[name] if not examples]
        swaps += [(place.span("doc"), doc["doc"]) for place, doc in zip(places, lost, strict=False)]
    for (start, end), text in sorted(swaps, reverse=True):
        new = new[:start] + text + new[end:]
    return new
