import pytest

from gitloop.core import paths
from gitloop.core.paths import exactly, is_rebuilt, is_sensitive, matcher, outside


def test_a_newline_in_a_name_escapes_no_pattern():
    assert matcher(["conftest.py"])("a\nb/conftest.py") and matcher(["*.py"])("a\nb.py")
    assert outside(["*", "!*.py"], ["a\nb.py", "a\nb.txt"]) == ["a\nb.py"]
    assert is_sensitive("a\nb/.env", ()) and is_sensitive("a\nb.pem", ())


@pytest.mark.parametrize("path", ["a b", "a*", "[a]", "#a", "!a", "a\\b", "a\nb", "文档/说明.md"])
def test_a_path_can_be_named_exactly(path):
    assert outside([exactly(path)], [path, "a", f"x/{path}"]) == ["a", f"x/{path}"]


def test_a_file_is_sensitive_by_its_name_unless_it_is_a_sample_or_exempt():
    paths = ("deep/.ENV", "deep/.env.example", "deep/app.py", "tests/.env")
    assert [is_sensitive(path, ("/tests/",)) for path in paths] == [True, False, False, False]
    assert matcher(())("any") is False


def test_a_folder_is_rebuilt_by_its_name_or_by_a_tag_in_it():
    assert all(is_rebuilt(name, lambda tag: False) for name in ("node_modules", "app.egg-info"))
    assert is_rebuilt("env", "pyvenv.cfg".__eq__) and not is_rebuilt("data", lambda tag: False)


def test_a_name_is_sensitive_in_any_folder():
    assert paths.is_sensitive("deploy/prod/.env", ()) and not paths.is_sensitive(".env/notes.txt", ())
