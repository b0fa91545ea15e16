"""Tests that live inside a source file, as Rust's do. They are guarded as a test file is."""

import re
from collections.abc import Iterator

_COMMENT = rb"//[^\n]*|/\*.*?\*/"
_LITERAL = rb"""\b[bc]?r(?P<hashes>#*)".*?"(?P=hashes)|"(?>(?:\\.|[^"\\])*)"|'(?:\\.[^'\n]{0,8}|[^'\\])'"""
_TOKEN = rb"(?s)" + _COMMENT + rb"|" + _LITERAL + rb"|#!\[|[][(){};]"
_TEST_ATTRIBUTE = rb"#\[\s*(?:cfg\((?:all\()?test\b|(?:\w+::)*(?:rs)?test\b)"
# An item whose attributes, among any comments, make it a test or test-only code.
_TEST_ITEM = rb"(?s)(?>(?:\s|" + _COMMENT + rb"|(?!" + _TEST_ATTRIBUTE + rb")#\[[^\]]*\])*)" + _TEST_ATTRIBUTE


def may_hold_tests(path: str) -> bool:
    return path.endswith(".rs")


def tests(path: str, content: bytes | None) -> bytes:
    """The test modules and functions at the top level of a source file."""
    if content is None or not may_hold_tests(path):
        return b""
    return b"".join(item for item in _items(content) if re.match(_TEST_ITEM, item))


def with_tests_of(path: str, code: bytes, other: bytes) -> bytes:
    """`code`, with the tests of `other` in place of its own."""
    wanted = tests(path, other)
    if wanted == tests(path, code):
        return code
    kept = b"".join(item for item in _items(code) if not re.match(_TEST_ITEM, item)).rstrip()
    return kept + wanted + b"\n"


def _items(source: bytes) -> Iterator[bytes]:
    """Top-level items, each with the comments and attributes before it. Joined, they are the file again."""
    depth = start = 0
    about_the_file = False
    for token in re.finditer(_TOKEN, source):
        text, end = token[0], token.end()
        about_the_file |= depth == 0 and text.startswith((b"#![", b"//!", b"/*!"))
        depth += (text in (b"(", b"[", b"{", b"#![")) - (text in (b")", b"]", b"}"))
        closes = text == b";" or (text == b"}" and source[end : end + 1] != b";")
        if depth == 0 and (closes or about_the_file):
            yield source[start:end]
            start, about_the_file = end, False
    yield source[start:]
