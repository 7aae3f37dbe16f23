from common import KEY, MODEL, TASK, declared
from google.genai import Client, types

client = Client(api_key=KEY, http_options={"base_url": TASK.base_url})  # takes aiohttp, as that is installed
close = client.aio.aclose
CONFIG = types.GenerateContentConfig(
    system_instruction=TASK.instructions,
    tools=[{"function_declarations": list(declared("parameters_json_schema"))}],
    automatic_function_calling={"disable": True},
)


def opening(goal):
    return [types.UserContent(goal)]


async def ask(history):
    response = await client.aio.models.generate_content(model=MODEL, contents=history, config=CONFIG)
    return response.candidates[0].content


def call_in(reply):
    if call := reply.parts[0].function_call:
        return call.id, call.name, call.args
    return None


def result(id, name, text):
    response = types.FunctionResponse(id=id, name=name, response={"output": text})
    return types.UserContent(types.Part(function_response=response))
