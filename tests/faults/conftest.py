from collections import Counter

import pytest

from tests.support.forks import fork_server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with fork_server(tmp_path_factory.mktemp("forks")) as running:
        yield running


def pytest_terminal_summary(terminalreporter):
    total = Counter()
    for report in (*terminalreporter.getreports("passed"), *terminalreporter.getreports("failed")):
        total.update(dict(report.user_properties).get("faults", {}))
    if total:
        terminalreporter.write_line(", ".join(f"{count} {what}" for what, count in total.items()))
