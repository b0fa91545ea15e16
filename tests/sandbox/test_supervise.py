import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from gitloop.base import locks
from gitloop.base.errors import BadInput, Refused
from gitloop.sandbox import backends, logs, supervise
from gitloop.sandbox.jobs import Confinement, Job, shell
from tests.sandbox.machine import Machine, until


@pytest.fixture
def job(tmp_path):
    return lambda line, **fields: Job(shell(line), tmp_path, tmp_path / "log", 60, None)._replace(**fields)


def test_the_log_is_private_and_has_both_streams_while_on_lines_has_stdout(job):
    lines, talker = [], job("echo out; echo err >&2; printf last; exit 3")
    talker.log.write_text("old")
    outcome = supervise.run(talker, on_lines=lambda piece: lines.extend(piece.split(b"\n")))
    assert (outcome.ending, outcome.status, lines) == ("exited", 3, [b"out", b"last"])
    assert sorted(talker.log.read_text()) == sorted("out\nerr\nlast")
    assert talker.log.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("line", "printed"), [("cat", 3 << 20), ("true", 0), ("head -c 999999 /dev/zero", 999999)])
def test_a_large_prompt_never_deadlocks(job, line, printed):
    reader = job(line, stdin=b"x" * (3 << 20))
    assert supervise.run(reader).ok
    assert reader.log.stat().st_size == printed


def test_a_flood_keeps_its_head_and_tail_within_bounds(job):
    lines, flood = [], job("echo first; head -c 80000000 /dev/zero; echo; echo last")
    assert supervise.run(flood, on_lines=lambda piece: lines.extend(map(len, piece.split(b"\n")))).ok
    assert lines == [5, supervise.LONGEST_LINE, 4]
    kept = flood.log.read_bytes()
    assert len(kept) <= logs.LARGEST
    head, left_out, tail = (
        kept.partition(b"\n[... ")[0],
        *kept.partition(b"\n[... ")[2].split(b" bytes left out ...]\n"),
    )
    assert head.startswith(b"first\n") and tail.endswith(b"\nlast\n")
    assert len(head) + int(left_out) + len(tail) == 80_000_012


def test_a_job_can_be_stopped(job, tmp_path):
    outcome = supervise.run(job("touch ready; sleep 120"), should_stop=(tmp_path / "ready").exists)
    assert outcome.ending == "stopped" and not outcome.ok


def test_an_error_in_a_callback_ends_the_job(job):
    def fail(line):
        raise LookupError(int(line))

    with pytest.raises(LookupError) as error:
        supervise.run(job("sleep 120 & echo $!; wait"), on_lines=fail)
    assert not psutil.pid_exists(error.value.args[0])


def test_a_job_that_ended_while_its_keeper_was_starved_is_no_timeout(job):
    line = "sleep 0.05; kill -STOP $PPID; (sleep 1.2; kill -CONT $PPID) & exit 0"
    assert supervise.run(job(line, timeout=1)).ok


def test_a_job_waits_for_its_lock_and_can_be_stopped_meanwhile(job, tmp_path):
    waiter, asked = job("touch ran", lock=tmp_path / "lock"), threading.Event()
    with ThreadPoolExecutor() as pool:
        with locks.hold(waiter.lock):
            running = pool.submit(supervise.run, waiter, should_stop=asked.set)
            assert supervise.run(waiter, should_stop=lambda: True).ending == "stopped"
            until(asked.is_set)
            assert not (tmp_path / "ran").exists()
        assert running.result().ok


def test_jobs_from_many_threads_run_at_once_and_stay_apart(job, tmp_path):
    limits = Confinement((tmp_path,), network=False) if backends.backend() else None

    def one(number):
        line = f"touch {number}.up; until [ $(ls *.up | wc -l) = 12 ]; do sleep 0.02; done; cat; exit {number}"
        mine = job(line, log=tmp_path / f"{number}.log", stdin=b"%d" % number, confinement=limits)
        return supervise.run(mine).status, mine.log.read_text()

    before = psutil.Process().num_fds()
    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(one, range(12))) == [(number, str(number)) for number in range(12)]
    assert psutil.Process().num_fds() <= before


def test_statuses_are_the_same_in_every_sandbox(machine):
    assert machine.run(machine.job("exit 7")).status == 7
    assert machine.run(machine.job("kill -TERM $$")).status == 128 + signal.SIGTERM
    assert machine.run(machine.job(("no-such-program",))).status == 127
    assert machine.output("yes | head -1") == "y\n"


def test_a_job_that_cannot_start_is_an_error_and_not_a_failed_check(job, tmp_path):
    with pytest.raises(Refused, match="gone"):
        supervise.run(job("true", cwd=tmp_path / "gone"))


def test_a_job_is_not_pointed_at_our_repository(job, monkeypatch):
    monkeypatch.setenv("GIT_DIR", "ours")
    assert supervise.run(job('[ -z "$GIT_DIR" -a "$GIVEN" = yes ]', env={"GIVEN": "yes"})).ok


def test_the_variable_cannot_turn_the_sandbox_off(job, monkeypatch):
    monkeypatch.setenv("GIT_LOOP_SANDBOX", "none")
    with pytest.raises(BadInput):
        supervise.run(job("true", confinement=Confinement((), network=False)))


def test_with_no_sandbox_to_be_had_a_job_is_refused(job, monkeypatch, tmp_path):
    monkeypatch.setattr(backends, "_chosen", {os.environ.get("GIT_LOOP_SANDBOX", ""): None})
    with pytest.raises(Refused) as refusal:
        supervise.run(job("touch ran", confinement=Confinement((tmp_path,), network=False)))
    assert "--no-sandbox" in refusal.value.hint and not (tmp_path / "ran").exists()


def test_landlock_steps_in_for_a_broken_bubblewrap(root):
    machine = Machine(root, "landlock")
    machine.write("bin/bwrap", "#!/bin/sh\nexit 1\n").chmod(0o755)
    machine.env |= {"GIT_LOOP_SANDBOX": "", "PATH": f"{root}/bin:/usr/bin:/bin"}
    assert machine.run(machine.job("true")).enforced.startswith("landlock")
