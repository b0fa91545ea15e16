"""The user's consent to a command that comes from an agent's shell.

The user confirms with a yes at a terminal, or by allowing the plugin's question, which hands that one command a token.
This stops accidents. An agent that means to can unset a variable, or read the key.
"""

import json
import os
import re
import shlex
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from gitloop.base.errors import Refused
from gitloop.base.places import keys_folder
from gitloop.base.text import one_line

# What each client sets for the commands that it runs. The last is a convention that several share.
AGENT_VARIABLES = {
    "CLAUDECODE": "claude",
    "CODEX_THREAD_ID": "codex",
    "CODEX_SANDBOX": "codex",
    "CODEX_CI": "codex",
    "GEMINI_CLI": "gemini",
    "OPENCODE": "opencode",
    "CURSOR_AGENT": "cursor",
    "PI_CODING_AGENT": "pi",
    "AI_AGENT": "an agent",
}
TOKEN_VARIABLE = "GIT_LOOP_CONFIRMED"
HAND_OVER = 'hand your change to the user, who reviews and accepts it: git loop start NAME "GOAL" --from-here'
_TOKEN_SECONDS = 3600


def shell_agent() -> str | None:
    """Return the agent whose shell this is, if it is one's."""
    return next((agent for variable, agent in AGENT_VARIABLES.items() if os.environ.get(variable)), None)


def origin() -> Literal["terminal", "script", "agent"]:
    if shell_agent():
        return "agent"
    return "terminal" if os.isatty(0) else "script"


class Consent:
    """The user's permission for this one command to sign with the personal key."""

    def __init__(self) -> None:
        # The user said yes to this command, in an agent's shell.
        self.confirmed = False
        self._needed = shell_agent() is not None

    def assume(self) -> None:
        self._needed = False

    def is_given(self) -> bool:
        """Return True if the command may sign, without asking."""
        if self._needed and _use_token(sys.argv[1:]):
            self._confirm()
        return not self._needed

    def _confirm(self) -> None:
        self.confirmed = True
        self._needed = False

    def require(self, hint: str = "", act: str = "signs with the user's personal key") -> None:
        """Ask at the terminal if need be, and raise unless the command may sign."""
        if self.is_given():
            return
        is_hook = sys.argv[1:2] == ["hook"]
        command = "git push" if is_hook else one_line(shlex.join(["git", "loop", *sys.argv[1:]]), 300)
        if os.isatty(0):
            sys.stderr.write(f"This is an agent's shell, and this {act}: {command}\nType yes to confirm: ")
            sys.stderr.flush()
            if sys.stdin.readline().strip().lower() == "yes":
                self._confirm()
                return
        raise Refused(
            f"this {act}, which an agent's shell may not do",
            hint or f"stop here, and ask the user to run this in a terminal of their own: {command}",
        )


def issue_token(commands: Sequence[Sequence[str]]) -> str:
    """Return a token that lets each of these `git loop` commands sign once."""
    token = os.urandom(16).hex()
    folder = _tokens_folder()
    for private in (folder.parent, folder):
        private.mkdir(0o700, parents=True, exist_ok=True)
    for old in folder.iterdir():
        with suppress(FileNotFoundError):
            if _has_expired(old):
                old.unlink()
    for number, words in enumerate(commands):
        (folder / f"{token}-{number}").write_text(json.dumps(words))
    return token


def _use_token(words: Sequence[str]) -> bool:
    """Spend the token that was issued for the command with these arguments. Return False if there is none."""
    token = os.environ.get(TOKEN_VARIABLE, "")
    if not token.isalnum():
        return False
    for file in sorted(_tokens_folder().glob(f"{token}-*")):
        with suppress(OSError, ValueError):
            if not _has_expired(file) and _is_same(json.loads(file.read_text()), words):
                file.unlink()  # Of two commands that race for it, one fails here.
                return True
    return False


def _is_same(shown: Sequence[str], words: Sequence[str]) -> bool:
    """Return True if `words` is the command that the user was shown.

    The user saw the words before the shell expanded them. Any other word must be just as it was, and no word may
    grow into an option.
    """
    return re.fullmatch("\0".join(map(_pattern, shown)), "\0".join(words)) is not None


def _pattern(word: str) -> str:
    """Return a regex for the words, joined by NUL, that a shell can make of this one."""
    expansion = re.search(r"[$`*?{]|^~", word)
    if expansion is None:
        return re.escape(word)
    start = re.escape(word[: expansion.start()]) or "(?!-)"
    return start + r"(?:[^\0]|\0(?!-))*"


def _has_expired(file: Path) -> bool:
    return time.time() - file.stat().st_mtime > _TOKEN_SECONDS


def _tokens_folder() -> Path:
    return keys_folder() / "confirmed"
