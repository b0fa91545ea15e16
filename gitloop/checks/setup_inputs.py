"""Which files a setup command's result depends on."""

import posixpath
import re
import shlex
import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import PurePosixPath
from posixpath import basename

from gitloop.checks.guarded_files import SETUP_INPUTS, changed_scripts, is_test
from gitloop.checks.scripts import scripts_run
from gitloop.core.paths import matcher

_INSTALLS = (
    r"(\w+=\S+ )*(uv (sync|venv|pip install --python \S+ pytest)|poetry install|npm (ci|install)"
    r"|(pnpm|yarn|bun) install|cargo fetch|go mod download|dotnet restore|bundle install|composer install"
    r"|\S*python\S* -m venv|echo '\*' > \.venv/\.gitignore|(\S*python\S* -m |\S*/)?pip3? install)( [^;|&`(\n]*)?"
)
_PYTHON = r"pip|uv |poetry"
_CODE = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".rb")
_IMPORTS_BY_PATH = r"(?m)(?:require|import|from)\W+\.\.?/|^\s*from \.|require_relative"
_IMPORTS_BY_NAME = r"django\.core|import_module|__import__|runpy|\b(?:require|import)\([^'\"]"
_COMPILED = ("*.c", "*.cc", "*.cpp", "*.h", "*.pyx", "*.pxd", "*.rs")

# What, in each manifest, makes an install build, copy or run the project's own code.
_OWN_CODE = {
    "package.json": r'"((pre|post)?(install|prepare)|prepublish)"\s*:\s*"'
    r'(?!(husky|lefthook)( install)?"|not-in-publish \|\| [^&;"]*")|"file:',
    "binding.gyp": r"",
    "pyproject.toml": r"backend-path|cmdclass|force-include|\.hooks\.(?!vcs)|poetry\.build|mesonpy|scikit.build|file:"
    r"|(?m:^build *=)|\{(?![^}]*(editable|develop) *= *true)[^}]*\bpath *=",
    "setup.cfg": r"cmdclass|file://",
    "setup.py": r"cmdclass|subprocess|os\.system|\bexec\(|file:",
    "composer.json": r'"(pre|post)-(install|autoload)',
}


def inputs(command: str, declared: Sequence[str], files: Collection[str], read: Callable[[str], bytes]) -> list[str]:
    """Return the files whose change makes setup run again.

    Reusing a setup that built the project's own code would test old code. So every file is an input, unless
    policy lists the inputs or the command is known to do nothing but install dependencies.
    """
    if declared:
        return list(filter(matcher(declared), files))

    def text(path: str) -> str:
        return read(path).decode(errors="replace")

    steps = [step.strip() for step in re.sub(r"\(cd [\w./-]+ && ([^()]*)\)", r"\1", command).split("&&")]
    if not all(re.fullmatch(_INSTALLS, step) for step in steps):
        return list(files)
    if any(_runs_own_code(basename(path), text(path)) for path in files if basename(path) in _OWN_CODE):
        return list(files)
    is_python = re.search(_PYTHON, command)
    lists = _requirement_lists(command, files, text) if is_python else []
    arguments = [step.partition(" install")[2] or step for step in steps]
    if any(map(_copies_own_code, [*arguments, *map(text, lists)])):
        return list(files)
    is_input = matcher((*SETUP_INPUTS, *(_COMPILED if is_python else ())))
    return [path for path in files if is_input(path) or path in lists]


def is_steered_by(
    command: str,
    changed: Collection[str],
    read_base: Callable[[str], bytes | None],
    read_new: Callable[[str], bytes | None],
) -> bool:
    """Return True if these changes reach a manifest, or a script that the setup command or an install runs."""
    if any(map(matcher(SETUP_INPUTS), changed)):
        return True
    folders = {".", *(folder for path in changed for folder in map(str, PurePosixPath(path).parents))}
    installs = [f"npm --prefix {shlex.quote(folder)} run install prepare prepublish" for folder in sorted(folders)]
    if changed_scripts([command, *installs], changed, read_base, read_new):
        return True
    # What a script imports cannot be followed for certain, so once it imports the project, all code counts.
    scripts = [*scripts_run([command, *installs], read_base, changed, lambda path: False), "setup.py"]
    has_changed_code = any(path.endswith(_CODE) and not is_test(path) for path in changed)
    return has_changed_code and any(_imports_the_project(path, read_base) for path in scripts if path.endswith(_CODE))


def _imports_the_project(script: str, read: Callable[[str], bytes | None]) -> bool:
    text = (read(script) or b"").decode(errors="replace")
    if re.search(_IMPORTS_BY_PATH, text) or re.search(_IMPORTS_BY_NAME, text):
        return True
    roots = ("", "src/", posixpath.join(posixpath.dirname(script), ""))
    names = re.findall(r"(?m)^\s*(?:from|import) +(\w+)", text) if script.endswith(".py") else []
    return any(
        read(f"{root}{name}{end}") is not None for root in roots for name in names for end in (".py", "/__init__.py")
    )


def _runs_own_code(name: str, text: str) -> bool:
    imported = set(re.findall(r"(?m)^\s*(?:from|import) +(\w+)", text)) if name == "setup.py" else set()
    return bool(re.search(_OWN_CODE[name], text) or imported - {"setuptools", *sys.stdlib_module_names})


def _requirement_lists(command: str, files: Collection[str], text: Callable[[str], str]) -> list[str]:
    """Return the files that the command passes to pip, and those that they include."""
    candidates = [path for path in files if path.endswith((".txt", ".in", ".pip"))]
    found: list[str] = []
    texts = [command]
    for source in texts:
        named = {basename(word) for word in re.findall(r"(?:-[rc]|--requirement|--constraint)[ =]*(\S+)", source)}
        more = [path for path in candidates if basename(path) in named and path not in found]
        found += more
        texts += map(text, more)
    return found


def _copies_own_code(arguments: str) -> bool:
    """Return True if these arguments install a folder of the project, other than as a link to it."""
    harmless = r"#.*|(?<!\S)(-[erc]|--(editable|requirement|constraint|python))[ =]*\S+|\w+=\S+|\S*\.venv\S*"
    rest = re.sub(rf"{harmless}|\S*https?://\S+|^\S*python\S* -m venv.*", "", arguments)
    return bool(re.search(r"""--no-editable|--install-links|file:|(?<![^\s'"])\.|\w/""", rest))
