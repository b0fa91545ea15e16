"""Makes the pictures under docs/images from a real run, whose workers are scripts: `make pictures`."""

import io
import os
import pty
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from playwright.sync_api import expect
from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

from tests.support.page import browser, serving
from tests.support.repo import Home
from tests.support.workers import Desk, report

IMAGES = Path(__file__).parents[2] / "docs" / "images"

TOKENS = '''\
"""Session tokens."""

import hmac


def is_valid(token: dict, key: bytes, now: int) -> bool:
    expected = hmac.digest(key, token["user"].encode(), "sha256")
    return token["signature"] == expected
'''
FIXED = TOKENS.replace(
    '    return token["signature"] == expected\n',
    '    if not hmac.compare_digest(token["signature"], expected):\n        return False\n'
    '    return now < token["expires"] + LEEWAY\n',
).replace("hmac\n\n", "hmac\n\nLEEWAY = 30  # Seconds, for clocks that disagree.\n\n", 1)
TEST = """\
import unittest

from shop import tokens


class Tokens(unittest.TestCase):
    def test_a_forged_token_is_refused(self):
        self.assertFalse(tokens.is_valid({"user": "u", "signature": b""}, b"key", 0))
"""
SKIPPED = TEST.replace("    def ", '    @unittest.skip("slow")\n    def ')
# Each task's goal, and the files that its worker writes.
TASKS = {
    "add-licence": ("Add the MIT licence", {"LICENSE": "MIT\n"}),
    "describe-setup": ("Say how to run the tests", {"README.md": "Run: python3 -m unittest\n"}),
    "fix-login": ("Reject expired tokens", {"shop/tokens.py": FIXED}),
    "faster-tests": ("Make the test suite faster", {"tests/test_tokens.py": SKIPPED}),
    "drop-hmac": ("Use the new signing library", {"shop/tokens.py": TOKENS.replace("import hmac", "import signing")}),
}
_COLOURS = [(15, 18, 23), (255, 141, 141), (95, 208, 138), (232, 182, 80), (132, 169, 255), (185, 156, 255)]
THEME = TerminalTheme((23, 27, 34), (227, 231, 238), [*_COLOURS, (142, 212, 230), (227, 231, 238)])


@contextmanager
def night(home):
    """A repository as a night's work leaves it, with one task still running."""
    files = {"shop/tokens.py": TOKENS, "tests/__init__.py": "", "tests/test_tokens.py": TEST}
    repo = home.project("shop", files | {".gitignore": "__pycache__/\n"})
    repo.loop("init", "--check", "python3 -m unittest")
    desk = Desk(repo)
    for name, (goal, written) in TASKS.items():
        home.repo(f"work/{name}").write({f"files/{path}": text for path, text in written.items()})
        worker = f"cp -R ~/work/{name}/files/. .; {report('done', 'Done, and the tests pass.')}"
        repo.loop("start", name, goal, "--command", worker, "--run", status=None)
    for name in ("add-licence", "describe-setup"):
        repo.loop("accept", name, "--land")
    repo.loop("start", "rate-limits", "Limit login attempts per account", "--command", desk.gate("work"))
    repo.loop("start", "audit-log", "Log each refused login", "--command", "true")
    repo.loop("run", "rate-limits", "--detach")
    try:
        desk.reach("work")
        yield repo
    finally:
        repo.loop("stop", "rate-limits")


def in_terminal(repo, *args):
    ours, theirs = pty.openpty()
    env = repo.home.env | {"TERM": "xterm", "COLUMNS": "80"}
    with subprocess.Popen(["git", "loop", *args], cwd=repo.path, env=env, stdin=theirs, stdout=theirs, stderr=theirs):
        os.close(theirs)
        output = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                output += chunk
    os.close(ours)
    return f"\x1b[2m$\x1b[0m git loop {' '.join(args)}\n{output.decode().replace(chr(13), '')}"


def terminal_page(text):
    console = Console(record=True, width=80, file=io.StringIO())
    console.print(Text.from_ansi(text.rstrip()), soft_wrap=True)
    style = "font: 14px/1.45 'JetBrains Mono', monospace; font-variant-ligatures: none; width: 80ch; margin: 0"
    style += "; padding: 20px 24px; white-space: pre-wrap; background: {background}; color: {foreground}"
    return console.export_html(theme=THEME, inline_styles=True, code_format=f'<pre style="{style}">{{code}}</pre>')


def main():
    IMAGES.mkdir(exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as folder,
        night(Home(folder)) as repo,
        serving(repo) as server,
        browser(viewport={"width": 1120, "height": 720}, device_scale_factor=1.5) as tab,
    ):

        def take(name, of=tab):
            assert folder not in tab.inner_text("body"), f"{name} would show a path of this machine"
            of.screenshot(path=IMAGES / f"{name}.png")

        tab.goto(server.link)
        expect(tab.locator("#running")).to_be_visible()
        take("board")
        tab.emulate_media(color_scheme="dark")
        tab.set_viewport_size({"width": 1120, "height": 1110})
        tab.get_by_text("fix-login").click()
        tab.locator(".add", has_text="now <").locator("i").last.click()
        tab.keyboard.type("A token with no expiry raises KeyError. Refuse it instead.")
        tab.keyboard.press("Escape")
        tab.mouse.move(0, 0)
        tab.evaluate("scrollTo(0, 0)")
        take("review")
        tab.goto("about:blank")
        tab.set_content(terminal_page(in_terminal(repo, "status")))
        take("terminal", tab.locator("pre"))


if __name__ == "__main__":
    main()
