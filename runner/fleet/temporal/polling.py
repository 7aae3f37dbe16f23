"""Takes tickets from task queues, and gives the reports back."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace

from temporalio import activity
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from runner.core.errors import RunnerError
from runner.fleet.messages import Report, Ticket
from runner.fleet.temporal.connection import CALL_SECONDS, Connection
from runner.fleet.temporal.workflow import ADVANCE, SILENCE, RunWorkflow

HEARTBEAT = SILENCE / 4
CHECK_SECONDS = 15
FAREWELL_SECONDS = 3


class Polling:
    def __init__(self, advance: Callable[[Ticket], Awaitable[Report]], notice: Callable[[str], None]) -> None:
        """`advance` must not raise, since Temporal would store the message."""
        self.connection = Connection()
        self._advance, self._notice = advance, notice
        self._workers: dict[str, Worker] = {}
        self._tasks: list[asyncio.Task[None]] = []
        self._is_stopping = False

    async def start(self, task_queues: Collection[str], slots: int) -> None:
        client = await self.connection.open()
        await self._check(client)
        self._tasks = [asyncio.create_task(self._poll(client, each, slots)) for each in task_queues]
        self._watching = asyncio.create_task(self._watch(client))

    def stop(self) -> None:
        """Takes no more tickets."""
        self._is_stopping = True
        self._tasks += [asyncio.create_task(each.shutdown()) for each in self._workers.values()]

    async def close(self) -> bool:
        """Says whether Temporal got the last reports. Git has the work either way."""
        self._watching.cancel()
        _, pending = await asyncio.wait(self._tasks, timeout=FAREWELL_SECONDS)
        return not pending

    async def _poll(self, client: Client, task_queue: str, slots: int) -> None:
        while not self._is_stopping:
            self._workers[task_queue] = worker = Worker(
                client,
                task_queue=task_queue,
                workflows=[RunWorkflow],
                activities=[self._activity],
                workflow_runner=UnsandboxedWorkflowRunner(),
                max_cached_workflows=0,  # or a workflow would first wait for the dead worker that had it
                max_concurrent_activities=slots,
                max_heartbeat_throttle_interval=HEARTBEAT,
                disable_eager_activity_execution=True,  # which would go past the priorities
            )
            try:
                await worker.run()
            except RuntimeError as error:
                self._notice(f"{self.connection.fault(error).cause} This worker tries again.")
                await asyncio.sleep(HEARTBEAT.total_seconds())

    @activity.defn(name=ADVANCE)
    async def _activity(self, ticket: Ticket) -> Report:
        """Whatever Temporal says, the run keeps its slot until its turn is over: the lease is in git."""
        # After a change of the label, a ticket for the new queue wakes the workflow on the old one.
        queue = activity.info().task_queue.rpartition("/")[2]
        turn = asyncio.ensure_future(self._advance(replace(ticket, queue=queue)))
        while not turn.done():
            try:
                await asyncio.wait([turn], timeout=HEARTBEAT.total_seconds())
                activity.heartbeat()
            except asyncio.CancelledError:
                continue
        return replace(turn.result(), worker=self.connection.identity)

    async def _watch(self, client: Client) -> None:
        """The SDK tries again by itself, and in silence."""
        was_well = True
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            try:
                await self._check(client)
            except RunnerError as error:
                if was_well:
                    self._notice(f"{error.cause} The runs in hand go on.")
                was_well = False
            else:
                if not was_well:
                    self._notice("Temporal answers again.")
                was_well = True

    async def _check(self, client: Client) -> None:
        request = DescribeNamespaceRequest(namespace=client.namespace)
        try:
            async with asyncio.timeout(CALL_SECONDS):
                await client.workflow_service.describe_namespace(request)
        except (RPCError, TimeoutError) as error:
            raise self.connection.fault(error) from None
