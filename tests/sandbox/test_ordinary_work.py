import json
import os
import shutil
import socket
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from gitloop.sandbox import causes
from gitloop.sandbox.jobs import Confinement
from tests.sandbox.machine import SANDBOXES, Machine

mounted = pytest.mark.parametrize("confined", ["bubblewrap", "landlock"], indirect=True)


def test_tmpdir_is_private_and_removed(confined):
    line = 'cd "$TMPDIR" && mkdir -p a/b && chmod 500 a && pwd'
    first, second = (confined.output(line).strip() for _ in range(2))
    assert first != second and not os.path.exists(first)


@mounted
def test_a_hard_coded_tmp_loopback_sockets_terminals_and_semaphores_work(confined):
    script = f"""
import multiprocessing, os, socket
open("/tmp/{confined.root.name}.out", "w").close()
for family, address in (socket.AF_INET, ("127.0.0.1", 0)), (socket.AF_UNIX, os.environ["TMPDIR"] + "/s"):
    server = socket.create_server(address, family=family)
    socket.socket(family).connect(server.getsockname())
os.openpty(), multiprocessing.Lock()
"""
    confined.output((sys.executable, "-c", script))
    assert not os.path.exists(f"/tmp/{confined.root.name}.out")


@pytest.mark.parametrize("root", ["/tmp"], indirect=True)
@pytest.mark.parametrize("kind", SANDBOXES)
def test_a_script_named_under_tmp_runs_and_cannot_be_changed(root, tmp_path, kind):
    script = root / "check.sh"
    script.write_text("echo checked; ! touch $0.new 2>/dev/null")
    machine = Machine(tmp_path, kind)
    assert machine.output(f"sh {script}") == "checked\n"
    assert machine.output(f"! sh /t''mp/{root.name}/check.sh >/dev/null 2>&1") == ""


def test_what_is_listed_is_within_reach(confined):
    state = confined.write("loop/task/state/old").parent
    confined.write("home/.codex/auth.json", "login ")
    confined.env |= {"OWN_API_KEY": "key", "OTHER_API_KEY": "other"}
    said = confined.output(
        f"touch {state}/new && cat ~/.codex/auth.json && echo $OWN_API_KEY$OTHER_API_KEY",
        writable=(state,),
        readable=(confined.home / ".codex",),
        hidden=(confined.root / "loop",),
        variables=("OWN_*",),
    )
    assert said == "login key\n" and (state / "new").exists()


def test_hidden_wins_over_readable(confined):
    key = confined.write("keys/key", "s3cret")
    assert "s3cret" not in confined.output(f"! cat {key}", readable=(key.parent,), hidden=(key.parent,))


@pytest.mark.parametrize("user", ["root", "ordinary"])
@pytest.mark.parametrize("kind", SANDBOXES)
def test_a_check_uses_the_cache_and_cannot_poison_it(root, kind, user):
    machine, cache = Machine(root, kind, user), root / "cache"
    machine.output('mkdir "$UV_CACHE_DIR" && echo good > "$UV_CACHE_DIR/package"', cache=cache, fills_cache=True)
    poison = f'cd "$UV_CACHE_DIR" && cat package && echo bad > package && (echo bad > {cache}/uv/package; true) 2>&-'
    assert [machine.output(poison, cache=cache) for _ in range(2)] == ["good\n", "good\n"]
    assert (cache / "uv/package").read_text() == "good\n"


def test_a_cache_that_the_user_declared_is_used(confined):
    theirs = confined.write("home/uv/old").parent
    confined.env["UV_CACHE_DIR"] = str(theirs)
    assert confined.output("echo $UV_CACHE_DIR") != f"{theirs}\n"
    assert confined.output("echo $UV_CACHE_DIR", writable=(theirs,)) == f"{theirs}\n"


def test_setup_keeps_private_registries_without_their_credentials(confined):
    confined.write(
        "home/.npmrc", "registry=https://npm.test/\n//npm.test/:_authToken=s3cret\n//b.test/:_authToken=${B}\n"
    )
    confined.write("home/.config/pip/pip.conf", "[global]\nindex-url = https://me:s3cret@pypi.test/simple\n")
    confined.write("home/.cargo/config.toml", '[registries.own]\nindex = "https://crates.test"\ntoken = "s3cret"\n')
    confined.env["B"] = "visible"
    line = 'cat "$npm_config_userconfig" "$PIP_CONFIG_FILE" "$CARGO_HOME/config.toml"'
    said = confined.output(line, cache=confined.root / "cache", fills_cache=True)
    assert all(kept in said for kept in ("https://npm.test/", "${B}", "https://pypi.test/simple", "crates.test"))
    assert "s3cret" not in said


def test_a_link_left_in_the_cache_does_not_make_us_write_elsewhere(confined):
    confined.write("home/.cargo/config.toml", "[net]\n")
    victim = confined.write("elsewhere/config.toml", "kept")
    for line in (f'rm -r "$CARGO_HOME"; ln -s {victim.parent} "$CARGO_HOME"', "true"):
        confined.output(line, cache=confined.root / "cache", fills_cache=True)
    assert victim.read_text() == "kept"


def test_pytest_runs(confined):
    confined.write("checkouts/task/test_it.py", "def test_it(tmp_path):\n    (tmp_path / 'file').touch()\n")
    confined.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    assert "1 passed" in confined.output((sys.executable, "-m", "pytest"))


def use_tool(machine, name):
    found = shutil.which(name) or pytest.skip(f"{name} is not installed")
    machine.env["PATH"] = f"{os.path.dirname(found)}:{os.environ['PATH']}"


def test_npm_installs_offline_from_what_setup_fetched(confined):
    use_tool(confined, "npm")
    package = confined.write("package/package.json", json.dumps({"name": "dep", "version": "1.0.0"})).parent
    with tarfile.open(confined.root / "dep.tgz", "w:gz") as archive:
        archive.add(package, "package")
    confined.write("checkouts/task/package.json", "{}")
    shared = {"cache": confined.root / "cache", "readable": (confined.root / "dep.tgz",)}
    confined.output(f"npm install --offline {confined.root}/dep.tgz", fills_cache=True, **shared)
    (confined.root / "dep.tgz").unlink()
    confined.output("npm ci --offline && test -f node_modules/dep/package.json", **shared)
    assert list(confined.home.iterdir()) == []


def test_cargo_builds_offline_from_what_setup_fetched(confined):
    use_tool(confined, "cargo")
    confined.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    if subprocess.run(["cargo", "-V"], env=confined.env, capture_output=True).returncode:
        pytest.skip("cargo has no toolchain")
    dep = confined.write("dep/Cargo.toml", '[package]\nname = "dep"\nversion = "1.0.0"\n').parent
    confined.write("dep/src/lib.rs", "pub fn one() -> u8 { 1 }")
    commit = "git init -q && git add . && git -c user.name=a -c user.email=a@b.test commit -qm dep"
    subprocess.run(commit, shell=True, cwd=dep, env=confined.env, check=True)
    manifest = f'[package]\nname = "app"\nversion = "1.0.0"\n[dependencies]\ndep = {{ git = "file://{dep}" }}\n'
    confined.write("checkouts/task/Cargo.toml", manifest)
    confined.write("checkouts/task/src/lib.rs", "extern crate dep; #[test] fn one() { assert_eq!(dep::one(), 1) }")
    confined.output("cargo fetch", cache=confined.root / "cache", fills_cache=True, network=True)
    shutil.rmtree(dep)
    assert "1 passed" in confined.output("cargo test --lib", cache=confined.root / "cache")
    assert list(confined.home.iterdir()) == []


def cause(machine, command):
    job = machine.job(command)
    assert not machine.run(job).ok
    return causes.likely(machine.log.read_text(), job.confinement) or ""


def test_a_refused_write_names_its_setting(confined):
    folder = confined.write("home/tool/old").parent
    assert f"loop.writable {folder}`" in cause(confined, f"touch {folder}/new")


def test_a_refused_connection_names_its_setting(confined):
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = f"import socket; socket.create_connection({server.getsockname()})"
        assert "policy set network --add localhost:" in cause(confined, (sys.executable, "-c", script))


def test_a_withheld_variable_names_its_setting(confined, monkeypatch):
    monkeypatch.setenv("STAGING_TOKEN", "value")
    confined.env["STAGING_TOKEN"] = "value"
    assert "loop.passEnv STAGING_TOKEN" in cause(confined, ": ${STAGING_TOKEN:?}")


def test_an_honest_failure_or_a_hidden_key_gets_no_advice(tmp_path):
    limits = Confinement((), network=False, hidden=(tmp_path,))
    assert causes.likely("AssertionError: 1 != 2\nModuleNotFoundError: no module x", limits) is None
    assert causes.likely(f"cat: {tmp_path}/key: Permission denied", limits) is None
    assert causes.likely(f"no cache in {tmp_path}/key: Read-only file system", limits) is None
    assert "writable DIR" in causes.likely("/bin/sh: 1: cannot create report: Read-only file system", limits)
    assert causes.likely("touch: /x: Read-only file system", None) is None
