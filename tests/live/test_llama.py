"""One mission over each wire format of a real llama-server. It tests the wires, not the model's skill.

    LLAMA_SERVER=PATH/llama-server LLAMA_MODEL=PATH/model.gguf pytest tests/live/test_llama.py

Any ChatML model should do; this was written with SmolLM2-135M-Instruct.
"""

import os
import socket
import subprocess
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest

from tests.support.project import mission, spec, until

PROVIDERS = {
    "chat": {"type": "openai", "api": "chat"},
    "responses": {"type": "openai", "api": "responses"},
    "messages": {"type": "anthropic"},
}


@pytest.fixture(scope="module")
def url():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [os.environ["LLAMA_SERVER"], "--model", os.environ["LLAMA_MODEL"], "--offline", "--no-ui"]
    command += ["--jinja", "--chat-template-file", Path(__file__).with_name("coaching.jinja")]
    command += ["--host", "127.0.0.1", "--port", str(port), "--threads", "1", "--ctx-size", "4096"]
    with subprocess.Popen(command) as server:
        try:
            until(lambda: server.poll() is not None or is_ready(port), seconds=300)
            assert server.poll() is None
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def is_ready(port):
    try:
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
    except OSError:
        return False


@pytest.mark.parametrize("wire", PROVIDERS)
def test_a_tool_call_goes_round(project, url, wire):
    limits = {"maxSteps": 4, "maxOutputTokens": 100, "options": {"temperature": 0}}
    specs = [
        spec("Provider", "llama", baseUrl=url, **PROVIDERS[wire]),
        spec("Agent", "coder", model="llama/model", mode="review", **limits),
    ]
    project.commit(
        {"specs/llama.yaml": specs, "fruit.txt": "banana\n"} | mission(goal="Read the file fruit.txt.")
    )
    project.runner("init")

    done = project.runner("reconcile")

    print(done.stderr, project.sql("select input_tokens, cached_tokens, output_tokens from model_calls"))
    replies = [event["data"]["reply"] for event in project.events("job-1", "model_replied")]
    assert {reply["wire"] for reply in replies} == {wire}
    assert all(reply["usage"]["input_tokens"] and reply["usage"]["output_tokens"] for reply in replies)
    # The word is in the file alone, so the call and its result both crossed the wire.
    assert "banana" in project.json("show", "job")["answer"]
