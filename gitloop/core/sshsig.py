"""SSH signatures, as OpenSSH's PROTOCOL.sshsig defines them and stock git checks them."""

import hashlib
from base64 import b64decode, b64encode
from functools import lru_cache
from typing import TYPE_CHECKING

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

if TYPE_CHECKING:
    from collections.abc import Callable

_MAGIC = b"SSHSIG"
_HEAD = _MAGIC + b"\0\0\0\1"
_BEGIN, _END = b"-----BEGIN SSH SIGNATURE-----", b"-----END SSH SIGNATURE-----"
_HASHES: "dict[bytes, Callable[[bytes], hashlib._Hash]]" = {b"sha256": hashlib.sha256, b"sha512": hashlib.sha512}


def _pack(*fields: bytes) -> bytes:
    return b"".join([len(field).to_bytes(4) + field for field in fields])


def _unpack(data: bytes, count: int) -> list[bytes]:
    """`count` length-prefixed fields, then whatever follows them."""
    fields, at = [], 0
    for _ in range(count):
        start, at = at + 4, at + 4 + int.from_bytes(data[at : at + 4])
        fields.append(data[start:at])
    if at > len(data):
        raise ValueError("the signature is cut short")
    return [*fields, data[at:]]


def _signed_data(message: bytes, namespace: bytes, algorithm: bytes) -> bytes:
    return _MAGIC + _pack(namespace, b"", algorithm, _HASHES[algorithm](message).digest())


def sign(key: Ed25519PrivateKey, message: bytes, namespace: str = "git") -> bytes:
    public = _pack(b"ssh-ed25519", key.public_key().public_bytes_raw())
    signature = _pack(b"ssh-ed25519", key.sign(_signed_data(message, namespace.encode(), b"sha512")))
    text = b64encode(_HEAD + _pack(public, namespace.encode(), b"", b"sha512", signature))
    return b"\n".join([_BEGIN, *(text[at : at + 70] for at in range(0, len(text), 70)), _END, b""])


def verify(armored: bytes, message: bytes, namespace: str = "git") -> str:
    """The public key that signed `message`, as `TYPE BASE64`. Raises ValueError. Who holds the key is not judged."""
    armored = armored.strip()
    if not (armored.startswith(_BEGIN) and armored.endswith(_END)):
        raise ValueError("the signature is not an SSH signature")
    blob = b64decode(armored[len(_BEGIN) : -len(_END)])
    public, signed_for, _, algorithm, signature, rest = _unpack(blob.removeprefix(_HEAD), 5)
    if not blob.startswith(_HEAD) or rest or signed_for != namespace.encode() or algorithm not in _HASHES:
        raise ValueError("the signature is malformed, or made for another purpose")
    try:
        _check(public, signature, _signed_data(message, signed_for, algorithm))
    except InvalidSignature:
        raise ValueError("the signature does not match: it was changed after it was signed") from None
    return _line(public)


@lru_cache(64)
def _line(public: bytes) -> str:
    return f"{_unpack(public, 1)[0].decode()} {b64encode(public).decode()}"


def _check(public: bytes, signature: bytes, data: bytes) -> None:
    key_type, key = _unpack(public, 1)
    scheme, value, trailer = _unpack(signature, 2)
    if key_type.startswith(b"sk-"):
        # A security key signs a digest of its application, its flags and counter, and the data (PROTOCOL.u2f).
        application = _unpack(key, 2 if b"ed25519" in key_type else 3)[-2]
        data = hashlib.sha256(application).digest() + trailer + hashlib.sha256(data).digest()
    if scheme == key_type and key_type in (b"ssh-ed25519", b"sk-ssh-ed25519@openssh.com"):
        return Ed25519PublicKey.from_public_bytes(_unpack(key, 1)[0]).verify(value, data)

    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa, utils

    curves = {
        b"ecdsa-sha2-nistp256": (ec.SECP256R1(), hashes.SHA256()),
        b"ecdsa-sha2-nistp384": (ec.SECP384R1(), hashes.SHA384()),
        b"ecdsa-sha2-nistp521": (ec.SECP521R1(), hashes.SHA512()),
        b"sk-ecdsa-sha2-nistp256@openssh.com": (ec.SECP256R1(), hashes.SHA256()),
    }
    if scheme == key_type and key_type in curves:
        curve, digest = curves[key_type]
        point = ec.EllipticCurvePublicKey.from_encoded_point(curve, _unpack(key, 2)[1])
        r, s = map(int.from_bytes, _unpack(value, 2)[:2])
        return point.verify(utils.encode_dss_signature(r, s), data, ec.ECDSA(digest))
    if key_type == b"ssh-rsa" and scheme in (b"rsa-sha2-256", b"rsa-sha2-512"):
        exponent, modulus = map(int.from_bytes, _unpack(key, 2)[:2])
        digest = hashes.SHA256() if scheme.endswith(b"256") else hashes.SHA512()
        return rsa.RSAPublicNumbers(exponent, modulus).public_key().verify(value, data, padding.PKCS1v15(), digest)
    raise ValueError(f"signatures of type {scheme[:40]!r} are not supported")


def fingerprint(public_key: str) -> str:
    return "SHA256:" + b64encode(hashlib.sha256(b64decode(public_key.split()[1])).digest()).decode().rstrip("=")
