"""Records, evidence, notes and policy that were changed behind our back."""

from tests.support import tamper
from tests.support.hints import follow
from tests.support.repo import FIX

REF = "refs/loop/tasks/fix"


def problems(repo, *options, status=3):
    return [(each["where"], each["what"]) for each in repo.json("fsck", *options, status=status)["problems"]]


def test_a_bad_record_breaks_its_own_task_and_no_other(repo, home):
    for name, worker in (("fix", FIX), ("other", f"{FIX}; echo more > more.txt")):
        repo.task(name, worker)
        repo.loop("accept", name)
    good, before, main = repo.rev(REF), repo.rev(f"{REF}^"), repo.rev()
    tree, foreign = f"{good}^{{tree}}", "refs/loop/tasks/other"
    forgeries = {
        "signature": tamper.edited(repo, good, "record.json", '"script"', '"terminal"'),
        "not signed": tamper.copy(repo, good, signed=False),
        "no policy lists": tamper.signed_with(repo, tamper.new_key(home), tree, before),
        "role auditor": tamper.signed_with(repo, tamper.our_key(home, "machine"), tree, before),
        "another task": tamper.signed_with(repo, tamper.our_key(home, "personal"), f"{foreign}^{{tree}}", before),
        "record ": tamper.copy(repo, foreign, parents=[before]),
        "replaced": repo.rev(foreign),
        "rewound": before,
        "not a commit": repo.rev(tree),
    }
    for fault, forged in forgeries.items():
        repo.git("update-ref", REF, forged)
        shown = repo.json("show", "fix", status=3)
        assert shown["state"] == "broken" and fault in shown["reason"]
        repo.loop("land", "fix", status=3)
        assert repo.rev() == main

    repo.git("update-ref", REF, forgeries["not signed"])
    for command in ("accept", "verify", "run", "audit", "diff", "log", "cancel"):
        repo.loop(command, "fix", status=3)
    assert "broken" in repo.run("git", "push", "origin", "loop/fix:main", status=1).stderr
    states = {task["name"]: task["state"] for task in repo.json("status", status=None)["tasks"]}
    assert states == {"fix": "broken", "other": "accepted"}
    repo.loop("land", "other")
    repo.git("push")


def test_repair_sets_a_forged_acceptance_aside_and_the_task_goes_on(repo):
    repo.task()
    repo.git("update-ref", REF, forged := tamper.copy(repo, REF, parents=[repo.rev(REF)], signed=False))
    assert "kept 4 good records" in follow(repo, repo.loop("fsck", status=3)).stdout
    assert forged in repo.git("for-each-ref", "refs/loop/aside/")
    repo.loop("accept", "fix", status=1)
    repo.run("sh", "-c", repo.show("fix")["next_command"])
    repo.loop("accept", "fix", "--land")

    # A landed task's ledger is what lets its commit through the gate.
    repo.git("update-ref", "-d", REF)
    follow(repo, repo.run("git", "push", status=1))
    repo.git("push")
    assert problems(repo, status=0) == []


def test_changed_evidence_blocks_until_it_is_restored_or_made_again(repo):
    repo.task()
    ref = "refs/loop/evidence/fix"
    log = next(path for path in repo.git("ls-tree", "-r", "--name-only", ref).split() if path.endswith("test.log"))
    for text in ("All is well.\n", "", None):
        repo.git("update-ref", ref, repo.git("commit-tree", "-mx", "-p", ref, tamper.tree_with(repo, ref, log, text)))
        assert log in repo.loop("accept", "fix", status=3).stderr
    assert "1 restored, 0 recorded as lost" in repo.loop("fsck", "--repair").stdout
    repo.loop("accept", "fix")

    repo.git("update-ref", "-d", ref)
    assert "0 recorded as lost" in repo.loop("fsck", "--repair").stdout and repo.state("fix") == "accepted"

    repo.git("update-ref", "-d", ref)
    repo.git("update-ref", "-d", "refs/loop/work/fix")
    repo.git("gc", "-q", "--prune=now")
    repo.loop("land", "fix", status=3)
    assert [what.split()[0] for _, what in problems(repo, "--repair", status=0)][:2] == ["evidence", "no"]
    repo.loop("land", "fix", status=1)
    repo.run("sh", "-c", repo.show("fix")["next_command"])
    repo.loop("accept", "fix", "--land")
    assert problems(repo, status=0) == []


def test_a_forged_note_opens_no_gate_and_fsck_finds_it(repo):
    landed = repo.land()
    note = repo.git("notes", "--ref=loop", "show", landed)
    sneaked = repo.commit("Sneak\n\nLoop-Task: fix", {"sneak.txt": "x\n"})
    for diverted in (False, True):
        if diverted:
            repo.git("update-ref", "--no-deref", "refs/notes/loop", "refs/loop/notes")
        repo.git("notes", "--ref=loop", "add", "-m", note, sneaked)
        assert "Accepted-by" in repo.git("log", "-1")
        repo.git("push", status=1)
        assert [where for where, _ in problems(repo)] == ["notes"]
        repo.loop("fsck", "--repair")
        assert "Accepted-by" not in repo.git("log", "-1")
        assert repo.git("notes", "--ref=loop", "show", landed) == note


def test_a_policy_that_no_owner_signed_stops_everything_until_it_is_repaired(repo, home):
    ref = "refs/loop/policy"
    repo.loop("policy", "set", "limits.rounds", "9")
    good = repo.rev(ref)
    weak = tamper.tree_with(repo, ref, "policy.toml", repo.git("show", f"{ref}:policy.toml").replace("grep", "true"))
    repo.commit("Unaccepted", {"new.txt": "x\n"})
    forgeries = (
        tamper.copy(repo, ref, tree=weak),
        tamper.copy(repo, ref, tree=weak, parents=[good], signed=False),
        tamper.signed_with(repo, tamper.our_key(home, "machine"), weak, good),
        tamper.signed_with(repo, tamper.our_key(home, "personal"), weak),
        repo.rev(f"{ref}^"),
        None,
    )
    for forged in forgeries:
        repo.git("update-ref", *((ref, forged) if forged else ("-d", ref)))
        refusal = repo.loop("start", "fix", "A goal", status=3)
        assert "fsck --repair" in repo.run("git", "push", status=1).stderr
        follow(repo, refusal)
        assert repo.rev(ref) == good
