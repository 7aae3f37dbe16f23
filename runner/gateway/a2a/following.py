"""Following a task until it needs the caller or ends."""

from collections.abc import AsyncGenerator

from a2a.types import Part, Task, TaskArtifactUpdateEvent, TaskState, TaskStatus, TaskStatusUpdateEvent

from runner.api.service import streams
from runner.api.service.callers import Caller
from runner.api.service.feed import MOST_EVENTS
from runner.api.service.mirror import FRESH_SECONDS
from runner.api.service.service import Service
from runner.gateway.a2a import tasks
from runner.gateway.a2a.parts import quoted
from runner.gateway.a2a.tasks import Seen
from runner.gateway.assisting import in_words

Update = Task | TaskStatusUpdateEvent | TaskArtifactUpdateEvent


async def looks(service: Service, caller: Caller, id: str) -> AsyncGenerator[tuple[Caller, Seen]]:
    """At each change, and at least once a second. The token may be narrowed or revoked meanwhile."""
    snapshot = await service.mirror.now()
    while True:
        caller = snapshot.still(caller)
        yield caller, (seen := await Seen.of(service, caller, id))
        if seen.news:
            return
        snapshot = await service.mirror.after(snapshot, FRESH_SECONDS)


async def updates(service: Service, caller: Caller, id: str) -> AsyncGenerator[Update]:
    def update(status: TaskStatus) -> TaskStatusUpdateEvent:
        return TaskStatusUpdateEvent(task_id=id, context_id=seen.context, status=status)

    last: Seen | None = None
    async for still, seen in looks(service, caller, id):
        if not last:
            yield seen.task()
        cursor = str(last.run.events) if last and last.run.events < seen.run.events else None
        while cursor:
            page = await streams.logs(service, still, id, MOST_EVENTS, cursor)
            for line in (each for each in page.items if each.seq <= seen.run.events):
                parts = [Part(text=f"Log: {quoted(in_words(line, 300))}")]
                yield update(seen.saying(TaskState.TASK_STATE_WORKING, parts, f"{id}-{line.seq}", line.time))
            cursor = page.next
        for artifact in await tasks.artifacts(service, still, seen.run):
            yield TaskArtifactUpdateEvent(
                task_id=id, context_id=seen.context, artifact=artifact, last_chunk=True
            )
        if seen.news or (last and last.status() != seen.status()):
            yield update(seen.status())
        last = seen
