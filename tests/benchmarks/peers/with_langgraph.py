"""LangGraph's standard agent, checkpointed to SQLite in the background of each step (its default)."""

import asyncio
from typing import Annotated

from common import KEY, MAX_TOKENS, MODEL, TASK, for_each_job, read, write
from langchain.agents import AgentState, create_agent
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph.message import _messages_delta_reducer


class DeltaState(AgentState):
    """Without the delta channel, every checkpoint holds the whole conversation again."""

    messages: Annotated[list, DeltaChannel(_messages_delta_reducer)]


def chat_model():
    """Imports only the vendor that is used."""
    if TASK.wire == "gemini":
        from langchain_google_genai import ChatGoogleGenerativeAI

        model = ChatGoogleGenerativeAI(model=MODEL, base_url=TASK.base_url, api_key=KEY)
        return model, model.client.aio.aclose
    if TASK.wire == "messages":
        from langchain_anthropic import ChatAnthropic
        from sdks.messages import close, http

        place = {"base_url": TASK.base_url, "api_key": KEY, "http_async_client": http}
        return ChatAnthropic(model=MODEL, max_tokens=MAX_TOKENS, **place), close
    from langchain_openai import ChatOpenAI
    from sdks.chat import client, close

    clients = {"root_async_client": client, "async_client": client.chat.completions}
    place = {"base_url": str(client.base_url), "api_key": KEY, **clients}
    return ChatOpenAI(model=MODEL, use_responses_api=TASK.wire == "responses", **place), close


async def main():
    model, close = chat_model()
    async with AsyncSqliteSaver.from_conn_string(TASK.database) as checkpointer:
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
    await close()


asyncio.run(main())
