from collections import Counter


def pytest_terminal_summary(terminalreporter):
    total = Counter()
    for report in (*terminalreporter.getreports("passed"), *terminalreporter.getreports("failed")):
        total.update(dict(report.user_properties).get("faults", {}))
    if total:
        terminalreporter.write_line(", ".join(f"{count} {what}" for what, count in total.items()))
