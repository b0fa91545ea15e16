"""The server's gate inside a real Gitea."""

from tests.support.office import Office
from tests.support.repo import Home, Repo


def test_the_merge_button_works_after_the_target_moved_once_ci_has_checked_that_tree(gitea, tmp_path):
    office = Office(gitea, tmp_path, others=["carol", "bob"])
    office.allow("forge_approvals")
    server = Repo(Home(tmp_path / "server"), office.bare)
    server.loop("init", "--trust", office.root)
    gitea.admin("regenerate", "hooks")
    assert "git runs pre-receive" in server.loop("doctor", status=None).stdout

    def is_merged(number, style):
        before = server.rev("main")
        office.merge("bob", number, style, ok=range(200, 600))
        return server.rev("main") != before

    styles = {
        style: office.propose("carol", style, f"echo 1 > src/{style}", f"echo 2 >> src/{style}")
        for style in ("squash", "merge", "rebase")
    }
    assert not is_merged(styles["squash"], "squash")
    for number in styles.values():
        office.review("bob", number)
    office.check()
    assert is_merged(styles.pop("squash"), "squash")
    for style, number in styles.items():
        assert not is_merged(number, style)
        office.check()
        assert is_merged(number, style)
