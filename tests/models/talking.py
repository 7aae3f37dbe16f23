"""Drives `Models` the way an agent does, without an agent."""

import asyncio
from dataclasses import replace

import orjson
import pytest
from pydantic import TypeAdapter

from runner.models.client import Models, Target
from runner.models.errors import ModelError
from runner.models.messages import Prefix, Prompt, Reply, Results, ToolResult, ToolSchema
from runner.spec.kinds import Agent, Provider

READ = ToolSchema("read", "Reads a file.", {"type": "object", "properties": {"path": {"type": "string"}}})
PREFIX = Prefix("local/small", "Be brief.", [READ])
HELLO = [Prompt("Hello.")]
REPLY = TypeAdapter(Reply)


def target(spec, *, wire=None, script=None, **agent):
    agent = Agent.model_validate({"model": "local/small", **agent})
    return Target("local", Provider.model_validate(spec), agent, wire, script)


def using_models(work, wires=None):
    async def main():
        models = Models({} if wires is None else wires)
        try:
            return await work(models)
        finally:
            await models.close()

    return asyncio.run(main())


def ask(spec, messages=HELLO, *, prefix=PREFIX, wires=None, **details):
    """One reply from a fresh process's point of view, as it comes back from the journal."""
    chosen = target(spec, **details)
    reply = using_models(lambda models: models.chat(chosen, prefix).reply(messages), wires)
    stored = REPLY.validate_json(orjson.dumps(reply))
    assert stored == reply
    return stored


def failure(spec, messages=HELLO, **details):
    with pytest.raises(ModelError) as caught:
        ask(spec, messages, **details)
    return caught.value


def follow_up(reply, text="ok", is_error=False):
    return Results([ToolResult(text, is_error) for _ in reply.calls]) if reply.calls else Prompt("Go on.")


def unsigned(reply):
    return replace(reply, parts=[replace(part, native=None) for part in reply.parts if part.type != "native"])
