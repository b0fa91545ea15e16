"""Statements about a release that other tools read: in-toto's, in DSSE envelopes that the machine key signs."""

import json
import re
import time
from base64 import b64encode
from typing import Any

from gitloop.base.errors import BadInput, Refused
from gitloop.base.text import listing, one_line
from gitloop.core.records.task import Result
from gitloop.core.sshsig import fingerprint
from gitloop.gate.history import History
from gitloop.gate.whole_history import HistoryReport, prove
from gitloop.landing.promote import run_missing
from gitloop.ledger import policies, remotes
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger

PAYLOAD_TYPE = "application/vnd.in-toto+json"
SUMMARY = "https://slsa.dev/verification_summary/v1"
TEST_RESULT = "https://in-toto.io/attestation/test-result/v0.1"

Json = dict[str, Any]


def attest(project: Project, revision: str, since: str | None) -> list[Json]:
    """Return the envelopes for `revision`. Raise unless its history back to `since` is covered, and it is checked."""
    signer, _ = project.signer("verifier")
    if signer.public != project.machine.public:
        raise Refused("only a machine key can sign an attestation, and policy does not list yours", "git loop key show")
    report = _proven(project, revision, since)
    results = _results(project, report)
    digest = {"gitCommit": report.tip, "gitTree": project.store.tree(report.tip)}
    policy = {"uri": policies.REF, "digest": {"gitCommit": project.trust.tip}}
    ref = project.here.run("rev-parse", "--symbolic-full-name", "--verify", "--end-of-options", revision).strip()
    notes = {
        "sourceRefs": [ref] if ref.startswith("refs/") else [],
        "since": report.since,
        "commits": [commit._asdict() | {"subject": project.redactor.text(commit.subject)} for commit in report.commits],
    }
    summary = {
        "verifier": {"id": f"urn:git-loop:{project.trust.root}"},
        "timeVerified": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "resourceUri": _address(project, report.branch),
        "policy": policy,
        "verificationResult": "PASSED",
        "verifiedLevels": _claims(report, results),
    }
    statements = [_statement({"name": revision, "digest": digest, "annotations": notes}, SUMMARY, summary)]
    if results:
        statements.append(_statement({"name": revision, "digest": digest}, TEST_RESULT, _test_result(results, policy)))
    return [_envelope(project, statement) for statement in statements]


def _proven(project: Project, revision: str, since: str | None) -> HistoryReport:
    """Judge the history, after running the checks that this tree has not had, as when a forge made it."""
    report = prove(project, revision, since, None, None)
    if report.refusal:
        raise report.refusal
    if not report.commits:
        raise BadInput(f"{one_line(revision)} adds no commit that a gate judges", "git loop attest NEW --since OLD")
    if run_missing(History(project, strict=False), report.branch, report.tip, report.judged):
        report = prove(project, report.tip, since, None, None, report.branch)
    if not report.checked:
        message = f"policy wants a pass in CI, and {report.tip[:7]} has none of {listing(report.judged.unchecked)}"
        raise Refused(message, "run the same command in CI")
    return report


def _results(project: Project, report: HistoryReport) -> dict[str, Result]:
    """Return, for each of the policy's checks that bears on the tip, the result by which the gate holds it checked."""
    policy, judged = project.policy, report.judged
    history = History(project, strict=False)
    tip = history.commit(report.tip)
    proofs = [*judged.proofs, *history.hinted(tip)] or list(history.candidates(tip))
    found = {}
    for name, tree in judged.passed_on.items():
        wanted = (policy.checks[name].run, policy.setup, tree)
        holders = (proof for proof in proofs if wanted in proof.passes | proof.waived_later)
        tasks = [TaskLedger(project, proof.task).load() for proof in holders]
        runs = (run for task in tasks for run in (*task.ci_runs, *task.check_runs) if run.tree == tree)
        results = (result for run in runs for result in run.results if result.command == wanted[0])
        found[name] = max(results, key=lambda result: result.passed)
    return found


def _claims(report: HistoryReport, results: dict[str, Result]) -> list[str]:
    """Return what was verified. No level of SLSA's own is claimed: those are about the forge as well."""
    waived = any(commit.override for commit in report.commits)
    claims = {
        "COVERED": True,
        "CHECKED": bool(results) and all(result.passed for result in results.values()),
        "NO_OVERRIDE": not waived and all(commit.how != "acknowledged" for commit in report.commits),
    }
    return [f"ORG_SOURCE_GIT_LOOP_{claim}" for claim, holds in claims.items() if holds]


def _test_result(results: dict[str, Result], policy: Json) -> Json:
    failed = [name for name, result in results.items() if not result.passed]
    warned = [name for name, result in results.items() if result.passed and (result.flaky or result.tolerated)]
    checks = {
        name: result.model_dump(mode="json", exclude={"name", "log", "reused"}) for name, result in results.items()
    }
    return {
        "result": "FAILED" if failed else "WARNED" if warned else "PASSED",
        "configuration": [policy | {"annotations": {"checks": checks}}],
        "passedTests": [name for name in results if name not in (*failed, *warned)],
        "warnedTests": warned,
        "failedTests": failed,
    }


def _address(project: Project, branch: str) -> str:
    """Return the repository's address without any login, or else a name made of its root of trust."""
    names = remotes.names(project)
    url = project.setting(f"remote.{remotes.code_remote(project, branch).name}.url") if names else None
    if url and (web := re.fullmatch(r"(https?|ssh)://(?:[^/]*@)?([^?#]+).*", url)):
        return f"git+{web[1]}://{web[2]}"
    if url and (scp := re.fullmatch(r"(?:[^/]*@)?([\w.-]{2,}):(?!//)/?(.+)", url)):
        return f"git+ssh://{scp[1]}/{scp[2]}"
    return f"urn:git-loop:{project.trust.root}"


def _statement(subject: Json, kind: str, predicate: Json) -> Json:
    return {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [subject],
        "predicateType": kind,
        "predicate": predicate,
    }


def _envelope(project: Project, statement: Json) -> Json:
    payload = json.dumps(statement).encode()
    signed = b"DSSEv1 %d %s %d %s" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE.encode(), len(payload), payload)
    machine = project.machine
    if machine.sign_raw is None:
        raise Refused("an attestation needs an Ed25519 machine key", "git loop key rotate machine")
    signature = {"keyid": fingerprint(machine.public), "sig": b64encode(machine.sign_raw(signed)).decode()}
    return {"payloadType": PAYLOAD_TYPE, "payload": b64encode(payload).decode(), "signatures": [signature]}
