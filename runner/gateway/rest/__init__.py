"""The routes under /v1. Each module has a `router`, and each route is one call into `api/service`."""

AREAS = (
    "identity",
    "runs",
    "missions",
    "events",
    "approvals",
    "delegations",
    "tokens",
    "files",
    "git",
    "sandboxes",
    "specs",
    "schedules",
    "channels",
    "knowledge",
    "history",
    "operations",
)
