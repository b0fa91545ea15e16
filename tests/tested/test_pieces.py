"""A change is cut into pieces that can each be undone alone."""

import pytest

from gitloop.tested import syntax
from gitloop.tested.pieces import in_file


def cut(path, before, after):
    found = in_file(path, before.encode(), after.encode())
    assert all(syntax.parses(path, piece.undo()) for piece in found)
    return [(piece.line, piece.emptied, piece.undo().decode()) for piece in found]


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        (
            "a.py",
            "def f(x):\n    return x\n",
            'import os\ndef f(x: int) -> int:\n    """Doc."""\n    return x  # Why.\n',
        ),
        ("a.py", "f(1, 'a')\n", 'f(\n    1, "a"\n)\n'),
        ("a.py", "x = 1\n", "x = 1\r\n"),
        ("a.ts", "let x = 1;\n", "/** Doc. */\ninterface A { b: string }\nlet x: number = 1;\n"),
        ("a.go", "package a\n", 'package a\n\n// Doc.\nimport "os"\n'),
        ("a.rs", "fn f() {}\n", "fn f() {}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn t() { super::f(); }\n}\n"),
        ("A.java", "int x;\n", "/**\n * Doc.\n */\nint x;\n"),
    ],
)
def test_what_cannot_change_behaviour_is_no_piece(path, before, after):
    assert cut(path, before, after) == []


@pytest.mark.parametrize(
    ("path", "code", "emptied"),
    [
        ("a.py", "@cache\ndef f(x):\n    return x\n", "    return\n    return x"),
        ("a.py", "def f(x): return x\n", ": return; return x"),
        ("a.js", "function f(x) { return x; }\n", "return undefined; return x"),
        ("a.ts", "const f = (x: number) => x;\n", "undefined as any : x"),
        ("a.go", "func (t T) f() (int, error) { return 1, nil }\n", "return *new(int), *new(error) }; return 1"),
        ("a.rs", "fn f() -> i32 { 1 }\n", "return Default::default(); } 1"),
    ],
)
def test_a_new_function_is_emptied(path, code, emptied):
    [(line, is_emptied, undone)] = cut(path, "", code)
    assert (line, is_emptied) == (1, True) and emptied in undone


def test_a_line_beside_a_new_function_is_a_piece_of_its_own():
    function = "def f():\n    return 1\n"
    assert cut("a.py", "", f"{function}LIMIT = 0\n")[1] == (3, False, function)


def test_indentation_is_code():
    assert len(cut("a.py", "if a:\n    b()\nc()\n", "if a:\n    b()\n    c()\n")) == 1


def test_hunks_that_cannot_stand_apart_are_one_piece():
    before = "a();\nb();\nc();\n"
    assert cut("a.js", before, "try {\n" + before + "} catch {}\n") == [(1, False, before)]


def test_a_piece_is_undone_with_the_imports_that_it_needs():
    before = "import os\n\n\nx = os.sep\n"
    assert cut("a.py", before, "\n\nx = '/'\n") == [(3, False, before)]
    before = "package a\n\n\nvar x = 1\n"
    [(_, _, undone)] = cut("a.go", before, 'package a\nimport "os"\n\n\nvar x = os.Getpid()\n')
    assert undone == before


def test_an_import_that_gives_a_name_another_meaning_is_a_piece():
    before = "from math import floor as rnd\nx = rnd(1)\n"
    assert cut("a.py", before, before.replace("floor", "ceil")) == [(1, False, before)]
    assert [line for line, _, _ in cut("a.py", "from m import a\n\nx = a\n", "from m import b\n\nx = b\n")] == [3]
