import os
import pickle
import signal
import uuid

import psutil
import pytest

from gitloop.base import locks
from tests.sandbox.machine import until


class Brood:
    """A job with a child, a daemon in a session of its own, and one that also forgets its environment."""

    def __init__(self, machine):
        self.machine, self.tag = machine, uuid.uuid4().hex
        self.lock = machine.root / "lock"
        self.script = machine.write(
            f"{self.tag}.py",
            "import os, signal, sys, time\n"
            "signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
            "if sys.argv[1] != 'child':\n"
            "    os.fork() and os._exit(0); os.setsid(); os.fork() and os._exit(0); os.closerange(0, 3)\n"
            "open(sys.argv[1], 'w').close(); time.sleep(120)\n",
        )

    def job(self, then, forgetful=True):
        program = f"{psutil.Process().exe()} -S {self.script}"
        line = (
            f'echo "$TMPDIR" > tmpdir; {program} child & {program} daemon; {"env -i" * forgetful} {program} bare; '
            f"until [ -e child -a -e daemon -a -e bare ]; do sleep 0.01; done; touch ready; {then}"
        )
        return self.machine.job(line)._replace(lock=self.lock)

    def start(self, **options):
        driver = self.machine.start(self.job("sleep 120", **options))
        until((self.machine.work / "ready").exists)
        assert len(self.alive()) >= 3
        return driver

    def alive(self):
        return [one for one in psutil.process_iter(["cmdline"]) if self.tag in " ".join(one.info["cmdline"] or ())]


@pytest.fixture
def brood(machine):
    brood = Brood(machine)
    yield brood
    for survivor in brood.alive():
        survivor.kill()


def test_daemons_end_with_the_job(machine, brood):
    assert machine.run(brood.job("true")).ok
    assert brood.alive() == []


def test_daemons_end_at_a_timeout(machine, brood):
    assert machine.run(brood.job("sleep 120")._replace(timeout=0.3)).ending == "timeout"
    assert brood.alive() == []


def test_daemons_end_at_ctrl_c(brood):
    with brood.start() as driver:
        os.killpg(driver.pid, signal.SIGINT)
    assert brood.alive() == []


def test_after_kill_9_the_lock_is_free_only_once_everything_is_gone(machine, brood):
    with brood.start() as driver:
        (keeper,) = psutil.Process(driver.pid).children()
        keeper.suspend()
        os.killpg(driver.pid, signal.SIGKILL)
    try:
        assert locks.holder(brood.lock) is not None
    finally:
        keeper.resume()
    with locks.hold(brood.lock, wait=60):
        assert brood.alive() == []
    if machine.kind != "none":
        assert not os.path.exists((machine.work / "tmpdir").read_text().strip())


def test_a_killed_keeper_leaves_no_daemon_and_no_pass(brood):
    with brood.start(forgetful=False) as driver:
        psutil.Process(driver.pid).children()[0].kill()
        assert not pickle.load(driver.stdout).ok
    until(lambda: not brood.alive())


def test_a_job_inherits_no_descriptor_with_which_to_release_the_lock(machine):
    line = 'for n in $(seq 3 40); do [ -e /dev/fd/$n ] && echo "open: $n"; done; echo looked'
    assert machine.run(machine.job(line)._replace(lock=machine.root / "lock")).ok
    assert machine.log.read_text() == "looked\n"
