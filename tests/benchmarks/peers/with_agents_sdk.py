"""The OpenAI Agents SDK, with one SQLite session for each agent and tracing off."""

import asyncio
from contextlib import closing

from agents import (
    Agent,
    OpenAIChatCompletionsModel,
    OpenAIResponsesModel,
    Runner,
    SQLiteSession,
    function_tool,
    set_tracing_disabled,
)
from common import MODEL, TASK, for_each_job, read, write
from sdks.chat import client

MODELS = {"chat": OpenAIChatCompletionsModel, "responses": OpenAIResponsesModel}


async def main():
    set_tracing_disabled(True)
    async with client:
        agent = Agent(
            name="worker",
            instructions=TASK.instructions,
            model=MODELS[TASK.wire](MODEL, client),
            tools=[function_tool(read), function_tool(write)],
        )

        async def work(job, goal):
            with closing(SQLiteSession(job, TASK.database)) as session:
                await Runner.run(agent, goal, session=session, max_turns=TASK.max_requests)

        await for_each_job(work)


asyncio.run(main())
