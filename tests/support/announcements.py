"""An outgoing message of each type, with the fields that its payload's shape has."""

from dataclasses import asdict, fields

from runner.channels import payloads
from runner.channels.messages import Outgoing

PULL = "https://forge.example/o/r/pull/7"
_USUAL = {
    "run": "fix-1",
    "goal": "Make slugify handle accents.",
    "message": "It is over.",
    "answer": "Accents are handled.",
    "pull_request": PULL,
    "cost_usd": 0.25,
    "agent": "coder",
    "subtask": "slugs",
    "subtask_goal": "Strip the accents.",
    "file": "specs/fix.yaml",
    "specs": ["Mission/fix"],
    "text": "Noted.",
    "sandbox": "fix-1-0a1b2c3d",
}


def announced(type="run.succeeded", reply_to=None, **data):
    known = _USUAL | {"request": _request("Which?", "question", decision="approved")} | data
    data = {each.name: known.get(each.name, "") for each in fields(payloads.SHAPES[type])}
    return Outgoing(id="msg_1", type=type, at="2027-01-01T00:00:00.000Z", data=data, reply_to=reply_to)


def request(text, type="question", **more):
    return announced(payloads.REQUESTED, request=_request(text, type, **more))


def _request(text, type, **more):
    usual = {"is_cut": False, "subject": None, "why": "", "agent": "lead", "expires_at": None, "url": PULL}
    return asdict(payloads.Request(id=f"fix-1-{type}-abc123", type=type, text=text, **usual | more))
