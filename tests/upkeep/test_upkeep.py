import json
import os
import shutil
import subprocess

from gitloop.git import hooks
from gitloop.ledger.project import Project
from gitloop.upkeep.doctor import doctor
from tests.support import hints, tamper
from tests.support.repo import BIN, CHECK, FIX, Repo, eventually


def found(report, status):
    return [(each["area"], each["what"]) for each in report["findings"] if each["status"] == status]


def areas(report, status):
    return sorted(area for area, _ in found(report, status))


def old_lock(path):
    path.write_text("")
    os.utime(path, (1, 1))
    return path


def test_doctor_reports_without_touching_and_then_mends_without_losing_an_edit(repo):
    git = repo.path / ".git"
    for name in ("gone", "unlisted", "torn"):
        repo.loop("start", name, "A goal")
    gone, unlisted, torn = (
        Repo(repo.home, (git / f"worktrees/loop-{name}/gitdir").read_text().strip().removesuffix("/.git"))
        for name in ("gone", "unlisted", "torn")
    )
    healthy = repo.json("doctor")
    assert {"git", "sandbox", "keys", "hooks", "locks", "index", "worktrees"} <= set(areas(healthy, "ok"))

    for each in (gone, unlisted, torn):
        each.write({"draft.txt": "only here\n"})
    gone.git("add", "draft.txt")
    shutil.rmtree(gone.path)
    shutil.rmtree(git / "worktrees/loop-unlisted")
    (git / "worktrees/loop-torn/index").write_bytes(b"DIRC" + b"\0" * 5)
    (git / "hooks/pre-push").write_text("#!/bin/sh\necho theirs ran >&2\n")
    locks = [old_lock(git / "refs/loop/tasks/torn.lock"), old_lock(git / "worktrees/loop-torn/index.lock")]
    index = git / "loop/index"
    index.write_bytes(index.read_bytes().replace(b"A goal", b"A lie!"))
    key = tamper.our_key(repo.home, "personal")
    key.chmod(0o644)

    ailing = ["hooks", "index", "keys", "locks", "locks", "worktrees", "worktrees", "worktrees"]
    assert areas(repo.json("doctor", "--fix", "--dry-run", status=1), "problem") == ailing
    assert all(lock.exists() for lock in locks) and not gone.path.exists()
    assert areas(repo.json("doctor", "--fix"), "fixed") == ailing

    assert key.stat().st_mode & 0o777 == 0o600
    assert [each["goal"] for each in repo.json("status")["tasks"]] == ["A goal"] * 3
    assert [each.git("status", "--porcelain") for each in (gone, unlisted, torn)] == [
        "A  draft.txt",
        *["?? draft.txt"] * 2,
    ]
    assert repo.git("show", "refs/loop/rescue/gone:draft.txt") == "only here"
    assert "theirs ran" in repo.run("git", "push").stderr
    repo.commit("Unaccepted", {"x": "x"})
    assert "not accepted" in repo.run("git", "push", status=1).stderr


def test_each_file_of_init_when_cut_short_mends_itself_or_by_the_command_that_doctor_names(bare_project, monkeypatch):
    repo, local = bare_project, bare_project.path / ".git/loop"
    repo.git("config", "core.hooksPath", "tools")
    repo.loop("init", "--check", CHECK)
    files = {path for path in local.rglob("*") if path.is_file() and path.stat().st_size}
    # The shims are all alike, so a gate and one other stand for them.
    files -= {path for path in local.glob("hooks/*-*") if path.name not in ("pre-push", "commit-msg")}
    repo.loop("start", "fix", "A goal")
    whole = {path: path.read_bytes() for path in sorted({*files, local / "seen/tasks/fix"})}
    assert {"root", "place", "protected", "gitconfig", "clone", "policy"} <= {path.name for path in whole}
    # In this process, since starting the command is most of its cost.
    monkeypatch.chdir(repo.path)
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for name, value in repo.home.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("gitloop.upkeep.machine.confinement", list)

    def problems(fix=False):
        return [each for each in doctor(BIN / "git-loop", print, fix=fix) if each.status == "problem"]

    assert not problems()
    for path, data in whole.items():
        for size in (len(data) // 2, 0):
            os.truncate(path, size)
            if left := problems():
                assert path.name in left[0].what or left[0].what.startswith("git would not run")
                if not left[0].hint.endswith("doctor --fix"):
                    repo.run("sh", "-c", left[0].hint.rpartition(": ")[2])
                assert not problems(fix=left[0].hint.endswith("doctor --fix"))
            if path.name == "clone" and not size:  # Nothing tells what it was, so it gets a new one.
                whole[path] = path.read_bytes()
                assert len(whole[path]) == len(data)
            assert {each: each.read_bytes() for each in whole} == whole, (path, size)


def test_a_damaged_id_is_named_fails_closed_and_hides_no_rewind(repo):
    repo.loop("start", "fix", "A goal")
    repo.loop("cancel", "fix")
    local, root = repo.path / ".git/loop", repo.rev("refs/loop/policy")
    os.truncate(local / "root", 20)
    done = repo.loop("fsck", "--repair", status=3)
    assert f"{local}/root is damaged" in done.stderr and hints.command(done) == f"git loop init --trust {root}"
    repo.loop("init", "--trust", root[:20] + "0" * 20, status=3)
    hints.follow(repo, done)

    os.truncate(local / "seen/tasks/fix", 20)
    repo.git("update-ref", "refs/loop/tasks/fix", "refs/loop/tasks/fix^")
    done = repo.loop("show", "fix", status=3)
    assert "seen/tasks/fix is damaged" in done.stderr
    assert "rewound" in hints.follow(repo, done, status=1).stdout


def test_doctor_leaves_a_lock_that_git_may_hold_and_works_before_init(bare_project):
    repo = bare_project
    assert found(Repo(repo.home, repo.home.path).json("doctor", status=1), "problem") == [
        ("repository", "this is not a git repository")
    ]
    ours, users = old_lock(repo.path / ".git/packed-refs.lock"), old_lock(repo.path / ".git/index.lock")
    repo.git("config", "loop.agent.codex.command", "/nowhere/wrapper")
    with subprocess.Popen(["git", "cat-file", "--batch"], cwd=repo.path, env=repo.home.env, stdin=subprocess.PIPE):
        report = repo.json("doctor", "--fix", status=1)
    assert ours.exists() and "locks" in areas(report, "note")
    assert areas(report, "problem") == ["agents", "repository"]
    done = repo.loop("doctor", "--fix", status=1)
    assert not ours.exists() and users.exists() and f"rm {users}" in done.stdout


def test_readiness_wants_green_checks_proven_history_whole_records_and_nothing_half_done(repo):
    assert areas(repo.json("readiness", status=1), "problem") == ["checks"]
    repo.task("fix")
    done = repo.loop("readiness", "--dry-run", status=1)
    assert "task fix is verified" in done.stdout and "no pass of" in done.stdout
    repo.loop("accept", "fix", "--land")
    ready = repo.json("readiness")
    assert (ready["ok"], ready["tip"]) == (True, repo.rev())
    assert repo.json("release-check", "--dry-run")["ok"]

    repo.commit("Unaccepted", {"x": "x"})
    repo.write({"README.md": "half"})
    repo.git("update-ref", "refs/loop/memory", "HEAD")
    assert areas(repo.json("release-check", "main", status=1), "problem") == ["history", "records", "work"]


def test_prune_previews_then_frees_only_what_is_finished_idle_and_safe(repo):
    repo.loop("policy", "set", "setup", "true")
    repo.land("done")
    repo.task("waiting", "echo more > more.txt")
    repo.loop("start", "nested", "A goal")
    nested = repo.worktree("nested")
    nested.git("init", "-q", "inner")
    nested.write({"draft.txt": "only here\n"})
    repo.loop("cancel", "nested")
    outside, run = nested.path.parents[2], repo.path / ".git/loop/run"
    # A killed turn left a newer token than the user's.
    state = outside.parent / "agents" / outside.name / "done"
    Repo(repo.home, state).write({"codex/auth.json": '{"refresh_token": "new"}'})
    Repo(repo.home, repo.home.path).write({".codex/auth.json": '{"refresh_token": "old"}'})
    os.utime(repo.home.path / ".codex/auth.json", (1, 1))
    Repo(repo.home, outside).write({"caches/0123456789abcdef/pip/wheel": "x" * 5000})
    refs = repo.git("for-each-ref", "refs/loop/", "refs/heads/main")

    def listed(*options):
        return {(each["kind"], each["name"]): each["kept"] for each in repo.json("prune", *options)["items"]}

    files = set(repo.home.path.rglob("*"))
    preview = listed()
    assert listed("--force", "--dry-run") == preview and files <= set(repo.home.path.rglob("*"))
    pruned = listed("--force")
    assert pruned == preview | {("worktree", "nested"): True}
    assert [kind for (kind, _), kept in pruned.items() if kept] == ["worktree", "package cache"]
    assert {"transcripts", "agent state", "clean room", "package cache", "passes", "refs"} <= {k for k, _ in pruned}
    assert repo.git("for-each-ref", "refs/loop/", "refs/heads/main") == refs
    assert not (repo.path / ".git/refs/loop/tasks/done").exists() and not state.exists()
    assert json.loads((repo.home.path / ".codex/auth.json").read_text()) == {"refresh_token": "new"}
    assert list(run.glob("waiting/round-*.log")) and not list(run.glob("done/round-*.log"))
    assert not list(outside.glob("rooms/*")) and not (outside / "caches/0123456789abcdef").exists()

    shutil.rmtree(nested.path / "inner")
    with subprocess.Popen(["cat"], cwd=nested.path, stdin=subprocess.PIPE):
        assert "cat is working in it" in repo.loop("prune", "--force").stdout
    repo.loop("prune", "--force")
    assert not nested.path.exists() and repo.git("show", "refs/loop/rescue/nested:draft.txt") == "only here"
    repo.loop("accept", "waiting", "--land")
    repo.loop("fsck")


def test_prune_and_doctor_leave_a_running_check_alone(repo):
    repo.loop(
        "start",
        "slow",
        "A goal",
        "--command",
        FIX,
        "--check",
        f"{CHECK} && touch began && until [ -e go ]; do sleep .1; done",
    )
    with repo.spawn("run", "slow") as driver:
        began = eventually(lambda: next(repo.home.path.glob(".local/share/git-loop/*/rooms/*/*/began"), None))
        try:
            assert "a check is running in it" in repo.loop("prune", "--force").stdout
            assert "1 in use" in repo.loop("doctor", "--fix").stdout
        finally:
            began.with_name("go").touch()
        assert driver.wait() == 0


def test_migrate_has_nothing_to_do_and_refuses_a_newer_format_by_name(repo):
    repo.loop("start", "fix", "A goal")
    assert repo.json("migrate", "--dry-run") == {"format": 2, "ledgers": 1, "migrated": 0, "dry_run": True}
    for ref, path, key, old, new in (
        ("refs/loop/tasks/fix", "record.json", "machine", '"format": 2', '"format": 3'),
        ("refs/loop/policy", "policy.toml", "personal", "format = 2", "format = 3"),
    ):
        tree = tamper.tree_with(repo, ref, path, repo.git("show", f"{ref}:{path}").replace(old, new))
        repo.git("update-ref", ref, newer := tamper.signed_with(repo, tamper.our_key(repo.home, key), tree, ref))
        for command in (["migrate"], ["fsck", "--repair"]):
            done = repo.loop(*command, status=3)
            assert "format 3 is newer" in done.output and "hint: upgrade git loop" in done.stderr
        assert repo.rev(ref) == newer


def test_fsck_mends_features_and_the_memory(repo):
    repo.loop("feature", "new", "one")
    repo.loop("memory", "set", "brief", "Keep it small.")
    feature, memory = "refs/loop/features/one", "refs/loop/memory"
    repo.git("update-ref", "refs/loop/features/copy", feature)
    for ref in (feature, memory):
        repo.git("update-ref", ref, tamper.copy(repo, ref, parents=[repo.rev(ref)], signed=False))
    done = repo.loop("fsck", status=3)
    assert [line.partition(":")[0] for line in done.stdout.splitlines()] == [
        "feature copy",
        "feature one",
        "the memory",
    ]
    hints.follow(repo, done)
    assert repo.json("fsck")["problems"] == []
    assert repo.git("for-each-ref", "--format=%(refname)", "refs/loop/features/") == feature
    assert "Keep it small." in repo.loop("memory", "show").stdout


def test_doctor_notices_hooks_that_call_another_release(repo):
    (old := repo.home.path / "old/git-loop").parent.mkdir()
    old.write_text("#!/bin/sh\necho git loop 0.1.0\n")
    old.chmod(0o755)
    hooks.install(Project(repo.path), old)
    assert f"they run {old}" in repo.loop("doctor", status=1).stdout
    repo.loop("doctor", "--fix")
    assert str(old) not in (repo.path / ".git/hooks/pre-push").read_text()
