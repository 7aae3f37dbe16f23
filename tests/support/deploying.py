"""A Tool that leaves a trace outside the runner each time that it runs."""

import json

from tests.support.model_server import call
from tests.support.models import in_order
from tests.support.project import spec

DEPLOYS = in_order(call("deploy", version="1.4"))
WITH_DEPLOY = {"tools": ["deploy"]}
VERSION = {"type": "object", "properties": {"version": {"type": "string"}}, "required": ["version"]}
QUICK = {"specs/settings.yaml": spec("Settings", "default", lease="4s")}


class Outside:
    def __init__(self, folder):
        self.folder = folder
        self.ledger = folder / "ledger"
        self.ledger.touch()

    def tool(self, then="echo deployed", **fields):
        """The files of the tool `deploy`, whose script goes on with `then` once it has taken effect."""
        script = (
            f'read -r given\nprintf "%s %s\\n" $RUNNER_IDEMPOTENCY_KEY "$given" >>{self.ledger}\n{then}\n'
        )
        usual = {"description": "Deploy a version.", "parameters": VERSION, "command": ["sh", "deploy.sh"]}
        return {"deploy.sh": script, "specs/deploy.yaml": spec("Tool", "deploy", **usual | fields)}

    def once(self, script):
        """For `then`: a script that only the first call runs."""
        return f"if mkdir {self.folder}/once 2>/dev/null; then {script}; fi"

    @property
    def keys(self):
        return [line.partition(" ")[0] for line in self.ledger.read_text().splitlines()]

    @property
    def versions(self):
        return [
            json.loads(line.partition(" ")[2])["version"] for line in self.ledger.read_text().splitlines()
        ]


def policy(**fields):
    return {"specs/policy.yaml": spec("Policy", "house", **fields)}


def only_request(machine):
    [request] = machine.json("approvals")
    return request
