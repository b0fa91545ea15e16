"""Our signatures and OpenSSH's are the same thing."""

import hashlib
import subprocess
from base64 import b64decode, b64encode
from contextlib import nullcontext

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa, utils

from gitloop.core import sshsig
from tests.support.repo import Repo, eventually

MESSAGE = "A record.\n"


@pytest.fixture
def here(home):
    return Repo(home, home.path)


def ssh_keygen_accepts(here, public, signature, message=MESSAGE):
    here.write({"signers": f"someone {public}\n", "signature": signature})
    verify = ("ssh-keygen", "-Y", "verify", "-f", "signers", "-I", "someone", "-n", "git", "-s", "signature")
    return here.run(*verify, stdin=message, status=None).returncode == 0


@pytest.mark.parametrize(
    "kind", [("ed25519",), ("rsa", "-b", "2048"), *(("ecdsa", "-b", bits) for bits in ("256", "384", "521"))]
)
def test_we_verify_what_ssh_keygen_signs(here, kind):
    here.run("ssh-keygen", "-q", "-t", *kind, "-N", "", "-C", "", "-f", "key")
    signature = here.run("ssh-keygen", "-Y", "sign", "-n", "git", "-f", "key", stdin=MESSAGE).stdout.encode()
    public = (here.path / "key.pub").read_text().strip()
    assert sshsig.verify(signature, MESSAGE.encode()) == public
    assert sshsig.fingerprint(public) in here.run("ssh-keygen", "-lf", "key.pub").stdout
    for message, namespace in ((b"Another.\n", "git"), (MESSAGE.encode(), "file")):
        with pytest.raises(ValueError, match="signature"):
            sshsig.verify(signature, message, namespace)
    if kind == ("ed25519",):
        ours = sshsig.sign(serialization.load_ssh_private_key((here.path / "key").read_bytes(), None), MESSAGE.encode())
        assert ours == signature and ssh_keygen_accepts(here, public, ours)


@pytest.mark.parametrize("kind", [b"sk-ssh-ed25519@openssh.com", b"sk-ecdsa-sha2-nistp256@openssh.com"])
def test_we_and_ssh_keygen_agree_on_a_security_keys_signature(here, kind):
    """The token is played in software, following PROTOCOL.u2f. ssh-keygen judges whether it is played right."""
    pack, touched = sshsig._pack, b"\1\0\0\0\7"
    data = b"SSHSIG" + pack(b"git", b"", b"sha512", hashlib.sha512(MESSAGE.encode()).digest())
    data = hashlib.sha256(b"ssh:").digest() + touched + hashlib.sha256(data).digest()
    if b"ed25519" in kind:
        key = ed25519.Ed25519PrivateKey.generate()
        public, value = pack(kind, key.public_key().public_bytes_raw(), b"ssh:"), key.sign(data)
    else:
        key = ec.generate_private_key(ec.SECP256R1())
        point = key.public_key().public_bytes(serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint)
        numbers = utils.decode_dss_signature(key.sign(data, ec.ECDSA(hashes.SHA256())))
        public = pack(kind, b"nistp256", point, b"ssh:")
        value = pack(*(number.to_bytes(number.bit_length() // 8 + 1) for number in numbers))
    blob = b"SSHSIG\0\0\0\1" + pack(public, b"git", b"", b"sha512", pack(kind, value) + touched)
    signature = b"-----BEGIN SSH SIGNATURE-----\n" + b64encode(blob) + b"\n-----END SSH SIGNATURE-----\n"
    line = sshsig.verify(signature, MESSAGE.encode())
    assert line == f"{kind.decode()} {b64encode(public).decode()}" and ssh_keygen_accepts(here, line, signature)
    with pytest.raises(ValueError, match="does not match"):
        sshsig.verify(signature, b"Another.\n")


def test_a_key_behind_a_passphrase_decides_through_its_agent(bare_project, tmp_path_factory):
    repo, key, socket = bare_project, bare_project.home.path / "id", tmp_path_factory.mktemp("a") / "s"
    repo.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "open sesame", "-f", key)
    assert "ssh-add" in repo.run("setsid", "-w", "git", "loop", "init", "--key", key, status=1).stderr
    askpass = repo.home.path / "askpass"
    askpass.write_text("#!/bin/sh\necho open sesame\n")
    askpass.chmod(0o755)
    with subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL) as agent:
        try:
            eventually(socket.exists)
            repo.home.env["SSH_AUTH_SOCK"] = str(socket)
            repo.run("ssh-add", key, env={"SSH_ASKPASS": str(askpass), "SSH_ASKPASS_REQUIRE": "force"})
            repo.loop("init", "--check", "true", "--key", key)
            repo.land("fix")
        finally:
            agent.terminate()
    assert key.with_suffix(".pub").read_text().split()[1] in repo.loop("policy", "show").stdout
    repo.loop("gate")


def armored(blob):
    return b"-----BEGIN SSH SIGNATURE-----\n" + b64encode(blob) + b"\n-----END SSH SIGNATURE-----\n"


@pytest.mark.parametrize(
    ("scheme", "digest", "is_good"),
    [
        (b"rsa-sha2-256", hashes.SHA256, True),
        (b"rsa-sha2-512", hashes.SHA512, True),
        (b"ssh-rsa", hashes.SHA512, False),
    ],
)
def test_an_rsa_signature_counts_only_under_a_sha2_scheme(scheme, digest, is_good):
    pack, key = sshsig._pack, rsa.generate_private_key(65537, 1024)
    numbers = key.public_key().public_numbers()
    public = pack(b"ssh-rsa", numbers.e.to_bytes(3), numbers.n.to_bytes(129))
    data = b"SSHSIG" + pack(b"git", b"", b"sha512", hashlib.sha512(b"text").digest())
    value = pack(scheme, key.sign(data, padding.PKCS1v15(), digest()))
    signature = armored(b"SSHSIG\0\0\0\1" + pack(public, b"git", b"", b"sha512", value))
    with nullcontext() if is_good else pytest.raises(ValueError, match=r"ssh-rsa.* not supported"):
        assert sshsig.verify(signature, b"text").startswith("ssh-rsa ")


def test_a_good_signature_in_a_wrong_shape_is_refused():
    signature = sshsig.sign(ed25519.Ed25519PrivateKey.generate(), b"text").strip()
    blob = b64decode(b"".join(signature.splitlines()[1:-1]))
    for wrong, why in (
        (signature.replace(b"END", b"FIN"), "not an SSH signature"),
        (armored(blob + b"more"), "malformed"),
        (armored(blob[10:]), "malformed"),
        (armored(blob[:-1]), "cut short"),
    ):
        with pytest.raises(ValueError, match=why):
            sshsig.verify(wrong, b"text")
