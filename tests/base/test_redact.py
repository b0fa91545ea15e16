import hashlib
import json

import pytest

from gitloop.base.redact import Redactor, Secret
from gitloop.base.secret_values import in_sensitive_file
from gitloop.sandbox import logs

# Put together here, so that no scanner takes this file for a leak.
NOISE = "q7Rw2LpZ9vKc4NbT6yHd1MfG8sJa3XeU5oVi0WkB"
TOKEN = "ghp" + "_" + NOISE[:36]
BODY = [(NOISE[n:] + NOISE + NOISE)[:64] for n in range(20)]
KEY = "\n".join(["-----BEGIN RSA PRIVATE" + " KEY-----", *BODY, "Zz9=", "-----END RSA PRIVATE" + " KEY-----"])


@pytest.mark.parametrize("prefix", ["ghp_", "sk-ant-api03-", "sk-proj-", "glpat-", "npm_", "hf_", "xoxb-12-", "AIza"])
@pytest.mark.parametrize("before", ["x = '", "\\n", "\x1b[31m", "+"])
def test_tokens_are_found_and_removed(prefix, before):
    text = f"first\n{before}{prefix}{NOISE}' rest"
    assert [(one.line, one.value) for one in Redactor().find(text)] == [(2, prefix + NOISE)]
    assert Redactor().text(text) == f"first\n{before}[REDACTED]' rest"


@pytest.mark.parametrize("text", [KEY, json.dumps(KEY), "+" + KEY.replace("\n", "\n+"), KEY[:-40]])
def test_a_private_key_is_found_in_any_wrapping(text):
    assert [one.kind for one in Redactor().find(text)] == ["private key"]
    assert not any(line[:20] in Redactor().text(text) for line in BODY)


def test_the_end_of_a_key_is_removed_too():
    assert Redactor().text("$ tail key\n" + KEY[KEY.index(BODY[15]) :] + "\ndone") == "$ tail key\n[REDACTED]\ndone"


@pytest.mark.parametrize(
    "text",
    [
        "AKIA" + "IOSFODNN7EXAMPLE",
        "ghp_" + "x" * 36,
        "sk-ant-" + "your-key-goes-here-please-1234",
        f"task-{NOISE}",
        f"sha512-{NOISE}{NOISE}==",
        'if line == "-----BEGIN PRIVATE' + ' KEY-----":\n    start()\nelif line == "-----END PRIVATE KEY-----":',
        "postgres://user:password@localhost/db",
    ],
)
def test_honest_code_is_not_blocked(text):
    assert Redactor().find(text) == []


@pytest.mark.parametrize("value", ["true", "localhost", "5432", "/run/secrets/db", "changeme1", "postgres", "${OTHER}"])
def test_ordinary_values_are_no_secrets(monkeypatch, value):
    monkeypatch.setenv("DB_PASSWORD", value)
    assert Redactor({value: ""}).text(f"a {value} b") == f"a {value} b"


def test_values_of_secret_variables_are_learned(monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", 'hunter"2-4711')
    monkeypatch.setenv("DATABASE_URL", "postgres://app:tr0ub4dor@db/app")
    monkeypatch.setenv("GIT_AUTHOR_NAME", "Ada Lovelace")
    assert Redactor().find("Ada Lovelace\ntr0ub4dor") == [Secret("value of DATABASE_URL", 2, "tr0ub4dor")]
    assert Redactor().text(json.dumps('hunter"2-4711')) == '"[REDACTED]"'


def test_overlapping_secrets_leave_nothing():
    assert Redactor({"abcd-1234-efgh": "", "efgh-5678-ijkl": ""}).text("<abcd-1234-efgh-5678-ijkl>") == "<[REDACTED]>"


def test_logins_in_urls_and_headers_are_removed_from_logs():
    text = f"https://me:pa55@host/x Authorization: Bearer {NOISE}"
    assert Redactor().text(text) == "https://me:[REDACTED]@host/x Authorization: Bearer [REDACTED]"


def test_dotenv_gives_secrets_and_not_settings():
    text = (
        "# API_KEY=commented\nexport API_KEY=one-1 # why\nAPP_NAME=my-shop-2\nPASSWORD='two # 2'\n"
        f'SIGNING_KEY="three\\n3"\nURL=redis://:four@host\nSALT={NOISE}\r\n'
    )
    assert set(in_sensitive_file(".env", text)) == {
        "commented",
        "one-1",
        "two # 2",
        "three\\n3",
        "three\n3",
        "four",
        NOISE,
    }


@pytest.mark.parametrize("secret", [TOKEN, KEY, "pässwörd-4711-überall"], ids=["token", "key", "value"])
def test_a_secret_across_either_cut_does_not_leak(tmp_path, secret):
    log, size = tmp_path / "log", len(secret.encode())
    redactor = Redactor({} if secret in (TOKEN, KEY) else {secret: ""})
    for shown in range(1, size, 1 + size // 50):
        edge = "." * (2000 - shown)
        log.write_text(f"{edge}{secret}{' ' * 90_000}{secret}{edge}")
        head, _, tail = logs.clipped(log, redactor, 4000).split("\n")
        assert (head, tail) == (edge + "[REDACTED]", "[REDACTED]" + edge)


def test_a_short_log_is_whole(tmp_path):
    (log := tmp_path / "log").write_bytes(data := b"ok \xff " + TOKEN.encode())
    assert logs.clipped(log, Redactor()) == "ok \ufffd [REDACTED]"
    assert logs.sha256(log) == hashlib.sha256(data).hexdigest()
