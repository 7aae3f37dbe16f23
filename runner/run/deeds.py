"""What a caller did through a gateway, signed by that gateway. It lands in the same push as what it did."""

import base64
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import orjson

from runner.core.ids import digest
from runner.git import ed25519
from runner.git.tree import Tree
from runner.models.messages import Json
from runner.run import layout, senders
from runner.spec.catalog import Catalog
from runner.spec.kinds.token import Scope
from runner.state.records import adapter

FOLDER = "gateway"
DEEDS = f"{FOLDER}/deeds"
VOTE = "decide"
PURGED = "purged"  # in place of a salt
_PURPOSE = b"runner deed\n"  # which no commit starts with, so neither signature can pass for the other


@dataclass(frozen=True, kw_only=True)
class Deed:
    """The signature covers the facts by their salted seal, so a purge of them leaves the rest proven."""

    id: str  # follows from the principal and the idempotency key
    act: str
    principal: str
    token: str | None  # its name; None for whoever started the server
    token_hash: str
    revision: str  # of the specs that allowed it
    at: str
    run: str | None = None
    digest: str  # of all the arguments
    facts: Json = field(default_factory=dict)  # those of the arguments that others must be able to rely on
    salt: str
    seal: str = ""
    signature: str = ""
    # Where they are known only afterwards. The signature covers neither.
    result: Json | None = None
    refusal: tuple[Any, str, str] | None = None  # its code, cause and suggestion

    @classmethod
    def decode(cls, content: bytes) -> "Deed | None":
        with suppress(ValueError):
            deed: Deed = adapter(cls).validate_python(orjson.loads(content))
            return deed
        return None

    def encode(self) -> bytes:
        return orjson.dumps(self, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)

    @property
    def runs(self) -> list[str]:
        """A submission may start several."""
        runs = [self.run] if self.run else self.facts.get("runs")
        return list(map(str, runs)) if isinstance(runs, list) else []

    @property
    def via(self) -> tuple[str, str] | None:
        """The channel and the sender of a vote by reply. A pass wrote it, so no gateway key signs it."""
        channel, sender = self.facts.get("channel"), self.facts.get("sender")
        is_reply = self.act == VOTE and not (self.signature or self.token)
        return (
            (channel, sender) if is_reply and isinstance(channel, str) and isinstance(sender, str) else None
        )

    @property
    def is_named(self) -> bool:
        """Whether a Token or a Policy is to prove its principal."""
        return self.principal != senders.spelled(*self.via) if self.via else bool(self.token)

    @property
    def paths(self) -> list[str]:
        """Where its key finds it, and its copies, which go to the archive with their runs."""
        return [path_of(self.id), *(path_in(run, self.id) for run in self.runs)]

    @property
    def is_whole(self) -> bool:
        return self.seal == digest([self.salt, self.facts])

    def sealed(self) -> Self:
        return replace(self, seal=digest([self.salt, self.facts]))

    def signed(self, key: ed25519.PrivateKey) -> Self:
        sealed = self.sealed()
        armoured = key.sign(sealed.covered).removeprefix(ed25519.BEGIN).removesuffix(ed25519.END)
        return replace(sealed, signature=armoured.replace(b"\n", b"").decode())

    @property
    def signer(self) -> str:
        """The key that its signature names, in base64."""
        with suppress(ValueError):
            return base64.b64encode(base64.b64decode(self.signature)[14:65]).decode()
        return ""

    def is_signed_by(self, keys: Sequence[str]) -> bool:
        is_listed = self.signer in (key.split()[1] for key in keys)
        return is_listed and ed25519.verifies(self.covered, base64.b64decode(self.signature))

    def flaw_under(self, catalog: Catalog, scope: Scope | None) -> str | None:
        """Why those specs do not vouch for it."""
        if self.via:
            return self._flaw_of_reply(catalog, *self.via)
        if not self.is_signed_by(catalog.settings.gateway.public_keys):
            return "no key of `gateway.publicKeys` signed it"
        if self.token is None:
            return None
        token = catalog.tokens.get(self.token)
        if not token or (token.hash, token.principal) != (self.token_hash, self.principal):
            return f"no Token {self.token} has its secret and its principal"
        if token.expires and token.expires <= self.at:
            return f"the Token {self.token} had expired"
        if scope and not {scope, "admin"} & set(token.scopes):
            return f"the Token {self.token} lacks the scope {scope}"
        return None

    def _flaw_of_reply(self, catalog: Catalog, channel: str, sender: str) -> str | None:
        if self.is_named:
            is_mapped = (senders.name_of(catalog, channel, sender) or "").lower() == self.principal.lower()
            return None if is_mapped else f"no Policy gives {sender} on {channel} that name"
        said = self.facts.get("said")
        is_answer = isinstance(said, dict) and said.keys() == {"decision", "answer"}
        if not (is_answer and str(self.facts.get("request")).split("-")[-2:-1] == ["question"]):
            return f"no Policy names {sender} on {channel}, who may therefore only answer questions"
        return None if senders.is_known(catalog, channel, sender) else f"no Trigger admits {sender}"

    @property
    def covered(self) -> bytes:
        fields = vars(replace(self, facts={}, salt="", signature="", result=None, refusal=None))
        return _PURPOSE + orjson.dumps(fields, option=orjson.OPT_SORT_KEYS)


def read(state: Tree, paths: Iterable[str]) -> dict[str, Deed]:
    """By path. `runner verify` reports a file that is none."""
    decoded = {path: Deed.decode(content) for path, content in state.read(paths).items()}
    return {path: deed for path, deed in decoded.items() if deed}


def path_of(deed_id: str) -> str:
    return f"{DEEDS}/{layout.shard(deed_id, 2)}/{deed_id}.json"


def folder_in(run: str) -> str:
    return f"{layout.folder(run)}/deeds"


def path_in(run: str, deed_id: str) -> str:
    return f"{folder_in(run)}/{layout.shard(deed_id)}/{deed_id}.json"
