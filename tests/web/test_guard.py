"""The page can sign, so only the user's own browser may reach it."""

import json
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import psutil

from gitloop.web.guard import Launch
from tests.support.page import Server, serving
from tests.support.repo import BIN, eventually


def decisions(repo, name):
    commits = repo.git("rev-list", "--reverse", f"refs/loop/tasks/{name}").split()
    records = [json.loads(repo.git("show", f"{commit}:record.json")) for commit in commits]
    return [record["event"] for record in records if record["kind"] == "decided"]


def test_a_request_without_the_secret_or_from_another_origin_is_refused(repo):
    repo.task()
    commit = repo.show("fix")["commit"]
    form = json.dumps({"commit": commit})
    with serving(repo, env={"CLAUDECODE": "1"}) as server:
        server.enter()
        assert "personal key" in server.do("accept", "fix", commit=commit).text
    with serving(repo) as server:
        listening = [each.laddr.ip for each in psutil.Process(server.pid).net_connections() if each.status == "LISTEN"]
        assert listening == ["127.0.0.1"]
        shell = server.ask("GET", "/", Authorization=None)
        assert "default-src 'none'; script-src 'self'" in shell.headers["Content-Security-Policy"]
        assert "frame-ancestors 'none'" in shell.headers["Content-Security-Policy"]
        assert "Spare-Ticket" not in shell.headers

        assert server.enter("a-guess").status == 401
        entered = server.enter()
        assert entered.status == 200 and "Set-Cookie" not in entered.headers
        assert server.enter().status == 401, "a link works once"

        other_port = "http://127.0.0.1:1"
        for method, path, body in (("GET", "/view/", None), ("POST", "/do/accept/fix", form)):
            for headers, status in (
                ({"Authorization": None}, 401),
                ({"Authorization": "Bearer "}, 401),
                ({"Authorization": "Bearer caf\xe9"}, 401),
                ({"Authorization": f"Bearer {server.ticket}"}, 401),
                ({"Origin": other_port}, 403),
                ({"Origin": "null"}, 403),
                ({"Host": server.host.replace("127.0.0.1", "rebound.example")}, 403),
            ):
                answer = server.ask(method, path, body, **headers)
                assert (answer.status, "Goal of" in answer.text, answer.headers["Spare-Ticket"]) == (
                    status,
                    False,
                    None,
                )
        assert server.ask("POST", "/do/accept/fix", form, Origin=None).status == 403
        assert server.ask("OPTIONS", "/do/accept/fix", Origin=other_port, Authorization=None).status == 403
        assert server.ask("GET", "/do/accept/fix").status == 404
        assert server.ask("POST", "/do/accept/fix", **{"Content-Length": "2000000"}).status == 413

        for body in ("", "{}", '{"commit": ""}', json.dumps({"commit": commit[:7]})):
            assert server.ask("POST", "/do/accept/fix", body).status == 400, "a decision names a whole commit"
        assert "the reason is empty" in server.do("rework", "fix", commit=commit).text
        assert "checkpoint is now" in server.do("rework", "fix", commit="0" * 40, reason="No").text
        assert "only accepted work lands" in server.do("land", "fix", commit=commit).text
        for path in ("/task/nothing", "/task/fix/evidence?path=../../config", "/metrics?month=soon"):
            assert server.ask("GET", f"/view{path}").status == 400
        assert decisions(repo, "fix") == []

        # Looking at a task in the page is not the audit that `git loop accept` goes by.
        repo.loop("audit", "fix")
        repo.worktree("fix").write({"src/app.txt": "fixed again\n"})
        newer = repo.json("verify", "fix")["commit"]
        assert "fixed again" in server.view("/task/fix")
        assert "you audited" in repo.loop("accept", "fix", status=1).stderr

        assert server.do("accept", "fix", commit=newer).status == 200
        assert [(each["commit"], each["via"]) for each in decisions(repo, "fix")] == [(newer, "script")]
        assert "cannot listen" in repo.run("git-loop", "ui", "--port", urlsplit(server.origin).port, status=1).stderr


def test_a_worker_with_the_network_can_reach_the_port_but_cannot_read_the_link(repo):
    told, opener = repo.home.path / "told", repo.home.path / "browser"
    opener.write_text(f'#!/bin/sh\necho "$@" > {told}.new && mv {told}.new {told}\n')
    opener.chmod(0o755)
    with serving(repo, env={"BROWSER": str(opener)}) as server:
        eventually(told.exists)
        address = told.read_text().strip()
        assert address.startswith("file://") and "key=" not in address
        file = Path(unquote(urlsplit(address).path))
        ask = f"import http.client as h; c = h.HTTPConnection('{server.host}'); c.request('GET', '/view/')"
        worker = (
            f'{{ cat {file}; {sys.executable} -c "{ask}; print(c.getresponse().status)"; echo fixed; }} > src/app.txt'
        )
        repo.task("look", worker, "--network")
        assert repo.git("show", "loop/look:src/app.txt") == "401\nfixed"
        assert Server(re.search(r'url=([^"]+)', file.read_text())[1]).enter().status == 200
    assert not file.exists()

    with (repo.home.path / "ui.log").open("w+") as log:
        done = subprocess.run(
            [BIN / "git-loop", "ui"], cwd=repo.path, env=repo.home.env, stdout=log, stderr=log, timeout=60
        )
        log.seek(0)
        assert done.returncode == 2 and "where a worker could read it" in log.read()


def test_a_ticket_runs_out():
    now = [0]
    launch = Launch(1, clock=lambda: now[0])
    early, late, on_screen = launch.ticket(20), launch.ticket(20), launch.ticket()
    now[0] = 19
    assert launch.redeem(early)
    now[0] = 20
    assert not launch.redeem(late)
    assert launch.redeem(on_screen)
