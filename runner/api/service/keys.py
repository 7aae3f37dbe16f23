"""The gateway's key: making one, and reading the one that Settings names."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path

from platformdirs import user_config_path

from runner.core.errors import RunnerError
from runner.core.ids import digest
from runner.git import ed25519
from runner.reconcile.site import Site
from runner.spec.kinds.secret import Secret

ADD_A_KEY = "Run `runner serve --new-key`, and merge the Settings that it shows."


@dataclass(frozen=True)
class Key:
    private: ed25519.PrivateKey | None = None
    public: str = ""
    lack: str = "Settings names no `gateway.key`."  # for the log, since it may name a file
    secret: bytes = field(default=b"", repr=False)  # for cookies and codes


def read(site: Site, named: Secret | None) -> Key:
    if not named:
        return Key()
    try:
        if named.file and (lack := named.open()):
            raise lack
        if not (text := site.private_key(named)):
            raise RunnerError(f"{named} is not set.")
        private = ed25519.PrivateKey(text)
    except RunnerError as error:
        return Key(lack=error.cause)
    except ValueError:
        return Key(lack=f"{named} does not hold an Ed25519 private key without a passphrase.")
    # Ed25519 signs the same text in the same way, and no deed or commit is this text.
    secret = hashlib.sha256(private.sign(b"runner sessions\n")).digest()
    return Key(private, private.public, "`gateway.publicKeys` lacks its key.", secret)


def create() -> tuple[Path, str]:
    """A new file outside the repository that only this user can read, and the public key."""
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    text = Ed25519PrivateKey.generate().private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption())
    public = ed25519.PrivateKey(text.decode()).public
    path = user_config_path("runner") / f"gateway-{digest(public)[-8:]}.key"
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(text)
    return path, public
