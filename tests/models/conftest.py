import os
from contextlib import ExitStack

import pytest

from tests.support.model_server import ModelServer, say

AMBIENT = ("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "AWS_", "AZURE_", "SSL_CERT_")


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(AMBIENT) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))  # or each client would parse the system's certificates


@pytest.fixture
def serve():
    """Starts a server that gives these answers in turn, and then says "Done."."""
    with ExitStack() as stack:

        def start(*answers, **settings):
            waiting = iter(answers)
            return stack.enter_context(ModelServer(lambda request: next(waiting, say("Done.")), **settings))

        yield start
