"""What an agent's tool call would do to the gates, the records or the user's key.

This stops an agent that takes a short cut. It is no sandbox: a script can do anything unseen.
"""

import re
from collections.abc import Iterator, Mapping
from posixpath import join, normpath

from gitloop.parsing import shell
from gitloop.plugin import command_rights

LINE_LIMIT = 1_000_000

_SKIPS = "skips git loop's hooks. If a gate refused something, do what its hint says, or tell the user"
_REMOVES = "changes or removes git loop's hooks. If they are in the way, tell the user"
_REWRITES = "rewrites git loop's signed records. To check them: git loop fsck. To share them: git loop sync"
_KEYS = "touches the user's signing keys. For the public ones: git loop key show"

_READERS = (
    *("cat", "ls", "head", "tail", "less", "grep", "rg", "stat", "file", "wc", "diff", "du", "tree", "jq", "awk"),
    *("test", "[", "[[", "echo", "printf", "readlink", "realpath", "sha256sum", "shellcheck", "cd", "pushd", "<"),
)
_RECURSIVE = ("Grep", "grep", "rg", "cp", "tar", "zip", "rsync")
_DESTROYERS = ("rm", "mv", "rmdir", "trash")
_HOOKED = ("commit", "merge", "push", "pull", "rebase", "am", "cherry-pick", "revert")


class Concern:
    """A reason to refuse a tool call, or to put it to the user.

    Not a NamedTuple: importing `typing` would take a fifth of the time that a hook has.
    """

    def __init__(
        self,
        why: str,
        folder: str | None,
        *,
        refused: bool = True,
        task: str | None = None,
        args: list[str] | None = None,
    ) -> None:
        self.why = why
        # It matters only if this folder is in a repository of ours. With None, it matters anywhere.
        self.folder = folder
        # If not refused, it is for the user to allow.
        self.refused = refused
        # The task that it decides, if policy could leave that to an agent.
        self.task = task
        # If it is a `git loop` command, its arguments.
        self.args = args


def concerns(tool: str, given: Mapping[str, object], folder: str) -> Iterator[Concern]:
    """Yield the concerns about a tool call in `folder`. Raises ValueError for a command that cannot be read."""
    text = given.get("command") or given.get("cmd") or ""
    if isinstance(workdir := given.get("workdir"), str):
        folder = _at(folder, workdir)
    if isinstance(path := given.get("file_path") or given.get("notebook_path") or given.get("path"), str):
        yield from _touching(tool, [path], folder, writes=tool not in ("Read", "Grep"))
    if isinstance(text, str) and "*** Begin Patch" in text:
        paths = re.findall(r"(?m)^\*\*\* (?:\w+ File|Move to): *(.*\S)", text)
        yield from _touching("This patch", paths, folder, writes=True)
    if isinstance(text, str) and tool != "apply_patch" and ("git" in text or "/.git" in folder):
        yield from _line(text, folder)


def _at(folder: str, path: str) -> str:
    path = path.replace("${HOME}", "~").replace("$HOME", "~")
    return normpath(path if path.startswith("~") else join(folder, path))


def _line(line: str, folder: str) -> Iterator[Concern]:
    if len(line) > LINE_LIMIT:
        raise ValueError(f"it is longer than {LINE_LIMIT:,} characters")
    if "rev-parse" in line:
        line = re.sub(r"\$\(git rev-parse --(?:absolute-)?git-(?:dir|common-dir|path +([\w/-]+))\)", r".git/\1", line)
    found = list(shell.programs(line))
    # An earlier command could change the task, after we had seen that it is fit for an agent to decide.
    alone = sum(words[0] not in ("cd", "<", ">") for words in found) == 1
    for program, *args in found:
        if program == "git":
            yield from _git(args, folder, line, alone)
        elif program == "git-loop":
            yield from _ours(args, folder, alone)
        elif program.startswith("python") and "gitloop" in args[1:3] and "-m" in args[:2]:
            yield from _ours(args[args.index("gitloop") + 1 :], folder, alone)
        else:
            yield from _program(program, args, folder)
            if program in ("cd", "pushd") and args and "$" not in _at(folder, args[-1]):
                folder = _at(folder, args[-1])


def _ours(args: list[str], folder: str, alone: bool) -> Iterator[Concern]:
    if why := command_rights.needs_user(args):
        what = f"git loop {command_rights.name(args)} {why}"
        task = command_rights.task_decided(args) if alone else None
        yield Concern(what, folder if task else None, refused=args[0] == "uninstall", task=task, args=args)


def _program(program: str, args: list[str], folder: str) -> Iterator[Concern]:
    paths = [arg.removeprefix("of=") for arg in args if not arg.startswith("-")]
    if program == "sed":
        writes = any(arg.startswith(("-i", "--in-place", "-Ei")) for arg in args)
    elif program == "find":
        writes = "-delete" in args or not set(args).isdisjoint(_DESTROYERS)
    else:
        writes = program not in _READERS
    if program == "cp":
        yield from _touching(program, paths[:-1], folder, writes=False)
        paths = paths[-1:]
    if program not in ("echo", "printf", "ls"):
        yield from _touching("This redirection" if program in ("<", ">") else program, paths, folder, writes=writes)


def _touching(who: str, paths: list[str], folder: str, *, writes: bool) -> Iterator[Concern]:
    for path in (_at(folder, path) for path in paths):
        above = who in _RECURSIVE and path.endswith((".config/git-loop", ".config"))
        if above or ("/git-loop/keys/" in f"{path}/" and not path.endswith(".pub")):
            yield Concern(f"{who} {_KEYS}", None)
        checkout, within, inside = f"{path}/".partition("/.git/")
        if writes and within and (why := _harm(inside.rstrip("/"), who in _DESTROYERS)):
            # Only the shell knows what a variable holds, so take it for the repository that we are in.
            yield Concern(f"{who} {why}", folder if "$" in checkout else checkout)


def _harm(inside: str, destroys: bool) -> str | None:
    """Return the harm, if any, of changing this path in the git folder."""
    if re.fullmatch(r"config|hooks(/(pre-(commit|merge-commit|push)(\.legacy)?|.*[*?{$].*))?", inside):
        return _REMOVES
    if re.fullmatch(r"(refs/)?loop(/.*)?|packed-refs", inside) or (destroys and inside in ("", "*", "refs")):
        return _REWRITES
    return None


def _git(args: list[str], folder: str, line: str, alone: bool) -> Iterator[Concern]:
    options: list[str] = []
    while args and args[0].startswith("-"):
        count = 2 if args[0] in ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env") else 1
        if args[0] in ("-C", "--git-dir") and args[1:] and "$" not in _at(folder, args[1]):
            folder = _at(folder, args[1])
        options, args = options + args[:count], args[count:]
    verb, *args = args or [""]
    if verb == "loop":
        yield from _ours(args, folder, alone)
    elif verb == "config":
        yield from _config(args, folder)
    elif verb == "send-pack" or (verb in _HOOKED and _skips_hooks(verb, options, args, line)):
        yield Concern(f"This git {verb} {_SKIPS}", folder)
    elif _rewrites(verb, args, line):
        yield Concern(f"This git {verb} {_REWRITES}", folder)


def _skips_hooks(verb: str, options: list[str], args: list[str], line: str) -> bool:
    if "core.hookspath" in " ".join(options).lower():
        return True
    if "GIT_CONFIG" in line and re.search(r"GIT_CONFIG_\w+=\S*(?i:core\.hookspath)", line):
        return True
    is_value = False
    for arg in args[: args.index("--") if "--" in args else None]:
        short = arg[1:] if arg[:1] == "-" and arg[:2] != "--" and not is_value else ""
        # In a cluster such as -anm, all that follows a letter with a value is that value.
        flags = short[: min((short.index(letter) for letter in "mFCctuS" if letter in short), default=None)]
        if not is_value and (arg in ("--no-verify", "--no-verif", "--no-veri") or (verb == "commit" and "n" in flags)):
            return True
        is_value = not is_value and (arg == "--message" or short[len(flags) :] in ("m", "F"))
    return False


def _config(args: list[str], folder: str) -> Iterator[Concern]:
    words = [arg.lower() for arg in args if not arg.startswith("-")]
    removes = any(arg.lstrip("-").startswith(("unset", "remove-section", "rename-section")) for arg in args)
    if any(arg.startswith("--get") or arg == "get" for arg in args):
        return
    changed = words if removes else words[:-1]
    if "core.hookspath" in changed or (removes and not {"include", "include.path"}.isdisjoint(changed)):
        yield Concern(f"This git config {_REMOVES}", folder)
    elif any(word.partition(".")[0] == "loop" for word in changed):
        yield Concern("this git config changes what you allow git loop and its workers", None, refused=False)


def _rewrites(verb: str, args: list[str], line: str) -> bool:
    ours = ("refs/loop", "refs/notes/loop")
    words = [arg for arg in args if not arg.startswith("-")]
    if verb == "update-ref":
        # The ref may come down a pipe, or from a variable.
        is_literal = words and "$" not in words[0] and "{" not in words[0]
        searched = words[0] if is_literal else line
        return any(ref in searched for ref in ours)
    if verb == "symbolic-ref":
        return bool(words) and words[0].startswith(ours) and (len(words) > 1 or "-d" in args or "--delete" in args)
    if verb in ("push", "fetch", "pull"):
        targets = (word.lstrip("+").rpartition(":")[2] for word in words if ":" in word or verb == "push")
        return "--mirror" in args or any(target.startswith((*ours, "refs/*")) for target in targets)
    if verb == "notes":
        names_ours = any(arg.removeprefix("--ref=") == "loop" or ours[0] in arg or ours[1] in arg for arg in args)
        return names_ours and not {"add", "append", "copy", "edit", "merge", "remove", "prune"}.isdisjoint(words)
    return False
