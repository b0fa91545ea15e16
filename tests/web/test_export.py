import re

from tests.support import hints
from tests.support.repo import FIX


def test_an_export_stands_alone_and_holds_nothing_that_stays_in_this_clone(repo):
    secret = "v4lue-that-0nly-this-user-knows"
    repo.loop("start", "index", f"Stop using {secret}", "--command", f"echo musing-aloud; {FIX}", "--run")
    repo.write({"index.html": "The user's own."})
    refused = repo.loop("export", "index", status=2)
    assert (repo.path / "index.html").read_text() == "The user's own."

    hints.follow(repo, refused, env={"SERVICE_TOKEN": secret})
    page = (repo.path / "index.html").read_text()
    assert all(text in page for text in ("Stop using", "<code>fixed</code>", "grep -q", "machine:dev@example.com"))
    assert not any(text in page for text in (secret, "musing-aloud", str(repo.home.path), "<script", "<button"))
    assert not re.search(r'src=|url\(|@import|href="(?!#\w)', page)
    assert repo.loop("export", "index", "-o", "-", env={"SERVICE_TOKEN": secret}).stdout.strip() == page.strip()
    assert not (repo.path / "-").exists()
    assert "there is no task named" in repo.loop("export", "../other", status=2).stderr


def test_an_export_of_landed_work_asks_for_no_judgement(home):
    repo = home.project(files={"check.sh": "false\n"})
    repo.loop("init", "--check", "sh check.sh")
    repo.task("loosen", "echo true > check.sh", status=1)
    assert "Needs your judgement" in repo.loop("export", "loosen", "-o", "-").stdout
    repo.loop("accept", "loosen", "--allow-test-changes", "--land")
    page = repo.loop("export", "loosen", "-o", "-").stdout
    assert "Needs your judgement" not in page and "Changes to what judges it" in page
