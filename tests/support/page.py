"""`git loop ui` as a test meets it: over HTTP, or in a real browser."""

import http.client
import json
import os
import shutil
import signal
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import urlsplit

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
_QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")


class Answer(NamedTuple):
    status: int
    text: str
    headers: http.client.HTTPMessage


class Server:
    def __init__(self, link):
        self.link, self.host, self.secret = link, urlsplit(link).netloc, ""
        self.origin, self.ticket = f"http://{self.host}", link.partition("#key=")[2]

    def ask(self, method, path, body=None, **headers):
        """As the page would, but for `headers`. One that is None is left out."""
        usual = {"Authorization": f"Bearer {self.secret}", "Origin": self.origin if method == "POST" else None}
        connection = http.client.HTTPConnection(self.host, timeout=120)
        connection.request(method, path, body, {name: value for name, value in (usual | headers).items() if value})
        with connection.getresponse() as response:
            answer = Answer(response.status, response.read().decode(), response.headers)
        connection.close()
        return answer

    def enter(self, ticket=None):
        answer = self.ask("POST", "/enter", Authorization=f"Bearer {ticket or self.ticket}")
        self.secret = json.loads(answer.text).get("secret", self.secret)
        return answer

    def view(self, path):
        answer = self.ask("GET", f"/view{path}")
        assert answer.status == 200, answer.text
        return answer.text

    def do(self, verb, name, **form):
        return self.ask("POST", f"/do/{verb}/{name}", json.dumps(form))


@contextmanager
def serving(repo, *options, env=None):
    process = repo.spawn("ui", *options, env=env)
    try:
        server = Server(next(line for line in process.stdout if line.startswith("http://")).strip())
        server.pid = process.pid
        yield server
    finally:
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=60)[0]
    assert process.returncode == 0 and "Traceback" not in said, said


@contextmanager
def browser(**settings):
    """A tab in a new profile. Afterwards: no script failed, no policy was broken, and nothing else was asked for."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=int(os.environ.get("PW_T", 60_000)))
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=CHROMIUM,
            args=[f"--disable-{each}" for each in _QUIET],
            ignore_default_args=["--disable-back-forward-cache"],  # As in a user's own browser.
        )
        context, faults, asked = chromium.new_context(**settings), [], []
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        context.on("request", lambda request: asked.append(request.url))
        yield context.new_page()
        chromium.close()
    assert not faults
    assert [url for url in asked if not url.startswith(("http://127.0.0.1:", "file://"))] == []


def press(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)


def visit(tab, server, address):
    """Load the page anew at `address`, such as "task/fix", with a ticket of its own."""
    if not server.secret:
        server.enter()
    tab.goto("about:blank")
    tab.goto(f"{server.origin}/#key={server.ask('GET', '/').headers['Spare-Ticket']}")
    tab.wait_for_selector("main > *")
    go(tab, address)


def go(tab, address):
    """Follow a link within the page, and wait for its view."""
    tab.evaluate(
        """(address) => {
            if (location.hash === address) return;
            document.querySelector("main > *").id = "left";
            location.hash = address;
        }""",
        f"#/{address}",
    )
    tab.wait_for_selector("main > :not(#left)")


def comment(tab, code, text):
    """Comment on the line of the change that reads `code`."""
    tab.locator(f".lines p:has(code:text-is('{code}')) i:visible").last.click()
    tab.keyboard.type(text)
    press(tab, "Escape")


def by_hand(repo, name, files, *options, status=0):
    """Write these files in a task, which is begun if need be, and verify them. Return the checkpoint."""
    if not repo.git("for-each-ref", f"refs/loop/tasks/{name}"):
        repo.loop("start", name, f"Goal of {name}", *options)
    worktree = repo.worktree(name)
    worktree.write({path: content for path, content in files.items() if content is not None})
    for path in (path for path, content in files.items() if content is None):
        (worktree.path / path).unlink()
    return repo.json("verify", name, status=status)["commit"]


def approved_feature(repo, name, title, tasks):
    """`tasks` gives each id its title and what it depends on. A task is done once src/ID.txt exists."""
    nodes = [{"id": each, "task": f"{each}.yaml", "depends_on": after} for each, (_, after) in tasks.items()]
    criterion = {
        "id": "AC1",
        "title": title,
        "priority": "must",
        "given": "a cart",
        "when": "paying",
        "then": "it works",
    }
    packet = {"acceptance": {"title": title, "acceptance": [criterion]}, "tasks/task-graph": {"nodes": nodes}}
    for each, (its_title, _) in tasks.items():
        check = {"id": "test", "command": f"test -f src/{each}.txt", "required": True, "timeout_ms": 60000}
        packet[f"tasks/{each}"] = {
            "id": each,
            "title": its_title,
            "description": "Do it.",
            "priority": "P1",
            "acceptance_refs": ["AC1"],
            "constraints": {"allowed_paths": [f"src/{each}.txt"], "forbidden_paths": []},
            "verify": {"commands": [check]},
        }
    repo.write({f"features/{name}/{path}.yaml": json.dumps(fields) for path, fields in packet.items()})
    repo.loop("feature", "approve", name)
