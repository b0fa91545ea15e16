"""A task left alone stops for a reason, says it, and can be led on."""

import json
import signal

from tests.support.repo import FIX, eventually
from tests.support.workers import Desk, evidence, follow, jobs, pretend_client, report


def start(repo, *options, status=1):
    return repo.json("start", "fix", "Mend it", "--run", *options, status=status)


def test_worker_that_changes_nothing_stops_early_and_says_why(repo):
    task = start(repo, "--command", "true")
    assert (task["state"], task["rounds"]) == ("verify-failed", 2)
    assert "changed nothing in 2 rounds" in task["reason"]


def test_three_errors_end_a_task_and_another_worker_takes_over_its_edits(repo):
    task = start(repo, "--command", "echo $GIT_LOOP_ROUND >> tries; echo out of cheese >&2; exit 3")
    assert (task["state"], task["rounds"]) == ("failed", 3)
    assert "out of cheese" in task["reason"]
    task = repo.json("run", "fix", "--command", FIX)
    assert repo.git("show", f"{task['commit']}:tries") == "1\n2\n3"


def test_failed_check_goes_back_to_the_worker_three_times(repo):
    task = start(repo, "--command", "cat > prompt-$GIT_LOOP_ROUND", "--check", "echo the $((6*7)) is wrong; false")
    assert (task["state"], task["rounds"]) == ("verify-failed", 3)
    assert "the 42 is wrong" in repo.git("show", f"{task['commit']}:prompt-2")


def test_feedback_in_the_last_round_keeps_the_task_from_passing_until_more_rounds_deliver_it(repo):
    desk = Desk(repo)
    worker = f"cat > heard; {FIX}; {desk.gate('work')}"
    driver = repo.spawn("start", "fix", "Mend it", "--command", worker, "--max-rounds", 1, "--run")
    desk.reach("work")
    repo.loop("feedback", "fix", "Mind the gap")
    desk.open("work")
    assert driver.wait() == 1
    task = repo.show("fix")
    assert (task["state"], task["feedback"]) == ("budget-exceeded", ["Mind the gap"])
    repo.loop("accept", "fix", status=1)
    task = follow(repo, task)
    assert (task["state"], task["feedback"]) == ("verified", [])
    assert "Mind the gap" in repo.git("show", f"{task['commit']}:heard")


def test_feedback_is_delivered_only_by_a_round_that_succeeds_and_can_unblock(repo):
    desk = Desk(repo)
    rounds = f"1) {desk.gate('work')}; {report('blocked', 'Which file?')};; 2) exit 1;; *) cat > heard; {FIX};;"
    driver = repo.spawn("start", "fix", "Mend it", "--command", f"case $GIT_LOOP_ROUND in {rounds} esac", "--run")
    desk.reach("work")
    repo.loop("feedback", "fix", "The one in src")
    desk.open("work")
    assert driver.wait() == 0
    assert "The one in src" in repo.git("show", "loop/fix:heard")


def test_timeout_ends_daemons_and_a_workers_words_are_no_rate_limit(repo):
    repo.loop("policy", "set", "limits.errors", "1")
    noise = f"echo 429 rate limit, task complete; {report('done')}"
    task = start(repo, "--command", f"{FIX}; setsid sleep 600 & {noise}; sleep 600", "--round-timeout", 1)
    assert task["state"] == "failed"
    assert "did not finish in 1 s" in task["reason"]
    assert not jobs(repo)


def test_a_tools_result_in_a_clients_stream_is_neither_a_limit_nor_the_end(repo):
    repo.loop("policy", "set", "limits.errors", "1")
    words = "429 rate limit, task complete"
    result = {"role": "toolResult", "content": [{"type": "text", "text": words}], "isError": True}
    events = [{"type": "tool_execution_end", "result": result}, {"type": "message_end", "message": result}]
    said = "; ".join(f"echo '{json.dumps(event)}'" for event in events)
    task = start(repo, *pretend_client(repo, f"{said}; {FIX}; sleep 600"), "--round-timeout", 1)
    assert (task["state"], task["rounds"]) == ("failed", 1)
    assert "did not finish in 1 s" in task["reason"]


def test_time_budget_ends_a_round_and_keeps_its_edits(repo):
    task = start(repo, "--command", f"test -e once && exit; touch once; {FIX}; sleep 600", "--max-seconds", 1.5)
    assert (task["state"], task["rounds"]) == ("budget-exceeded", 1)
    assert follow(repo, task)["state"] == "verified"


def test_cost_budget_bites_during_a_round_and_the_conversation_goes_on_when_extended(repo):
    agent = pretend_client(repo, f'case "$*" in *talk-1*) {FIX}; says Done;; *) says a; says b; sleep 600;; esac')
    task = start(repo, *agent, "--max-cost", 1)
    assert (task["state"], task["cost"], task["tokens"]) == ("budget-exceeded", 1, 240)
    task = follow(repo, task)
    assert (task["state"], task["cost"], task["tokens"]) == ("verified", 1.5, 360)


def test_budget_that_is_extended_during_a_round_does_not_end_it(repo):
    desk = Desk(repo)
    agent = pretend_client(repo, f"{desk.gate('work')}; says a; sleep 0.5; {FIX}; says Done")
    driver = repo.spawn("start", "fix", "Mend it", *agent, "--max-tokens", 100, "--run")
    desk.reach("work")
    repo.loop("extend", "fix", "--tokens", 1000)
    desk.open("work")
    assert driver.wait() == 0
    assert repo.show("fix")["rounds"] == 1


def test_bad_login_stops_at_once_and_a_limit_waits_without_spending_a_round(repo):
    desk = Desk(repo)
    answer = desk.path / "answer"
    agent = pretend_client(repo, f". {answer}")
    answer.write_text("fails '401 no such key'")
    task = start(repo, *agent, "--max-rounds", 1)
    assert (task["state"], task["rounds"]) == ("failed", 0)
    assert "log in" in task["reason"]

    answer.write_text("fails '429 slow down'")
    driver = repo.spawn(*task["next_command"].split()[2:])
    eventually((repo.path / ".git/loop/run/fix/waiting").exists)
    task = repo.show("fix")
    assert (task["state"], task["rounds"]) == ("running", 0)
    assert "waiting until" in task["reason"]
    driver.send_signal(signal.SIGINT)
    assert driver.wait() == 1

    answer.write_text(f"{FIX}; says Done")
    assert follow(repo, repo.show("fix"))["state"] == "verified"
    assert len(evidence(repo, "fix", "call.json")) == 3


def test_auditor_at_a_usage_limit_waits_spends_no_round_and_accepts_nothing(repo):
    repo.loop("policy", "set", "agent_auditors", '["pretend"]')
    repo.task("fix")
    answer = Desk(repo).path / "answer"
    agent = pretend_client(repo, f". {answer}")
    accepts = "says 'Decision: ACCEPTED'"
    answer.write_text(f"{accepts}; fails 'You have hit your usage limit'")
    records = repo.rev("refs/loop/tasks/fix")
    auditor = repo.spawn("audit", "fix", *agent)
    eventually((repo.path / ".git/loop/run/fix/waiting").exists)
    task = eventually(lambda: "waiting until" in (shown := repo.show("fix"))["reason"] and shown)
    auditor.send_signal(signal.SIGINT)
    auditor.communicate()
    assert (task["rounds"], task["accepted_by"]) == (1, [])
    assert repo.rev("refs/loop/tasks/fix") == records

    answer.write_text(accepts)
    task = repo.json("audit", "fix", *agent)
    assert (task["state"], task["rounds"]) == ("accepted", 1)
