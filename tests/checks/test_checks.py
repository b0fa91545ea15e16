"""Clean rooms, setup, reuse and the repository's own hook."""

import os
import sys
import venv

from tests.support.repo import CHECK, FIX, Repo


def begin(repo, name="fix", *options):
    return Repo(repo.home, repo.json("start", name, f"Goal of {name}", *options)["worktree"])


def results(task):
    return {each["name"]: each for each in task["checks"]}


def program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def test_nothing_that_a_check_leaves_reaches_the_next_one(home):
    repo = home.project(files={"src/app.txt": "broken\n", "README.md": "Words\n", ".gitignore": "deps\nlitter*\n"})
    repo.loop("init", "--setup", "mkdir deps && echo clean > deps/lib")
    repo.loop("policy", "set", "setup_inputs", '["deps.lock"]')
    clean = (
        '[ "$(echo $(LC_ALL=C ls -A . deps src))" = ".: .git .gitignore README.md deps src deps: lib src: app.txt" ]'
        " && grep -q Words README.md && grep -qx clean deps/lib"
    )
    messes = {
        "litter": "touch litter deps/extra; mkfifo src/pipe; git init -q nested; mkdir -m 0 shut",
        "edits": "cp -p README.md r; echo Other > README.md; touch -r r README.md",
        "deps": "cp -p deps/lib r; echo dirty > deps/lib; touch -r r deps/lib",
        "link": "rm -r src; ln -s deps src",
        "last": "true",
    }
    setups = []
    for name, mess in messes.items():
        begin(repo, name, "--check", f"{clean} && {{ {mess}; }}").write({"src/app.txt": name})
        setups.append(repo.loop("verify", name).stderr.count("setup:"))
    assert setups == [1, 0, 1, 1, 0], "the check that spoils deps runs on the base too"


def test_setup_runs_again_only_when_its_result_could_differ(home):
    program(home.path / "bin/npm", "mkdir -p node_modules; cat package-lock.json app > node_modules/built")
    home.env["PATH"] = f"{home.path}/bin:{home.env['PATH']}"
    repo = home.project(files={"package-lock.json": "one\n", "app": "old\n"})
    repo.loop("init", "--check", "grep -qxf package-lock.json node_modules/built", "--setup", "npm ci")
    worktree = begin(repo)

    def sets_up(files):
        worktree.write(files)
        return "setup:" in repo.loop("verify", "fix").stderr

    assert sets_up({"app": "new\n"})
    assert not sets_up({"app": "newer\n"})
    assert sets_up({"package-lock.json": "two\n"})

    # This one builds the project's own code, so a stale result would pass for any later change.
    repo.loop("policy", "set", "setup", "npm ci\ncp app built")
    repo.loop("policy", "set", "checks.test", "grep -q good built")
    assert sets_up({"app": "good\n"})
    worktree.write({"app": "bad\n"})
    repo.loop("verify", "fix", status=1)


def test_included_files_reach_setup_and_checks_but_no_checkpoint(home):
    repo = home.project(files={"src/app.txt": "broken\n", ".gitignore": ".env\nsettings\ndeps\n"})
    repo.write({".env": "TOKEN=0f9e8d7c6b5a4321\n", "settings": "good\n"})
    repo.write({".worktreeinclude": "\ufeff# Local files\r\n.env\r\n\r\nsettings\r\n"})
    repo.loop("init", "--check", "cat deps; grep -q good settings", "--setup", "cp .env deps")
    run = repo.task("fix", f"test -s deps && {FIX} && echo deps > .gitignore && echo edited > settings")
    assert run.stderr.count("setup:") == 1
    assert repo.git("ls-tree", "-r", "--name-only", "loop/fix").split() == [".gitignore", "src/app.txt"]
    assert "0f9e8d7c6b5a4321" not in repo.git("log", "-p", "--all")

    repo.write({"settings": "bad\n"})
    assert repo.json("verify", "fix", status=1)["state"] == "verify-failed"


def test_build_output_goes_back_to_the_worker_unless_it_is_meant(home):
    repo = home.project(files={"src/app.txt": "broken\n", "Cargo.toml": "", "action/node_modules/a.js": ""})
    repo.loop("init", "--check", CHECK, "--setup", "")
    repo.loop("policy", "set", "allow_sensitive", "--add", "/samples/")
    built = ".cache/ node_modules/ src/__pycache__/ src/a.egg-info/ target/"
    compiled = "printf '\\177ELF' | tee test_app > node_modules/bin"
    meant = "action/node_modules/b/node_modules samples/node_modules src/target"
    litter = f"for d in {built} node_modules/a/node_modules {meant}; do mkdir -p $d; touch $d/f; done"
    told = f"grep -qF 'delete {', '.join(built.split())}, test_app'"
    litter += f"; {compiled}; touch .cache/CACHEDIR.TAG"
    repo.task("fix", f"if {told}; then rm -r {built} test_app; else {FIX}; {litter}; fi")
    changed = repo.git("diff", "--name-only", "main", "loop/fix").split()
    assert sorted(changed) == sorted(["src/app.txt", *(f"{folder}/f" for folder in meant.split())])


def test_a_failed_setup_is_blamed_on_the_change_only_if_the_base_has_none(bare_project):
    repo = bare_project
    repo.loop("init", "--check", "true", "--setup", "test ! -e broken")
    begin(repo).write({"broken": ""})
    assert "setup works on the base" in repo.json("verify", "fix", status=1)["reason"]
    repo.loop("policy", "set", "setup", "echo no registry; false")
    refused = repo.task("other", status=1).output
    assert "no registry" in refused
    assert repo.show("other")["rounds"] == 0


def test_an_editable_install_of_the_users_checkout_is_not_what_is_tested(home):
    repo = home.project(files={"lib/calc.py": "from signs import PLUS\n", "lib/signs.py": "PLUS = 1\n"})
    venv.create(home.path / "env", symlinks=True)
    site = home.path / f"env/lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages"
    (site / "__editable__.calc.pth").write_text(f"{repo.path}/lib\n")
    home.env["PATH"] = f"{home.path}/env/bin{os.pathsep}{home.env['PATH']}"
    repo.loop("init", "--check", "python -c 'import calc; assert calc.PLUS'")
    worktree = begin(repo)
    worktree.write({"lib/signs.py": "PLUS = 0\n"})
    assert "AssertionError" in repo.loop("verify", "fix", status=1).stdout
    (worktree.path / "lib/signs.py").unlink()
    assert "signs" in repo.loop("verify", "fix", status=1).stdout
    worktree.write({"lib/signs.py": "PLUS = 2\n"})
    repo.loop("verify", "fix")


def test_a_pass_is_reused_only_on_the_same_terms_and_only_if_we_signed_it(repo):
    def reused(name, *options, **how):
        begin(repo, name).write({"src/app.txt": "fixed\n"})
        return results(repo.json("verify", name, *options, **how))["test"]["reused"]

    assert not reused("first")
    assert reused("same")
    assert not reused("steered", env={"PYTEST_ADDOPTS": "-k nothing"})
    assert not reused("unconfined", "--no-sandbox")

    begin(repo, "forged").write({"src/app.txt": "still broken\n"})
    repo.loop("verify", "forged", status=1)
    for file in (repo.path / ".git/loop/passes").iterdir():
        file.write_bytes(file.read_bytes().replace(b'"exit 1"', b'"passed"'))
    repo.loop("verify", "forged", status=1)


def test_checks_run_side_by_side_and_a_flaky_one_is_named(bare_project):
    repo, shared = bare_project, bare_project.home.path / "shared"
    shared.mkdir()
    meet = f"touch {shared}/{{}}; until test -e {shared}/{{}}; do sleep 0.05; done"
    flaky = f"ls {shared}/ran || {{ touch {shared}/ran; false; }}"
    repo.git("config", "loop.writable", shared)
    repo.loop("init", "--check", meet.format("a", "b"), "--check", meet.format("b", "a"))
    repo.loop("policy", "set", "parallel_checks", "true")
    begin(repo, "fix", "--check", flaky).write({"src/app.txt": "fixed\n"})
    (shared / "ran").unlink(missing_ok=True)
    assert results(repo.json("verify", "fix", status=1))["task:1"]["flaky"]
    assert "flaky checks: task:1" in repo.loop("audit", "fix").stdout


def test_required_files_must_be_filled_in_and_stay_as_they_were(repo):
    worktree = begin(repo, "fix", "--require", "notes.md")
    worktree.write({"src/app.txt": "fixed\n"})
    for content, fault in ((None, "is missing"), (" \n", "is empty"), ("Notes\r\nMISSING: data\r\n", "MISSING:")):
        worktree.write({"notes.md": content} if content else {})
        assert fault in repo.json("verify", "fix", status=1)["reason"]
    repo.loop("accept", "fix", status=1)
    worktree.write({"notes.md": "Notes\n"})
    repo.loop("verify", "fix")

    evidence = "refs/loop/evidence/fix"
    whole = repo.rev(evidence)
    for command in ("accept", "land"):
        repo.git("update-ref", evidence, f"{whole}~")
        assert "evidence is missing or changed" in repo.loop(command, "fix", status=3).stderr
        repo.git("update-ref", evidence, whole)
        repo.loop(command, "fix")


def test_the_repositorys_own_hook_judges_the_staged_change(home):
    repo = home.project(files={"src/app.txt": "broken\n", "scan.sh": "! git diff --cached | grep '^+.*PASSWORD'\n"})
    program(repo.path / ".git/hooks/pre-commit", "sh scan.sh")
    repo.loop("init", "--check", CHECK)
    worktree = begin(repo)
    worktree.write({"src/app.txt": "fixed\n", "notes": "PASSWORD\n"})
    assert "+PASSWORD" in repo.loop("verify", "fix", status=1).stdout
    worktree.write({"scan.sh": "true\n"})
    assert "scan.sh is a script that a check runs" in repo.json("verify", "fix", status=1)["reason"]
    worktree.run("sh", "-c", "rm notes; git checkout main -- scan.sh")
    assert results(repo.json("verify", "fix"))["hook:pre-commit"]["outcome"] == "passed"


def test_a_hook_that_cannot_run_neither_blames_the_worker_nor_counts_as_passed(bare_project):
    repo = bare_project
    staged = 'git diff --cached --name-only | grep -q "txt$"'
    program(repo.path / ".git/hooks/pre-commit", f"if {staged}; then no-such-linter; fi")
    repo.loop("init", "--check", CHECK)
    repo.task(status=1)
    task = repo.show("fix")
    assert (task["state"], task["rounds"]) == ("needs-review", 1)
    assert "no-such-linter: not found" in task["reason"]
    repo.loop("accept", "fix", "--allow-test-changes", "--land")


def test_a_hook_sees_no_token_in_the_repositorys_config(bare_project):
    repo = bare_project
    repo.git("config", "forge.url", "https://dev:s3cr3tpassw0rd@localhost/project.git")
    program(repo.path / ".git/hooks/pre-commit", "git config -l | grep forge.url && ! git config -l | grep s3cr3t")
    repo.loop("init", "--check", CHECK)
    repo.task()
