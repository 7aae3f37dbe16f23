"""SSH signatures by Ed25519 keys, without ssh-keygen, which takes a process for each and a key on disk.

The format is OpenSSH's PROTOCOL.sshsig.
"""

import base64
from hashlib import sha512

BEGIN, END = b"-----BEGIN SSH SIGNATURE-----\n", b"-----END SSH SIGNATURE-----\n"
KIND = b"ssh-ed25519"

_MARK = b"SSHSIG"
_CONTEXT = (b"git", b"", b"sha512")  # the namespace, a reserved field and the hash


class PrivateKey:
    def __init__(self, text: str) -> None:
        """Raises ValueError unless it is an Ed25519 key in OpenSSH's format, with no passphrase."""
        from cryptography.exceptions import UnsupportedAlgorithm
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
        from cryptography.hazmat.primitives.serialization import load_ssh_private_key

        try:
            key = load_ssh_private_key(text.encode(), None)
        except (TypeError, UnsupportedAlgorithm):
            raise ValueError from None
        if not isinstance(key, Ed25519PrivateKey):
            raise ValueError
        self._key = key
        self._public = key.public_key().public_bytes_raw()

    @property
    def public(self) -> str:
        """As a .pub file has it."""
        return (KIND + b" " + base64.b64encode(_strings(KIND, self._public))).decode()

    def sign(self, payload: bytes) -> bytes:
        return BEGIN + base64.encodebytes(_blob(self._public, self._key.sign(_covered(payload)))) + END


def verifies(payload: bytes, blob: bytes) -> bool:
    """Whether this is a signature as `PrivateKey.sign` makes them, by the key that it names."""
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    public, signature = blob[33:65], blob[-64:]
    if blob != _blob(public, signature):
        return False
    try:
        Ed25519PublicKey.from_public_bytes(public).verify(signature, _covered(payload))
    except InvalidSignature:
        return False
    return True


def _covered(payload: bytes) -> bytes:
    return _MARK + _strings(*_CONTEXT, sha512(payload).digest())


def _blob(public: bytes, signature: bytes) -> bytes:
    return _MARK + (1).to_bytes(4) + _strings(_strings(KIND, public), *_CONTEXT, _strings(KIND, signature))


def _strings(*values: bytes) -> bytes:
    return b"".join(len(value).to_bytes(4) + value for value in values)
