"""LangGraph's standard agent, checkpointed to SQLite in the background of each step (its default)."""

import asyncio
from typing import Annotated

from common import MODEL, TASK, connect, for_each_job, read, write
from langchain.agents import AgentState, create_agent
from langchain_openai import ChatOpenAI
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph.message import _messages_delta_reducer


class DeltaState(AgentState):
    """Without the delta channel, every checkpoint holds the whole conversation again."""

    messages: Annotated[list, DeltaChannel(_messages_delta_reducer)]


async def main():
    async with connect() as client, AsyncSqliteSaver.from_conn_string(TASK.database) as checkpointer:
        model = ChatOpenAI(
            model=MODEL,
            base_url=TASK.base_url,
            api_key=client.api_key,
            root_async_client=client,
            async_client=client.chat.completions,
            use_responses_api=False,
        )
        agent = create_agent(
            model,
            [read, write],
            system_prompt=TASK.instructions,
            state_schema=DeltaState,
            checkpointer=checkpointer,
        )

        async def work(job, goal):
            config = {"configurable": {"thread_id": job}, "recursion_limit": 2 * TASK.max_requests + 1}
            await agent.ainvoke({"messages": [("user", goal)]}, config)

        await for_each_job(work)


asyncio.run(main())
