"""Several people, each with their own machine and keys, around one remote."""

import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.repo import Home


class Team:
    def __init__(self, folder, check="true"):
        self.folder = folder
        self.owner = Home(folder / "owner", "owner").project()
        self.server = self.owner.origin
        self.url = self.server.path
        self.root = self.owner.json("init", "--check", check)["root"]
        self.owner.loop("sync")

    def clone(self, person):
        """With no key, and no git loop set-up."""
        return Home(self.folder / person, person).clone(self.url)

    def join(self, person, *, personal=("auditor",), machine=("supervisor", "verifier")):
        repo = self.clone(person)
        repo.loop("init", "--trust", self.root)
        keys = repo.json("key", "show")
        for which, roles in (("personal", personal), ("machine", machine)):
            if roles:
                self.owner.loop("key", "add", keys[which], *(f"--role={role}" for role in roles))
        self.owner.loop("sync")
        repo.loop("sync")
        return repo


def squash_as_a_forge(forge, commit, base):
    """The change from `base` to `commit`, under a new message, on top of whatever main now has."""
    forge.git("pull", "-q")
    forge.git("fetch", "-q", "origin", "+refs/*:refs/all/*")
    forge.run("git", "apply", "--3way", stdin=forge.run("git", "diff", base, commit).stdout)
    forge.git("commit", "-qm", "Merge pull request #1")
    forge.git("push", "-q")
    return forge.rev()


@contextmanager
def served(bare):
    """A bare repository behind `git http-backend` on loopback. Yields its URL."""

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *args):
            pass

        def do_GET(self):
            path, _, query = self.path.partition("?")
            env = bare.home.env | {
                "GIT_PROJECT_ROOT": str(bare.path.parent),
                "GIT_HTTP_EXPORT_ALL": "1",
                "REMOTE_USER": "someone",
                "REQUEST_METHOD": self.command,
                "PATH_INFO": path,
                "QUERY_STRING": query,
                "CONTENT_TYPE": self.headers.get("Content-Type", ""),
                "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
                "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            }
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = subprocess.run(["git", "http-backend"], env=env, input=body, capture_output=True).stdout
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" + reply)

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/{bare.path.name}"
        finally:
            server.shutdown()


URL = "https://forge.example/project/pull/7"


def request(**fields):
    """A pull request as `gh` gives it."""
    about = {"url": URL, "number": 7, "title": "Fix", "state": "OPEN", "author": {"login": "visitor"}, "isDraft": False}
    branches = {"headRefName": "loop/fix", "headRefOid": "1" * 40, "baseRefName": "main", "isCrossRepository": False}
    return about | branches | {"mergeable": "MERGEABLE", "statusCheckRollup": []} | fields


_GH = """
import json, sys
from pathlib import Path

state, args = Path(sys.argv[0]).with_name("gh.json"), sys.argv[1:]
forge = json.loads(state.read_text())
forge["calls"].append({"args": args, "stdin": sys.stdin.read()})
command, _, query = " ".join(args[:2]).partition("?")
is_past_the_end = query and not query.startswith("page=1&")
answer = "[]" if is_past_the_end or (query and command not in forge["answers"]) else forge["answers"][command]
forge["answers"] |= forge["after"].get(command, {})
state.write_text(json.dumps(forge))
if "--json" in args and not isinstance(answer, str):
    wanted = args[args.index("--json") + 1].split(",")
    pick = lambda item: {field: item[field] for field in wanted}
    answer = json.dumps([*map(pick, answer)] if isinstance(answer, list) else pick(answer))
print(answer if isinstance(answer, str) else json.dumps(answer))
"""


class Gh:
    """A stand-in for `gh` on one person's PATH, which gives set answers and notes each call."""

    def __init__(self, repo):
        self.folder = repo.home.path / "bin"
        if self.folder.exists():
            return
        self.folder.mkdir()
        (self.folder / "gh").write_text(f"#!{sys.executable}{_GH}")
        (self.folder / "gh").chmod(0o755)
        (self.folder / "gh.json").write_text('{"calls": [], "answers": {"api user": {"login": "me"}}, "after": {}}')
        repo.home.env["PATH"] = f"{self.folder}{os.pathsep}{repo.home.env['PATH']}"

    def _state(self):
        return json.loads((self.folder / "gh.json").read_text())

    def answer(self, command, value, after=None):
        """From now on, or once the command `after` has been given. Text is printed as it is."""
        state = self._state()
        (state["after"].setdefault(after, {}) if after else state["answers"])[command] = value
        (self.folder / "gh.json").write_text(json.dumps(state))

    def calls(self, command):
        return [call for call in self._state()["calls"] if " ".join(call["args"][:2]) == command]
