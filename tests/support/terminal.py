"""`git loop` on a terminal of its own, 80 columns by 24 rows."""

import os
import pty
import re
import select
import subprocess
import termios
from contextlib import contextmanager, suppress

from tests.support.repo import BIN, eventually


class Terminal:
    def __init__(self, descriptor, process):
        self.descriptor, self.process, self.raw, self.read_up_to = descriptor, process, b"", 0

    def _read(self):
        with suppress(OSError):  # Every writer has closed it.
            while select.select([self.descriptor], [], [], 0)[0]:
                self.raw += os.read(self.descriptor, 65536)
        return self.raw

    def expect(self, text):
        """Wait until it shows `text`, after whatever was last expected."""
        self.read_up_to = eventually(lambda: self._read().find(text.encode(), self.read_up_to) + 1)

    def answer(self, question, line):
        self.expect(question)
        os.write(self.descriptor, f"{line}\n".encode())

    def finish(self, status=0):
        """All that it showed, less our own colours."""
        eventually(lambda: self._read() is not None and self.process.poll() is not None)
        text = re.sub(r"\x1b\[(0|1|2|31|32|33|36)m", "", self._read().decode()).replace("\r\n", "\n")
        assert self.process.returncode == status, text
        return text


@contextmanager
def terminal(repo, *args):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    env = repo.home.env | {"TERM": "xterm", "PAGER": "cat", "PYTHONUTF8": "1"}
    process = subprocess.Popen(
        [BIN / "git-loop", *args], cwd=repo.path, env=env, stdin=theirs, stdout=theirs, stderr=theirs
    )
    try:
        yield Terminal(ours, process)
    finally:
        process.kill()
        process.wait()
        os.close(theirs)
        os.close(ours)
