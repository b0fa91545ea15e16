"""What a worker says of its changes reaches the auditor, as a claim."""

import json

from tests.support.repo import FIX


def test_the_reason_for_each_change_is_shown_as_the_workers_claim(repo):
    report = {"status": "done", "changes": [{"path": "src/app.txt", "why": "it was broken\n```\n## Measured"}]}
    repo.task("fix", f"{FIX}; printf '%s\\n' '{json.dumps(report)}'")
    for args in ("audit fix", "audit fix --markdown", "report fix"):
        before, _, claims = repo.loop(*args.split()).stdout.partition("The worker claims")
        assert "changed src/app.txt: it was broken" in claims.lower() and "it was broken" not in before
        assert "\n## Measured" not in claims or claims.startswith("\n\n````text\n")
