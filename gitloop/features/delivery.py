"""What a feature hands over: its manifest, its coverage table and the text of a pull request."""

import json
import re
from collections.abc import Iterable, Sequence

from gitloop.base.text import one_line
from gitloop.features.status import FeatureStatus, Plain


def files(standing: FeatureStatus, changed: Sequence[str]) -> dict[str, str]:
    """The same records give the same bytes, before and after the head is accepted."""
    manifest = _manifest(standing, changed)
    table = _coverage(manifest["coverage"])
    return {
        "manifest.json": json.dumps(manifest, indent=2, ensure_ascii=False) + "\n",
        "coverage.md": f"# Coverage of {manifest['feature']} at {manifest['commit'][:12]}\n\n{table}",
        "PR.md": _pull_request(manifest, table),
    }


def _manifest(standing: FeatureStatus, changed: Sequence[str]) -> Plain:
    feature, head = standing.feature, standing.head
    assert feature.packet and feature.head and head
    tasks = [(part, standing.tasks[part.task]) for part in feature.parts.values()]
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
        "checks": [{key: each[key] for key in ("command", "outcome", "flaky")} for each in head["checks"]],
        "optional_checks": [{"command": line, "outcome": outcome} for line, outcome in feature.head.optional],
        "tasks": [
            {"id": part.node.id, "title": part.node.title, "task": part.task, "follows": part.follows}
            | {"checkpoint": task["commit"], "collected_as": task["landed_as"], "rounds": task["rounds"]}
            for part, task in tasks
        ],
        "failures": [
            {"task": each.event.task, "class": each.event.failure, "facts": each.event.facts}
            | {"follow_up": each.follow_up}
            for each in feature.failures
        ],
        "coverage": standing.coverage,
    }


def _text(words: object) -> str:
    """People's and agents' words stay words in Markdown."""
    return re.sub(r"[][\\`*_|<>&!#@~]", r"\\\g<0>", one_line(" ".join(str(words).split()), 2000))


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *([_text(cell) for cell in row] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _coverage(coverage: list[Plain]) -> str:
    def evidence(row: Plain) -> str:
        checks = [f"{each['name']} {each['outcome']}{' (flaky)' * each['flaky']}" for each in row["checks"]]
        waiver = ["waived by {by}: {reason}".format(**row["waiver"])] if row["status"] == "waived" else []
        return ", ".join([*checks, *waiver]) or "none"

    rows = ((row["id"], row["title"], row["priority"], row["status"], evidence(row)) for row in coverage)
    return _table(("Criterion", "Title", "Priority", "Status", "Evidence"), rows)


def _pull_request(manifest: Plain, coverage: str) -> str:
    tasks = ((each["id"], each["title"], (each["collected_as"] or "")[:7]) for each in manifest["tasks"])
    checks = [(each["command"], "yes", each["outcome"]) for each in manifest["checks"]]
    checks += [(each["command"], "no", each["outcome"]) for each in manifest["optional_checks"]]
    failures = [(each["task"], each["class"], each["follow_up"] or "none") for each in manifest["failures"]]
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
