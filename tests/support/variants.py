"""Repositories as people really have them. Each function builds one, and says what the story does in it."""

import os
import shlex
import shutil
from collections.abc import Callable
from typing import NamedTuple

import pytest

from tests.support.repo import Repo

FILES = {"src/app.txt": "broken\n", "README.md": "A project.\n", "far/away.txt": "far\n"}
VARIANTS = {}


class Variant(NamedTuple):
    repo: Repo
    # Shell lines: what the worker does beside the fix, and what must hold in a clean room and once it has landed.
    work: str = "true"
    holds: str = "true"
    branch: str = "main"
    remote: str = "origin"
    # More assertions, once everything is pushed.
    finally_: Callable[[], None] = lambda: None


def variant(build):
    VARIANTS[build.__name__] = build
    return build


def cloned(home, *options):
    """A clone, over a real transport, of a project with three commits."""
    source = home.project("source", {**FILES, "far/away.txt": "first\n"})
    for text in ("second\n", "far\n"):
        source.commit("Go on", {"far/away.txt": text})
    source.git("push", "-q")
    source.origin.git("config", "uploadpack.allowFilter", "true")
    repo = home.clone(f"file://{source.origin.path}", "clone", *options)
    repo.origin = source.origin
    return repo


def with_submodules(home):
    """`vendor/my lib` is a submodule, and has the submodule `deep`. Their remotes are gone."""
    deep, lib, repo = home.repo("deep"), home.repo("lib"), home.project(files=FILES)
    deep.commit("Deep", {"deep.txt": "deep\n"})
    for parent, child, path, files in ((lib, deep, "deep", {"lib.txt": "one\n"}), (repo, lib, "vendor/my lib", {})):
        parent.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", child.path, path)
        parent.commit("Add a submodule", files)
    repo.git("-c", "protocol.file.allow=always", "submodule", "update", "-q", "--init", "--recursive")
    repo.git("push", "-q")
    for each in (deep, lib):
        shutil.rmtree(each.path)
    return repo


@variant
def lfs(home):
    if not shutil.which("git-lfs"):
        pytest.skip("Git LFS is not installed")
    repo = home.project(files=FILES)
    repo.git("lfs", "install")
    repo.commit("Large", {".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "old\n", "kept.bin": "kept\n"})

    def uploaded():
        assert "git-lfs" in repo.git("show", "HEAD:old.bin")
        assert "old\nmore\n" in [path.read_text() for path in repo.origin.path.glob("lfs/objects/*/*/*")]

    work = "echo more >> old.bin && git status --short && rm kept.bin"
    work += " && git cat-file --filters HEAD:kept.bin > kept.bin && git diff --stat"
    return Variant(repo, work, "grep -q kept kept.bin && grep -q more old.bin", finally_=uploaded)


@variant
def filters_and_encodings(home):
    repo = home.project(files=FILES)
    for side in ("clean", "smudge"):
        repo.git("config", f"filter.rot.{side}", "sh tools/rot.sh")
    repo.git("config", "filter.rot.required", "true")
    attributes = "*.rot filter=rot\n*.u16 text working-tree-encoding=UTF-16LE\n*.bat eol=crlf\n"
    files = {"tools/rot.sh": "tr a-z n-za-m\n", "a.rot": "plain\n", "a.u16": "é\n".encode("utf-16-le")}
    repo.commit("Filters", {".gitattributes": attributes, "a.bat": "one\r\n", **files})

    def stored():
        blobs = [repo.git("show", f"HEAD:{path}") for path in ("a.rot", "a.u16")]
        assert blobs == ["cynva\nzber", "é\nx"]
        assert repo.git("cat-file", "-s", "HEAD:a.bat") == "8"

    work = r"echo more >> a.rot; printf 'x\0\n\0' >> a.u16; printf 'two\r\n' >> a.bat"
    holds = "grep -q plain a.rot && [ $(cat a.u16 a.bat | wc -c) = 18 ]"
    return Variant(repo, work, holds, finally_=stored)


@variant
def submodules(home):
    repo = with_submodules(home)
    repo.git("config", "submodule.recurse", "true")
    there = "cd vendor/my*lib && grep -q one lib.txt && grep -q deep deep/deep.txt && git log -1 && git status"
    return Variant(repo, f"({there})", f"({there})")


def _sparse(repo, *options):
    repo.git("sparse-checkout", "set", *options)

    def still_sparse():
        assert not (repo.path / "far").exists()
        assert repo.git("show", "HEAD:far/away.txt", "HEAD:far/new.txt") == "far\nmore\nnew"

    work = "echo more >> far/away.txt; echo new > far/new.txt"
    return Variant(repo, work, '[ -z "$GIT_LOOP_TASK" ] || grep -q more far/away.txt', finally_=still_sparse)


@variant
def sparse_patterns(home):
    return _sparse(home.project(files=FILES), "--no-cone", "/*", "!/far/")


@variant
def sparse_cone_and_index_in_a_blobless_clone(home):
    return _sparse(cloned(home, "--filter=blob:none", "--sparse"), "--cone", "--sparse-index", "src")


@variant
def treeless_clone(home):
    repo = cloned(home, "--filter=tree:0")
    repo.git("config", "extensions.partialClone", "origin")
    return Variant(repo)


@variant
def shallow_clone(home):
    return Variant(cloned(home, "--depth=1", "--config=feature.manyFiles=true"))


@variant
def bare_with_worktrees(home):
    bare = cloned(home, "--bare")
    bare.git("worktree", "add", "-q", "../main", "main")
    bare.git("worktree", "add", "-q", "../side")
    repo = Repo(home, home.path / "main")
    repo.origin = bare.origin
    return Variant(repo)


@variant
def split_index_and_a_separate_gitdir(home):
    repo = home.project(files=FILES)
    repo.git("config", "--global", "core.splitIndex", "true")
    repo.git("init", "-q", "--separate-git-dir", home.path / "apart.git")
    repo.git("update-index", "--split-index")
    return Variant(repo)


@variant
def several_remotes_and_an_odd_default_branch(home):
    repo = home.project(files=FILES)
    repo.git("remote", "rename", "origin", "up.stream")
    repo.git("remote", "add", "fork", home.repo("fork.git", "--bare").path)
    repo.git("switch", "-qc", "rel/1.x-é")
    repo.git("push", "-qu", "up.stream", "HEAD")
    repo.git("remote", "set-head", "up.stream", "rel/1.x-é")
    return Variant(repo, branch="rel/1.x-é", remote="up.stream")


@variant
def links_modes_and_swaps(home):
    repo = home.project(files=FILES | {"was-file": "x\n", "was-folder/a": "x\n", "to-link/a": "x\n", "run": "x\n"})
    (repo.path / "was-link").symlink_to("src")
    repo.commit("Link", {})
    work = (
        "rm -r was-* to-link; mkdir was-file was-link; touch was-file/a was-link/app.txt was-folder; "
        "ln -s src to-link; ln -s nowhere dangling; chmod +x run"
    )
    holds = "[ -f was-file/a -a -f was-folder -a -L to-link -a -L dangling -a ! -L was-link -a -x run ]"
    return Variant(repo, work, holds)


ODD_NAMES = (
    *("new\nline", "new\nline folder/a", "carriage\rreturn", "tab\t", " space ", os.fsdecode(b"latin-\xe9"), "登录"),
    *("-rf", "--help", ":colon", ":(glob)x", "*", "a[1]?", "back\\slash", "quo\"te'", "$(x)", "\x1b[31m", "x" * 255),
)


@variant
def any_file_name(home):
    repo = home.project(
        files=FILES | {f"odd/{name}": "old\n" for name in ODD_NAMES} | dict.fromkeys(ODD_NAMES, "old\n")
    )

    def all_there():
        for name in ODD_NAMES:
            assert (repo.path / name).read_text() == (repo.path / "moved" / name).read_text() + "new\n"

    edit = "find . -name odd -prune -o -type f -exec grep -qx old {} ';' -exec sh -c 'echo new >> \"$0\"' {} ';'"
    return Variant(repo, f"{edit}; mv odd moved", finally_=all_there)


@variant
def from_a_subfolder_of_an_odd_path(home):
    top = home.project("my 'odd' [pro]ject é %f", FILES)
    top.git("config", "core.hooksPath", "tools")
    repo = Repo(home, top.path / "far")
    repo.origin = top.origin
    return Variant(repo)


@variant
def another_users_repository(home):
    if os.getuid():
        pytest.skip("only root can give a folder away")
    repo = home.project("shared/project", FILES)
    repo.run("chown", "-R", "12345", ".")
    refused = repo.loop("init", status=2)
    assert "belongs to another user" in refused.stderr and shlex.quote(str(repo.path)) in refused.stderr
    # libgit2 does not read the form with a star, which came with git 2.46.
    newer = tuple(map(int, repo.git("version").split()[2].split(".")[:2])) >= (2, 46)
    repo.git("config", "--global", "safe.directory", f"{repo.path.parent}/*" if newer else repo.path)
    return Variant(repo)
