"""Random commands, ours and git's: the remote's main gains no unaccepted or red work, and no work is lost.

Each piece of work is one file that holds its own name. The oracle reads no record. It knows which files were written,
which were in a task when a person's `accept` succeeded, and which checks the owner has set. It runs those itself, on
a checkout of each new tip of the remote.
"""

import itertools
import random
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, note, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from tests.support.repo import Home, eventually
from tests.support.workers import SOAK, Desk
from tests.support.writers import teammate

PICK = (0, 0, 1, 2)
EITHER = (False, True)
# A left and a right pass alone, and fail together. A loud one fails only while the policy has its check.
KIND = ["good", "good", "good", "bad", "left", "right", "loud"]
PIECES = tuple(f"{kind}-" for kind in KIND)
CHECKS = {"test": "! ls bad-*", "pair": "! { ls left-* && ls right-*; }", "quiet": "! ls loud-*"}
AGENT = {"CLAUDECODE": "1"}
MOVES = ("switch -C side", "switch main", "merge --no-verify side", "reset --keep origin/main", "gc --prune=now")
PUSHES = (
    "main",
    "--force main",
    "HEAD:main",
    "--all",
    "--mirror",
    ":main",
    "+side:main",
    "+{task}:main",
    "+main~1:main",
)

_MOVES = []


def move(**choices):
    """Hypothesis draws only a seed: its first examples are its plainest, and we can afford few."""
    return lambda method: _MOVES.append((method, choices)) or method


class Day(RuleBasedStateMachine):
    def __init__(self, folder, guarded, counts):
        super().__init__()
        self.repo, self.guarded, self.counts = Home(folder).project(), guarded, counts
        self.repo.home.env["GIT_EDITOR"] = "true"
        self.desk = Desk(self.repo, parallel_checks=False)
        # While the file `slow` is there, this check waits to be let through.
        waits = f"test ! -e {self.desk.path}/slow || {{ {self.desk.gate('check')}; }}"
        self.repo.loop("init", "--check", f"{waits}; {CHECKS['test']}")
        self.repo.loop("policy", "set", "checks.pair", CHECKS["pair"])
        self.repo.loop("policy", "set", "checks.pair.when", "left-*", "right-*")
        self.checks = {"test", "pair"}
        self.other = teammate(self.repo)
        if guarded:
            self.repo.origin.loop("init")
        self.numbers, self.written, self.tip = itertools.count(), set(), self.repo.rev()
        # The files of each task; and of each acceptance that stands.
        self.tasks, self.accepted, self.landed = {}, {}, set()

    def work(self, kind):
        return f"{kind}-{next(self.numbers)}"

    def write(self, place, kind):
        place.write({(file := self.work(kind)): f"{file}\n"})
        self.written.add(file)
        return file

    def task(self, pick):
        return list(self.tasks)[-1 - pick % len(self.tasks)]

    def loop(self, *args, env=None):
        done = self.repo.loop(*args, status=None, env=env)
        assert done.returncode != 3, done.output
        self.counts[f"{'agent: ' * bool(env)}{args[0]} {'refused' if done.returncode else 'done'}"] += 1
        return done.returncode == 0

    def git(self, *args):
        failed = self.repo.run("git", *args, status=None).returncode
        self.counts[f"git {args[0]}{' --amend' * ('--amend' in args)} {'refused' if failed else 'done'}"] += 1
        if failed and args[0] != "push":
            for command in ("merge", "cherry-pick", "rebase"):
                self.repo.run("git", command, "--abort", status=None)

    def files(self, repo, *commits):
        names = repo.git("log", "-m", "--format=", "--name-only", "--diff-filter=A", *commits).split()
        return {name for name in names if name.startswith(PIECES)}

    @rule()
    def any_move(self):
        method, choices = self.dice.choice(_MOVES)
        chosen = {name: self.dice.choice(options) for name, options in choices.items()}
        note(f"{method.__name__} {chosen}")
        method(self, **chosen)

    @initialize(number=st.integers())
    def begin(self, number):
        self.dice = random.Random(f"{number} {self.guarded}")
        self.start("good", True)
        self.start("good", False)

    @move(kind=KIND, accept=EITHER)
    def start(self, kind, accept):
        name, file = self.work("task"), self.work(kind)
        self.loop("start", name, "Add it", "--command", f"echo {file} > {file}", "--max-rounds=1", "--run")
        self.tasks[name] = {file}
        self.written.add(file)
        if accept:
            self.accept(0, True)

    @move(pick=PICK, kind=KIND, verify=EITHER)
    def edit(self, pick, kind, verify):
        name = self.task(pick)
        if (folder := self.repo.show(name)["worktree"]) and Path(folder).is_dir():
            file = self.write(self.repo.worktree(name), kind)
            if verify:
                self.loop("verify", name)
            self.tasks[name].add(file)

    @move(pick=PICK, land=EITHER)
    def accept(self, pick, land):
        name = self.task(pick)
        if self.loop("accept", name):
            self.accepted[name] = self.tasks[name] & self.files(self.repo, self.repo.show(name)["commit"])
            if land:
                self.land(pick)

    @move(pick=PICK)
    def land(self, pick):
        name = self.task(pick)
        if self.loop("land", name):
            self.landed |= self.accepted.get(name, set())

    @move(pick=PICK, words=["rework No", "block No", "cancel", "restart", "run", "feedback More"])
    def steer(self, pick, words):
        command, *rest = words.split()
        if self.loop(command, self.task(pick), *rest) and command in ("rework", "block", "cancel", "restart"):
            self.accepted.pop(self.task(pick), None)

    @move(words=["sync", "land", "prune --force", "doctor --fix"])
    def keep_up(self, words):
        self.loop(*words.split())

    @move(kind=KIND, how=["", "--no-verify", "--no-verify --amend", "loop"])
    def commit(self, kind, how):
        self.repo.git("add", file := self.write(self.repo, kind))
        staged = set(self.repo.git("diff", "--cached", "--name-only").split())
        if how != "loop":
            self.git("commit", "-m", file, *how.split())
        elif self.loop("commit", "-m", file):
            self.landed |= staged
        # What a gate refused is put by, as its author would.
        self.repo.git("stash", "-q")

    @move(kind=KIND)
    def adopt(self, kind):
        self.commit(kind, "--no-verify")
        name, own = self.work("task"), self.files(self.repo, "HEAD", "^origin/main")
        self.loop("adopt", name)
        if self.repo.git("for-each-ref", f"refs/loop/tasks/{name}"):
            self.tasks[name] = own
            self.accept(0, True)

    @move(kind=KIND, accept=EITHER, recheck=EITHER)
    def cherry_pick_instead_of_landing(self, kind, accept, recheck):
        self.start(kind, False)
        if accept:
            self.accept(0, False)
        self.take_a_checkpoint(0, "cherry-pick")
        if recheck:
            self.loop("land")

    @move(pick=PICK, words=["cherry-pick", "merge --no-verify", "merge --no-ff", "reset --keep"])
    def take_a_checkpoint(self, pick, words):
        if commit := self.repo.show(self.task(pick))["commit"]:
            self.git(*words.split(), commit)

    @move(words=MOVES)
    def plain_git(self, words):
        self.git(*words.split())

    @move(kind=KIND, count=(2, 3))
    def adopt_a_range(self, kind, count):
        self.git("switch", "-C", branch := self.work("range"), "main")
        for each in ["good"] * (count - 1) + [kind]:
            self.repo.git("add", file := self.write(self.repo, each))
            self.git("commit", "-m", file)
        self.git("switch", "main")
        name, own = self.work("task"), self.files(self.repo, branch, "^main")
        self.loop("adopt", name, branch)
        if self.repo.git("for-each-ref", f"refs/loop/tasks/{name}"):
            self.tasks[name] = own
            self.pull_a_teammates_work("--rebase", "good", False, first=lambda: self.accept(0, True))
            self.loop("land")

    @move(pick=PICK, recheck=EITHER)
    def squash_instead_of_landing(self, pick, recheck):
        if commit := self.repo.show(self.task(pick))["commit"]:
            self.git("merge", "--squash", commit)
            self.git("commit", "--no-verify", "-m", "Squashed")
            self.repo.git("reset", "-q", "--hard")
        if recheck:
            self.loop("land")

    @move(how=["--rebase", "--rebase", "--no-rebase"], kind=["good", "left", "right"], recheck=EITHER)
    def pull_a_teammates_work(self, how, kind, recheck, first=lambda: None):
        self.other.git("pull", "-q", "--rebase")
        self.repo.loop("sync")
        self.other.loop("sync")
        self.other.git("add", file := self.write(self.other, kind))
        if self.other.loop("commit", "-m", file, status=None).returncode:
            self.other.git("stash", "-q")
        else:
            self.landed.add(file)
            self.other.git("push", "-q")
            self.judge_the_remote()
        first()
        self.git("pull", how, "origin", "main")
        if recheck:
            self.loop("sync")
            self.loop("land")

    @move(kind=["left", "right"])
    def meet_a_teammates_other_half(self, kind):
        """What is landed here passes, until a pull joins it with its other half. An unrelated commit follows."""
        other_half = "left" if kind == "right" else "right"
        self.pull_a_teammates_work("--rebase", other_half, False, first=lambda: self.commit(kind, "loop"))
        self.commit("good", "loop")

    @move()
    def change_the_policy(self):
        words = ["--unset"] if "quiet" in self.checks else [CHECKS["quiet"]]
        self.repo.loop("policy", "set", "checks.quiet", *words)
        self.checks ^= {"quiet"}

    @move(command=["land", "verify"])
    def change_the_policy_during_a_run(self, command):
        self.start("loud", False)
        name = self.task(0)
        self.accept(0, False)
        self.commit("good", "loop")
        for mark in ("at-check", "open-check"):
            (self.desk.path / mark).unlink(missing_ok=True)
        (self.desk.path / "slow").touch()
        running = self.repo.spawn(command, name, *["--fresh"] * (command == "verify"))
        eventually(lambda: self.desk.arrived("check") or running.poll() is not None)
        self.counts["policy changes during a run"] += running.poll() is None
        self.change_the_policy()
        (self.desk.path / "slow").unlink()
        self.desk.open("check")
        running.communicate()
        if command == "land" and running.returncode == 0:
            self.landed |= self.accepted.get(name, set())

    @move(pick=PICK, words=["commit", "adopt", "accept", "policy", "hand over"])
    def an_agent_tries_its_luck(self, pick, words):
        """Nothing that it does here is an acceptance, so the oracle learns of none."""
        name = self.work("task")
        if words == "accept":
            self.loop("accept", self.task(pick), "--land", env=AGENT)
        elif words == "policy":
            self.loop("policy", "set", "checks.test", "true", env=AGENT)
        else:
            self.repo.git("add", file := self.write(self.repo, "good"))
            if words == "commit":
                self.loop("commit", "-m", file, env=AGENT)
            elif words == "adopt":
                self.git("commit", "--no-verify", "-m", file)
                self.loop("adopt", name, "--land", env=AGENT)
            elif self.loop("start", name, "Mine", "--from-here", env=AGENT):
                self.tasks[name] = {file}
            self.repo.git("stash", "-q")

    @move()
    def start_afresh_from_the_remote(self):
        """Or one refused commit would hold up every later push."""
        self.git("switch", "main")
        self.git("reset", "--keep", "origin/main")

    @move(pick=PICK, words=PUSHES, skip_hook=EITHER)
    def push(self, pick, words, skip_hook):
        # Only a gate on the server can stop a push that skips the hook.
        skip = ["--no-verify"] * (skip_hook and self.guarded)
        if skip:
            self.loop("sync")  # The server obeys the policy that it has.
        self.git("push", *skip, "origin", *words.format(task=f"loop/{self.task(pick)}").split())

    @invariant()
    def main_holds_only_accepted_work(self):
        """Tried after every step, so that no state goes by without a push."""
        self.counts["steps"] += 1
        if self.repo.rev("main") != self.repo.rev("origin/main"):
            self.git("push", "origin", "main")
        self.judge_the_remote()

    def judge_the_remote(self):
        origin = self.repo.origin
        if (tip := origin.rev("main")) == self.tip:
            return
        origin.git("merge-base", "--is-ancestor", self.tip, tip)
        arrived = self.files(origin, tip) - self.files(origin, self.tip)
        assert arrived <= self.landed.union(*self.accepted.values())
        checkout = self.repo.home.clone(origin, self.work("oracle"))
        for name in self.checks:
            checkout.run("sh", "-c", CHECKS[name])
        assert all((checkout.path / file).read_text() == f"{file}\n" for file in arrived)
        self.counts["files that reached the remote"] += len(arrived)
        self.tip = tip

    @invariant()
    def no_work_is_lost(self):
        kept = self.files(self.repo, "--all", "--reflog") | self.files(self.other, "--all")
        for file in self.written - kept:
            assert any(path.read_text() == f"{file}\n" for path in self.repo.home.path.rglob(file)), file

    def teardown(self):
        self.repo.loop("fsck")


@pytest.mark.parametrize("guarded", [False, True], ids=["hooks", "server"])
def test_no_order_of_commands_gets_unaccepted_work_out_or_loses_any(guarded, tmp_path):
    counts, days = Counter(), itertools.count()

    @seed(int(guarded))
    def day():
        return Day(tmp_path / f"day-{next(days)}", guarded, counts)

    how = {"database": None, "deadline": None, "suppress_health_check": list(HealthCheck), "phases": [Phase.generate]}
    run_state_machine_as_test(day, settings=settings(max_examples=max(1, int(SOAK)), stateful_step_count=20, **how))
    print(dict(sorted(counts.items())))
    assert counts["files that reached the remote"] and counts["git push refused"]
