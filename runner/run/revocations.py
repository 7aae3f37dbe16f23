"""Tokens that no longer count. Stopping is always safe, so that goes to the state and needs no merge."""

from dataclasses import dataclass

from runner.git.tree import Tree
from runner.run import deeds, layout
from runner.run.deeds import Deed
from runner.spec.catalog import Catalog
from runner.spec.kinds.token import Scope
from runner.state import records

FOLDER = f"{deeds.FOLDER}/revoked"


@dataclass(frozen=True)
class Revocation:
    token: str
    principal: str  # who revoked it
    at: str
    reason: str | None = None


def path_of(token_hash: str) -> str:
    """By hash, so that the secret works under no other name, and the name can have a new one."""
    return f"{FOLDER}/{layout.shard(token_hash)}/{token_hash.removeprefix('sha256:')}.yaml"


def is_revoked(state: Tree, token_hash: str) -> bool:
    return state.entry(path_of(token_hash)) is not None


def read(state: Tree, token_hashes: list[str]) -> dict[str, Revocation]:
    hashes = {path_of(each): each for each in token_hashes}
    return {hashes[path]: records.decode(Revocation, path, data) for path, data in state.read(hashes).items()}


def why_void(deed: Deed, scope: Scope, catalog: Catalog, state: Tree) -> str | None:
    """Of a vote or a delegation, which holds only while its token and its key do."""
    if not deed.is_whole:
        return "it was purged or changed"
    if deed.token and is_revoked(state, deed.token_hash):
        return f"the Token {deed.token} was revoked"
    return deed.flaw_under(catalog, scope)
