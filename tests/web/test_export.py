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
    assert "there is no task named" in repo.loop("export", "../other", status=2).stderr
