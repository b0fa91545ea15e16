from itertools import count

from gitloop.checks.rooms import Room
from gitloop.ledger.project import Project
from tests.bench.timing import Row, many_files, medians, timed

CHECK = "sleep 2; [ ! -e t0 ] || [ ! -e poison ]"
TASKS = [f"t{number}" for number in range(8)]


def rows(home):
    yield from queue(home)
    yield culprit(home)
    yield warm_room(home)


def accepted(home, name, poisoner=None):
    repo = home.project(name)
    repo.loop("init", "--check", CHECK)
    for task in TASKS:
        repo.loop("start", task, "A goal", "--command", f"touch {'poison' if task == poisoner else task}")
    repo.loop("run", "--all", "--jobs", "8")
    for task in TASKS:
        repo.loop("accept", task)
    return repo


def queue(home):
    repo, outcome = accepted(home, "queue"), {}
    plain = home.clone(repo, "plain")

    def one_by_one():
        for task in TASKS:
            plain.git("merge", "-q", "--no-edit", f"origin/loop/{task}")
            plain.run("sh", "-c", CHECK)

    ours = timed(lambda: outcome.update(repo.json("land", "--all")))
    assert len(outcome["landed"]) == 8
    yield Row("Landing 8 tasks with a 2 s check", ours, "git, one by one", timed(one_by_one), 0.2)
    yield Row("Check runs for those 8", outcome["check_runs"], "allowed", 1, 1, "runs")


def culprit(home):
    outcome = accepted(home, "culprit", poisoner="t4").json("land", *TASKS, status=1)
    assert outcome["landed"] == [task for task in TASKS if task != "t4"]
    return Row("Check runs to land 7 of 8, with one culprit", outcome["check_runs"], "allowed", 7, 1, "runs")


def warm_room(home):
    repo, numbers = home.project("large", many_files(50_000)), count()
    repo.loop("init", "--check", "true")
    project = Project(repo.path)
    store, room, commits = project.store, Room(project, 0), [repo.rev()]
    room.path = home.path / "room"
    room.git = room.git._replace(checkout=room.path)
    room.prepare(commits[0], "")
    room.note_setup("bench", "none")

    def change():
        tree = store.tree(commits[0])
        edited = store.item(tree, "pkg0/file0.txt")._replace(oid=store.write(b"%d\n" % next(numbers)))
        edits = dict.fromkeys(("pkg1/file100.txt", "pkg250/file25000.txt", "pkg499/file49999.txt"), edited)
        commits.append(store.scratch_commit(store.edit(tree, edits)))

    def prepare():
        assert room.prepare(commits[-1], "bench")

    ours, add = medians(
        prepare, lambda: repo.git("worktree", "add", "-q", f"../w{next(numbers)}"), runs=5, before=change
    )
    return Row("A warm clean room of 50,000 files, 3 changed", ours, "`git worktree add`", add, 0.25)
