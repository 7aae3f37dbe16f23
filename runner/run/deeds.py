"""What a caller did through a gateway, signed by that gateway. It lands in the same push as what it did."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import orjson

from runner.git import ed25519
from runner.models.messages import Json
from runner.run.layout import shard

FOLDER = "gateway"
DEEDS, DELEGATIONS, REVOKED = f"{FOLDER}/deeds", f"{FOLDER}/delegations", f"{FOLDER}/revoked"
_PURPOSE = b"runner deed\n"  # which no commit starts with, so neither signature can pass for the other


@dataclass(frozen=True)
class Deed:
    id: str  # follows from the principal and the idempotency key
    act: str
    principal: str
    token: str | None  # its name; None for whoever started the server
    revision: str  # of the specs that allowed it
    at: str
    nonce: str
    digest: str  # of all the arguments
    run: str | None = None
    facts: Json = field(default_factory=dict)  # those of the arguments that others must be able to rely on
    signature: str = ""
    result: Json | None = None  # where it is known only afterwards; the signature does not cover it

    @classmethod
    def decode(cls, content: bytes) -> Self | None:
        try:
            return cls(**orjson.loads(content))
        except (ValueError, TypeError):
            return None

    def encode(self) -> bytes:
        return orjson.dumps(self, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)

    def signed(self, key: ed25519.PrivateKey) -> Self:
        armoured = key.sign(self._payload).removeprefix(ed25519.BEGIN).removesuffix(ed25519.END)
        return replace(self, signature=armoured.replace(b"\n", b"").decode())

    def is_signed_by(self, keys: Sequence[str]) -> bool:
        try:
            blob = base64.b64decode(self.signature)
        except (ValueError, TypeError):
            return False
        signer = base64.b64encode(blob[14:65]).decode()
        return signer in (key.split()[1] for key in keys) and ed25519.verifies(self._payload, blob)

    @property
    def _payload(self) -> bytes:
        fields = vars(replace(self, signature="", result=None))
        return _PURPOSE + orjson.dumps(fields, option=orjson.OPT_SORT_KEYS)


def path_of(deed_id: str) -> str:
    return f"{DEEDS}/{shard(deed_id, 2)}/{deed_id}.json"


def delegation_path(deed_id: str) -> str:
    return f"{DELEGATIONS}/{shard(deed_id)}/{deed_id}.json"


def revocation_path(token_hash: str) -> str:
    return f"{REVOKED}/{shard(token_hash)}/{token_hash.removeprefix('sha256:')}"
