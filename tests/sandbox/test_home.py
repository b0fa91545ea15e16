"""A job has a home folder that it can write to, and the real one stays as it was."""

import subprocess

import pytest

from gitloop.base.places import shipped
from tests.sandbox.machine import BARE, SANDBOXES, Machine


def contents(home):
    return {path: path.is_file() and path.read_text() for path in home.rglob("*")}


@pytest.mark.parametrize("user", ["root", "ordinary"])
@pytest.mark.parametrize("kind", SANDBOXES)
def test_settings_are_read_and_caches_and_state_are_written(root, kind, user):
    machine = Machine(root, kind, user)
    for name in (".toolrc", ".config/tool/settings", ".cache/tool/old", ".tool/state", "data/file"):
        machine.write(f"home/{name}", f"{name} ")
    machine.write("home/.config/gh/hosts.yml", "s3cret")
    before = contents(machine.home)
    line = (
        "cd && cat .toolrc .config/tool/settings data/file && ! cat .config/gh/hosts.yml 2>&- && ! touch data/new 2>&-"
    )
    line += " && mkdir -p .new .cache/tool .local/state/new .config/new && touch .new/a .cache/tool/new .newrc"
    if kind != BARE:
        line += " && cat .cache/tool/old && echo more >> .cache/tool/old && echo more >> .tool/state"
    assert machine.output(line).startswith(".toolrc .config/tool/settings data/file ")
    assert contents(machine.home) == before


def test_what_setup_puts_at_home_reaches_the_checks_and_theirs_reaches_nobody(confined):
    confined.write("home/.cache/browser/old")
    confined.write("home/.cache/ms-playwright/version-1/program", "one ")
    cache = confined.root / "cache"
    install = "cd && mkdir -p .cache/browser .tool .cache/ms-playwright/version-2"
    install += " && echo two > .cache/ms-playwright/version-2/program && echo good | tee .cache/browser/new > .tool/a"
    confined.output(install, cache=cache, fills_cache=True)
    use = "cd && cat .cache/ms-playwright/*/program .cache/browser/new .tool/a && echo bad > .tool/a"
    assert [confined.output(use, cache=cache) for _ in range(2)] == ["one two\ngood\ngood\n"] * 2


@pytest.mark.parametrize("name", [".gitconfig", ".config/git/config"])
def test_a_test_can_commit_for_a_user_who_signs(confined, name):
    confined.write("home/signing", "[commit]\ngpgSign = true\n[gpg]\nprogram = false\n")
    confined.write(f"home/{name}", f"[user]\nname = a\nemail = a@b.test\n[include]\npath = {confined.home}/signing\n")
    confined.output("git init -q . && git commit -q --allow-empty -m fixture")


def test_a_long_tmpdir_still_leaves_room_for_a_socket(confined):
    confined.env["TMPDIR"] = str(confined.write(f"{'long' * 20}/file").parent)
    assert len(confined.output('echo "$TMPDIR"')) < 50


@pytest.mark.parametrize("arguments", [[], ["-d"], ["-t", "name"], ["-d", "-t", "name"]])
def test_the_mktemp_for_macos_keeps_to_tmpdir(tmp_path, arguments):
    made = subprocess.check_output(["sh", shipped("templates/mktemp"), *arguments], env={"TMPDIR": str(tmp_path)})
    assert [f"{path}\n".encode() for path in tmp_path.iterdir()] == [made]
    assert next(tmp_path.iterdir()).is_dir() == ("-d" in arguments)
