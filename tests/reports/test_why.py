from tests.support import hints
from tests.support.repo import Repo


def test_a_line_is_credited_only_to_the_task_that_wrote_it(bare_project):
    repo, place = bare_project, "lib/s ü/a"
    repo.loop("init", "--check", "true")
    repo.land("first", f"mkdir -p 'lib/s ü'; printf 'one\\ntwo\\n' > '{place}'")
    second = repo.land("second", f"printf 'one\\ntwo!\\n' > '{place}'; ln -s '{place}' link")
    assert repo.loop("why", "README.md:1").stdout == "No task: that line is older than git loop init.\n"
    assert repo.json("why", "link:1")["task"] == "first"

    repo.git("push", "-q")
    repo.loop("sync")
    shallow = repo.home.clone(repo.origin.path.as_uri(), "shallow", "--depth", "1")
    shallow.loop("init", "--trust", repo.json("policy", "show")["root"])
    refused = shallow.loop("why", f"{place}:1", status=1)
    assert hints.command(refused) == "git fetch --unshallow"
    hints.follow(shallow, refused)
    assert shallow.json("why", f"{place}:1")["task"] == "first"

    repo.write({".git/ignored": f"{second}\n", ".git/info/grafts": f"{second}\n"})
    repo.git("config", "blame.ignoreRevsFile", ".git/ignored")
    assert [repo.json("why", f"{place}:{line}")["task"] for line in (1, 2)] == ["first", "second"]
    (repo.path / ".git/info/grafts").unlink()
    repo.git("config", "--unset", "blame.ignoreRevsFile")

    repo.write({".git/info/attributes": "a diff=backwards\n"})
    repo.git("config", "diff.backwards.textconv", "sort -r")
    assert "through a filter" in repo.loop("why", f"{place}:2", status=1).stderr
    (repo.path / ".git/info/attributes").unlink()

    repo.git("sparse-checkout", "set", "src")
    inside = Repo(repo.home, repo.path / "src")
    assert not (repo.path / place).exists() and inside.json("why", f"../{place}:2")["task"] == "second"
    beyond = inside.loop("why", f"../{place}:3", status=2)
    assert len(beyond.stderr.splitlines()) == 2 and "two!" in hints.follow(inside, beyond).stdout
