"""The page in a stock Firefox. Playwright drives only its own build, so this speaks Firefox's Marionette protocol."""

import json
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.page import serving
from tests.support.repo import eventually

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")


@contextmanager
def firefox(home):
    """Yield a function that runs one WebDriver command."""
    profile = home.path / "firefox"
    profile.mkdir()
    (profile / "user.js").write_text('user_pref("marionette.port", 0);\n')
    argv = [FIREFOX, "--headless", "--marionette", "--profile", profile]
    process = subprocess.Popen(argv, env=home.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        port_file = profile / "MarionetteActivePort"
        port = int(eventually(lambda: port_file.exists() and port_file.read_text()))
        with socket.create_connection(("127.0.0.1", port), 120) as connection, connection.makefile("rb") as stream:

            def receive():
                return json.loads(stream.read(int(b"".join(iter(lambda: stream.read(1) or b":", b":")))))

            def command(name, /, **parameters):
                message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
                connection.sendall(b"%d:%s" % (len(message), message))
                _, _, error, result = receive()
                assert not error, error
                return result.get("value")

            receive()
            command("NewSession", timeouts={"implicit": 60_000})
            yield command
    finally:
        process.terminate()
        process.wait()


@pytest.mark.skipif(not FIREFOX, reason="needs firefox on PATH")
def test_a_change_is_read_commented_on_and_landed(repo):
    repo.task()
    with serving(repo) as server, firefox(repo.home) as command:

        def find(selector):
            return next(iter(command("FindElement", using="css selector", value=selector).values()))

        def press(keys):
            strokes = [{"type": stroke, "value": key} for key in keys for stroke in ("keyDown", "keyUp")]
            command("PerformActions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

        command("Navigate", url=server.link)
        command("ElementClick", id=find(".row"))
        assert command("GetElementText", id=find(".add code")) == "fixed"
        press("s")
        find(".split")
        press("njc")
        find(".comment textarea:focus")
        press("Good")
        command("Refresh")
        assert command("GetElementProperty", id=find(".split .add + .comment textarea"), name="value") == "Good"
        press("a")
        command("ElementClick", id=find("[name=then][value=land]"))
        command("ElementClick", id=find("dialog[open] .primary"))
        assert command("GetElementText", id=find("h1 .badge.done")) == "landed"
    assert "Finding: Good" in repo.git("log", "-p", "refs/loop/tasks/fix")
