"""Bad input gets one error, one hint and exit 2, and changes nothing."""

import shlex

from tests.support.hints import follow
from tests.support.repo import CHECK, FIX, Repo


def rejected(repo, line, saying):
    done = repo.loop(*shlex.split(line), status=2)
    assert [row.partition(":")[0] for row in done.stderr.splitlines()] == ["error", "hint"], done.stderr
    assert saying in done.stderr and not done.stdout
    return done


def test_hints_lead_from_an_empty_folder_to_a_first_task(home):
    repo = Repo(home, home.path / "folder")
    repo.path.mkdir()
    (home.path / ".gitconfig").unlink()
    follow(repo, rejected(repo, "status", "not a git repository"))
    rejected(repo, "start fix Goal", "git loop init")
    follow(repo, rejected(repo, "init", "who you are"))
    rejected(repo, "init", "no commit yet")
    assert repo.git("for-each-ref") == "" and not (repo.path / ".git/loop").exists()
    repo.git("commit", "--allow-empty", "-m", "Begin")
    repo.loop("init", "--check", CHECK)
    follow(repo, rejected(repo, "start 'Fix login!' Goal", "cannot name a task"))
    assert repo.state("fix-login") == "open"


def test_a_bad_order_starts_nothing(repo):
    repo.loop("start", "fix-login", "Goal")
    repo.git("branch", "loop/taken/too")
    template = repo.loop("brief").stdout
    headings = "".join(line for line in template.splitlines(True) if not line.startswith("<"))
    repo.write({"template.md": template.replace("\n", "\r\n"), "headings.md": headings})
    repo.write({".env": "A=b\n", "a/shot.png": "1", "b/shot.png": "2"})
    before = repo.git("for-each-ref"), repo.git("worktree", "list")
    orders = {
        "start ../up Goal": "cannot name a task",
        "start FIX-LOGIN Goal": "already a task named fix-login",
        "start taken Goal": "loop/taken/too is in the way",
        "start new ' '": "goal is empty",
        "start new Goal --run": "no coding agent is installed",
        "start new Goal --agent claude": "not installed",
        "start new Goal --base nowhere": "no branch nowhere",
        "start new Goal --scope ../other": "bad pattern",
        "start new Goal --scope '!docs/'": "allows nothing",
        "start new Goal --require /etc/plan.md": "no file of the repository",
        "start new Goal --round-timeout nan": "bad limit",
        "start new Goal --brief template.md": "template's line",
        "start new Goal --brief headings.md": "brief is empty",
        "start new Goal --attach .env": "sensitive",
        "start new Goal --attach a/shot.png --attach b/shot.png": "two attachments",
        "adopt new nowhere": "not a commit",
        "adopt new": "there is no commit to adopt",
        "diff fix-logn": "did you mean fix-login",
        "policy set limits.rounds many": "not a valid policy",
    }
    for line, saying in orders.items():
        rejected(repo, line, saying)
    assert (repo.git("for-each-ref"), repo.git("worktree", "list")) == before
    assert set(repo.json("cancel", "nothing", status=2)) == {"error", "hint"}


def test_a_brief_and_its_attachments_reach_the_worker(repo, home):
    (home.path / "brief.md").write_bytes(b"\xef\xbb\xbf## Basis\r\n\r\nUsers saw a blank page.\r\n")
    (home.path / "shot.png").write_bytes(picture := bytes(range(256)))
    worker = f"tee prompt.txt | grep -o '/[^ `]*shot.png' | xargs -I@ cp @ seen.png; {FIX}"
    repo.task("fix", worker, "--brief", home.path / "brief.md", "--attach", home.path / "shot.png")
    worktree = repo.worktree("fix").path
    assert "## Basis\n\nUsers saw a blank page." in (worktree / "prompt.txt").read_text()
    assert (worktree / "seen.png").read_bytes() == picture
