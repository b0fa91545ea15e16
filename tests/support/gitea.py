"""A real Gitea on loopback, offline, with its data in a throw-away folder."""

import json
import os
import shutil
import socket
import subprocess
from base64 import b64encode
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib import request as http
from urllib.error import HTTPError

from tests.support.repo import eventually

PROGRAM = shutil.which("gitea", path=f"{Path(__file__).parents[2]}/.tools/gitea/bin{os.pathsep}{os.environ['PATH']}")
PASSWORD = "made-up-password-1"

_SETTINGS = """
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[repository]
ROOT = {folder}/repositories
[repository.pull-request]
DELAY_CHECK_FOR_INACTIVE_DAYS = -1
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$8
[service]
NO_REPLY_ADDRESS = noreply.example.com
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Warn
"""


class Gitea:
    def __init__(self, folder, port):
        self.folder, self.url = folder, f"http://127.0.0.1:{port}"
        self.tokens = {}

    def api(self, account, method, path, body=None, ok=(200, 201, 202, 204)):
        login = b64encode(f"{account}:{PASSWORD}".encode()).decode()
        headers = {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        try:
            answer = http.urlopen(http.Request(f"{self.url}/api/v1/{path}", data, headers, method=method), timeout=120)
        except HTTPError as error:
            answer = error
        with answer:
            text = answer.read().decode()
        assert answer.status in ok, f"{method} {path}: {answer.status} {text}"
        return json.loads(text) if text and answer.status < 300 else answer.status

    def admin(self, *args):
        env = {"HOME": str(self.folder), "PATH": os.environ["PATH"], "USER": "git", "GITEA_WORK_DIR": str(self.folder)}
        command = [PROGRAM, "--config", self.folder / "app.ini", "admin", *args]
        subprocess.run(command, env=env, cwd=self.folder, check=True, capture_output=True)

    def account(self, name):
        """Make an account unless it exists, and return its access token."""
        if name not in self.tokens:
            about = {"username": name, "email": f"{name}@example.com", "password": PASSWORD}
            self.api("root", "POST", "admin/users", about | {"must_change_password": False})
            self.tokens[name] = self.api(name, "POST", f"users/{name}/tokens", {"name": "t", "scopes": ["all"]})["sha1"]
        return self.tokens[name]

    def log_in(self, home, name):
        """Give a person's git their token, as its own credential store keeps it."""
        (home.path / ".git-credentials").write_text(self.url.replace("//", f"//{name}:{self.account(name)}@") + "\n")
        with (home.path / ".gitconfig").open("a") as config:
            config.write("[credential]\nhelper = store\n[loop]\nforge = gitea\n")


@contextmanager
def serving(folder):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    settings = folder / "app.ini"
    settings.write_text(_SETTINGS.format(folder=folder, port=port))
    env = {"HOME": str(folder), "PATH": os.environ["PATH"], "USER": "git", "GITEA_WORK_DIR": str(folder)}
    command = [PROGRAM, "--config", settings]
    admin = ["--username", "root", "--password", PASSWORD, "--email", "root@example.com", "--admin"]
    with (folder / "log.txt").open("w") as log:
        how = {"env": env, "cwd": folder, "stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        subprocess.run([*command, "migrate"], check=True, **how)
        subprocess.run([*command, "admin", "user", "create", *admin, "--must-change-password=false"], check=True, **how)
        with subprocess.Popen([*command, "web"], **how) as server:
            gitea = Gitea(folder, port)

            def answers():
                assert server.poll() is None, (folder / "log.txt").read_text()
                with suppress(OSError):
                    return gitea.api("root", "GET", "version")

            try:
                eventually(answers, 180)
                yield gitea
            finally:
                server.kill()
