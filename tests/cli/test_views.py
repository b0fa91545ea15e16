"""What a person sees of a night's work, on a terminal, in a pipe and as Markdown."""

import hashlib
import json
import re
import shlex
import signal

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from tests.support.repo import CHECK, FIX, Home
from tests.support.terminal import terminal
from tests.support.workers import report

HOSTILE = "<img src=x> \x1b[45m\x1b]0;title\x07 | [a](http://example.com) **b** `c` <!-- git-loop:status end -->"
WIDE = "把设置文件改名,并且迁移所有旧的配置项,保持向后兼容,同时更新文档和所有的测试用例"


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """No test may change its tasks."""
    repo = Home(tmp_path_factory.mktemp("home")).project()
    repo.loop("init", "--check", f"cat src/*; {CHECK}")
    repo.land("done")
    repo.loop("start", "a-idle", WIDE, "--command", FIX)
    nasty = f"printf %s {shlex.quote(HOSTILE)} > {shlex.quote('src/<b>' + chr(27) + '[45m|.txt')}"
    repo.loop("start", "nasty", HOSTILE, "--command", f"{nasty}; echo fixed 1 > src/app.txt", "--run")
    repo.task("rival", "echo fixed 2 > src/app.txt")
    repo.task("stuck", report("blocked", f"{HOSTILE} " * 3), status=1)
    return repo


def html(markdown):
    return MarkdownIt("commonmark").enable("table").render(markdown)


def test_what_needs_a_person_comes_first_and_only_json_lists_finished_work_unasked(night):
    tasks = night.json("status")["tasks"]
    assert [(task["name"], task["group"]) for task in tasks] == [
        *(("stuck", "needs-you"), ("nasty", "needs-you"), ("rival", "needs-you")),
        *(("a-idle", "waiting"), ("done", "finished")),
    ]
    assert (
        list(night.json("status")) == ["tasks"] and tasks[1] == night.show("nasty") and tasks[4] == night.show("done")
    )

    text = night.loop("status").stdout
    assert re.findall(r"(?m)^  (\S+)  ", text) == ["stuck", "nasty", "rival", "a-idle"]
    assert re.findall(r"(?m)^    next  (.*)", text) == [task["next_command"] for task in tasks[:4]]
    assert "nasty and rival will conflict in src/app.txt" in text and "1 finished task" in text and WIDE in text
    assert "Goal of done" in night.loop("status", "--all").stdout

    def names(*filters):
        return [task["name"] for task in night.json("status", *filters)["tasks"]]

    assert names("--state", "landed", "--state", "waiting") == ["a-idle", "done"]
    assert names("*a*", "--state", "verified", "--agent", "command") == ["nasty", "rival"]
    assert night.loop("status", "--agent", "codex").stdout == "No task matches.\n"


@pytest.mark.parametrize("args", ["status --all", "report", "log stuck", "metrics", "-h"])
def test_a_view_fits_eighty_columns_and_holds_nobodys_escape_sequence(night, args):
    with terminal(night, *args.split()) as screen:
        text = screen.finish()
    assert max(map(cell_len, text.splitlines())) <= 80 and not re.search("[\x1b\x07]", text)


def test_hostile_words_stay_text_in_a_pipe_and_in_markdown(night):
    for args in ("status", "show nasty", "log nasty"):
        text = night.loop(*args.split()).stdout
        assert r"<img src=x> \x1b[45m" in text and "\x1b" not in text
    for args in ("status --markdown", "report --markdown", "report nasty", "report stuck"):
        text = night.loop(*args.split()).stdout
        page = html(text)
        assert "&lt;img src=x&gt;" in page and "\x1b" not in text
        assert not re.search(r"<(img|a |b>|!--)|<strong>b<|<code>c<", page), args


def test_a_tasks_report_lists_its_files_commands_tests_evidence_and_signers(night):
    ledgers, text = night.json("report", "done")["ledgers"], night.loop("report", "done").stdout
    assert re.findall("(?m)^## (.*)", text) == ["Goal", "Artifacts", "Commands", "Tests", "Evidence", "Provenance"]
    assert ledgers["artifacts"] == [{"path": "src/app.txt", "change": "changed", "blob": night.rev("main:src/app.txt")}]
    assert [(row["as"], row["command"]) for row in ledgers["commands"]] == [
        ("worker", FIX),
        ("check", f"cat src/*; {CHECK}"),
    ]
    assert [(row["on"], row["outcome"]) for row in ledgers["tests"]] == [
        ("checkpoint", "passed"),
        ("merge", "passed, reused"),
    ]
    assert [row["record"] for row in ledgers["provenance"]] == night.git(
        "rev-list", "--reverse", "refs/loop/tasks/done"
    ).split()
    [diff] = [row for row in ledgers["evidence"] if row["path"].endswith("diff.patch")]
    stored = night.run("git", "show", f"refs/loop/evidence/done:{diff['path']}").stdout
    assert diff["here"] == "intact" and hashlib.sha256(stored.encode()).hexdigest() in text


def test_the_morning_report_keeps_unfinished_tasks_and_counts_only_recent_work(night):
    recent, later = night.json("report"), night.json("report", "--since", "2999-01-01")
    assert (recent["rounds"], len(recent["tasks"]), later["rounds"], len(later["tasks"])) == (4, 5, 0, 4)
    assert recent["tasks"][-1]["evidence"].endswith(f"landed on main as {night.rev()[:7]}")
    assert "is not like" in night.loop("report", "--since", "last week", status=2).stderr


def test_sync_keeps_the_users_text_and_rewrites_nothing_that_is_current(night, tmp_path):
    real, link, own = tmp_path / "real.md", tmp_path / "TASKS.md", "\ufeff# Ours\r\n\r\nnotes\r\n".encode()
    real.write_bytes(own)
    real.chmod(0o660)
    link.symlink_to(real)
    night.loop("status", "--sync", link, "--all")
    assert b"Goal of done" in real.read_bytes()
    real.write_bytes(real.read_bytes() + b"more\r\n")
    night.loop("status", "--sync", link)
    kept = real.read_bytes()
    assert kept.startswith(own) and kept.endswith(b"more\r\n") and b"rival" in kept and b"Goal of done" not in kept
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o660 and kept.count(b"\n") == kept.count(b"\r\n")
    assert "up to date" in night.loop("status", "--sync", link).stdout and real.read_bytes() == kept
    real.write_bytes("notes".encode("utf-16"))
    assert "not UTF-8" in night.loop("status", "--sync", link, status=2).stderr
    assert real.read_text("utf-16") == "notes"


def test_completion_offers_commands_options_and_the_tasks_that_are_unfinished(night):
    script = f"""{night.loop("completion", "bash").stdout}
    offer() {{ words=("$@"); cword=$(($# - 1)); cur=${{words[cword]}}; _git_loop; echo ${{COMPREPLY[*]}}; }}
    offer git loop acce; offer git loop accept ""; offer git loop log do; offer git loop accept x --la
    offer git loop start ""; offer git loop start x y --after ri
    offer git loop start x y --skill inv; offer git loop start x --profile ph; offer git loop start x --kind d
    offer git loop skills show res; offer git loop skills link rival bo; offer git loop skills link rival --without sk
    """
    offered = night.run("bash", "-c", script).stdout.splitlines()
    assert offered == [
        *("accept", "a-idle nasty rival stuck", "done", "--land", "", "rival"),
        *("invariant-contract", "physics-sim", "data-analysis"),
        *("research-task-tree result-provenance-audit", "bounded-experiment-loop", "skill-compliance-audit"),
    ]


def test_watch_follows_changes_and_drops_a_conflict_that_is_gone(repo):
    repo.task("one", "echo fixed 1 > src/app.txt")
    repo.task("two", "echo fixed 2 > src/app.txt")
    with terminal(repo, "status", "--watch") as screen:
        screen.expect("one and two will conflict")
        repo.loop("cancel", "two")
        screen.expect("1 finished task")
        screen.process.send_signal(signal.SIGINT)
        text = screen.finish()
    assert "conflict" not in text.rpartition("\x1b[H")[2] and text.endswith("\x1b[?1049l")


def test_review_decides_on_the_checkpoint_that_it_showed(repo):
    for name in "abcd":
        repo.task(name, f"{FIX}; echo {name} >> {name}.txt")
    assert "Needs you (4)" in repo.loop("review", stdin="a\n").stdout and repo.state("a") == "verified"
    with terminal(repo, "review") as screen:
        screen.expect("+fixed")
        screen.answer("[q]uit?", "l")
        screen.answer("[q]uit?", "r")
        screen.answer("What must change", "Name it better")
        screen.expect("[q]uit?")
        repo.worktree("c").write({"c.txt": "unseen\n"})
        repo.loop("verify", "c")
        repo.loop("audit", "c")
        screen.answer("", "a")
        screen.expect("but the checkpoint of c is now")
        screen.answer("[q]uit?", "")
        assert "Left: c, d" in screen.finish(status=1)
    tasks = {task["name"]: (task["state"], task["feedback"]) for task in repo.json("status")["tasks"]}
    assert tasks == {
        "a": ("landed", []),
        "b": ("rework", ["Name it better"]),
        "c": ("verified", []),
        "d": ("verified", []),
    }
    assert json.loads(repo.git("show", "refs/loop/tasks/b:record.json"))["event"]["via"] == "terminal"


def test_logs_drop_a_workers_colours_and_a_secret_that_one_split(repo):
    repo.task("fix", rf"{FIX}; printf '\033[32mok\033[0m ghp_\033[1m%s\n' $(printf aB3%s 1 2 3 4 5 6 7 8 9)")
    assert repo.loop("logs", "fix").stdout == repo.loop("logs", "fix", "--follow").stdout == "ok [REDACTED]\n"
