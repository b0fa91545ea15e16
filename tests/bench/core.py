from itertools import count

from tests.bench.timing import Row, floor, many_files, medians

PREK = "repos:\n- repo: local\n  hooks:\n  - {id: ok, name: ok, entry: 'true', language: system, always_run: true}\n"


def rows(home):
    yield commit_overhead(home)
    yield from small_repository(home)
    yield large_start(home)


def commit_overhead(home):
    plain, ours, prek = (home.project(name, {".pre-commit-config.yaml": PREK}) for name in ("plain", "ours", "prek"))
    ours.loop("init", "--check", "true")
    prek.run("prek", "install")
    for repo in (plain, ours, prek):
        repo.git("switch", "-qc", "topic")
    calls = (lambda repo=repo: repo.git("commit", "--allow-empty", "-qm", "Empty") for repo in (plain, ours, prek))
    bare, with_ours, with_prek = medians(*calls, runs=60)
    return Row("Added to `git commit`", with_ours - bare, "added by prek", with_prek - bare, 0.25)


def small_repository(home):
    repo, numbers = home.project("small"), count()
    repo.loop("init", "--check", "true")
    names = []

    def verified():
        names.append(f"t{next(numbers)}")
        repo.task(names[-1], f"echo {names[-1]} > src/app.txt")

    def story():
        verified()
        repo.loop("accept", names[-1], "--land")
        repo.git("push", "-q")

    story()
    status, show, unit = medians(lambda: repo.loop("status"), lambda: repo.loop("show", "t0"), floor(repo))
    yield Row("`status`", status, "import floor", unit, 1.2)
    yield Row("`show`", show, "import floor", unit, 1.2)
    whole, unit = medians(story, floor(repo))
    accept, again = medians(lambda: repo.loop("accept", names[-1]), floor(repo), before=verified)
    yield Row("`accept`", accept, "import floor", again, 1.2)
    repo.loop("land", names[-1])
    update = f"refs/heads/main {repo.rev()} refs/heads/main {repo.rev('origin/main')}\n"
    gate, again = medians(lambda: repo.run(".git/hooks/pre-push", "origin", "url", stdin=update), floor(repo))
    yield Row("The pre-push gate", gate, "import floor", again, 1.2)
    yield Row("`start --run`, `accept --land`, `git push`", whole, "import floor", unit, 4.5)


def large_start(home):
    repo, numbers = home.project("large", many_files(5000)), count()
    repo.loop("init", "--check", "true")
    start, add, unit = medians(
        lambda: repo.loop("start", f"t{next(numbers)}", "A goal"),
        lambda: repo.git("worktree", "add", "-q", f"../w{next(numbers)}"),
        floor(repo),
    )
    return Row("`start` on 5,000 files", start, "`git worktree add` + import floor", add + unit, 1.3)
