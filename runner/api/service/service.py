"""What the requests of one server share. It stores nothing that the remote lacks."""

import asyncio
import os
import traceback
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

from runner.api.service import keys
from runner.api.service.callers import Caller
from runner.api.service.index import Index
from runner.api.service.mirror import Mirror
from runner.api.service.rates import Rate
from runner.api.service.refusals import Refusal
from runner.api.service.snapshot import Right, Snapshot
from runner.api.service.supervising import Supervisor
from runner.core import clock
from runner.core.batch import Line
from runner.git import ed25519
from runner.reconcile.site import Site
from runner.run.summary import Summary
from runner.shapes.base import Identity
from runner.spec.kinds.gateway import USUAL_KEY_VARIABLE
from runner.spec.kinds.token import Scope

ResultT = TypeVar("ResultT")


class Service:
    def __init__(
        self, root: Path, log: Callable[[str], None], *, reconciles: bool = False, teams: Sequence[str] = ()
    ) -> None:
        self.root, self.log = root, log
        self.version, self.started_at = version("gitops-runner"), clock.later(0)
        self.requests, self.writes = Rate("requests", "requests"), Rate("writes", "writes")
        self.failures = Rate("failed sign-ins", "failedSignIns")
        self.signed_out: dict[str, str] = {}  # without a key: the sessions, and when each would have ended
        self._own_secret = os.urandom(32)
        # Before a site takes keys out of it, of which the reconciler needs the one that signs the state.
        self._env = {name: value for name, value in os.environ.items() if name != USUAL_KEY_VARIABLE}
        self.reconciler = Supervisor(root, self._env, log, teams) if reconciles else None
        self.mirror = Mirror(root, log, self._adopt)
        self.index = Index()
        self.preparing = Line()

    def _adopt(self, snapshot: Snapshot, is_anew: bool) -> None:
        named = snapshot.gateway.key
        self._key = keys.read(snapshot.observer.site, named)
        if named and named.env:
            self._env.pop(named.env, None)
        if is_anew:
            self.index = Index()

    def refusal_of(self, what: str, error: Exception) -> Refusal:
        """What may name a path or an address goes to the log alone."""
        refusal = Refusal.of(error)
        if refusal is not error and refusal.code in ("internal", "unavailable"):
            said = "".join(traceback.format_exception(error)) if refusal.code == "internal" else error
            self.log(f"error: {what}: {said}")
        return refusal

    def why_read_only(self, snapshot: Snapshot) -> str | None:
        return None if self._key.public in snapshot.gateway.public_keys else self._key.lack

    def key(self, snapshot: Snapshot) -> ed25519.PrivateKey:
        if not self._key.private or self.why_read_only(snapshot):
            raise Refusal("read_only", "This server has no gateway key, so it only reads.", keys.ADD_A_KEY)
        return self._key.private

    def secret(self, snapshot: Snapshot) -> bytes:
        """For cookies and codes. Servers with one key have the same."""
        return self._own_secret if self.why_read_only(snapshot) else self._key.secret

    def count_write(self, caller: Caller) -> None:
        self.writes.count(caller.principal, self.mirror.latest.gateway.limits.writes)

    def on_write(self) -> None:
        if self.reconciler:
            self.reconciler.wake()

    async def identity(self, caller: Caller) -> Identity:
        return Identity(
            principal=caller.principal,
            token=caller.token,
            scopes=sorted(caller.scopes),
            missions=list(caller.missions),
            teams=list(caller.teams),
            expires=caller.expires,
            read_only=bool(self.why_read_only(await self.mirror.now())),
        )

    async def run(
        self,
        caller: Caller,
        run_id: str,
        scope: Scope = "read",
        right: Right = "read",
        signal: str | None = None,
    ) -> tuple[Snapshot, Summary]:
        """The one way to a run. Another's is not found, so that its id tells nothing."""
        caller.require(scope)
        snapshot = await self.mirror.now()
        if not (run := await self.index.summary(self.mirror, snapshot, run_id)):
            # Another server may have accepted it a moment ago.
            run = await self.index.summary(self.mirror, snapshot := await self.mirror.afresh(), run_id)
        if run and signal in caller.signals and caller.names(run.mission, run.team):
            return snapshot, run
        if not run or not snapshot.may(caller, "read", run):
            raise Refusal("not_found", f"There is no run {run_id!r}.", "`GET /v1/runs` lists yours.")
        if right != "read" and not snapshot.may(caller, right, run):
            raise Refusal("forbidden", f"{run_id} is not yours, and only reading or approving is delegated.")
        return snapshot, run

    async def at_site(self, work: Callable[[Site], ResultT]) -> ResultT:
        """As a command would do it: in a thread, with a site of its own."""

        def do() -> ResultT:
            with Site(self.root) as site:
                return work(site)

        return await asyncio.to_thread(do)
