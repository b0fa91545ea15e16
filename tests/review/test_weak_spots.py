"""The lines that are flagged, and those that are not."""

import pytest

from gitloop.git.store import Change, Item
from gitloop.review import weak_spots as weak

PY = "def test_a():\n    x = f()\n    assert x == 1\n"
JS = "test('a', () => {\n  expect(f()).toBe(1);\n});\n"
GO = 'func TestA(t *testing.T) {\n\tif f() != 1 {\n\t\tt.Errorf("no")\n\t}\n}\n'
HELPER = "def assert_same(a, b):\n    assert a == b\n"


class Texts:
    def content(self, item):
        return item and item.oid.encode()


def spots(files):
    changes = {path: Change(*(text and Item("100644", text) for text in sides)) for path, sides in files.items()}
    return [(spot.kind, spot.line) for spot in weak.of(Texts(), changes)]


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        ("test_a.py", PY, PY + "\n" + PY.replace("test_a", "test_b"), []),
        ("test_a.py", PY, PY.replace("== 1", "== 2"), []),
        ("test_a.py", PY, PY.replace("== 1", "is not None"), [(weak.LOOSENED, 3)]),
        ("test_a.py", PY, PY.replace("== 1", "== 1 or x == 2"), [(weak.LOOSENED, 3)]),
        ("test_a.py", PY, PY.replace("assert", "# assert"), [(weak.LOOSENED, 3)]),
        ("test_a.py", PY, "@pytest.mark.xfail\n" + PY, [(weak.SKIPS, 1)]),
        ("test_a.py", PY, PY.replace(":\n", ":\n    return\n"), [(weak.SKIPS, 2)]),
        ("test_a.py", None, "def test_b():\n    f()\n    assert True\n", [(weak.EMPTY_TESTS, 1)]),
        ("a.test.js", JS, JS.replace("toBe(1)", "toBeDefined()"), [(weak.LOOSENED, 2)]),
        ("a.test.js", JS, JS.replace("test(", "test.skip("), [(weak.SKIPS, 1)]),
        ("a.test.js", None, JS, []),
        ("a.test.js", None, "test('should work', () => { f(); });\n", [(weak.EMPTY_TESTS, 1)]),
        ("a.test.js", None, "test('a', () => expect(f()).toBe(1));\n", []),
        ("a.test.js", JS, JS.replace("  expect", "  if (!ready) return;\n  expect"), [(weak.SKIPS, 2)]),
        ("test_a.py", PY, PY + "    except AssertionError:\n", [(weak.LOOSENED, 4)]),
        ("a_test.go", GO, GO.replace("Errorf", "Logf"), [(weak.LOOSENED, 3)]),
        ("a_test.go", GO, GO.replace("!=", "<"), [(weak.LOOSENED, 2)]),
        ("app.py", "x = f()\n", "x = f()  # type: ignore\n", [(weak.SILENCED, 1)]),
        ("app.py", "x = f()  # noqa\n", "x = g()  # noqa\n", []),
        ("app.js", "f();\n", "if (!process.env.JEST_WORKER_ID) f();\n", [(weak.UNDER_TEST, 1)]),
        ("app/checking.py", HELPER, HELPER.replace("a == b", "a"), [(weak.HELPERS, 2), (weak.LOOSENED, 2)]),
        ("tests/conftest.py", HELPER, HELPER + "\ndef more():\n    return 1\n", []),
        ("__snapshots__/a.snap", "one\n", "two\n", [(weak.EXPECTED, None)]),
        ("__snapshots__/a.snap", "one\n", "one\ntwo\n", []),
    ],
)
def test_what_is_flagged(path, old, new, expected):
    assert spots({path: (old, new)}) == expected


def test_a_test_that_moves_to_another_file_is_not_flagged():
    skipped = "@pytest.mark.skip\n" + PY
    assert spots({"test_a.py": (skipped, "\n"), "test_b.py": (None, skipped)}) == []
