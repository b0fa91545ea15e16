import shutil
import sys
from itertools import count

from tests.bench.history import grow
from tests.bench.timing import Row, floor, medians, peak_megabytes, timed


def rows(home):
    repo, fresh = home.project("long"), home.project("fresh")
    for each in (repo, fresh):
        each.loop("init", "--check", "true")
    grow(repo, 999)
    thousand = home.repo("thousand", "--bare")
    repo.git("push", "-q", "--no-verify", thousand.path, "main", "refs/loop/*")
    root = repo.json("policy", "show")["root"]
    grow(repo, 9000)

    def gate(where):
        return lambda: where.loop("gate", "main", "--trust", root)

    if shutil.which("gittuf", path=home.env["PATH"]):
        peer = with_gittuf(home, 1000)
        ours, theirs = medians(gate(thousand), lambda: peer.run("gittuf", "verify-ref", "main"), runs=3)
        yield Row("`gate`, 1,000 landings", ours, "`gittuf verify-ref`, 1,000 entries", theirs, 0.2)
    else:
        print("gittuf is not on PATH, so its row is left out", file=sys.stderr)
    large, small = medians(gate(repo), gate(thousand), runs=3)
    yield Row("`gate`, 10,000 landings", large, "1,000 landings", small, 11)
    yield Row("Its memory, all processes", peak_megabytes(repo, "gate"), "the limit", 300, 1, "MB")
    yield from sharing(repo, fresh)


def sharing(repo, fresh):
    numbers = count()
    repo.git("push", "-q", "--no-verify", "origin", "main", "refs/loop/*", "^refs/loop/notes")
    for each in (repo, fresh):
        each.loop("sync")
        each.origin.git("gc", "-q")
        each.git("gc", "-q")

    def land_one():
        for each in (repo, fresh):
            each.git("push", "-q", "--no-verify")
            name = f"new{next(numbers)}"
            each.land(name, f"echo {name} > src/app.txt")
            each.update = f"refs/heads/main {each.rev()} refs/heads/main {each.rev('origin/main')}\n"

    def hook(each):
        return lambda: each.run(".git/hooks/pre-push", "origin", "url", stdin=each.update)

    behind, alone = medians(hook(repo), hook(fresh), before=land_one, runs=5)
    yield Row("Pre-push gate, 10,000 landings behind", behind, "none behind", alone, 1.5)
    behind, alone = medians(lambda: repo.git("push", "-q"), lambda: fresh.git("push", "-q"), before=land_one, runs=5)
    yield Row("The whole `git push` with its proof, 10,000 behind", behind, "none behind", alone, 2)
    bare, whole = medians(
        lambda: repo.git("push", "-q", "--no-verify"), lambda: fresh.git("push", "-q"), before=land_one, runs=5
    )
    yield Row("`git push --no-verify`, 10,000 behind", bare, "the whole push, none behind", whole, None)
    newcomer, root = repo.home.clone(repo.origin, "newcomer", "--no-local"), repo.json("policy", "show")["root"]
    yield Row("`init --trust`, 10,000 tasks", timed(lambda: newcomer.loop("init", "--trust", root)), "limit", 10_000, 1)

    def plain():
        repo.git("fetch", "-q", "origin", "+refs/loop/*:refs/loop-remotes/origin/*")
        repo.git("push", "-q", "--no-verify", "origin", "refs/loop/*", "^refs/loop/notes")

    repo.loop("start", "changing", "A goal")
    repo.loop("sync")
    ours, git, unit = medians(
        lambda: repo.loop("sync"), plain, floor(repo), before=lambda: repo.loop("feedback", "changing", "More"), runs=3
    )
    yield Row("`sync`, 10,000 tasks, one changed", ours, "plain fetch and push + import floor", git + unit, 2)


def with_gittuf(home, entries):
    repo, key = home.project("gittuf"), home.path / "gittuf-key"
    repo.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    repo.git("config", "gpg.format", "ssh")
    repo.git("config", "user.signingKey", key)
    for command in (
        ("trust", "init"),
        ("trust", "add-policy-key", "--policy-key", f"{key}.pub"),
        ("policy", "init"),
        ("policy", "add-person", "--person-ID", "dev", "--public-key", f"{key}.pub"),
        ("policy", "add-rule", "--rule-name", "main", "--rule-pattern", "git:refs/heads/main", "--authorize", "dev"),
    ):
        repo.run("gittuf", *command, "-k", key)
    for step in ("stage", "apply"):
        repo.run("gittuf", "policy", step, "--local-only")
    record = "echo $n > file; git add file; git commit -qm $n; gittuf rsl record main --local-only"
    repo.run("sh", "-ec", f"for n in $(seq {entries}); do {record}; done", timeout=1800)
    return repo
