"""Tasks that end together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from runner.core.errors import RunnerError


@asynccontextmanager
async def task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """Errors for the user come out bare. What `except*` raises is wrapped again before Python 3.11.4."""
    try:
        async with asyncio.TaskGroup() as tasks:
            yield tasks
    except ExceptionGroup as group:
        if group.split((OSError, RunnerError))[1]:
            raise
        raise group.exceptions[0] from None
