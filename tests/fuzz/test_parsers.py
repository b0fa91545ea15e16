import os
from random import Random

import pytest

from tests.fuzz import folds
from tests.fuzz.dice import mutated
from tests.fuzz.targets import NAMES, Targets

SOAK = int(os.environ.get("GIT_LOOP_SOAK", "1"))


@pytest.fixture(scope="module")
def targets(tmp_path_factory):
    return Targets(tmp_path_factory.mktemp("fuzz"))


@pytest.mark.parametrize("name", NAMES)
def test_no_input_crashes_a_parser(targets, name):
    random = Random(name)
    with targets.inside():
        seeds = targets.seeds(name)
        for _ in range(200 * SOAK):
            getattr(targets, name)(mutated(random, seeds))


def test_random_graphs_reach_the_states_that_matter():
    tasks = [folds.task_fold(Random(seed).randbytes(1500)) for seed in range(300)]
    reached = {step.after for task in tasks for step in task.history}
    assert {"running", "verified", "accepted", "landed", "rework", "awaiting-approval", "cancelled"} <= reached
