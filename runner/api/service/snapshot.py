"""The specs and the state at one moment, with what callers ask of them again and again."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, Literal, TypeVar

from runner.api.service.callers import Caller
from runner.api.service.refusals import Refusal
from runner.core import clock
from runner.core.ids import content_digest
from runner.reconcile.observer import Observer
from runner.reconcile.quorum import quorums
from runner.reconcile.world import World
from runner.run import deeds
from runner.run.deeds import Deed
from runner.run.summary import Summary
from runner.spec.kinds.token import OWNER

AnswerT = TypeVar("AnswerT")
Right = Literal["read", "approve", "own"]
MOST_KEPT = 2000
NO_TOKEN = Refusal(
    "unauthenticated", "This takes a valid token.", "Send it as `Authorization: Bearer TOKEN`."
)


class Snapshot:
    """It never changes. Making one may block; asking it of callers and their rights does not."""

    def __init__(self, observer: Observer, world: World) -> None:
        self.observer, self.world, self.catalog = observer, world, world.catalog
        self.gateway = world.catalog.settings.gateway
        self.revoked = set(world.state.walk(deeds.REVOKED))
        stored = map(Deed.decode, world.state.read(world.state.walk(deeds.DELEGATIONS)).values())
        # Each has the facts `to`, `right` and `until`.
        self.delegations = [each for each in stored if each and each.is_signed_by(self.gateway.public_keys)]
        self._kept: dict[Hashable, Any] = {}

    @cached_property
    def _callers(self) -> dict[str, Caller]:
        """By hash. Two tokens with one secret would leave it open who calls."""
        callers = [Caller.of(name, token) for name, token in self.catalog.tokens.items()]
        hashes = [each.hash for each in callers]
        return {
            each.hash: each
            for each in callers
            if hashes.count(each.hash) == 1 and deeds.revocation_path(each.hash) not in self.revoked
        }

    def caller(self, secret: str) -> Caller:
        return self.holder_of(content_digest(secret.encode(errors="replace")))

    def holder_of(self, token_hash: str) -> Caller:
        caller = self._callers.get(token_hash)
        if not caller or (caller.expires and caller.expires <= clock.later(0)):
            raise NO_TOKEN
        return caller

    def still(self, caller: Caller) -> Caller:
        """For a request that lasts: the caller as its token now has it."""
        return self.holder_of(caller.hash) if caller.token else caller

    def may(self, caller: Caller, right: Right, run: Summary) -> bool:
        """Beside the scope. A run that no caller started belongs to all whose tokens name it."""
        owner = run.labels.get(OWNER)
        if caller.is_admin or (owner == caller.principal if owner else caller.names(run.mission, run.team)):
            return True
        if right == "own":
            return False
        now, name = clock.later(0), caller.principal.lower()
        approvers = (rule.from_ or () for each in run.requests for rule in quorums(self.catalog, run, each))
        return any(name in map(str.lower, names) for names in approvers) or any(
            (each.run, each.facts["to"]) == (run.run, caller.principal)
            and right in ("read", each.facts["right"])
            and now < each.facts["until"]
            for each in self.delegations
        )

    def known(self, key: Hashable) -> Any:
        """What `keep` was given, or None."""
        return self._kept.get(key)

    def keep(self, key: Hashable, make: Callable[[], AnswerT]) -> AnswerT:
        if (answer := self._kept.get(key)) is None:
            if len(self._kept) >= MOST_KEPT:
                self._kept.clear()
            answer = self._kept[key] = make()
        return answer
