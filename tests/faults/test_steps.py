"""Every writing command, killed or out of space at its durable steps. GIT_LOOP_SOAK=200 tries every step."""

import random
import signal

import pytest

from tests.support.forks import FULL
from tests.support.workers import SOAK
from tests.support.writers import WRITERS, Trial


@pytest.mark.parametrize("name", WRITERS)
def test_command_cut_short_loses_nothing_and_finishes_when_run_again(name, home, tmp_path, server):
    trial = Trial(name, home, tmp_path / "spare", server)
    points = [(fault, at) for at in range(len(trial.steps)) for fault in ("kill", "full")]
    tried = sorted(random.Random(name).sample(points, min(len(points), max(1, int(SOAK)))))
    failures = []
    for fault, at in tried:
        trial.rewind()
        try:
            cut = trial.repo.loop(*trial.words, fault=fault, at=at, status=-signal.SIGKILL if fault == "kill" else None)
            # What is only derived may fail unsaid.
            assert fault == "kill" or cut.returncode == 0 or FULL in cut.output, cut.output
            trial.require_recovery()
        except AssertionError as error:
            failures.append(f"{fault} at {at}, {trial.steps[at]}: {error}")
    print(f"{name}: {len(trial.steps)} steps, {len(tried)} points tried, {len(failures)} failed")
    print(*failures, sep="\n")
    assert not failures


def test_hook_that_the_disk_fails_refuses_the_push_without_a_traceback(repo):
    repo.commit("Not accepted", {"new": ""})
    (root := repo.path / ".git/loop/root").unlink()
    root.mkdir()
    assert "error: [Errno" in repo.run("git", "push", status=1).stderr
