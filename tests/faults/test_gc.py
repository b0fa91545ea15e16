"""Writers against each other, and against git's own housekeeping."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.repo import FIX
from tests.support.workers import SOAK


def test_eight_writers_lose_nothing_to_gc_or_pack_refs(repo):
    repo.task("shared")
    rounds = range(max(1, int(SOAK)))

    def write(number):
        for each in (f"w{number}-{turn}" for turn in rounds):
            repo.loop("feedback", "shared", f"Said by {each}.")
            repo.task(each, f"{FIX}; echo {each} > {each}")
            repo.loop("memory", "add", f"Learnt by {each}.")
            repo.loop("accept", each, "--land")

    with ThreadPoolExecutor(8) as pool:
        writers, packed = [pool.submit(write, number) for number in range(8)], 0
        while not all(each.done() for each in writers):
            # Either may lose a race for a lock, and give up.
            packed += repo.run("git", "pack-refs", "--all", status=None).returncode == 0
            packed += repo.run("git", "gc", "--quiet", status=None).returncode == 0
        for each in writers:
            each.result()
    print(f"{len(rounds) * 32} commands against {packed} runs of gc and pack-refs")
    assert packed > 1

    repo.git("gc", "--quiet", "--prune=now")
    repo.git("fsck", "--no-dangling")
    repo.loop("fsck")
    repo.loop("gate")
    said, learnt = (repo.git("log", "-p", f"refs/loop/{ref}") for ref in ("tasks/shared", "memory"))
    for each in (f"w{number}-{turn}" for number in range(8) for turn in rounds):
        assert f"Said by {each}." in said and f"Learnt by {each}." in learnt
        assert repo.git("show", f"main:{each}") == each
    assert repo.git("status", "--porcelain") == ""
