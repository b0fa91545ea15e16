"""Whatever works in a second checkout beside the user's works for a task."""

import json
import os
import shutil
from glob import glob

import pytest

from tests.support.servers import greet, reaches, serving
from tests.support.terminal import terminal

EDIT = "echo note >> NOTES"
needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")


def project(home, check, files=None, *options):
    repo = home.project(files=files)
    repo.loop("init", "--check", check, *options)
    return repo


def shared_folder(repo):
    (folder := repo.home.path / "shared").mkdir()
    repo.git("config", "loop.writable", str(folder))
    return folder


@pytest.mark.parametrize("options", [(), ("--no-sandbox",)])
def test_a_job_has_the_folders_name_its_neighbours_a_branch_and_the_tags(home, options):
    (home.path / "library").mkdir()
    (home.path / "library/data").write_text("shared")
    looks = 'test "${PWD##*/}" = project && grep -q shared ../library/data && git describe --tags | grep -q ^v1'
    repo = project(home, f"{looks} && git branch --show-current | grep -q ^loop/")
    repo.git("tag", "v1")
    repo.land("t", f"{looks} && {EDIT}", *options)
    assert (home.path / "library/data").exists() and not list(home.path.glob(".local/share/git-loop/*/tasks/*"))


@needs_npm
def test_a_dependency_beside_the_checkout_leaves_the_lock_file_as_it_is(home):
    (home.path / "units").mkdir()
    (home.path / "units/package.json").write_text('{"name": "units", "version": "1.0.0"}')
    (home.path / "units/index.js").touch()
    manifest = {"scripts": {"test": "node -e \"require('units')\""}, "dependencies": {"units": "file:../units"}}
    repo = home.project(files={"package.json": json.dumps(manifest), ".gitignore": "node_modules/\n"})
    repo.run("sh", "-c", "npm install --offline --no-audit && git add -A && git commit -qm lock")
    repo.loop("init")
    repo.land("t", f"npm install --offline --no-audit && npm test && {EDIT}")
    assert repo.git("diff", "--name-only", "main~", "main") == "NOTES"


def test_a_manifest_cannot_name_a_hidden_neighbour_into_view(home):
    (home.path / ".ssh").mkdir()
    (home.path / "snap/firefox").mkdir(parents=True)
    for name in (".ssh/key", "snap/firefox/key"):
        (home.path / name).write_text("s3cret")
    files = {"package.json": '{"a": "../.ssh", "b": "../snap"}'}
    repo = project(home, "! cat ../.ssh/key && ! cat ../snap/firefox/key", files, "--setup", "true")
    repo.task("t", f"! cat ../.ssh/key && ! cat ../snap/firefox/key && {EDIT}")


def test_setup_and_checks_may_use_git_freely_and_the_repository_stays_as_it_was(home):
    install = 'echo exit 0 > "$(git rev-parse --git-path hooks)/pre-push" && git config core.hooksPath .husky'
    repo = project(home, "echo more >> README.md && git stash -q && git tag made", None, "--setup", install)
    before = [(repo.path / ".git" / name).read_text() for name in ("config", "hooks/pre-push")]
    repo.land("t", f"! git commit --allow-empty -m mine && {EDIT}")
    assert [(repo.path / ".git" / name).read_text() for name in ("config", "hooks/pre-push")] == before
    assert repo.git("tag") == repo.git("stash", "list") == ""


@pytest.mark.parametrize("url", ["https://alice@example.com/a.git", "https://alice:s3cretpassword9@example.com/a.git"])
def test_git_works_for_a_job_whatever_a_remotes_address_holds(home, url):
    repo = project(home, "git log -1 && ! git config -l | grep s3cret")
    repo.git("remote", "add", "other", url)
    repo.task("t", f"git status && ! git config -l | grep s3cret && {EDIT}")


def test_included_links_stay_links_and_one_that_leads_out_is_a_copy(home):
    check = "test -L sdk/tool && test -L sdk/current && sh sdk/current/tool && grep -q far sdk/far"
    repo = project(home, check, {".worktreeinclude": "sdk/\n", ".gitignore": "sdk/\n"})
    repo.write({"sdk/v3/tool": "true\n", "../far": "far"})
    for name, target in {"current": "v3", "tool": "v3/tool", "far": "../../far", "nowhere": "gone"}.items():
        (repo.path / "sdk" / name).symlink_to(target)
    repo.land("t", f"{check} && {EDIT}")
    assert repo.git("for-each-ref", "refs/loop/rescue") == ""


def test_worktrees_go_where_the_user_says(home):
    repo = project(home, "true")
    repo.git("config", "loop.worktrees", "inside")
    assert "lies inside" in repo.loop("start", "t", "A goal", status=2).stderr
    repo.git("config", "loop.worktrees", "../trees")
    repo.loop("start", "other", "A goal")
    repo.task("t", f"! cat {repo.show('other')['worktree']}/README.md && {EDIT}")
    assert repo.worktree("t").path.is_relative_to(home.path / "trees")
    repo.loop("accept", "t", "--land")


def test_a_tracked_settings_file_may_be_edited_but_gains_no_secret(home):
    repo = project(home, "true", {".env.test": "PAGE_SIZE=10\nDB_PASSWORD=Xk29fjq7Lm\n"})
    repo.land("fine", "sed -i s/10/20/ .env.test")
    repo.task("leaks", "echo STRIPE_SECRET=$(echo Zq81 hd72Kp | tr -d ' ') >> .env.test", "--max-rounds", "1", status=1)
    assert "may be a secret" in repo.show("leaks")["reason"]
    assert "Zq81hd72Kp" not in repo.git("cat-file", "--batch-all-objects", "--batch")


def test_one_setting_opens_a_port_for_every_command_and_costs_no_round(home):
    with serving(greet) as wanted, serving(greet) as other:
        repo = project(home, f"({reaches(wanted)} || ! echo localhost:{wanted}) && ! {reaches(other)} 2>&-")
        said = repo.task("t", f"grep -q 'these hosts: localhost:{wanted}' && {reaches(wanted)} && {EDIT}", status=1)
        assert f"policy set network --add localhost:{wanted}`" in said.output and repo.show("t")["rounds"] == 0
        repo.loop("policy", "set", "network", "--add", f"localhost:{wanted}")
        repo.loop("run", "t")
        repo.loop("accept", "t", "--land")
        repo.write({"README.md": "More.\n"})
        for command in (("commit", "-am", "Typo"), ("undo", "t")):
            repo.loop(*command)
        repo.git("push", "-q")
        repo.loop("readiness")


@pytest.mark.parametrize("entry", ["https://example.com/", "localhost", "example.com:0", "a b"])
def test_an_entry_that_is_no_host_is_refused(repo, entry):
    assert "localhost:5432" in repo.loop("policy", "set", "network", "--add", entry, status=2).stderr


def test_a_check_that_the_sandbox_stops_sends_the_worker_back_only_when_asked_again(home):
    (home.path / "data").mkdir()
    repo = project(home, "true")
    said = repo.task("t", EDIT, "--check", f"touch {home.path}/data/new", status=1).output
    assert f"loop.writable {home.path}/data" in said and repo.show("t")["rounds"] == 1
    repo.git("config", "loop.writable", str(home.path / "data"))
    repo.loop("run", "t")
    assert repo.show("t")["rounds"] == 1


@pytest.mark.parametrize(
    ("edit", "has_network"),
    [
        (EDIT, True),
        ("echo > requirements.txt", False),
        ("echo '# more' >> install.sh", False),
        ("echo >> hook.js", False),
    ],
)
def test_under_a_list_setup_has_the_whole_network_only_with_the_bases_manifests_and_scripts(home, edit, has_network):
    with serving(greet) as port:
        files = {"install.sh": f"{reaches(port)} && touch reached; true\n", ".gitignore": "reached\n", "hook.js": ""}
        files["package.json"] = '{"scripts": {"postinstall": "node hook.js"}}'
        repo = project(home, "test -e reached", files, "--setup", "sh install.sh")
        repo.task("t", edit, "--max-rounds", "1", status=0 if has_network else 1)
    assert repo.state("t") == ("verified" if has_network else "verify-failed")


@pytest.mark.parametrize("parallel", [False, True])
def test_checks_that_share_a_folder_take_turns_unless_the_policy_says_not(home, parallel):
    repo = project(home, "true")
    folder = shared_folder(repo)
    meets = f"touch {folder}/$GIT_LOOP_TASK; timeout 20 sh -c 'until test -e {folder}/a -a -e {folder}/b; do :; done'"
    alone = f"mkdir {folder}/db && sleep 0.3 && rmdir {folder}/db || touch {folder}/clash"
    repo.loop("policy", "set", "parallel_checks", str(parallel).lower())
    for name in "ab":
        repo.loop("start", name, "A goal", "--command", f"echo > {name}", "--check", meets if parallel else alone)
    repo.loop("run", "--all")
    assert not (folder / "clash").exists()


@pytest.mark.parametrize(
    ("program", "service", "use"),
    [
        ("initdb", "start_postgres shop orders", "psql orders -c 'create table made ()'"),
        ("redis-server", "start_redis", "test $(redis-cli incr made) = 1"),
    ],
)
def test_each_job_gets_a_private_empty_server(home, program, service, use):
    if not (shutil.which(program) or glob(f"/usr/lib/postgresql/*/bin/{program}")):
        pytest.skip(f"{program} is not installed")
    repo = project(home, f"{use} && test $WHERE = here")
    repo.loop("policy", "set", "services", service, "export WHERE=here")
    repo.task("t", f"{use} && {EDIT}")


def test_a_service_that_does_not_start_costs_no_round(repo):
    repo.loop("policy", "set", "services", "no-such-server")
    assert "services did not start" in repo.task(status=1).output and repo.show("fix")["rounds"] == 0


@pytest.mark.parametrize(("also_on_base", "state"), [(True, "verified"), (False, "needs-review")])
def test_a_flaky_failure_is_tried_again_and_needs_review_if_only_the_change_has_it(home, also_on_base, state):
    repo = project(home, "true")
    count = f"{shared_folder(repo)}/$(ls | wc -l)"
    check = f"echo >> {count}; test $(wc -l < {count}) != 1" + ("" if also_on_base else " || test ! -e NOTES")
    repo.task("t", EDIT, "--check", check, status=0 if also_on_base else 1)
    assert (repo.state("t"), repo.show("t")["rounds"]) == (state, 1)
    assert "flaky" in repo.loop("audit", "t").stdout


def test_a_failure_as_merged_is_tried_again_before_anyone_is_sent_back(home):
    repo = project(home, "true")
    marker = shared_folder(repo) / "failed"
    repo.task("t", EDIT, "--check", f"test ! -e other -o -e {marker} || {{ touch {marker}; false; }}")
    repo.land("other", "touch other")
    repo.loop("accept", "t", "--land")
    assert marker.exists() and "flaky" in repo.git("log", "-1")


OLD = {
    "calc.py": "A = B = 1\n",
    "test_calc.py": "from calc import B\ndef test_a(): pass\ndef test_old(): assert B == 2\ndef test_z(): assert B\n",
    ".gitignore": "__pycache__/\n.pytest_cache/\n",
}
PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q"


def test_tolerated_failures_pass_until_they_are_mended_and_no_new_one_does(home):
    repo = project(home, PYTEST, OLD)
    assert "test_calc.py::test_old" in repo.loop("policy", "tolerate").stdout
    repo.land("fine", EDIT)
    assert "1 failure tolerated: test_calc.py::test_old" in repo.git("log", "-1")
    repo.git("push", "-q")
    repo.task("breaks", "echo 'B = 0' >> calc.py", "--max-rounds", "1", status=1)
    repo.land("mends", "echo 'B = 2' >> calc.py")
    repo.task("again", "echo 'B = 1' >> calc.py", "--max-rounds", "1", status=1)
    assert repo.state("breaks") == repo.state("again") == "verify-failed"


@pytest.mark.parametrize(
    ("check", "files"),
    [
        (f"{PYTEST} && test ! -e NOTES", {}),
        (f"{PYTEST} -x", {}),
        (PYTEST, {"pytest.ini": "[pytest]\naddopts = -x\n"}),
        (PYTEST, {"test_more.py": "import missing\n"}),
        ("make test", {"Makefile": f"test:\n\t{PYTEST}\n\ttest ! -e NOTES\n"}),
    ],
)
def test_a_failure_that_could_hide_others_is_not_tolerated_even_if_it_is_signed(home, check, files):
    repo = project(home, check, OLD | files)
    repo.loop("policy", "tolerate", status=1)
    signed = repo.loop("policy", "show").stdout + '\n[tolerated]\ntest = ["test_calc.py::test_old"]\n'
    repo.loop("policy", "edit", "-", stdin=signed)
    repo.task("t", EDIT, "--max-rounds", "1", status=1)
    assert repo.state("t") == "verify-failed"


FIXTURE = (
    "import calc, pytest\n@pytest.fixture(autouse=True, scope='session')\ndef last():\n    yield\n    assert calc.B\n"
)
SUBTESTS = """import calc, unittest
class Old(unittest.TestCase):
    def test_old(self):
        for n in range(3):
            with self.subTest(n=n): self.assertTrue(n * calc.B)
"""
NODE = "const test = require('node:test')\ntest('old', () => { throw 1 })\ntest('fine', () => { require('./calc') })\n"


@pytest.mark.parametrize(
    ("check", "files", "edit"),
    [
        (PYTEST, {"test_a.py": "def test_old(): assert 0", "conftest.py": FIXTURE}, "echo 'B = 0' >> calc.py"),
        ("python -m unittest -v", {"test_a.py": SUBTESTS}, "echo 'B = 0' >> calc.py"),
        pytest.param(
            "node --test",
            {"a.test.js": NODE, "calc.js": ""},
            "echo 'setTimeout(() => { throw 2 }, 50)' > calc.js",
            marks=needs_npm,
        ),
    ],
)
def test_nothing_new_hides_inside_a_tolerated_test(home, check, files, edit):
    repo = project(home, check, {"calc.py": "B = 1\n", ".gitignore": OLD[".gitignore"], **files})
    repo.loop("policy", "tolerate", status=None)
    repo.task("t", edit, "--max-rounds", "1", status=1)
    assert repo.state("t") == "verify-failed"


@pytest.mark.parametrize("script", ["import app", "import importlib; importlib.import_module('a' + 'pp')"])
def test_a_module_that_setup_imports_is_one_of_its_scripts_and_a_refusal_there_costs_no_round(home, script):
    with serving(greet) as port:
        connect = f"import socket\nprint('port {port}')\nsocket.create_connection(('127.0.0.1', {port}))\n"
        files = {"gen.py": script, "app/__init__.py": connect, "requirements.txt": "", ".gitignore": "*.pyc"}
        repo = project(home, "true", files, "--setup", "python3 gen.py")
        repo.task("notes", EDIT)
        assert f"--add localhost:{port}" in repo.task("t", "echo >> app/__init__.py", status=1).output
        repo.loop("policy", "set", "network", "--add", f"localhost:{port}")
        repo.loop("run", "t")
    assert repo.show("t")["rounds"] == 1


def test_a_program_that_setup_installs_at_home_is_on_the_checks_path(home):
    (home.path / ".local/bin").mkdir(parents=True)
    home.env["PATH"] += f":{home.path}/.local/bin"
    repo = project(home, "greet && git config --global a.b c", None, "--setup", "cp /bin/true ~/.local/bin/greet")
    repo.task("t", EDIT)
    assert not list((home.path / ".local/bin").iterdir()) and "[a]" not in (home.path / ".gitconfig").read_text()


def test_a_check_that_misses_an_ignored_env_file_says_how_to_include_it(home):
    repo = project(home, "test ! -e .env || . ./.env; : ${PAGE_SIZE:?}", {".gitignore": ".env\n"})
    repo.write({".env": "PAGE_SIZE=10\n"})
    assert "git config --add loop.include /.env`" in repo.task("t", EDIT, status=1).output
    repo.git("config", "loop.include", "/.env")
    repo.loop("run", "t")
    assert repo.show("t")["rounds"] == 1


def test_worktrees_that_moved_along_with_the_repository_keep_their_edits(home):
    repo = home.project("code/project")
    repo.loop("init", "--check", "true")
    repo.git("config", "loop.worktrees", "../trees")
    repo.loop("start", "t", "A goal")
    repo.worktree("t").write({"NOTES": "mine"})
    repo.path = (home.path / "code").rename(home.path / "moved") / "project"
    repo.loop("verify", "t")
    assert repo.git("show", "loop/t:NOTES") == "mine" and not (home.path / "code").exists()


def test_init_tries_the_checks_and_offers_what_mends_them(home):
    with serving(greet) as port:
        connect = f"{reaches(port)} || ! echo port {port}"
        repo = home.project(files={".gitignore": ".env\n", "check.sh": f"test -e .env || exit 1\n{connect}\n"})
        repo.write({".env": "MODE=test\n"})
        with terminal(repo, "init", "--check", "sh check.sh") as screen:
            screen.answer("lacks your .env", "y")
            screen.answer(f"tried to reach localhost:{port}", "y")
            assert "test passes" in screen.finish()
        assert repo.git("status", "--porcelain") == ""
        repo.task("t", EDIT)


@pytest.mark.parametrize(("answer", "said"), [("y", "the sandbox is why"), ("n", "tasks can start")])
def test_init_runs_a_check_outside_the_sandbox_only_after_a_yes(home, answer, said):
    repo = home.project()
    with terminal(repo, "init", "--check", f"touch {home.path}/outside 2>&-") as screen:
        screen.answer("outside the sandbox", answer)
        assert said in screen.finish()
    assert (home.path / "outside").exists() == (answer == "y")


def size_of(folder):
    return sum(os.lstat(os.path.join(top, name)).st_size for top, _, names in os.walk(folder) for name in names)


def test_landed_tasks_leave_one_room_one_cache_and_no_build_output_in_the_repository(home):
    megabyte = "head -c 1000000 /dev/urandom"
    setup = f'mkdir -p node_modules "$PIP_CACHE_DIR" && {megabyte} > node_modules/a && {megabyte} > "$PIP_CACHE_DIR/a"'
    repo = project(home, "true", {".gitignore": "node_modules/\ndist/\nnotes.txt\n"}, "--check", "sleep 0.1")
    repo.loop("policy", "set", "setup", setup)
    for number in range(3):
        repo.land(
            f"t{number}", f"echo a{number} > requirements.txt; mkdir dist; {megabyte} > dist/a; echo mine > notes.txt"
        )
    assert size_of(home.path / ".local/share/git-loop") < 3_200_000 and size_of(repo.path / ".git") < 900_000
    assert repo.git("show", "refs/loop/rescue/t0:notes.txt") == "mine"
    assert "rooms and caches, 2.9 MiB" in repo.loop("uninstall").stdout
