"""What the world outside the runner has seen: the tools' own ledger, and the model's bills."""

import json
import time
from dataclasses import dataclass

from tests.support.project import spec

# Whole replies cost far more than prompts, so a call costs nearly all that was reserved for it.
PRICES = {"m": {"input": 1, "output": 100}}
INPUT_TOKENS, OUTPUT_TOKENS = 100, 1000
PARAMETERS = {"type": "object", "properties": {"ticket": {"type": "string"}}, "required": ["ticket"]}
SCRIPT = """\
read -r arguments
note() {{
  printf '["%s", "{name}", "%s", %s]\\n' "$1" "$RUNNER_IDEMPOTENCY_KEY" "$arguments" >> "$LEDGER"
}}
note began
{before}
note took-effect
{after}
echo "Receipt $RUNNER_IDEMPOTENCY_KEY"
"""


@dataclass(frozen=True)
class Entry:
    what: str  # began or took-effect
    tool: str
    key: str
    arguments: dict

    @property
    def ticket(self):
        """Names the deed, however often it is attempted."""
        return self.arguments["ticket"]


class Ledger:
    def __init__(self, path):
        self.path = path
        path.touch()

    def tool(self, name, *, before=":", after=":", **fields):
        """A Tool that writes here. `before` and `after` are commands on either side of its effect."""
        command = ["sh", "-c", SCRIPT.format(name=name, before=before, after=after)]
        fixed = {"description": f"Does a {name}.", "parameters": PARAMETERS, "command": command}
        return spec("Tool", name, env={"LEDGER": str(self.path)}, **fixed | fields)

    def entries(self):
        return [Entry(*json.loads(line)) for line in self.path.read_text().split("\n")[:-1]]

    def tickets(self, what="took-effect"):
        return [entry.ticket for entry in self.entries() if entry.what == what]


@dataclass(frozen=True)
class Bill:
    mission: str
    usd: float
    month: str


class Till:
    """Bills each call when it arrives, as a vendor does whether or not the caller lives to hear the reply."""

    def __init__(self, respond, seconds=0):
        self.bills = []
        self._respond, self._seconds = respond, seconds

    def __call__(self, request):
        price, output = PRICES["m"], min(request.output_limit, OUTPUT_TOKENS)
        usd = (INPUT_TOKENS * price["input"] + output * price["output"]) / 1e6
        self.bills.append(Bill(mission_of(request), usd, time.strftime("%Y-%m", time.gmtime())))
        time.sleep(self._seconds)
        return self._respond(request).with_usage(INPUT_TOKENS, output)


def mission_of(request):
    """From the goal that `mission` gives by default."""
    return request.prompts[0].partition("Do ")[2].partition(".")[0]
