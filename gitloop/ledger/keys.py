"""The user's two keys. The machine key signs unattended; the personal key decides."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from gitloop.base.errors import BadInput, Refused
from gitloop.base.places import keys_folder
from gitloop.base.programs import call
from gitloop.core import sshsig

Which = Literal["machine", "personal"]


class Signer(NamedTuple):
    public: str
    # Takes the message and the namespace.
    sign: Callable[[bytes, str], bytes]
    # Gives a bare Ed25519 signature, as DSSE wants it. ssh-keygen cannot.
    sign_raw: Callable[[bytes], bytes] | None = None


def create(which: Which, person: str) -> None:
    generate(keys_folder() / which, f"machine:{person}" if which == "machine" else person)


def generate(path: Path, comment: str) -> None:
    """Make the key unless it exists, and its .pub file unless that is right."""
    _make(path)
    public = _read(path).public
    beside = Path(f"{path}.pub")
    if not (beside.exists() and beside.read_text().startswith(public)):
        beside.write_text(f"{public} {comment}\n", newline="\n")


def _make(path: Path) -> None:
    """Make the private key unless it exists. It is linked into place, so that a race never replaces a key in use."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        import tempfile

        private = Ed25519PrivateKey.generate().private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
        )
        with tempfile.NamedTemporaryFile(dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(private)
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)


def renew(which: Which) -> None:
    """Retire the key for a new one. Every repository needs it, so there is no moment without one."""
    path = keys_folder() / which
    fresh = Path(f"{path}.next")
    _make(fresh)
    os.link(path, f"{path}.retired-{time.time_ns()}")
    fresh.replace(path)


def load(which: Which, listed: Callable[[str], object] = lambda public: True) -> Signer:
    """Return the current key or, if only a retired one is `listed`, that one."""
    current = _read(keys_folder() / which)
    if listed(current.public):
        return current
    retired = map(_read, sorted(keys_folder().glob(f"{which}.retired-*"), reverse=True))
    return next((signer for signer in retired if listed(signer.public)), current)


def _read(path: Path) -> Signer:
    try:
        key = serialization.load_ssh_private_key(path.read_bytes(), None)
    except FileNotFoundError:
        raise BadInput(f"there is no key at {path}", "git loop init") from None
    except (ValueError, TypeError) as error:
        raise BadInput(f"cannot read {path}: {error}", f"restore it, or run: git loop init --key {path}") from error
    if not isinstance(key, Ed25519PrivateKey):
        return of_user(path)
    public = key.public_key().public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode()
    return Signer(public, partial(sshsig.sign, key), key.sign)


def of_user(path: Path) -> Signer:
    """Return a signer for the user's own SSH key. ssh-keygen signs, so a passphrase, an agent or hardware all work."""

    def sign(message: bytes, namespace: str) -> bytes:
        done = call(["ssh-keygen", "-Y", "sign", "-n", namespace, "-f", path], stdin=message)
        if done.returncode:
            why = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise Refused(f"ssh-keygen could not sign with {path}: {why}", f"ssh-add {str(path).removesuffix('.pub')}")
        return done.stdout

    public, _ = public_key(str(path) if path.suffix == ".pub" else f"{path}.pub")
    return Signer(public, sign)


def public_key(given: str) -> tuple[str, str]:
    """Return a public key and its comment, given the key itself or the path of its .pub file."""
    hint = "give an SSH public key, or the path of its .pub file, such as one from: git loop key show"
    text = Path(given).read_text("utf-8-sig", "replace") if os.path.isfile(given) else given
    words = text.split()
    try:
        serialization.load_ssh_public_key(" ".join(words[:2]).encode())
    except (ValueError, UnsupportedAlgorithm):
        what = "that is a private key" if "PRIVATE KEY" in text else f"{given[:80]} is not an SSH public key"
        raise BadInput(what, hint) from None
    if "-cert-" in words[0] or words[0] == "ssh-dss":
        raise BadInput(f"keys of type {words[0]} are not supported", hint)
    if len(text.strip().splitlines()) > 1:
        raise BadInput(f"{given[:80]} holds more than one line", hint)
    return " ".join(words[:2]), " ".join(words[2:])
