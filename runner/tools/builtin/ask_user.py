from pydantic import Field

from runner.tools.tool import Arguments, Desk, Tool


class AskUser(Arguments):
    question: str = Field(min_length=1)


async def ask_user(desk: Desk, call: AskUser) -> str:
    answer = await desk.ask(call.question)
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
