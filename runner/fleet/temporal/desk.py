"""What a dispatcher asks of Temporal."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.common import Priority, WorkflowIDConflictPolicy
from temporalio.service import RPCError, RPCStatusCode

from runner.fleet.messages import Standing, Ticket
from runner.fleet.temporal.connection import CALL_SECONDS, Connection
from runner.fleet.temporal.workflow import STANDING, RunWorkflow

# A worker asks for workflow tasks each minute, however busy it is. Temporal lists a dead one for five.
LAST_POLL = timedelta(minutes=2)


class Desk:
    def __init__(self, fleet: str) -> None:
        self._connection, self._fleet = Connection(), fleet
        self._client: Client | None = None
        self._connecting = asyncio.Lock()

    async def hand_out(self, ticket: Ticket) -> None:
        """To do so twice is harmless. If the run is due, a workflow that is there already tries at once."""
        is_due = ticket.due_at is not None
        async with self._calling() as client:
            await client.start_workflow(
                RunWorkflow.run,
                args=[ticket, 0],
                id=f"{self._fleet}/{ticket.run}",
                task_queue=f"{self._fleet}/{ticket.queue}",
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                priority=Priority(ticket.priority),
                start_signal="wake" if is_due else None,
                start_signal_args=[ticket] if is_due else [],
            )

    async def find(self, ticket: Ticket) -> tuple[bool, Standing | None]:
        """Whether its workflow is running, and its setbacks. One on another queue is ended."""
        async with self._calling() as client:
            handle = client.get_workflow_handle(f"{self._fleet}/{ticket.run}")
            try:
                found = await handle.describe()
                is_running = found.status == WorkflowExecutionStatus.RUNNING
                if is_running and found.task_queue != f"{self._fleet}/{ticket.queue}":
                    await handle.terminate(reason="It has another queue now.")
                    return False, None
            except RPCError as error:
                if error.status == RPCStatusCode.NOT_FOUND:
                    return False, None
                raise
            return is_running, await found.memo_value(STANDING, None, type_hint=Standing)

    async def has_workers(self, queue: str) -> bool:
        async with self._calling() as client:
            request = DescribeTaskQueueRequest(
                namespace=client.namespace,
                task_queue=TaskQueue(name=f"{self._fleet}/{queue}"),
                task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
            )
            found = await client.workflow_service.describe_task_queue(request, retry=True)
        since = datetime.now(UTC) - LAST_POLL
        return any(each.last_access_time.ToDatetime(UTC) > since for each in found.pollers)

    @asynccontextmanager
    async def _calling(self) -> AsyncIterator[Client]:
        try:
            async with asyncio.timeout(CALL_SECONDS):
                async with self._connecting:
                    self._client = self._client or await self._connection.open()
                yield self._client
        except (RPCError, TimeoutError) as error:
            raise self._connection.fault(error) from None
