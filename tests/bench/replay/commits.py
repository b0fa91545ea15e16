"""Replaying the commits that change both source and tests, in order. The worker applies each at once."""

import itertools
import json
import re
import resource
import subprocess
import time

from tests.bench.replay import bad_changes
from tests.bench.replay.bad_changes import is_source, is_test


def cpu(call):
    def used():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    call()
    return used() - before


class Replay:
    def __init__(self, home, options):
        self.home, self.options = home, options
        home.fresh = True
        if options.path:
            home.env["PATH"] = f"{options.path}:{home.env['PATH']}"
        self.hand = home.clone(options.checkout.resolve(), "by-hand")
        self.repo = home.repo("project")
        self.repo.git("fetch", "-q", self.hand.path, "HEAD:refs/upstream")
        self.numbers = itertools.count(1)
        self.kinds = itertools.cycle(bad_changes.RULES)

    def rows(self):
        commits = self.chosen()
        self.begin(f"{commits[0]}^")
        for commit in commits:
            if self.catch_up(f"{commit}^"):
                yield from self.one(commit)
        if self.options.together:
            yield from self.together()

    def changed(self, commit):
        return self.repo.git("diff", "--name-only", "--no-renames", f"{commit}^", commit).splitlines()

    def candidates(self, tip):
        for commit in self.hand.git("rev-list", "--first-parent", tip).split()[:-1]:
            paths = self.changed(commit)
            if any(map(is_source, paths)) and any(map(is_test, paths)):
                yield commit

    def chosen(self):
        return list(itertools.islice(self.candidates(self.options.tip), self.options.commits))[::-1]

    def begin(self, commit):
        repo = self.repo
        repo.git("reset", "-q", "--hard", commit)
        repo.git("remote", "add", "origin", self.home.repo("origin.git", "--bare").path)
        repo.git("push", "-qu", "origin", "main")
        setup = ("--setup", self.options.setup) if self.options.setup else ("--setup", "")
        repo.loop("init", "--check", self.options.check, *setup, timeout=1800)
        self.by_hand(commit)
        # The first task of a clone pays for a warm-up.
        self.start("echo first > .first-task")
        self.land(self.last)

    def by_hand(self, commit):
        """Return the CPU seconds of the check in a checkout that has run it before, or None if it fails."""
        self.hand.git("checkout", "-qf", "--detach", commit)
        how = {"cwd": self.hand.path, "env": self.home.env, "capture_output": True, "shell": True}
        if self.options.setup:
            subprocess.run(self.options.setup, check=True, **how)
        done = []
        seconds = cpu(lambda: done.append(subprocess.run(self.options.check, check=False, **how)))
        return None if done[0].returncode else seconds

    def worker(self, old, new, *paths):
        patch = self.home.path / f"patch-{next(self.numbers)}"
        self.repo.git("diff", "--binary", f"--output={patch}", old, new, "--", *paths)
        return f"git apply --whitespace=nowarn {patch}"

    def start(self, worker, *, run=True):
        self.last = f"task-{next(self.numbers)}"
        words = ("--command", worker, "--max-rounds", "1", *(["--run"] if run else []))
        self.repo.loop("start", self.last, "Replay", *words, status=None, timeout=3600)

    def land(self, *names):
        self.repo.loop("accept", *names, "--allow-test-changes", "--land", status=None, timeout=3600)
        self.repo.git("push", "-q")

    def catch_up(self, commit):
        """Land what lies between two commits as one task, which is not measured."""
        if self.repo.rev("main^{tree}") != self.repo.rev(f"{commit}^{{tree}}"):
            self.start(self.worker("main", commit))
            self.land(self.last)
        return self.repo.rev("main^{tree}") == self.repo.rev(f"{commit}^{{tree}}")

    def one(self, commit):
        """Measure a commit without evidence, and then what the evidence adds, beside a task that finds all done."""
        repo, worker = self.repo, self.worker("main", commit)
        by_hand = self.by_hand(commit)
        if by_hand is None:
            yield {"commit": commit, "skipped": "fails by hand"}
            return
        repo.loop("policy", "set", "tested_seconds", "0")
        plain = cpu(lambda: self.start(worker))
        first = self.last
        repo.loop("policy", "set", "tested_seconds", "--unset")
        added = cpu(lambda: self.start(worker))
        pack = repo.json("audit", self.last)
        repo.loop("cancel", self.last)
        added -= cpu(lambda: self.start(worker))
        repo.loop("cancel", self.last)
        wait = self.wait(worker)
        for _ in range(self.options.bad):
            yield from self.bad(commit, next(self.kinds))
        plain += cpu(lambda: self.land(first))
        yield {
            "commit": commit,
            "by_hand": by_hand,
            "plain": plain / by_hand,
            "wait": wait,
            "evidence": (plain + max(added, 0)) / by_hand,
            "state": pack["verdict"],
            "tested": pack["tested_line"],
            "flags": pack["flags"],
            "doubts": pack["test_changes"],
            "problems": pack["problems"],
        }

    def wait(self, worker):
        self.start(f"{worker}; git loop check; date +ended=%s.%N")
        now = time.time()
        ended = re.search(r"ended=([\d.]+)", self.repo.loop("logs", self.last).stdout)
        self.repo.loop("cancel", self.last)
        return now - float(ended[1])

    def bad(self, commit, kind):
        self.hand.git("checkout", "-qf", "--detach", commit)
        place = bad_changes.RULES[kind](self.hand, commit, self.changed(commit))
        if place is None:
            return
        self.repo.git("fetch", "-q", self.hand.path, self.hand.commit(kind, {}))
        self.start(self.worker("main", "FETCH_HEAD"))
        done = self.repo.loop("audit", self.last, "--json", status=None)
        self.repo.loop("cancel", self.last)
        yield {
            "commit": commit,
            "bad": kind,
            "place": place,
            "caught": bad_changes.caught(json.loads(done.stdout), place),
        }

    def together(self):
        """Take recent commits that share no file out of main, and land them again side by side."""
        hand, taken, workers = self.hand, set(), []
        hand.git("fetch", "-q", self.repo.path, "main")
        hand.git("checkout", "-qf", "--detach", "FETCH_HEAD")
        whole = hand.rev()
        for commit in itertools.islice(self.candidates(self.options.tip), 60):
            paths = [path for path in self.changed(commit) if is_source(path) or is_test(path)]
            if len(workers) == self.options.together or len(paths) > 4 or taken & set(paths):
                continue
            before = hand.rev()
            undo = self.worker(commit, f"{commit}^", *paths).split()
            if hand.run(*undo, status=None).returncode == 0:
                if self.by_hand(hand.commit("Take one out", {})):
                    taken.update(paths)
                    workers.append(paths)
                else:
                    hand.git("reset", "-q", "--hard", before)
        without = hand.rev()
        self.repo.git("fetch", "-q", hand.path, without)
        by_hand = self.by_hand(whole)
        if not (workers and by_hand and self.catch_up(without)):
            return
        names, lines = [], [self.worker(without, whole, *paths) for paths in workers]

        def work():
            for line in lines:
                self.start(line, run=False)
                names.append(self.last)
            self.repo.loop("run", *names, status=None, timeout=3600)
            self.land(*names)

        seconds = cpu(work)
        landed = sum(self.repo.state(name) == "landed" for name in names)
        yield {"together": seconds / by_hand / len(names), "tasks": len(names), "landed": landed}
