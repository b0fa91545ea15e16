import pytest

from gitloop.ledger.project import Project


@pytest.mark.parametrize("order", [sorted, lambda rows: sorted(rows)[::2] + sorted(rows)[1::2]])
def test_packed_refs_are_listed_as_git_lists_them(bare_project, order):
    repo = bare_project
    names = ("a/1", "a/2", "a/é/3", "ab/1", "b/refs/a/1", "z/last")
    (repo.path / ".git/packed-refs").write_text(
        "".join(f"{repo.rev()} refs/{name}\n" for name in order(names)), "utf-8"
    )
    store = Project(repo.path).store
    for prefixes in (["refs/a/"], ["refs/z/", "refs/ab/"], ["refs/none/"], ["refs/"]):
        listed = repo.git("for-each-ref", "--format=%(refname) %(objectname)", *prefixes).splitlines()
        assert store.refs(*prefixes) == dict(row.split() for row in listed)
