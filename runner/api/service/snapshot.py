"""The specs and the state at one moment, with what callers ask of them again and again."""

import asyncio
from collections import Counter
from collections.abc import Callable, Hashable
from operator import itemgetter
from typing import Any, Literal, TypeVar

from runner.api.service.callers import Caller
from runner.api.service.kept import Kept
from runner.api.service.refusals import Refusal
from runner.core import clock
from runner.reconcile.observer import Observer
from runner.reconcile.quorum import quorums
from runner.reconcile.world import World
from runner.run import delegations, revocations
from runner.run.deeds import Deed
from runner.run.events import Requested
from runner.run.summary import Summary
from runner.spec.kinds.token import OWNER, hash_of

AnswerT = TypeVar("AnswerT")
Right = Literal["read", "approve", "own"]
MOST_KEPT = 2000
LASTING_BYTES = 64 * 2**20


class Snapshot:
    """It never changes. Making one may block; asking it of callers and their rights does not."""

    def __init__(self, observer: Observer, world: World, earlier: "Snapshot | None" = None) -> None:
        """`earlier` has the same site. After a purge there is a new one."""
        self._lasting: Kept[tuple[Any, int]] = (
            earlier._lasting if earlier else Kept(LASTING_BYTES, itemgetter(1))
        )
        self.observer, self.world, self.catalog = observer, world, world.catalog
        self.gateway = world.catalog.settings.gateway
        tokens, hashes = self.catalog.tokens, Counter(each.hash for each in self.catalog.tokens.values())
        # Two tokens with one secret would leave it open who calls.
        self._callers = {
            token.hash: Caller.of(name, token)
            for name, token in tokens.items()
            if hashes[token.hash] == 1 and not revocations.is_revoked(world.state, token.hash)
        }
        self._delegations: dict[str | None, list[Deed]] = {}
        for deed in delegations.read(world.state).values():
            self._delegations.setdefault(deed.run, []).append(deed)
        self._kept: dict[Hashable, Any] = {}

    def caller(self, secret: str) -> Caller:
        return self.holder_of(hash_of(secret))

    def holder_of(self, token_hash: str) -> Caller:
        caller = self._callers.get(token_hash)
        if not caller or (caller.expires and caller.expires <= clock.later(0)):
            advice = "Send it as `Authorization: Bearer TOKEN`."
            raise Refusal("unauthenticated", "This takes a valid token.", advice)
        return caller

    def still(self, caller: Caller) -> Caller:
        """For a request that lasts: the caller as its token now has it."""
        return self.holder_of(caller.hash) if caller.token else caller

    def may(self, caller: Caller, right: Right, run: Summary) -> bool:
        """Beside the scope. A run that no caller started belongs to all whose tokens name it."""
        owner = run.labels.get(OWNER)
        if caller.is_admin or (owner == caller.principal if owner else caller.names(run.mission, run.team)):
            return True
        if right == "read" and run.requests and any(self.names(caller, run, each) for each in run.requests):
            return True
        return run.run in self._delegations and any(
            right in ("read", each.facts["right"]) and caller.is_called(each.facts["to"])
            for each in self.delegations_of(run.run)
        )

    def names(self, caller: Caller, run: Summary, request: Requested) -> bool:
        """Whether a Policy lists the caller among the request's approvers."""
        rules = self.keep(("quorums", request.id), lambda: quorums(self.catalog, run, request))
        return any(caller.is_called(name) for rule in rules for name in rule.from_ or ())

    def obstacle_to_deciding(self, caller: Caller, run: Summary, request: Requested) -> str | None:
        """Beside the scope."""
        if caller.is_admin or self.names(caller, run, request):
            return None
        if request.type == "budget" and "shared" in request.subject:
            return "A Token's or a shared budget is for an admin to raise, or for whom a Policy names."
        if request.type == "budget" and not caller.may_spend_on(run):
            return f"No Token's budget counts {run.run}, so to raise its own takes the scope reconcile."
        return None if self.may(caller, "approve", run) else f"You may only read {run.run}."

    def delegations_of(self, run: str) -> list[Deed]:
        """Those in force. One ends with the token that gave it."""

        def sound() -> list[Deed]:
            given = (each for each in self._delegations.get(run, ()) if each.act == delegations.GRANT)
            return [e for e in given if not revocations.why_void(e, "submit", self.catalog, self.world.state)]

        now = clock.later(0)
        return [each for each in self.keep(("delegations", run), sound) if now < delegations.ends(each)]

    async def lasting(
        self, key: Hashable, make: Callable[[], AnswerT], size: Callable[[AnswerT], int]
    ) -> AnswerT:
        """For what holds in later snapshots too, and nobody changes. It is made in a thread."""
        if not (known := self._lasting.known(key)):
            known = self._lasting.keep(key, (made := await asyncio.to_thread(make), size(made)))
        answer: AnswerT = known[0]
        return answer

    def keep(self, key: Hashable, make: Callable[[], AnswerT]) -> AnswerT:
        if (answer := self._kept.get(key)) is None:
            if len(self._kept) >= MOST_KEPT:
                self._kept.clear()
            answer = self._kept[key] = make()
        return answer
