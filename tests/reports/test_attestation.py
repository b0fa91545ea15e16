"""Attestations, read with the code of in-toto and securesystemslib."""

import json
from base64 import b64decode, b64encode

import pytest
from cryptography.hazmat.primitives.serialization import load_ssh_public_key
from google.protobuf.json_format import Parse, ParseDict
from in_toto_attestation.predicates.test_result.v0 import test_result_pb2
from in_toto_attestation.predicates.vsa.v1 import vsa_pb2
from in_toto_attestation.v1 import statement_pb2
from in_toto_attestation.v1.statement import Statement
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import SSlibKey


def statements(repo, *args):
    machine = repo.json("key", "list")["keys"][1]
    key = SSlibKey.from_crypto(load_ssh_public_key(machine["key"].encode()), keyid=machine["fingerprint"])
    found = []
    lines = repo.loop("attest", *args).stdout.splitlines()
    for line, predicate in zip(lines, (vsa_pb2.VerificationSummary, test_result_pb2.TestResult), strict=True):
        Envelope.from_dict(json.loads(line)).verify([key], 1)
        payload = b64decode(json.loads(line)["payload"])
        changed = b64encode(payload.replace(b"gitTree", b"gitTrea")).decode()
        with pytest.raises(VerificationError):
            Envelope.from_dict(json.loads(line) | {"payload": changed}).verify([key], 1)
        Statement.copy_from_pb(Parse(payload, statement_pb2.Statement())).validate()
        found.append(json.loads(payload))
        # SLSA has verifiedLevels as a list, and in-toto's message as one string.
        ParseDict({key: value for key, value in found[-1]["predicate"].items() if key != "verifiedLevels"}, predicate())
    return found


def test_a_release_is_attested_with_all_that_was_waived(repo):
    repo.loop("attest", "main", status=2)
    repo.land("fix")
    repo.git("tag", "-am", "One", "v1")
    # Merged as a forge would, so no check has seen the tree.
    for name in ("a", "b"):
        repo.task(name, f"touch {name}")
        repo.loop("accept", name)
    repo.git("cherry-pick", "loop/a", "loop/b")
    repo.git("tag", "v2")
    repo.git("remote", "set-url", "origin", "https://me:hunter2@forge.example/team/project.git")
    summary, tests = statements(repo, "v2", "--since", "v1")
    (subject,) = summary["subject"]
    assert subject["digest"] == {"gitCommit": repo.rev(), "gitTree": repo.rev("HEAD^{tree}")}
    commits = subject["annotations"]["commits"]
    assert [(each["task"], each["worker"]) for each in commits] == [("b", "command"), ("a", "command")]
    assert summary["predicate"]["resourceUri"] == "git+https://forge.example/team/project.git"
    assert len(summary["predicate"]["verifiedLevels"]) == 3 and tests["predicate"]["passedTests"] == ["test"]
    assert repo.json("gate")["checked"]

    repo.write({"src/app.txt": "broken again\n"})
    repo.loop("commit", "-am", "Hotfix", "--override", "The shop is down")
    summary, tests = statements(repo, "main", "--since", "v2")
    assert "The shop is down" in summary["subject"][0]["annotations"]["commits"][0]["override"]
    assert summary["predicate"]["verifiedLevels"] == ["ORG_SOURCE_GIT_LOOP_COVERED"]
    assert (tests["predicate"]["result"], tests["predicate"]["failedTests"]) == ("FAILED", ["test"])

    repo.commit("Unaccepted", {"src/app.txt": "fixed\n"})
    assert repo.loop("attest", "main", status=1).stdout == ""
