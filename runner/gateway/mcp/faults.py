"""A refusal that a model can act on. The service's advice names routes and commands, not tools."""

import re

from runner.api.service.service import Service
from runner.core.text import clip
from runner.shapes.base import Code

_TOOLS = {
    r"`GET /v1/runs`": "list_runs",
    r"`GET /v1/missions`": "list_missions",
    r"`GET /v1/approvals`": "list_requests",
    r"`GET /v1/approvals/([^`]+)`": r"Reading runner://requests/\1",
    r"`POST /v1/approvals/[^`]+/file`": "supply_file",
    r"`GET /v1/queries`": "runner://sql",
    r"`runner workspace tree`": "Reading runner://runs/RUN/files",
    r"`runner logs ([^`]+)`": r"runner://runs/\1/log",
    r"`runner artifacts [^`]+`": "get_result",
    r"`runner show [^`]+`": "get_run",
    r"`runner approvals`": "list_requests",
    r"^Read them from the start\.$": "Leave `after` out.",
    r"Idempotency-Key": "idempotency_key",
    r"^Get it again\.$": "Call get_run, and review the request again before you decide.",
}
_FOR_THE_USER = "Trying again will not help: tell the user."
_THEN: dict[Code, str] = {
    "unauthenticated": _FOR_THE_USER,
    "forbidden": "The same call will be refused again.",
    "read_only": _FOR_THE_USER,
    "internal": "Tell the user.",
    "unavailable": "Repeat a write only with the same idempotency_key, since it may have landed.",
}


def explained(service: Service, what: str, error: Exception) -> tuple[Code, str]:
    refusal = service.refusal_of(f"mcp {what}", error)
    parts = [refusal.cause, refusal.suggestion]
    for route, name in _TOOLS.items():
        parts = [re.sub(route, name, each) for each in parts]
    text = " ".join(filter(None, [*parts, _THEN.get(refusal.code)]))
    return refusal.code, clip(f"{refusal.code}: {text}", 5000).encode(errors="replace").decode()
