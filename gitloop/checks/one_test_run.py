"""Whether a check is one run of a test runner and nothing else, so that a failing test can hide nothing behind it.

No run can show what a shell skipped after a failure. So this reads the line, and says no to all that it does not know.
"""

import posixpath
import re
from collections.abc import Callable

from gitloop.checks.manifests import table
from gitloop.parsing import shell

_RUNNER = (
    r"(\S*python[\d.]* (-m (pytest|unittest)|manage\.py test)|py\.?test|jest|vitest|mocha|ava|bun test|go test"
    r"|node (-\S+ )*--test|cargo test .*--no-fail-fast|cargo test --no-fail-fast)( .*)?"
)
# Options that end a run at a failure.
_HIDING = r"-(?!r)[a-z]*[xfb]|--?(exitfirst|maxfail|fail-?fast|bail|stepwise|sw)\b.*"
_JAVASCRIPT_SETTINGS = (
    "package.json",
    *(
        f"{name}.{kind}"
        for name in ("vite.config", "vitest.config", "jest.config", "ava.config", ".mocharc")
        for kind in ("js", "ts", "mjs", "mts", "cjs", "json", "yml", "yaml")
    ),
)
_BEFORE = r"(cd [\w./-]+ && )?"


def is_one_test_run(line: str, read: Callable[[str], bytes | None], folder: str = "") -> bool:
    """`read` gives a file of the checkout, for a package's script."""
    before = re.match(_BEFORE, line)
    assert before
    if before[1]:
        folder = posixpath.normpath(posixpath.join(folder, before[1].split()[1]))
    line = line[before.end() :]
    if re.search(r"[;|&\n`]|\$\(", line.replace("2>&1", "")):
        return False
    started = [words for words in shell.programs(line) if words[0] not in "<>"]
    if len(started) != 1:
        return False
    words = started[0][1:] if started[0][0] == "npx" else started[0]
    if any(re.fullmatch(_HIDING, word) for word in words):
        return False
    # These runners may stop at a failure without a word.
    settings = (read(posixpath.normpath(posixpath.join(folder, name))) or b"" for name in _JAVASCRIPT_SETTINGS)
    if any(re.search(rb"\b(bail|failFast)\W*:", text) for text in settings):
        return False
    if words[0] in ("npm", "pnpm", "yarn"):
        names = [word for word in words[1:] if word != "run"]
        path = posixpath.normpath(posixpath.join(folder, "package.json"))
        scripts = table(path, read(path), "scripts")
        script = scripts.get(names[0]) if names and f"post{names[0]}" not in scripts else None
        is_alone = not any(re.match(r"--?(r|w|ws|workspaces?|recursive|filter)\b", name) for name in names)
        return isinstance(script, str) and is_alone and is_one_test_run(script, lambda path: None)
    return re.fullmatch(_RUNNER, " ".join(words)) is not None
