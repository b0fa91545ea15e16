"""What a feature hands over: its manifest, its coverage table and the text of a pull request."""

import json
import re
from collections.abc import Iterable, Sequence

from gitloop.base.text import one_line
from gitloop.features.status import FeatureStatus, Plain


def files(status: FeatureStatus, changed: Sequence[str]) -> dict[str, str]:
    """Return the text of each delivered file, by name.

    The same records give the same bytes, before and after the head is accepted.
    """
    manifest = _manifest(status, changed)
    table = _coverage(manifest["coverage"])
    return {
        "manifest.json": json.dumps(manifest, indent=2, ensure_ascii=False) + "\n",
        "coverage.md": f"# Coverage of {manifest['feature']} at {manifest['commit'][:12]}\n\n{table}",
        "PR.md": _pull_request(manifest, table),
    }


def _manifest(status: FeatureStatus, changed: Sequence[str]) -> Plain:
    feature = status.feature
    head = status.head
    assert feature.packet and feature.head and head
    tasks = [(part, status.tasks[part.task]) for part in feature.parts.values()]
    return {
        "feature": feature.name,
        "title": feature.packet.title,
        "packet_sha256": feature.digest,
        "approved_by": feature.approved_by,
        "target": feature.target,
        "head_task": head["name"],
        "base": head["base"],
        "commit": head["commit"],
        "changed_files": list(changed),
        "checks": [{key: check[key] for key in ("command", "outcome", "flaky")} for check in head["checks"]],
        "optional_checks": [{"command": line, "outcome": outcome} for line, outcome in feature.head.optional],
        "tasks": [
            {
                "id": part.node.id,
                "title": part.node.title,
                "task": part.task,
                "follows": part.follows,
                "checkpoint": task["commit"],
                "collected_as": task["landed_as"],
                "rounds": task["rounds"],
            }
            for part, task in tasks
        ],
        "failures": [
            {
                "task": failure.event.task,
                "class": failure.event.failure,
                "facts": failure.event.facts,
                "follow_up": failure.follow_up,
            }
            for failure in feature.failures
        ],
        "coverage": status.coverage,
    }


def _text(words: object) -> str:
    """Escape `words` for one line of Markdown, so that nothing a person or an agent wrote becomes markup."""
    return re.sub(r"[][\\`*_|<>&!#@~]", r"\\\g<0>", one_line(" ".join(str(words).split()), 2000))


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *([_text(cell) for cell in row] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _coverage(coverage: list[Plain]) -> str:
    def evidence(row: Plain) -> str:
        items = []
        for check in row["checks"]:
            flaky = " (flaky)" if check["flaky"] else ""
            items.append(f"{check['name']} {check['outcome']}{flaky}")
        if row["status"] == "waived":
            items.append("waived by {by}: {reason}".format(**row["waiver"]))
        return ", ".join(items) or "none"

    rows = ((row["id"], row["title"], row["priority"], row["status"], evidence(row)) for row in coverage)
    return _table(("Criterion", "Title", "Priority", "Status", "Evidence"), rows)


def _pull_request(manifest: Plain, coverage: str) -> str:
    tasks = ((task["id"], task["title"], (task["collected_as"] or "")[:7]) for task in manifest["tasks"])
    checks = [(check["command"], "yes", check["outcome"]) for check in manifest["checks"]]
    checks += [(check["command"], "no", check["outcome"]) for check in manifest["optional_checks"]]
    failures = [(failure["task"], failure["class"], failure["follow_up"] or "none") for failure in manifest["failures"]]
    sections = {
        "Criteria": coverage,
        "Tasks": _table(("Task", "Title", "Collected as"), tasks),
        "Checks on the head": _table(("Check", "Required", "Outcome"), checks),
        "Failures on the way": _table(("Task", "Class", "Follow-up"), failures) if failures else "",
    }
    audit = f"`git loop audit {manifest['head_task']}`"
    summary = f"Commit {manifest['commit']}, for {_text(manifest['target'])}. To read it: {audit}"
    body = "".join(f"\n## {title}\n\n{text}" for title, text in sections.items() if text)
    return f"# {_text(manifest['title'])}\n\n{summary}\n{body}"
