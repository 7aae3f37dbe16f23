"""What the requests of one server share. It stores nothing that the remote lacks."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from runner.api.service.callers import Caller
from runner.api.service.index import Index
from runner.api.service.mirror import Mirror
from runner.api.service.refusals import Refusal
from runner.api.service.snapshot import Right, Snapshot
from runner.git import ed25519
from runner.reconcile.site import Site
from runner.run.summary import Summary, read_summaries
from runner.shapes.base import Identity
from runner.spec.kinds.token import Scope

ResultT = TypeVar("ResultT")
ADD_A_KEY = "Run `runner serve --new-key`, merge the Settings that it shows, and start the server again."


class Service:
    def __init__(self, root: Path, log: Callable[[str], None]) -> None:
        self.root, self.log = root, log
        self.mirror = Mirror(root)
        self.index = Index()
        self.on_write: Callable[[], None] = lambda: None
        self._key: ed25519.PrivateKey | None = None
        self._lack = "Settings names no `gateway.key`."
        if secret := self.mirror.latest.gateway.key:
            try:
                self._key = ed25519.PrivateKey(self.mirror.latest.observer.site.private_key(secret))
            except ValueError:
                self._lack = f"{secret} does not hold an Ed25519 private key without a passphrase."

    def why_read_only(self, snapshot: Snapshot) -> str | None:
        if not self._key:
            return self._lack
        return (
            None
            if self._key.public in snapshot.gateway.public_keys
            else "`gateway.publicKeys` lacks its key."
        )

    def key(self, snapshot: Snapshot) -> ed25519.PrivateKey:
        if not self._key or self.why_read_only(snapshot):
            raise Refusal("read_only", "This server has no gateway key, so it only reads.", ADD_A_KEY)
        return self._key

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
        self, caller: Caller, run_id: str, scope: Scope = "read", right: Right = "read"
    ) -> tuple[Snapshot, Summary]:
        """The one way to a run. Another's is not found, so that its id tells nothing."""
        caller.require(scope)
        snapshot = await self.mirror.now()
        if not (run := await _summary(snapshot, run_id)):
            # Another server may have accepted it a moment ago.
            run = await _summary(snapshot := await self.mirror.afresh(), run_id)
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


async def _summary(snapshot: Snapshot, run: str) -> Summary | None:
    def read() -> dict[str, Summary]:
        return snapshot.keep(("summary", run), lambda: read_summaries(snapshot.world.state, [run]))

    known = snapshot.world.active if run in snapshot.world.active else snapshot.known(("summary", run))
    return (await asyncio.to_thread(read) if known is None else known).get(run)
