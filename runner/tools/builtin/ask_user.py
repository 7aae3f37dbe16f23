from pydantic import Field

from runner.core.schemas import schema_fault
from runner.models.messages import Json
from runner.tools.tool import Arguments, Desk, Tool, ToolError


class AskUser(Arguments):
    question: str = Field(min_length=1)
    answer_schema: Json | None = Field(
        None, alias="schema", description="A JSON Schema that the answer must fit."
    )


async def ask_user(desk: Desk, call: AskUser) -> str:
    if call.answer_schema and (fault := schema_fault(call.answer_schema)):
        raise ToolError(f"Nobody was asked, since `schema` is not a JSON Schema: {fault}")
    answer = await desk.ask(call.question, call.answer_schema)
    return answer or "The person skipped the question. Decide yourself, and say what you assumed."


ASK_USER = Tool(
    "ask_user",
    "Ask the person who owns this work. You wait for the answer, maybe for hours, so ask only what "
    "the files cannot tell you and a wrong guess would make costly. They see nothing but the question: give "
    "the context, the options and the one you recommend.",
    AskUser,
    "read",
    ask_user,
)
