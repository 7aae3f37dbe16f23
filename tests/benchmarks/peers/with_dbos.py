"""DBOS on SQLite: the bare loop as an async workflow, with each model call and tool call a step."""

import asyncio
import sqlite3
from contextlib import closing

import bare
from common import TASK, for_each_job
from dbos import DBOS, SetWorkflowID

# The other peers' stores turn on write-ahead logging themselves. The mode stays with the file.
with closing(sqlite3.connect(TASK.database)) as database:
    database.execute("PRAGMA journal_mode=WAL")

DBOS(
    config={
        "name": "bench",
        "system_database_url": f"sqlite:///{TASK.database}",
        "enable_otlp": False,
        "log_level": "WARNING",
    }
)
ask = DBOS.step()(bare.sdk.ask)
call_tool = DBOS.step()(bare.call_tool)


@DBOS.workflow()
async def agent(goal):
    await bare.converse(goal, ask, call_tool)


async def work(job, goal):
    with SetWorkflowID(job):
        await agent(goal)


async def main():
    await for_each_job(work)
    await bare.sdk.close()


DBOS.launch()
asyncio.run(main())
DBOS.destroy()
