import pytest

from gitloop.core.paths import exactly, is_sensitive, matcher, outside


def test_a_newline_in_a_name_escapes_no_pattern():
    assert matcher(["conftest.py"])("a\nb/conftest.py") and matcher(["*.py"])("a\nb.py")
    assert outside(["*", "!*.py"], ["a\nb.py", "a\nb.txt"]) == ["a\nb.py"]
    assert is_sensitive("a\nb/.env", ()) and is_sensitive("a\nb.pem", ())


@pytest.mark.parametrize("path", ["a b", "a*", "[a]", "#a", "!a", "a\\b", "a\nb", "文档/说明.md"])
def test_a_path_can_be_named_exactly(path):
    assert outside([exactly(path)], [path, "a", f"x/{path}"]) == ["a", f"x/{path}"]
