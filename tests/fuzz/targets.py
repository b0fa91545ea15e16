"""Each target is a function of bytes, with inputs to start from. Structured ones start from noise."""

import contextlib
import io
import json
import os
import re
import sys
from pathlib import Path
from random import Random
from unittest import mock

from pygit2.enums import ObjectType

from gitloop.agents import catalog
from gitloop.agents.agent import Settings
from gitloop.agents.plain import Output
from gitloop.agents.reports import read_report
from gitloop.agents.turn import Request
from gitloop.base.errors import BadInput, LoopError
from gitloop.cli import agent_hook
from gitloop.core import policy, sshsig
from gitloop.core.records.steps import Gate, Step
from gitloop.gate.push import pre_push
from gitloop.gate.server import pre_receive
from gitloop.ledger import signed_commits
from gitloop.ledger.ledger import Ledger
from gitloop.ledger.policies import Trust
from gitloop.ledger.project import Project
from gitloop.review import audit_file
from gitloop.steps import gates, verdicts
from tests.fuzz import folds
from tests.fuzz.dice import ODD, Dice
from tests.support import tamper
from tests.support.repo import CHECK, Home

NAMES = (
    *("signature", "commit", "record", "task_fold", "other_folds", "policy", "audit", "stream", "report"),
    *("verdict", "git_hook", "agent_hook"),
)
NOISE = [Random(seed).randbytes(1500) for seed in range(1000)]
AUDITS = [
    b"# Audit\nCommit: abc1234\n\n## Decision\n**ACCEPTED** - looks good\n\n> Decision: REWORK\n<!-- x -->\n",
    b"Verdict: REWORK\n## Findings\n### 1. [HIGH] Leak\n- Severity: low\n- Fix: close it\n- Files: `a.py`, b\n",
    b"| Decision | Reason |\n|---|---|\n| BLOCKED | no |\n\n| Finding | Severity |\n|-|-|\n| x | high |\n",
    b"Decision:\n- [x] ACCEPTED\n- [ ] REWORK\n```\nDecision: BLOCKED\n```\n<pre>a</pre>\nFindings: none\r\n",
]
VERDICTS = [
    b'{"decision": "auto-approve", "requiresHuman": false, "findings": [{"title": "x", "severity": "low"}]}',
    b'VERDICT: pass\n```REPAIR_ARTIFACT_JSON\n{"verdict": "pass", "invariant": "x", "fixScope": ["a/b"]}\n```\n',
    b'So.\n```DECISION_ENVELOPE_JSON\n{"decision": "reject", "rationale": ["\\ud800"], "humanEscalation": {}}\n```',
]
REPORTS = [
    b'Done.\n```json\n{"status": "done", "summary": "x", "changes": [{"path": "a", "why": "\\ud800"}]}\n```',
    b'{"status": "blocked", "tests": [{"command": "t"}], "unfinished": ["a"], "proposals": ["x", {"scope": "a b"}]}',
]
LINES = [
    b"git commit --no-verify -m 'x' && git -c core.hooksPath=/dev/null push; rm -rf .git/hooks",
    b'cd "$HOME/x" && env A=1 sh -c "git loop accept fix --land" | tee $(git update-ref -d refs/loop/policy) <<E\nE',
    b"*** Begin Patch\n*** Update File: .git/hooks/pre-push\nuse git loop to reach this goal",
]


class Targets:
    """Makes a repository under `folder`, and must be used inside `self.inside()`."""

    def __init__(self, folder):
        self.repo = repo = Home(Path(folder, "home")).project()
        repo.loop("init", "--check", CHECK)
        repo.land()
        repo.git("tag", "-am", "A tag", "v1")
        self.ids = [repo.rev(each) for each in ("HEAD", "HEAD~", "HEAD^{tree}", "HEAD:README.md", "v1")] + ["0" * 40]
        self.refs = [line.split() for line in repo.git("show-ref").splitlines()]
        self.project = Project(repo.path)
        self.signatures = {}
        for kind in ("ed25519", "ecdsa", "rsa"):
            key = tamper.new_key(repo.home, kind, "-t", kind, *(("-b", "1024") if kind == "rsa" else ()))
            armored = repo.run("ssh-keygen", "-Y", "sign", "-n", "git", "-f", key, stdin="message").stdout.encode()
            self.signatures[sshsig.verify(armored, b"message")] = sshsig.b64decode(b"".join(armored.split(b"\n")[1:-2]))
        self.words = {
            name: sorted(set(re.findall(r'"([\w.]+)"', Path(catalog.__file__).with_name(f"{name}.py").read_text())))
            for name in catalog.KNOWN
        }

    @contextlib.contextmanager
    def inside(self):
        with mock.patch.dict(os.environ, self.repo.home.env, clear=True), contextlib.chdir(self.repo.path):
            yield

    def seeds(self, name):
        store, root = self.project.store, self.project.trust.root
        pushes = [f"{ref} {oid} {ref} {'0' * 40}\n" for oid, ref in self.refs]
        pushes += [f"{oid} {other} {ref}\n" for oid, ref in self.refs for other in (oid, *self.ids)]
        pushes += [
            f"HEAD {new} refs/{ref} {old}"
            for new in self.ids
            for old in self.ids
            for ref in ("heads/main", "tags/v", "heads/x")
        ]
        return {
            "signature": list(self.signatures.values()),
            "commit": [store.read(root), store.read(store.ref("refs/loop/tasks/fix"))],
            "policy": [self.project.trust.text().encode()],
            "audit": AUDITS,
            "verdict": VERDICTS,
            "report": REPORTS,
            "git_hook": [each.encode() for each in pushes],
            "agent_hook": [noise[:6] + line for noise in NOISE[:50] for line in LINES],
        }.get(name, NOISE)

    record, task_fold, other_folds = map(staticmethod, (folds.record, folds.task_fold, folds.other_folds))

    def signature(self, data):
        armored = b"-----BEGIN SSH SIGNATURE-----\n%s\n-----END SSH SIGNATURE-----" % sshsig.b64encode(data)
        for text, message in ((armored, b"message"), (armored, b"another"), (data, b"message")):
            with contextlib.suppress(ValueError):
                signer = sshsig.verify(text, message)
                assert message == b"message" or signer not in self.signatures

    def commit(self, data):
        """Signed bytes that were changed in any way that matters make no policy and no record."""
        store = self.project.store
        oid = store.write(data, ObjectType.COMMIT)
        reading = Ledger(self.project, "refs/loop/tasks/fix").read_at(oid)
        with contextlib.suppress(LoopError):
            Trust(store, oid, None)
            assert signed_commits.Signed(store, oid).tree == store.tree(self.project.trust.root)
        assert reading.bad or signed_commits.Signed(store, oid).tree == store.tree(store.ref("refs/loop/tasks/fix"))

    def policy(self, data):
        with contextlib.suppress(ValueError):
            parsed = policy.parse(data.decode())
            assert any("owner" in key.roles for key in parsed.keys) and parsed.suite
            parsed.protects("main")

    def audit(self, data):
        text = data.decode(errors="replace")
        with contextlib.suppress(BadInput):
            decision = audit_file.parse(text).decision
            assert decision[:3].casefold() in re.sub(r"(?s)<!--.*?-->|\x1b\[[\d;]*m|\0", "", text).casefold()

    def verdict(self, data):
        text = data.decode(errors="replace")
        found = [gates.of_repair(Step(id="repair", mode="writes"), text)]
        found.append(gates.of_words(Gate(source="a", accept=("pass",), place="json"), text))
        with contextlib.suppress(BadInput):
            found.append(verdicts.read(text))
        for verdict in found:
            problems = "".join(verdict.as_result().get("problems", ())).encode()
            assert bool(problems) == (verdict.decision != "ACCEPTED")

    def stream(self, data):
        dice = Dice(data)
        words = self.words[name := dice.pick(list(self.words))]
        nowhere = self.repo.home.path / "state"
        stream = catalog._adapter(name)(name, (), Settings()).stream(Request("", nowhere, nowhere, nowhere, 1, None))
        for _ in range(8):
            event = {word: dice.json(words) for word in dice.several(lambda: dice.pick(words), 8)}
            stream.feed_lines(json.dumps(event | {"type": dice.pick(words), "subtype": dice.pick(words)}).encode())
        stream.feed_lines(data)
        stream.poll()
        stream.text.encode()
        assert stream.usage.tokens >= 0 and 0 <= stream.usage.cost < float("inf")

    def report(self, data):
        output = Output()
        output.add(data)
        for text in (output.text, output.ending):
            if report := read_report(text):
                report.model_dump_json()

    def git_hook(self, data):
        lines = os.fsdecode(data).split("\n")
        with contextlib.suppress(LoopError):
            pre_push(self.project, "nowhere", None, lines)
        with contextlib.suppress(LoopError):
            pre_receive(self.project, lines)

    def agent_hook(self, data):
        dice, text = Dice(data[:6]), data[6:].decode(errors="replace")
        field = dice.pick(("command", "command", "command", "cmd", "file_path", "workdir"))
        event = {
            "hook_event_name": dice.pick(("PreToolUse",) * 30 + ("UserPromptSubmit", "SessionStart")),
            "cwd": dice.pick([str(self.repo.path)] * 30 + ODD),
            "tool_name": dice.pick(("Bash", "Edit", "Read", "apply_patch")),
            "tool_input": {"command": "git push -n", field: dice.pick([text] * 60 + ODD)},
            "prompt": text,
        }
        for sent in (json.dumps(event).encode(), data[6:]):
            said = io.StringIO()
            with mock.patch.multiple(sys, stdin=mock.Mock(buffer=io.BytesIO(sent)), stdout=said, stderr=io.StringIO()):
                assert agent_hook.respond(["claude"]) in (0, 1)
            json.loads(said.getvalue() or "{}")
