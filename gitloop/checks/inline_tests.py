"""Tests that live inside a source file, as Rust's and doctests do. They are guarded as a test file is."""

import re
from collections.abc import Iterator

from gitloop.checks import doctests

_COMMENT = rb"//[^\n]*|/\*.*?\*/"
_LITERAL = rb"""\b[bc]?r(?P<hashes>#*)".*?"(?P=hashes)|"(?>(?:\\.|[^"\\])*)"|'(?:\\.[^'\n]{0,8}|[^'\\])'"""
_TOKEN = rb"(?s)" + _COMMENT + rb"|" + _LITERAL + rb"|#!\[|[][(){};]"
TEST_ATTRIBUTE = rb"#\[\s*(?:cfg\((?:all\()?test\b|(?:\w+::)*(?:rs)?test\b)"
# An item whose attributes, among any comments, make it a test or test-only code.
_TEST_ITEM = rb"(?s)(?>(?:\s|" + _COMMENT + rb"|(?!" + TEST_ATTRIBUTE + rb")#\[[^\]]*\])*)" + TEST_ATTRIBUTE


def may_hold_tests(path: str) -> bool:
    return path.endswith((".rs", ".py"))


def as_base_has_them(path: str, base: bytes, new: bytes) -> bytes:
    """Return the new code, with the base's tests and examples."""
    return with_tests_of(path, doctests.as_base_has_them(path, base, new), base)


def tests(path: str, content: bytes) -> bytes:
    """Return the test modules and functions at the top level of a Rust file."""
    if not path.endswith(".rs"):
        return b""
    return b"".join(item for item in _items(content) if re.match(_TEST_ITEM, item))


def with_tests_of(path: str, code: bytes, other: bytes) -> bytes:
    """Return `code`, with the tests of `other` in place of its own."""
    wanted = tests(path, other)
    if wanted == tests(path, code):
        return code
    kept = b"".join(item for item in _items(code) if not re.match(_TEST_ITEM, item)).rstrip()
    return kept + wanted + b"\n"


def _items(source: bytes) -> Iterator[bytes]:
    """Yield the top-level items, each with the comments and attributes before it. Joined, they are the file again."""
    depth = start = 0
    about_the_file = False
    for token in re.finditer(_TOKEN, source):
        text, end = token[0], token.end()
        about_the_file |= depth == 0 and text.startswith((b"#![", b"//!", b"/*!"))
        if text in (b"(", b"[", b"{", b"#!["):
            depth += 1
        elif text in (b")", b"]", b"}"):
            depth -= 1
        closes = text == b";" or (text == b"}" and source[end : end + 1] != b";")
        if depth == 0 and (closes or about_the_file):
            yield source[start:end]
            start = end
            about_the_file = False
    yield source[start:]
