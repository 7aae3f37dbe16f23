import asyncio
import json

import pytest

from runner.models.messages import Prompt
from runner.models.scripted import script_problems
from tests.models.talking import PREFIX, ask, failure, follow_up, target, using_models

SPEC = {"type": "scripted", "script": "specs/replies.txt"}
SCRIPT = b"""
- model: large
  replies: [{say: From the large one.}]
- when: Fix
  replies:
    - say: Looking.
      call: {read: {path: a.py, start: 3}}
    - call:
        - write: {path: a.py, content: "x = 1\\n"}
        - run:
    - say: Fixed.
- when: Wait
  replies: [{say: Late., delay: 1h}]
- when: check
  replies: [{say: Checked.}]
"""


def test_replies_follow_the_latest_prompt_even_in_a_new_process():
    messages, replies = [Prompt("Fix it.")], []
    for _ in range(3):
        replies.append(ask(SPEC, messages, script=SCRIPT))
        messages += [replies[-1], follow_up(replies[-1])]
    assert [reply.text for reply in replies] == ["Looking.", "", "Fixed."]
    assert [[(call.tool, json.loads(call.text)) for call in reply.calls] for reply in replies] == [
        [("read", {"path": "a.py", "start": 3})],
        [("write", {"path": "a.py", "content": "x = 1\n"}), ("run", {})],
        [],
    ]
    assert 0 < replies[0].usage.input_tokens < replies[2].usage.input_tokens
    assert ask(SPEC, [*messages, Prompt("A check failed.")], script=SCRIPT).text == "Checked."


def test_asking_again_gives_the_same_reply():
    async def twice(models):
        chat = models.chat(target(SPEC, script=SCRIPT), PREFIX)
        return [await chat.reply([Prompt("Fix it.")]) for _ in range(2)]

    first, second = using_models(twice)
    assert first == second == ask(SPEC, [Prompt("Fix it.")], script=SCRIPT)


def test_the_first_matching_entry_wins():
    assert ask(SPEC, [Prompt("Fix it.")], script=SCRIPT, model="local/large").text == "From the large one."


def test_a_delayed_reply_waits_and_can_be_cancelled():
    chosen = target(SPEC, script=SCRIPT)
    with pytest.raises(TimeoutError):
        using_models(
            lambda models: asyncio.wait_for(models.chat(chosen, PREFIX).reply([Prompt("Wait")]), 0.01)
        )


def test_a_script_that_cannot_answer_says_why():
    reply = ask(SPEC, [Prompt("check")], script=SCRIPT)
    for messages, script, said in (
        ([Prompt("check"), reply], SCRIPT, "Entry 4 of specs/replies.txt has run out"),
        ([Prompt("Other")], SCRIPT, "No entry of specs/replies.txt matches"),
        ([Prompt("check")], None, "is missing"),
        ([Prompt("check")], b"- reply: []", "specs/replies.txt:1"),
    ):
        error = failure(SPEC, messages, script=script)
        assert (error.fault, said in str(error)) == ("rejected", True), error


def test_problems_have_lines():
    assert script_problems("s.yaml", SCRIPT) == []
    (problem,) = script_problems("s.yaml", b"- replies:\n    - sey: Hello\n")
    assert problem.line == 2
    assert "say" in problem.suggestion
    (problem,) = script_problems("s.yaml", b"- replies:\n    - say: Hello\n    - call: {read: a.py}\n")
    assert (problem.line, "not a call" in problem.cause) == (3, True)
