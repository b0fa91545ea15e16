"""Submodules in a worktree or a room, filled from the user's own copies.

Each gets a repository of its own, where git would put one, that borrows the objects of the user's copy. A worker may
have written that repository's config, so git never runs in it. It runs in the user's copy, and is lent the nested
repository's index and objects. Refs are read through libgit2, which starts no program.
"""

import os
import re
import shlex
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import pygit2

from gitloop.base.errors import Refused
from gitloop.base.files import read_line, replace
from gitloop.git import filters
from gitloop.git.checkouts import link_of
from gitloop.git.program import THOROUGH, Git, quoted
from gitloop.git.store import GITLINK, Store
from gitloop.ledger.project import Project
from gitloop.sandbox import credentials


class Submodule(NamedTuple):
    project: Project
    # From the top of the outermost checkout.
    path: str
    # The commit that its parent names.
    commit: str
    folder: Path
    # Its repository, from the gitdir of the outermost checkout: modules/NAME, or modules/NAME/modules/INNER.
    place: str
    gitdir: Path
    # The user's own repository of it, if they have initialised it.
    copy: Path | None

    @property
    def lenders(self) -> list[Path]:
        """Object folders that may hold its commits. One that a task made is only in that task's worktree."""
        tasks = sorted(self.project.store.path.glob("worktrees/*/modules"))
        gitdirs = [self.copy] if self.copy else []
        gitdirs += [modules.parent / self.place for modules in tasks]
        return [gitdir / "objects" for gitdir in gitdirs if (gitdir / "objects").is_dir()]

    @property
    def git(self) -> Git:
        """A git that works on this submodule's files and index, but runs in a repository of the user's."""
        trusted = self.copy or self.project.store.path
        users = self.project.user_checkout
        settings = (*THOROUGH, *filters.of_submodule(trusted, (users.checkout or users.gitdir) / self.path))
        lent = {
            "GIT_INDEX_FILE": str(self.gitdir / "index"),
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": os.pathsep.join(quoted(str(lender)) for lender in self.lenders),
        }
        # Some checkout is always named, or git would look for the one in that config, which may be gone.
        return Git(trusted, self.folder if self.folder.is_dir() else trusted, settings, lent)

    @property
    def in_place(self) -> bool:
        """True if its folder is there, and no link leads it elsewhere."""
        return self.folder.is_dir() and self.folder.resolve() == self.folder

    @property
    def filled(self) -> bool:
        """True if it is checked out, and linked to the repository that we made for it."""
        return self.in_place and link_of(self.folder) == self.gitdir.resolve()

    @property
    def available(self) -> bool:
        """True if its commit can be borrowed."""
        return bool(self.lenders) and self.git.call("cat-file", "-e", self.commit).returncode == 0

    def head(self) -> str | None:
        store = _open(self.gitdir)
        return store.ref("HEAD") if store else None

    def lacking(self) -> Refused:
        """Return the error for a commit that is not available."""
        where = shlex.quote(str(self.copy or self.folder))
        message = f"your copy of the submodule {self.path} lacks the commit {self.commit[:7]}"
        return Refused(message, f"git --git-dir={where} fetch origin {self.commit}")

    def link(self) -> None:
        if not self.filled:
            replace(self.folder / ".git", b"gitdir: %s\n" % bytes(self.gitdir))

    def check_out(self, since: str | None = None, *, from_tasks: bool = False) -> None:
        """Check out its commit. With `since`, the commit that it is at now, edits are kept; without, overwritten."""
        if not (self.gitdir / "HEAD").exists():
            self._create()
        borrowed = [self.copy / "objects"] if self.copy else []
        if from_tasks:
            borrowed = self.lenders
        elif (own := _open(self.gitdir)) and not own.has(self.commit):
            borrowed = self.lenders  # It builds on another task's commit.
        objects = self.gitdir / "objects"
        # Relative, so that they hold when the repository is moved or copied.
        lines = [os.fsencode(os.path.relpath(lender, objects)) + b"\n" for lender in borrowed if lender != objects]
        if lines:
            replace(objects / "info" / "alternates", b"".join(lines))
        mode = ["-m", since] if since else ["--reset"]
        self.git.run("read-tree", "-u", *mode, self.commit, finish=True)
        replace(self.gitdir / "HEAD", f"{self.commit}\n".encode())
        self.link()

    def _create(self) -> None:
        config = "[core]\nbare = false\nsplitIndex = false\n"
        for name in ("refs", "objects"):
            (self.gitdir / name).mkdir(parents=True, exist_ok=True)
        if self.copy:
            copy = Git(self.copy, self.folder)
            if url := copy.run("config", "remote.origin.url", ok=(0, 1)).strip():
                config += f'[remote "origin"]\nurl = {quoted(url)}\nfetch = +refs/heads/*:refs/remotes/origin/*\n'
            refs = copy.run("for-each-ref", "--format=%(objectname) %(refname)", "refs/remotes/", "refs/tags/")
            replace(self.gitdir / "packed-refs", os.fsencode(refs))
            if (self.copy / "shallow").exists():
                replace(self.gitdir / "shallow", (self.copy / "shallow").read_bytes())
        replace(self.gitdir / "config", os.fsencode(credentials.cleaned(config, {})))
        replace(self.gitdir / "HEAD", f"{self.commit}\n".encode())

    def edits(self) -> list[str]:
        """Return the tracked files that differ from its HEAD, in the folder or in its index."""
        head = self.head() or self.commit
        options = ("-z", "--name-only", "--no-renames", "--ignore-submodules=dirty")
        in_folder = self.git.items("diff", *options, head, "--")
        in_index = self.git.items("diff", *options, "--cached", head, "--")
        return sorted({*in_folder, *in_index})

    def untracked(self) -> list[str]:
        """Return its untracked paths, ignored ones among them."""
        return self.git.items("ls-files", "-z", "--others", "--directory")


def walk(project: Project, git: Git, commit: str) -> Iterator[Submodule]:
    """Yield the submodules of `commit`, checked out at `git`. One is entered only once the caller has dealt with it."""
    root = git.checkout
    users = project.user_checkout

    def inside(parent: Git, commit: str, path_prefix: str, place_prefix: str) -> Iterator[Submodule]:
        assert root
        for name, path, oid in _declared(parent, commit):
            path = path_prefix + path
            place = f"{place_prefix}modules/{name}"
            copies = [users.gitdir / place, project.store.path / place]
            if users.checkout:
                copies.append(users.checkout / path / ".git")
            module = Submodule(
                project=project,
                path=path,
                commit=oid,
                folder=root.resolve() / path,
                place=place,
                gitdir=git.gitdir / place,
                copy=next(filter(_is_repository, copies), None),
            )
            yield module
            if module.filled and os.path.lexists(module.folder / ".gitmodules"):
                yield from inside(module.git, module.head() or oid, f"{path}/", f"{place}/")

    if project.store.has_name(commit, ".gitmodules"):
        yield from inside(Git(project.store.path), commit, "", "")


def _is_repository(gitdir: Path) -> bool:
    return (gitdir / "HEAD").is_file() and (gitdir / "objects").is_dir()


@lru_cache(16)
def of_user(project: Project, commit: str) -> list[Submodule]:
    """Return the submodules of `commit`, as the user's own checkout has them."""
    users = project.user_checkout
    return list(walk(project, Git(users.gitdir, users.checkout or users.gitdir), commit))


def _declared(git: Git, commit: str) -> Iterator[tuple[str, str, str]]:
    """Yield each submodule's name, path and commit. A worker may have written .gitmodules, so none may lead outside."""
    listed = os.fsdecode(git.call("config", "-z", "--no-includes", f"--blob={commit}:.gitmodules", "--list").stdout)
    pairs = re.findall(r"(?:^|(?<=\0))submodule\.([^\0\n]+)\.path\n([^\0]+)", listed)
    names = {path: name for name, path in dict(pairs).items() if _stays_inside(name) and _stays_inside(path)}
    if not names:
        return
    for row in git.items("ls-tree", "-z", "--full-tree", commit, "--", *names):
        facts, _, path = row.partition("\t")
        if facts.startswith(GITLINK) and path in names:
            yield names[path], path, facts[-40:]


def _stays_inside(path: str) -> bool:
    return {"", ".", ".."}.isdisjoint(re.split(r"[/\\]", path))


def _open(gitdir: Path) -> Store | None:
    try:
        return Store(pygit2.Repository(str(gitdir), pygit2.enums.RepositoryOpenFlag.NO_SEARCH))
    except (pygit2.GitError, OSError, ValueError):
        return None


def fill(project: Project, git: Git, commit: str, *, afresh: bool) -> None:
    """Check out a worktree's empty submodules, or with `afresh` all. One that the user lacks stays empty."""
    for module in walk(project, git, commit):
        if module.in_place and (afresh or not any(module.folder.iterdir())):
            if module.available:
                module.check_out()
            elif afresh:
                hint = module.lacking().hint if module.copy else "git submodule update --init --recursive"
                project.say(f"the submodule {module.path} stays empty until your own checkout has it: {hint}")


def fill_room(project: Project, git: Git, commit: str) -> None:
    """Check out a clean room's submodules, or refuse: no check may pass for want of one that the user has."""
    for module in walk(project, git, commit):
        if module.in_place and module.available:
            module.check_out(from_tasks=True)
        elif module.copy:
            raise module.lacking()


def follow(project: Project, git: Git, old: str, new: str) -> list[Submodule]:
    """Take a worktree's submodules from `old` to `new`, or its next checkpoint would undo the difference.

    Return those that `new` no longer has.
    """
    before = {module.path: module for module in walk(project, git, old)}
    for module in walk(project, git, new):
        was = before.pop(module.path, None)
        if not was or not was.filled or was.commit == module.commit:
            continue
        head = was.head()
        if head != module.commit:
            if not module.available:
                raise module.lacking()
            if head != was.commit:
                hint = f"git -C {shlex.quote(str(module.folder))} switch --detach {module.commit}"
                raise Refused(f"the task's submodule {module.path} moved, and its worktree has another commit", hint)
            was.edits()  # read-tree needs a refreshed index.
            module._replace(gitdir=was.gitdir).check_out(head)
    return [module for module in before.values() if module.filled]


def is_foreign(git: Git, folder: Path) -> bool:
    """Return True if `folder` holds a repository other than one of this checkout's submodules."""
    if folder.is_symlink() or not os.path.lexists(folder / ".git"):
        return False
    link = link_of(folder)
    return not (link and link.is_relative_to(git.gitdir.resolve() / "modules"))


def stranded(project: Project, git: Git, commit: str, branch: str) -> str | None:
    """Return why a worktree's submodule repositories cannot go: which commits they alone hold, and how to save them."""
    if not (git.gitdir / "modules").is_dir():
        return None
    known = {module.gitdir: module for module in walk(project, git, commit)}
    for folder, inner, files in os.walk(git.gitdir / "modules"):
        if "HEAD" not in files:
            continue
        inner[:] = {"modules"}.intersection(inner)
        gitdir = Path(folder)
        place = gitdir.relative_to(git.gitdir).as_posix()
        copy = project.store.path / place
        # One that the task has since removed, or never recorded.
        former = Submodule(
            project=project,
            path=place,
            commit="",
            folder=gitdir,
            place=place,
            gitdir=gitdir,
            copy=copy if copy.is_dir() else None,
        )
        module = known.get(gitdir, former)
        if (store := _open(gitdir)) is None:
            return f"the repository {gitdir} cannot be read"
        if tips := _only_in(store, module):
            which = f"the commit {tips[0][:7]} in its submodule {module.path} exists nowhere else"
            if module.copy is None:
                return f"{which}; push it from {gitdir}"
            refspecs = [f"{tip}:refs/heads/{branch}-{tip[:7]}" for tip in tips]
            fetch = shlex.join(["git", f"--git-dir={module.copy}", "fetch", folder, *refspecs])
            return f"{which}; to save it: {fetch}"
    return None


def _only_in(store: Store, module: Submodule) -> list[str]:
    """Return the tips of what neither the user's copy nor a remote has."""
    refs = store.refs("refs/")
    pushed = {tip for ref, tip in refs.items() if ref.startswith("refs/remotes/")}
    logs = "\n".join(read_line(store.path / "logs" / name) for name in ("HEAD", "refs/stash"))
    made = re.findall(r"(?m)^\w{40} (\w{40}) [^\t]*\t(?!checkout|clone|reset)", logs)
    own = [tip for tip in filter(None, (store.ref("HEAD"), *refs.values(), *made)) if store.peel(tip)]
    lines = [*own, *(f"^{tip}" for tip in pushed if store.peel(tip))]
    listed = module.git.run("rev-list", "--parents", "--stdin", "--not", "--all", stdin="\n".join(lines).encode())
    rows = [row.split() for row in listed.splitlines()]
    parents = {oid for row in rows for oid in row[1:]}
    return [row[0] for row in rows if row[0] not in parents]
