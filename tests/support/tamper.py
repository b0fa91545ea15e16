"""Damage done to refs/loop/ with stock git, as someone without our keys could do it."""

import re


def copy(repo, commit, *, tree=None, parents=None, signed=True):
    """The same commit with another tree or other parents. The signature is kept as it was, or dropped."""
    raw = repo.run("git", "cat-file", "commit", commit).stdout
    if tree:
        raw = re.sub(r"\Atree \w+", f"tree {tree}", raw)
    if parents is not None:
        raw = re.sub(r"\n(parent \w+\n)*", "\n" + "".join(f"parent {each}\n" for each in parents), raw, count=1)
    if not signed:
        raw = re.sub(r"gpgsig .*\n( .*\n)*", "", raw)
    return repo.git("hash-object", "-w", "-t", "commit", "--stdin", stdin=raw)


def tree_with(repo, commit, path, text):
    """The commit's tree with one file changed or, for None, removed."""
    index = {"GIT_INDEX_FILE": str(repo.home.path / "tamper-index")}
    repo.git("read-tree", commit, env=index)
    if text is None:
        repo.git("update-index", "--force-remove", path, env=index)
    else:
        blob = repo.git("hash-object", "-w", "--stdin", stdin=text)
        repo.git("update-index", "--add", "--cacheinfo", f"100644,{blob},{path}", env=index)
    return repo.git("write-tree", env=index)


def edited(repo, commit, path, old, new):
    text = repo.git("show", f"{commit}:{path}")
    assert old in text
    return copy(repo, commit, tree=tree_with(repo, commit, path, text.replace(old, new)))


def signed_with(repo, key, tree, *parents):
    signing = ("-c", "gpg.format=ssh", "-c", f"user.signingKey={key}")
    return repo.git(*signing, "commit-tree", "-S", "-m", "Tampered", tree, *(f"-p{each}" for each in parents))


def new_key(home, name="stranger", *options):
    key = home.path / name
    if not key.exists():
        home.repo(f"{name}-folder").run("ssh-keygen", "-q", "-N", "", "-f", key, *(options or ("-t", "ed25519")))
    return key


def our_key(home, which):
    return next(home.path.glob(f"**/git-loop/keys/{which}"))


def as_format_1(repo, *baseline):
    """Put in place of the root of trust one as the first release made it: no pins, and every branch unjudged."""
    tree = tree_with(repo, "refs/loop/policy", "pinned", None)
    tree = tree_with(repo, tree, "baseline", "\n".join(baseline))
    root = signed_with(repo, our_key(repo.home, "personal"), tree)
    repo.git("update-ref", "refs/loop/policy", root)
    repo.write({".git/loop/root": root, ".git/loop/seen/policy": root})
