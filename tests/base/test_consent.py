import pickle

import pytest

from gitloop.base import consent
from gitloop.base.errors import JobFailed


@pytest.mark.parametrize(
    ("shown", "run", "is_same"),
    [
        (["accept", "fix"], ["accept", "fix"], True),
        (["accept", "$TASK"], ["accept", "fix"], True),
        (["land", "fix-*"], ["land", "fix-a", "fix-b"], True),
        (["rework", "fix", "Why?"], ["rework", "fix", "Why?"], True),
        (["accept", "fix"], ["accept", "other"], False),
        (["accept", "fix-*"], ["accept", "other"], False),
        (["accept", "$TASK"], ["accept", "fix", "--override", "Now"], False),
        (["accept", "fix", "$MORE"], ["accept", "fix", "--allow-test-changes"], False),
    ],
)
def test_a_confirmed_command_may_be_expanded_but_gains_no_option(shown, run, is_same):
    assert consent._is_same(shown, run) is is_same


def test_an_error_comes_back_whole_from_a_fork():
    error = pickle.loads(pickle.dumps(JobFailed("it failed", "output", "a hint")))
    assert (type(error), error.summary, error.hint) == (JobFailed, "it failed", "a hint")
