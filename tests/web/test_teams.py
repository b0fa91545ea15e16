"""The page with what is real around it: an agent's client, a key with a passphrase, a team and a forge."""

import shutil

import pytest
from playwright.sync_api import expect

from tests.forge.conftest import gitea as gitea
from tests.support import clients
from tests.support.office import Office
from tests.support.page import comment, go, press, serving, visit
from tests.support.repo import FIX
from tests.support.scripted_model import report, shell
from tests.support.team import Team


@pytest.mark.skipif(
    not (clients.available() and shutil.which("bwrap")),
    reason="needs the real clients (make clients), network namespaces and bubblewrap",
)
def test_a_real_clients_turn_tokens_and_cost_are_shown(repo, tab):
    argv = ["git-loop", "start", "fix", "Mend it", "--agent", "claude", "--run", "--allow-external"]
    ran = clients.run("claude", repo.home.path, [shell(f"{FIX}; echo mended"), report()], argv, cwd=repo.path)
    assert ran.returncode == 0, ran.stderr
    task = repo.show("fix")
    assert task["tokens"] and task["cost"]
    with serving(repo) as server:
        visit(tab, server, "task/fix")
        expect(tab.locator(".facts")).to_contain_text(f"{task['tokens']:,} tokens, ${task['cost']:.2f}")
        tab.get_by_text("The worker's last round").click()
        expect(tab.locator(".turn .tool")).to_have_text(f"Bash {FIX}; echo mended")
        expect(tab.locator(".turn .tool + .gave")).to_have_text("mended")
        expect(tab.locator(".turn .said").last).to_contain_text("Reports done")
        go(tab, "metrics")
        expect(tab.locator(".numbers tr").last).to_contain_text(f"{task['tokens']:,}")


def test_a_wrong_passphrase_signs_nothing_and_loses_no_comment(bare_project, tab):
    repo, home = bare_project, bare_project.home.path
    repo.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "open sesame", "-Z", "aes256-ctr", "-a", 1, "-f", home / "own")
    (asker := home / "askpass").write_text(f"#!/bin/sh\ncat {home}/typed\n")
    asker.chmod(0o755)
    (home / "typed").write_text("open sesame\n")
    env = {"SSH_ASKPASS": str(asker), "SSH_ASKPASS_REQUIRE": "force"}
    repo.loop("init", "--check", "true", "--key", home / "own", env=env)
    repo.task()
    with serving(repo, env=env) as server:
        visit(tab, server, "task/fix")
        comment(tab, "fixed", "Read it")
        (home / "typed").write_text("wrong\n")
        press(tab, "a", "Control+Enter")
        expect(tab.locator("dialog[open]")).to_contain_text("ssh-keygen could not sign")
        assert repo.state("fix") == "verified"
        (home / "typed").write_text("open sesame\n")
        press(tab, "Control+Enter")
        expect(tab.locator("h1 .badge")).to_have_text("accepted")
        expect(tab.locator(".timeline li").first).to_contain_text("Finding: Read it")


def test_a_quorum_of_two_accepts_in_two_pages(tmp_path, tab):
    team = Team(tmp_path)
    team.owner.loop("policy", "set", "acceptances", "2")
    mate = team.join("mate")
    team.owner.task()
    with serving(team.owner) as server:
        visit(tab, server, "task/fix")
        press(tab, "a", "Control+Enter")
        expect(tab.locator(".work > .notice")).to_contain_text("another auditor")
        expect(tab.locator(".decide")).to_contain_text("git loop sync")
        expect(tab.locator("[data-ask=accept], [data-ask=land]")).to_have_count(0)
    team.owner.loop("sync")
    mate.loop("sync")
    with serving(mate) as server:
        visit(tab, server, "task/fix")
        press(tab, "a", "Control+Enter")
        expect(tab.locator("h1 .badge")).to_have_text("accepted")
        expect(tab.locator(".facts")).to_contain_text("owner@example.com, mate@example.com")


def test_landing_opens_a_pull_request(gitea, tmp_path, tab):
    office = Office(gitea, tmp_path)
    owner = office.owner
    owner.loop("policy", "set", "independent_auditor", "false")
    owner.loop("policy", "set", "landing", "pr")
    owner.task("fix", "echo x >> src/new")
    with serving(owner) as server:
        visit(tab, server, "task/fix")
        press(tab, "a")
        tab.get_by_label("Then open a pull request").check()
        press(tab, "Control+Enter")
        expect(tab.locator(".facts a")).to_have_attribute("href", f"{office.url.removesuffix('.git')}/pulls/1")
        assert office.request(1)["state"] == "open"
        office.merge("owner", 1)
        owner.loop("sync")
        expect(tab.locator("h1 .badge")).to_have_text("landed")
