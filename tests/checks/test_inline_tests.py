from gitloop.checks import inline_tests

CODE = b"""//! A crate.
#![allow(dead_code)]
use std::{fmt, io};
const OPEN: char = '{';
fn text<'a>(_: &'a str) -> &'a str { r#"} #[test] "# } // #[cfg(test)] }
#[cfg(not(test))]
fn real() {}"""
TESTS = b"""

// Slow ones.
#[allow(unused)]
#[cfg(test)]
mod tests { #[test] fn one() { assert_eq!("}", "\\"}"); } }
#[tokio::test]
async fn two() {}"""


def test_only_test_items_are_taken_whatever_strings_and_comments_hold():
    assert inline_tests.tests("lib.rs", CODE + TESTS + b"\nfn last() {}\n") == TESTS
    assert inline_tests.tests("lib.py", TESTS) == b""


def test_one_versions_code_gets_anothers_tests():
    weakened = CODE + b"\nfn new() {}" + TESTS.replace(b"assert_eq!", b"drop") + b"\n"
    assert inline_tests.with_tests_of("lib.rs", weakened, CODE + TESTS) == CODE + b"\nfn new() {}" + TESTS + b"\n"
    assert inline_tests.with_tests_of("lib.rs", weakened, CODE) == CODE + b"\nfn new() {}\n"


def test_what_is_said_of_the_whole_file_stays_with_the_code():
    assert inline_tests.tests("lib.rs", b"//! Words\n#![no_std]" + TESTS) == TESTS


PYTHON = b"""\xef\xbb\xbf'''Sums.

>>> 1
1
'''
class Other:
    def add(self):
        "Plain."
class Sum:
    def add(self):  # def not_this
        r\"""Adds.

        >>> add(1, 2)
        3
        \"""
        return \"""
>>> data
\"""
"""
RUST = b"""//! ```
//! assert!(calc::ON);
//! ```
/// Adds.
/// ```
/// assert_eq!(calc::add(1, 2), 3);
/// ```
#[inline] // fn not_this
pub fn add() { old }
"""


def test_weakened_doctests_go_back_to_the_bases_and_the_code_stays():
    def second_run(path, base, weakening, code):
        return inline_tests.as_base_has_them(path, base, base.replace(*weakening).replace(*code)) == base.replace(*code)

    for weakening in ((b"3", b"-1"), (b"2)", b"2)  # doctest: +SKIP"), (b">>> add", b"add"), (b"1\n1", b"1\n...")):
        assert second_run("calc.py", PYTHON, weakening, (b">>> data", b">>> other data"))
    for weakening in ((b"3", b"-1"), (b"Adds.\n/// ```", b"Adds.\n/// ```no_run"), (b"calc::ON", b"true")):
        assert second_run("lib.rs", RUST, weakening, (b"pub fn add() { old }", b"pub const fn add() { new }"))


def test_prose_and_a_new_doctest_are_free():
    for path, base, new in (
        ("calc.py", PYTHON, PYTHON.replace(b"Adds.", b"Sums.") + b"def add():\n    '''\n    >>> 2\n    2\n    '''\n"),
        ("lib.rs", RUST, RUST.replace(b"Adds.", b"Sums.") + b"/// ```\n/// new()\n/// ```\nfn add() {}\n"),
    ):
        assert inline_tests.as_base_has_them(path, base, new) == new
