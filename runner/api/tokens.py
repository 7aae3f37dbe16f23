"""Making, listing and revoking Tokens. Making one is a change of specs; revoking one writes to the state."""

import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from runner.api.controlling import MAX_RACES, require_text
from runner.api.drafting import Drafts
from runner.api.starting import committed
from runner.core import clock
from runner.core.errors import NotFound, RunnerError, UsageError
from runner.git.checkout import Checkout
from runner.models.messages import Json
from runner.reconcile.observer import Observer
from runner.reconcile.site import Site
from runner.reconcile.world import World
from runner.run import revocations
from runner.shapes.authority import NewToken, Token
from runner.spec.catalog import Ref
from runner.spec.kinds.token import hash_of
from runner.spec.problems import did_you_mean
from runner.state import records
from runner.state.store import Transaction

PREFIX = "rnr_"  # for those who scan for secrets


@dataclass(frozen=True)
class Created:
    name: str
    secret: str
    path: Path
    notices: list[str]


def new_secret() -> str:
    return PREFIX + secrets.token_urlsafe(32)


def path_of(name: str) -> str:
    return f"specs/tokens/{name}.yaml"


def facts_of(wanted: NewToken, secret: str) -> Json:
    """For its template."""
    given = wanted.model_dump(exclude_none=True)
    return given | {
        "hash": hash_of(secret),
        "principal": wanted.principal or wanted.name,
        "expires": _expiry(wanted.expires),
    }


def _expiry(text: str) -> str | None:
    if text == "never":
        return None
    with suppress(ValueError, OverflowError):
        return clock.later(clock.parse_duration(text))[:19] + "Z"
    return text


def create(checkout: Checkout, wanted: NewToken) -> Created:
    drafts, secret = Drafts(checkout), new_secret()
    if file := drafts.catalog.file_of(ref := Ref("Token", wanted.name)):
        raise UsageError(f"{ref} exists already, in {file}.", "For a new secret, remove it there first.")
    drafts.add(path_of(wanted.name), "token", **facts_of(wanted, secret))
    [path] = drafts.write()
    notices = drafts.warnings()
    if "submit" in wanted.scopes and not (wanted.missions or wanted.teams):
        notices.append("It can start nothing until it names `missions` or `teams`.")
    return Created(wanted.name, secret, path, notices)


def listed(world: World) -> list[Token]:
    tokens, now, found = world.catalog.tokens, clock.later(0), []
    revoked = revocations.read(world.state, [each.hash for each in tokens.values()])
    for name, token in sorted(tokens.items()):
        record, has_expired = revoked.get(token.hash), token.expires and token.expires <= now
        own = {"name": name, "status": "revoked" if record else "expired" if has_expired else "active"}
        by = {"revoked_by": record and record.principal, "revoked_at": record and record.at}
        found.append(Token.model_validate(token.model_dump() | own | by))
    return found


def revoke(site: Site, name: str, reason: str | None) -> bool:
    """Says whether it had worked until now."""
    require_text("The reason", reason or "")
    observer = Observer(site)
    for _ in range(MAX_RACES):
        transaction = revoking(observer.observe(), name, site.user, reason)
        if not transaction.files or committed(observer, transaction):
            return bool(transaction.files)
    raise RunnerError("Other runners keep changing the state.", "Try again.")


def revoking(world: World, name: str, principal: str, reason: str | None) -> Transaction:
    """It has no files if that is done already."""
    if not (token := world.catalog.tokens.get(name)):
        if Ref("Token", name) in world.catalog.stalled:
            raise UsageError(f"The Token {name} is invalid, so it does not work now.", "Delete its spec.")
        advice = did_you_mean(name, world.catalog.tokens, "`runner token list` shows those that are merged.")
        raise NotFound(f"There is no Token {name!r}.", advice)
    record = records.encode(revocations.Revocation(name, principal, clock.later(0), reason))
    files = (
        {} if revocations.is_revoked(world.state, token.hash) else {revocations.path_of(token.hash): record}
    )
    return Transaction(f"Revoke the Token {name}", dict.fromkeys(files), files)
