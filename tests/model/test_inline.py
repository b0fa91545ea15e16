from gitloop.model import inline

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
    assert inline.tests("lib.rs", CODE + TESTS + b"\nfn last() {}\n") == TESTS
    assert inline.tests("lib.py", TESTS) == b""


def test_one_versions_code_gets_anothers_tests():
    weakened = CODE + b"\nfn new() {}" + TESTS.replace(b"assert_eq!", b"drop") + b"\n"
    assert inline.with_tests_of("lib.rs", weakened, CODE + TESTS) == CODE + b"\nfn new() {}" + TESTS + b"\n"
    assert inline.with_tests_of("lib.rs", weakened, CODE) == CODE + b"\nfn new() {}\n"


def test_what_is_said_of_the_whole_file_stays_with_the_code():
    assert inline.tests("lib.rs", b"//! Words\n#![no_std]" + TESTS) == TESTS
