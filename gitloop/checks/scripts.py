"""Follow a check's command to the scripts that it runs. When in doubt, a file counts as run."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from posixpath import basename, dirname, join, normpath

from gitloop.checks import embedded_shell
from gitloop.checks.manifests import table
from gitloop.parsing import shell
from gitloop.parsing.wrappers import LAUNCHERS

_READERS = ("grep", "test", "[", "[[", "cat", "diff", "cmp", "echo", "pytest", "ruff", "mypy", "shellcheck")
_MOST_FOLDERS = 16
_SHELLS = (*shell.SHELLS, "source", ".")
_INTERPRETERS = r"python[\d.]*|pypy3?|coverage|node|tsx|ts-node|deno|bun|ruby|perl|php|pwsh|Rscript|lua|\$\w+|\$\{\w+\}"
_OPTIONS_WITH_VALUE = r"-[a-z]*o|-[WX]|--(require|import|loader)|-r"
# Idioms for the script's own folder or the repository's root. Both are searched anyway.
_HERE = r"""(?:\$\(|`)\s*(?:dirname\b[^()`]*|pwd|git rev-parse --show-toplevel)[)`]"""
_VARIABLE = r"\$\{(\w+)(?::?[-=]([^{}]*))?\}|\$(\w+)"
# What stands before a command in tox.ini or a YAML file.
_AROUND_COMMANDS = r"(?m)^\s*(commands\w*\s*=|(- )?(entry|run):|- )|\{\w*(dir|root)\}/"
_RULE_FILES = {"make": ("GNUmakefile", "makefile", "Makefile"), "just": ("justfile", "Justfile", ".justfile")}
_TOOL_FILES = {
    "nox": ("noxfile.py",),
    "tox": ("tox.ini", "tox.toml"),
    "rake": ("Rakefile",),
    "task": ("Taskfile.yml",),
    **dict.fromkeys(("pre-commit", "pre_commit", "prek"), (".pre-commit-config.yaml", "prek.toml")),
    "lefthook": ("lefthook.yml", "lefthook.yaml", ".lefthook.yml", "*lefthook*.*", ".lefthook/*"),
    "lint-staged": (".lintstagedrc", ".lintstagedrc.json", "*.lintstagedrc*", "*lint-staged.config.*"),
}


def scripts_run(
    commands: Sequence[str],
    read: Callable[[str], bytes | None],
    candidates: Collection[str],
    is_test_file: Callable[[str], bool],
) -> dict[str, object]:
    """Map each file that `commands` run to the part of it that they run. A wildcard is tried against `candidates`."""
    trace = _Trace(read, candidates, is_test_file)
    for command in commands:
        trace.script(command, ("",))
    return trace.found


class _Trace:
    """A search from commands to the files that they run.

    `folders` is everywhere that a command might run: we do not work out which `cd` took effect.
    """

    def __init__(
        self, read: Callable[[str], bytes | None], candidates: Collection[str], is_test_file: Callable[[str], bool]
    ) -> None:
        self.read, self.candidates, self.is_test_file = read, candidates, is_test_file
        self.found: dict[str, object] = {}
        self.queue: list[tuple[str, tuple[str, ...]]] = []
        self.seen: set[tuple[str, frozenset[str]]] = set()

    def script(self, text: str, folders: tuple[str, ...]) -> None:
        """Follow a script. Scripts wait in a queue and are read once, since they may call each other in a circle."""
        folders = tuple(dict.fromkeys(folders))[:_MOST_FOLDERS]
        if (text, frozenset(folders)) in self.seen:
            return
        self.seen.add((text, frozenset(folders)))
        self.queue.append((text, folders))
        if len(self.queue) == 1:
            for waiting, where in self.queue:
                for pieces in _readings(waiting):
                    self._follow(pieces, where)
            self.queue.clear()

    def _follow(self, pieces: list[str], folders: tuple[str, ...]) -> None:
        variables: dict[str, str] = {}
        for words in _commands(pieces):
            words = [_expand(word, variables) for word in words]
            while words and (words[0] in ("export", "local", "readonly") or re.match(r"\w+=", words[0])):
                name, _, value = words.pop(0).partition("=")
                # A bare `$` is what is left of a substitution, whose value we cannot know.
                variables[name] = "" if value.startswith("$(") or value == "$" else value
            if len(words) > 3 and words[0] == "for":
                variables[words[1]] = " ".join(words[3:])
            elif words:
                if basename(words[0]) in LAUNCHERS:
                    self._wrapped(words, folders)
                elif " " in words[0]:
                    self.script(" ".join(words), folders)
                self._command(words[0], words[1:], folders)
            if len(words) > 1 and words[-2] in ("cd", "pushd"):
                folders = tuple(dict.fromkeys((*folders, *_places(words[-1], folders))))[:_MOST_FOLDERS]

    def _wrapped(self, words: list[str], folders: tuple[str, ...]) -> None:
        """Follow a command from each word after a wrapper, since we do not know the wrapper's own options."""
        for start, word in enumerate(words[1:], 1):
            if word in _READERS:
                break
            if " " in word:
                self.script(word, folders)
            elif words[start - 1] == "run" and word.endswith(".py"):
                self._file(word, folders)
            else:
                self._command(word, words[start + 1 :], folders)

    def _command(self, program: str, arguments: list[str], folders: tuple[str, ...]) -> None:
        name = basename(program)
        if "/" in program:
            self._file(program, folders, only_executable=True)
        if name in _SHELLS or re.fullmatch(_INTERPRETERS, name):
            self._interpreter(name, arguments, folders)
        if name in ("npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all") or "--run" in arguments:
            self._package(arguments, folders)
        elif name.startswith("npm:"):
            self._package([name[4:]], folders)
        elif name in ("make", "gmake", "just"):
            self._rules(name.removeprefix("g"), arguments, folders)
        for file in _TOOL_FILES.get(name, ()):
            self._file(file, folders)
        if name == "lint-staged":
            self._part("package.json", table("package.json", self.read("package.json"), "lint-staged"))
        if name == "tox":
            self._part("pyproject.toml", table("pyproject.toml", self.read("pyproject.toml"), "tool", "tox"))
            sections = table("setup.cfg", self.read("setup.cfg"))
            self._part(
                "setup.cfg", {key: value for key, value in sections.items() if key.startswith(("tox", "testenv"))}
            )

    def _interpreter(self, name: str, arguments: list[str], folders: tuple[str, ...]) -> None:
        is_shell = name in _SHELLS
        for index, (before, word) in enumerate(zip(["", *arguments], arguments, strict=False)):
            if is_shell and re.fullmatch(r"-[a-z]*c", before):
                return self.script(word, folders)
            if before == "-m":
                for ending in (".py", "/__main__.py"):
                    self._file(word.replace(".", "/") + ending, folders)
                return self._command(word, arguments[index + 1 :], folders)
            # These run tests or inline code, or only check a file's syntax.
            if word in (("-n",) if is_shell else ("--test", "test", "-c", "-e", "--check")):
                break
            if not word.startswith("-") and word != "<" and not (word == "run" and name in ("coverage", "deno", "bun")):
                self._file(word, folders)
                if name == "node":
                    self._file(f"{word}.js", folders)
                if not re.fullmatch(_OPTIONS_WITH_VALUE, before):
                    break
        return None

    def _file(self, word: str, folders: tuple[str, ...], only_executable: bool = False) -> None:
        # A loop's variable holds several words.
        for place in (place for part in {word, *word.split()} for place in _places(part, folders)):
            paths = [path for path in self.candidates if fnmatchcase(path, place)] if "*" in place else [place]
            for path in paths:
                if not path or self.is_test_file(path) or (content := self.read(path)) is None:
                    continue
                text = content.decode(errors="replace")
                is_source = re.search(r"\.(py|[cm]?[jt]s|rb)$", path) or re.match(r"#!.*(python|node)", text)
                if only_executable and re.search(r"\.(?!(ba)?sh$)\w+$", path) and not text.startswith("#!"):
                    continue
                if path in self.found:
                    continue
                self.found[path] = content
                beside = (*folders, dirname(path))
                if is_source or path.endswith((".toml", ".json", ".lintstagedrc")):
                    for line in embedded_shell.quoted_commands(text):
                        self.script(line, beside)
                    # At the root, what a script imports is the code under test.
                    if folder := dirname(path):
                        for module in embedded_shell.local_imports(text):
                            self._file(module, (folder,))
                elif "\0" not in text:
                    self.script(re.sub(_AROUND_COMMANDS, "", text), beside)

    def _note(self, path: str, part: dict[str, object]) -> None:
        if isinstance(reached := self.found.setdefault(path, {}), dict):
            reached.update(part)

    def _part(self, path: str, part: dict[str, object]) -> None:
        if part:
            self._note(path, part)
            for line in embedded_shell.quoted_commands(repr(part).replace("\\n", ";")):
                self.script(line, ("",))

    def _package(self, arguments: list[str], folders: tuple[str, ...]) -> None:
        if arguments[:1] in (["exec"], ["dlx"]):
            return self.script(" ".join(["env", *arguments[1:]]), folders)
        for folder in _values(arguments, "--prefix|--cwd|--dir|-C|-w|--workspace"):
            folders = (*folders, *_places(folder, folders))
        paths = _places("package.json", folders)
        if {"-r", "--recursive", "-ws", "--workspaces", "workspaces", "workspace", "--filter"} & {*arguments}:
            paths += [path for path in self.candidates if basename(path) == "package.json"]
        wanted = [{"t": "test", "tst": "test"}.get(word, word) for word in arguments]
        for path in paths:
            for name, line in table(path, self.read(path), "scripts").items():
                if any(fnmatchcase(name, hook + word) for word in wanted for hook in ("", "pre", "post")):
                    self._note(path, {name: line})
                    self.script(str(line), (dirname(path),))
        return None

    def _rules(self, tool: str, arguments: list[str], folders: tuple[str, ...]) -> None:
        named = _values(arguments, "-f|--file|--makefile|--justfile")
        moved = _values(arguments, "-C|--directory")
        for folder in moved:
            folders = tuple(_places(folder, folders))
        targets = [word for word in arguments if not re.match(r"-|\w+=|\d+$|<", word) and word not in named + moved]
        for folder in folders:
            files = list(named or _RULE_FILES[tool])
            text = ""
            for file in files:
                for path in _places(file, (folder,)):
                    if (content := self.read(path)) is not None:
                        self.found[path] = content
                        text += content.decode(errors="replace") + "\n"
                included = " ".join(re.findall(r"(?m)^(?:-?include|import\??) +(.*)", text)).split()
                files += {word.strip("'\"") for word in included} - {*files}
            self.script(embedded_shell.recipes(text, targets), (folder,))


def _readings(text: str) -> list[list[str]]:
    """Return the text whole, and also line by line, since in YAML or a here-document a quote may never close."""
    text = re.sub(_HERE, ".", re.sub(r"(?m)^\s*#.*|\\\r?\n", " ", text))
    lines = text.splitlines()
    return [[text], lines] if len(lines) > 1 else [lines]


def _commands(pieces: Iterable[str]) -> Iterator[list[str]]:
    for piece in pieces:
        for words, redirections in shell.commands(piece):
            # Even in single quotes, a substitution may be evaluated later.
            yield from _commands(inner for word in words for inner in shell.substitutions(word))
            yield [*words, *(word for redirection in redirections if redirection[0] == "<" for word in redirection)]


def _expand(word: str, variables: dict[str, str]) -> str:
    return re.sub(_VARIABLE, lambda found: variables.get(found[1] or found[3]) or found[2] or found[0], word)[:4096]


def _values(arguments: list[str], options: str) -> list[str]:
    return re.findall(rf"(?:^|\0)(?:{options})[=\0]([^\0]+)", "\0".join(arguments))


def _places(word: str, folders: tuple[str, ...]) -> list[str]:
    """Return where in the repository `word` might point. A variable at its start may stand for any of the folders."""
    word = re.sub(r"^(\$\w+|\$\{[^}]*\})/", "", word)
    paths = (normpath(join(folder, word)) for folder in folders)
    return [path if path != "." else "" for path in dict.fromkeys(paths) if not f"{path}/".startswith(("/", "../"))]
