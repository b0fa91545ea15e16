"""The worked examples of the guides: run them, and compare what they print.

A page's `console` blocks are run in order, in one new project, after `scenes/PAGE.sh` has set the scene there. A line
that begins with `$ ` is a command, and those up to the next are what it prints, errors and progress too. A line `...`
stands for any lines. Commit ids, dates and durations may differ.

`python -m tests.docs.examples PAGE...` writes the real output into the page, for each command that does not match.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.support.repo import Home

ROOT = Path(__file__).parents[2]
SCENES = Path(__file__).parent / "scenes"

_BLOCK = re.compile(r"(?ms)^```console\n(.*?)^```")
_COMMAND = re.compile(r"(?m)^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)")
_VARYING = re.compile(
    r"\b[0-9a-f]{7,64}\b|\d{4}-\d\d-\d\d(?:[ T][\d:]+Z?)?|\b\d\d:\d\d(?::\d\d)?| *\b(?:\d+(?:\.\d+)? ?m?s|now)\b"
)
# What a command says only when it is slow: a check's progress, and a wait for a lock.
_WHEN_SLOW = re.compile(r"(?m)^(?:[\w -]+: \d+[ms](?: \d+s)?(?:, [^:\n]+)?: .*|waiting for .*, which holds .*)\n")


class Example(NamedTuple):
    command: str
    shown: str
    printed: str
    # Where `shown` is in the page.
    span: tuple[int, int]

    @property
    def matches(self):
        lines = (r"(?:.*\n)*" if line.strip() == "..." else re.escape(f"{line}\n") for line in _masked(self.shown))
        return bool(re.fullmatch("".join(lines), "".join(f"{line}\n" for line in _masked(self.printed))))


def _masked(text):
    return [line.rstrip() for line in _VARYING.sub("#", text).strip("\n").splitlines()]


def pages():
    return sorted(scene.stem for scene in SCENES.glob("*.sh"))


def path_of(page):
    return ROOT / ("README.md" if page == "README" else f"docs/{page}.md")


def run(page, home):
    """Run a page's examples. A command may name an id that an earlier one printed, as the page shows it."""
    repo = home.project("shop", {"README.md": "A shop.\n", ".gitignore": "__pycache__/\n"})
    # A scene puts its stand-ins for other programs there.
    home.env["PATH"] = f"{home.path}/bin:{home.env['PATH']}"
    repo.run("sh", "-e", SCENES / f"{page}.sh")
    text = path_of(page).read_text()
    examples = []
    ids = {}
    for block in _BLOCK.finditer(text):
        for found in _COMMAND.finditer(text, *block.span(1)):
            command, shown = found.groups()
            done = subprocess.run(
                ["sh", "-c", "".join(ids.get(word, word) for word in re.split(r"(\W)", command))],
                cwd=repo.path,
                env=home.env | {"COLUMNS": "120"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=300,
            )
            printed = _WHEN_SLOW.sub("", done.stdout).replace(str(home.path), "~")
            ids |= _same_ids(shown, printed)
            examples.append(Example(command, shown, printed, found.span(2)))
    return examples


def _same_ids(shown, printed):
    """Return the real id for each that the page shows, going by the lines that match."""
    real = {_VARYING.sub("#", line): line for line in printed.splitlines()}
    pairs = ((line, real.get(_VARYING.sub("#", line), "")) for line in shown.splitlines())
    found = (zip(*(re.findall(r"\b[0-9a-f]{7,64}\b", line) for line in pair), strict=False) for pair in pairs)
    return {ours: theirs for line in found for ours, theirs in line}


def record(page):
    with tempfile.TemporaryDirectory() as folder:
        examples = run(page, Home(Path(folder).resolve() / "home"))
    text = path_of(page).read_text()
    for example in reversed(examples):
        if not example.matches:
            start, end = example.span
            text = text[:start] + "".join(f"{line.rstrip()}\n" for line in example.printed.splitlines()) + text[end:]
    path_of(page).write_text(text)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        record(name)
