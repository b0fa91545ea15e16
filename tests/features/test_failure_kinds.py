import pytest

from gitloop.features.failures import CheckFacts, FailureFacts, classify


def check(rerun, on_base, from_packet=True, missing=()):
    return CheckFacts("make test", "exit 1", rerun, on_base, from_packet, missing)


@pytest.mark.parametrize(
    ("checks", "only", "expected"),
    [
        ([check("passed", "exit 1")], None, "FlakyTest"),
        ([check("exit 1", "passed", False)], None, "ProductBug"),
        ([check("exit 1", "passed", False)], "manifests", "DependencyFailure"),
        # The policy's check was failing before the task began, so nothing says whose fault it is.
        ([check("exit 1", "exit 1", False)], None, "Unknown"),
        ([check("exit 1", "exit 1")], "tests", "Unknown"),
        ([check("exit 127", "exit 127")], None, "Unknown"),
        ([check("exit 127", "exit 127", missing=("make",)), check("exit 1", "passed")], None, "EnvFailure"),
        ([check("timed out", "timed out")], None, "EnvFailure"),
        ([check("passed", "passed"), check("exit 1", "passed")], None, "ProductBug"),
        ([check("exit 1", "exit 1", False), check("exit 1", "passed")], None, "Unknown"),
    ],
)
def test_a_failed_check_is_classed_by_its_rerun_and_its_base(checks, only, expected):
    assert classify(FailureFacts("check", checks=checks, only=only)) == expected
