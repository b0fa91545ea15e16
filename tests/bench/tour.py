"""One pass through every command, hook, page request and MCP call, with a stopwatch on each."""

import json
import shlex
from collections import defaultdict

from tests.bench.timing import floor, timed
from tests.support import packets, plans
from tests.support.repo import BIN

# These read one task or none, so the repository's size must not show. NAME is a verified task.
ONE_TASK = (
    *("show NAME", "log NAME", "diff NAME", "audit NAME", "resume NAME", "logs NAME", "report NAME", "review NAME"),
    *("preflight NAME", "wait NAME", "export NAME -o ../page.html", "skills usage NAME", "stages generate NAME"),
    *(
        "why README.md:1",
        "why old.txt:1",
        "gate --since HEAD~1",
        "policy show",
        "key list",
        "key show",
        "memory proposals",
    ),
    *("skills list", "skills show invariant-contract", "examples list", "schema plan", "template github-gate"),
    *("brief", "completion bash", "complete -- show rea", "plugin status", "alert --dismiss", "feature list"),
)
EVERY_TASK = (
    *("status", "status --all", "resume", "review", "wait", "overlaps", "handoff", "memory show", "report", "metrics"),
    *("run --all", "land --all", "land", "nightly", "setup --inspect", "doctor", "prune"),
)
WHOLE_HISTORY = ("gate", "fsck", "migrate --dry-run", "readiness", "release-check")
PAGES = ("/", "/task/ready", "/task/ready/pulse", "/features", "/metrics")


class Tour:
    def __init__(self, repo):
        self.repo, self.turn, self.times, self.floors = repo, 0, defaultdict(list), []

    def time(self, label, call):
        if len(self.floors) * 5 <= sum(map(len, self.times.values())):
            self.floors.append(timed(floor(self.repo)))
        self.times[label].append(timed(call))

    def loop(self, line, *unshown, name="ready", status=0):
        words = [word.replace("NAME", name) for word in shlex.split(line)]
        self.time(f"`{line}`", lambda: self.repo.loop(*words, *unshown, status=status))

    def fresh(self, stem):
        """A name, and a worker that adds a file of that name."""
        return f"{stem}{self.turn}", f"echo 1 > {stem}{self.turn}.txt"

    def reading(self):
        for line in (*ONE_TASK, *EVERY_TASK):
            self.loop(line, status=None if line == "plugin status" else 0)

    def one_task(self):
        repo, (name, worker) = self.repo, self.fresh("task")
        self.loop("start NAME GOAL", "--command", worker, name=name)
        for line in ("feedback NAME TEXT", "extend NAME --rounds 1", "run NAME", "verify NAME", "stop NAME"):
            self.loop(line, name=name)
        for line in ("rework NAME REASON", "block NAME REASON", "restart NAME"):
            self.loop(line, name=name)
        self.loop("claim NAME", name=name)
        (repo.home.path / "audit.md").write_text("Decision: ACCEPTED\n")
        self.loop("decide NAME ../audit.md", name=name)
        repo.loop("rework", name, "Again")
        repo.loop("run", name)
        for line in ("accept NAME", "land NAME", "ship --command true"):
            self.loop(line, name=name)
        self.time("`git push`, with its proof", lambda: repo.git("push", "-q"))
        for line in ("undo NAME", "sync", "ask QUESTION --command true"):
            self.loop(line, name=name)

    def by_hand(self):
        repo, (name, _) = self.repo, self.fresh("own")
        repo.write({"README.md": f"{name}\n"})
        self.time("The commit hook, refusing on `main`", lambda: repo.run(".git/hooks/pre-commit", status=1))
        self.loop("commit -a -m MESSAGE")
        repo.git("switch", "-qc", name)
        self.time("The commit hook, on another branch", lambda: repo.run(".git/hooks/pre-commit"))
        repo.commit("By hand", {f"{name}.txt": "1\n"})
        self.loop("adopt NAME", name=name)
        repo.git("switch", "-q", "main")
        self.loop("cancel NAME", name=name)
        repo.git("branch", f"next-{name}")
        repo.land(f"on-{name}", f"touch on-{name}", "--base", f"next-{name}")
        self.loop("promote", f"next-{name}")
        for line in ("memory add", "memory set context", "memory propose"):
            self.loop(line, f"Words for {line}, {name}")

    def plan(self):
        repo, (name, worker) = self.repo, self.fresh("plan")
        steps = plans.saved(repo, plans.plan(*[plans.step(worker, "true")] * 3))
        repo.loop("start", name, "A goal", "--plan", steps, "--command", plans.OBEYS)
        for line in ("plan NAME", "approve NAME"):
            self.loop(line, name=name)
        repo.loop("cancel", name)
        name, worker = self.fresh("stages")
        repo.loop("start", name, "A goal", "--command", f"{worker}; echo Done")
        for line in ("stages run NAME", "stages show NAME"):
            self.loop(line, name=name)
        repo.loop("cancel", name)

    def feature(self):
        name, _ = self.fresh("feature")
        packets.write(self.repo, name, packets.task(f"part{self.turn}"))
        for verb in ("new", "validate", "approve", "run", "review", "verify", "deliver"):
            self.loop(f"feature {verb} NAME", *["--command", packets.WORKER] * (verb == "run"), name=name)
        self.repo.loop("accept", self.repo.json("feature", "review", name)["head"]["name"], "--land")
        self.loop("feature close NAME", name=name)

    def agent_hooks(self):
        events = {
            "a session starts": {"hook_event_name": "SessionStart"},
            "a prompt asks for a loop": {"hook_event_name": "UserPromptSubmit", "prompt": "Use git loop to fix it"},
            "a refused command": {
                "hook_event_name": "PreToolUse",
                "tool_name": "Bash",
                "tool_input": {"command": "git push --no-verify"},
            },
        }
        for what, event in events.items():

            def call(event=event):
                assert self.repo.run(BIN / "git-loop", "agent-hook", "claude", stdin=json.dumps(event)).stdout

            self.time(f"Agent hook: {what}", call)

    def page(self, server):
        name, worker = self.fresh("page")
        for path in PAGES:
            self.time(f"Page: `{path.replace('ready', 'NAME')}`", lambda path=path: server.view(path))
        self.repo.task(name, worker)
        commit = self.repo.show(name)["commit"]
        for verb in ("stop", "rework", "run", "accept", "land"):

            def call(verb=verb):
                assert (answer := server.do(verb, name, commit=commit, reason="Why")).status == 200, answer.text

            self.time(f"Page: {verb}", call)
            self.repo.loop("wait", name, status=None)

    def mcp(self, client):
        name, worker = self.fresh("mcp")
        one = {"name": name}
        calls = {
            "start": {**one, "goal": "A goal", "command": worker, "run_now": False},
            "feedback": {**one, "text": "Mind the gap"},
            **{key: {"names": [name]} for key in ("run", "wait")},
            **dict.fromkeys(("verify", "show", "resume", "audit", "logs", "stop"), one),
            **{key: {} for key in ("status", "handoff")},
        }
        for tool, arguments in calls.items():
            self.time(f"MCP: `{tool}`", lambda tool=tool, arguments=arguments: client.call(tool, **arguments))
        self.repo.loop("cancel", name)

    def once(self):
        """What is too slow to repeat, or changes the policy."""
        repo = self.repo
        repo.loop("cancel", "ready")
        for line in WHOLE_HISTORY:
            self.loop(line)
        joiner, root = repo.home.clone(repo.origin, "joiner"), repo.json("policy", "show")["root"]
        self.time("`init --trust ROOT`, in a new clone", lambda: joiner.loop("init", "--trust", root))
        repo.commit("Unseen", {"unseen.txt": "1\n"})
        self.time("`git push`, refused", lambda: repo.git("push", "-q", status=1))
        repo.run("ssh-keygen", "-qN", "", "-ted25519", "-Cnew", "-f", "../new")
        self.loop("purge NAME", repo.json("resume", "ready")["artifact_manifest"][0]["path"])
        for line in ("acknowledge HEAD~1..HEAD", "policy set acceptances 1", "key add ../new.pub", "key revoke new"):
            self.loop(line)
        for line in ("key backup ../spare", "key rotate machine", "init", "prune --force", "uninstall"):
            self.loop(line)
