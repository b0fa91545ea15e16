"""Every writing command, killed or out of space at its durable steps.

By default some scenarios try one point each. With GIT_LOOP_SOAK=N, all of them try N; 200 is every point.
"""

import random
import re
import signal

import pytest

from tests.support import reference
from tests.support.fork_server import FULL
from tests.support.trial import Trial
from tests.support.workers import SOAK
from tests.support.writers import WRITERS

_EVERYDAY = ("run", "accept", "land", "sync")
# The last step of this name is one at which a kill is easy to get wrong.
_DELICATE = {
    "init_new_root": "move refs/loop/policy",
    "init_rejoin_same_root": "move refs/loop/notes",
    "pr_merge": "move refs/loop/rescue/fix",
    "decide": "move refs/loop/tasks/fix",
    "start_from_here": "git restore",
    "migrate": "move refs/loop/policy",
    "undo": "git update-ref",
    "approve_last_step": "move refs/loop/tasks/fix",
    "plan_rollback": "git read-tree",
    "plan_apply": "move refs/loop/tasks/fix",
    "prune": "move refs/heads/loop/fix",
    "key_backup": "move refs/loop/policy",
    "feature_new": "T1.yaml",
    "feature_approve_follow_up": "move refs/heads/loop/f-one",
    "feature_close": "move refs/heads/loop-feature/f",
    "examples_copy": "",
    "skills_example": "empty",
    "export": "",
}
_WITHOUT_SCENARIO = {
    # They write nothing, or only what is derived: an index, a clean room, a mark of what was shown.
    *("alert", "ask", "brief", "completion", "diff", "gate", "handoff", "log", "logs", "metrics"),
    *("check", "overlaps", "preflight", "readiness", "release-check", "report", "resume", "schema", "show", "status"),
    *(
        "check",
        "compare",
        "template",
        "wait",
        "why",
        "examples list",
        "examples show",
        "feature list",
        "feature review",
    ),
    *("feature validate", "key list", "key show", "memory proposals", "memory show", "plugin status", "policy show"),
    *("pr triage", "skills list", "skills show", "skills usage", "stages generate", "stages show", "stages validate"),
    # They write only through the workflows of other commands.
    *("attest", "demo", "feature stop", "mcp", "review", "ui"),
}


def test_every_command_that_writes_has_a_scenario():
    commands = {entry.name.removeprefix("git loop ") for _, entries in reference.sections() for entry in entries}
    tried = {each for each in commands if any(f"{name}_".startswith(f"{each.replace(' ', '_')}_") for name in WRITERS)}
    assert commands - tried == _WITHOUT_SCENARIO, "add a scenario to tests/support/writers.py, or list the command"


@pytest.mark.parametrize("name", WRITERS if SOAK > 1 else [*_EVERYDAY, *_DELICATE])
def test_command_cut_short_loses_nothing_and_finishes_when_run_again(name, home, tmp_path, record_property):
    trial = Trial(name, home, tmp_path / "spare")
    points = [(fault, at) for at in range(len(trial.steps)) for fault in ("kill", "full")]
    if SOAK <= 1 and name in _DELICATE:
        tried = [("kill", max(at for at, step in enumerate(trial.steps) if re.search(_DELICATE[name], step)))]
    else:
        tried = sorted(random.Random(name).sample(points, min(len(points), max(1, int(SOAK)))))
    failures = []
    for fault, at in tried:
        trial.rewind()
        try:
            cut = trial.repo.loop(*trial.words, fault=fault, at=at, status=-signal.SIGKILL if fault == "kill" else None)
            # What is only derived may fail unsaid.
            assert fault == "kill" or cut.returncode == trial.status or FULL in cut.output, cut.output
            trial.require_recovery()
        except AssertionError as error:
            failures.append(f"{fault} at {at}, {trial.steps[at]}: {error}")
    kills = sum(fault == "kill" for fault, _ in tried)
    counts = {"steps": len(trial.steps), "kills": kills, "full disks": len(tried) - kills, "failed": len(failures)}
    record_property("faults", {"scenarios": 1, **counts})
    print(f"{name}: {counts}", *failures, sep="\n")
    assert not failures


def test_hook_that_the_disk_fails_refuses_the_push_without_a_traceback(repo):
    repo.commit("Not accepted", {"new": ""})
    (root := repo.path / ".git/loop/root").unlink()
    root.mkdir()
    assert "error: [Errno" in repo.run("git", "push", status=1).stderr
