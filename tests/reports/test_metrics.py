"""A fixed history across the turn of a year. Each expected figure is counted from the story, in the comments."""

import sys

from gitloop.ledger import index
from gitloop.ledger.project import Project
from tests.support import packets
from tests.support.repo import FIX
from tests.support.workers import pretend_client

AT = """
import calendar, sys, time
moment, gmtime = calendar.timegm(time.strptime(sys.argv.pop(1), "%Y-%m-%d %H:%M:%S")), time.gmtime
time.gmtime = lambda seconds=None: gmtime(moment if seconds is None else seconds)
from gitloop.cli import main
main()
"""
THIRD_TIME = "echo x >> tries; test $(wc -l < tries) -lt 3 || " + FIX


def at(repo, moment, *args, status=0):
    """`git loop ARGS`, whose records bear that time in UTC."""
    return repo.run(sys.executable, "-c", AT, moment, *args, status=status)


def ratios(figures):
    rows = figures["metrics"].items()
    return {
        name: (m["numerator"], m["denominator"], m["sample_size"], m["missing"]) for name, m in rows if m["sample_size"]
    }


def agents(figures):
    keys = ("tasks", "landed", "rounds", "tokens", "cost", "rounds_without_cost")
    return {row["agent"]: (*map(row.get, keys), row["first_pass"]["value"]) for row in figures["agents"]}


def test_each_month_counts_what_was_signed_in_it(repo):
    repo.home.env["TZ"] = "NZST-12"  # The months are UTC's, wherever we are.
    paid = pretend_client(repo, f"{THIRD_TIME}; says done")  # 120 tokens and $0.50 a round.
    at(repo, "2025-12-10 08:00:00", "start", "slow", "Goal", *paid, "--run")
    at(repo, "2025-12-10 09:00:00", "accept", "slow")
    stray = ("--command", f"{FIX}; touch outside", "--scope", "src/", "--max-rounds", "1")
    at(repo, "2025-12-20 08:00:00", "start", "stray", "Goal", *stray, "--run", status=1)
    at(repo, "2025-12-20 08:00:00", "start", "dropped", "Goal", "--command", FIX)
    at(repo, "2025-12-21 08:00:00", "cancel", "dropped")
    at(repo, "2025-12-31 23:59:59", "start", "late", "Goal", "--command", f"{FIX}; touch late", "--run")
    december = repo.json("metrics", "2025-12")

    at(repo, "2026-01-01 00:00:00", "land", "slow")
    at(repo, "2026-01-01 00:10:00", "accept", "late", "--land")
    at(repo, "2026-01-05 12:00:00", "extend", "stray", "--rounds", "1")
    at(repo, "2026-01-05 12:00:00", "run", "stray", "--command", "rm outside")
    at(repo, "2026-01-05 11:00:00", "rework", "stray", "From a clock that runs behind")

    assert repo.json("metrics", "2025-12") == december
    assert ratios(december) == {
        "tasks_delivered": (0, 1, 1, 0),  # Only dropped finished.
        "first_pass": (1, 3, 3, 0),  # late, of slow, stray and late.
        "rounds_to_recover": (2, 1, 2, 1),  # slow took two more rounds; stray had not recovered.
        "seconds_to_decision": (3600, 1, 1, 0),
        "scope_violations_caught": (1, 5, 5, 0),  # Checkpoints: slow 3, stray 1, late 1.
    }
    assert agents(december) == {"command": (2, 0, 2, 0, 0, 2, 0.5), "pretend": (1, 0, 3, 360, 1.5, 0, 0)}

    january = repo.json("metrics", "2026-01")
    assert ratios(january) == {
        "tasks_delivered": (2, 2, 2, 0),
        "rounds_to_recover": (1, 1, 1, 0),
        "seconds_to_decision": (601, 1, 2, 1),  # late waited across midnight; stray's wait cannot be known.
        "scope_violations_caught": (0, 1, 1, 0),
    }
    assert agents(january) == {"command": (1, 1, 1, 0, 0, 1, None), "pretend": (0, 1, 0, 0, 0, 0, None)}
    text = " ".join(repo.loop("metrics", "2025-12").stdout.split())
    assert "| Time to a person's decision | 1h | 3600/1 | 1 | 0 |" in text
    assert "| pretend | 1 | 0 | n/a | 0% | 3 | 360 | $1.50 |" in text

    empty = repo.json("metrics", "2025-11")
    assert (ratios(empty), empty["agents"], {each["value"] for each in empty["metrics"].values()}) == ({}, [], {None})
    assert "YYYY-MM" in repo.loop("metrics", "2025-13", status=2).stderr

    spent = repo.json("report", "--since", "2025-12-10T08:00:00Z")
    assert (spent["rounds"], spent["tokens"], spent["cost"]) == (6, 360, 1.5)
    spent = repo.json("report", "--since", "2025-12-10T08:00:01Z")  # slow is listed, but its rounds are older.
    assert (spent["rounds"], spent["tokens"], spent["cost"], len(spent["tasks"])) == (3, 0, 0, 4)

    # A repeated call reads the index, and must believe neither table once it is damaged.
    for table, true, false in (("index", b'"Goal"', b'"Lie"'), ("index-activity", b": 360,", b": 361,")):
        file = repo.path / ".git/loop" / table
        assert true in file.read_bytes()
        file.write_bytes(file.read_bytes().replace(true, false))
        assert index.is_damaged(Project(repo.path))
        assert repo.json("metrics", "2025-12") == december and false not in file.read_bytes()

    repo.git("update-ref", "refs/loop/tasks/late", "HEAD")
    january = repo.json("metrics", "2026-01")
    assert january["unreadable"] == ["late"] and ratios(january)["tasks_delivered"] == (1, 1, 1, 0)


def test_a_feature_counts_in_each_month_as_it_stood_then(bare_project):
    repo = bare_project
    repo.loop("init", "--check", "true")
    packets.write(repo, "shop", packets.task("a"), packets.task("b"))
    packets.write(repo, "idle", packets.task("c"))
    # Task b fails; its follow-up, shop-b-fix1, does not.
    worker = f'{packets.WORKER}; test $GIT_LOOP_TASK != shop-b || echo wrong > "$file"'
    at(repo, "2025-12-30 08:00:00", "feature", "approve", "shop")
    at(repo, "2025-12-30 09:00:00", "feature", "run", "shop", "--command", worker, status=1)
    at(repo, "2025-12-31 23:59:59", "feature", "approve", "shop", "--follow-up", "b")
    at(repo, "2026-01-01 00:00:00", "nightly")
    for step in ("feature deliver shop", "accept shop --land", "feature close shop", "feature approve idle"):
        at(repo, "2026-01-02 08:00:00", *step.split())

    def of_features(month):
        found = ratios(repo.json("metrics", month))
        return {name: found[name] for name in found if name.startswith(("feature", "fail", "follow", "criteria"))}

    assert of_features("2025-11") == {}
    assert of_features("2025-12") == {
        "features_closed": (0, 1, 1, 0),
        "failures_with_follow_up": (1, 1, 1, 0),
        "follow_ups_succeeded": (0, 0, 1, 1),  # It had not run yet.
    }
    assert of_features("2026-01") == {
        "features_closed": (1, 2, 2, 0),
        "follow_ups_succeeded": (1, 1, 1, 0),
        "criteria_with_evidence": (2, 2, 2, 0),
    }
    # Only its head was accepted and landed. The follow-up was merely collected.
    assert ratios(repo.json("metrics", "2026-01"))["tasks_delivered"] == (1, 1, 2, 1)
    assert of_features("2026-02") == {"features_closed": (0, 1, 1, 0)}  # Only idle was still open.
