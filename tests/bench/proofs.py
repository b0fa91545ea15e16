"""The proof by content, where it has to merge: after a rebase."""

from tests.bench.timing import Row, medians

LINES = "".join(f"line {number}\n" for number in range(2000))


def rows(home):
    for title, in_one_file in (("each in a new file", False), ("all in a file that upstream changed too", True)):
        few, many = (rebased(home, count, in_one_file) for count in (50, 500))
        large, small = medians(many, few, runs=3)
        yield Row(f"`gate`, 500 rebased commits, {title}", large, "50 of them", small, 12)


def rebased(home, count, in_one_file):
    """Adopt and land `count` commits, and rebase them onto a teammate's. Returns a call that judges them."""
    repo = home.project(f"rebased-{count}-{in_one_file}", {"shared.txt": LINES})
    repo.loop("init", "--check", "true")
    edit = "echo $n >> shared.txt" if in_one_file else "mkdir -p $((n % 20)); echo $n > $((n % 20))/$n"
    repo.git("switch", "-qc", "side")
    repo.run("sh", "-ec", f"for n in $(seq {count}); do {edit}; git add -A; git commit -qm $n; done")
    repo.git("switch", "-q", "main")
    repo.loop("adopt", "side", "side", "--land")
    mate = home.clone(repo.origin, f"mate-{count}-{in_one_file}")
    mate.commit("Upstream", {"shared.txt": f"first\n{LINES}"})
    mate.git("push", "-q")
    repo.git("pull", "-q", "--rebase")
    return lambda: repo.loop("gate", "--since", "origin/main")
