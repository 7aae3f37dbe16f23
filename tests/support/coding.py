"""Sets up a coding agent's program as the agent `coder`."""

import json
from typing import NamedTuple

from tests.support.model_server import call
from tests.support.needs import WITH_PROGRAMS, need, need_sandbox
from tests.support.project import crew, spec

KEY = "sk-the-real-key-0123456789"


class Cli(NamedTuple):
    name: str
    program: str
    wire: str
    model: str
    tool: str  # that runs a command
    argument: str

    def runs(self, script):
        return call(self.tool, **{self.argument: script})

    def set_up(self, project, server, files, *, team=None, **fields):
        need(self.program)
        need_sandbox("bubblewrap")
        prices = {name: {"input": 2, "output": 10} for name in ("m", "spare", self.model)}
        provider = {"apiKey": {"env": "MODEL_KEY"}, "prices": prices}
        specs = crew(server, self.wire, provider=provider, **team or {})
        specs[2] = spec("Agent", "coder", **{"cli": self.name, "model": f"local/{self.model}"} | fields)
        equip(project).commit({"specs/crew.yaml": specs, **files})
        project.init()


CLAUDE = Cli("claude-code", "claude", "messages", "claude-sonnet-5-6", "Bash", "command")
CODEX = Cli("codex", "codex", "responses", "m", "exec_command", "cmd")
GEMINI = Cli("gemini", "gemini", "gemini", "gemini-4-hydrogen", "run_shell_command", "command")


def equip(machine):
    machine.env |= WITH_PROGRAMS | {"MODEL_KEY": KEY}
    return machine


def text_of(request):
    return json.dumps(request.body, ensure_ascii=False).replace("\\n", "\n")
