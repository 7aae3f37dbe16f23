from typing import Any

from runner.spec.kinds.base import Fields, Seconds, Secret


class Budget(Fields):
    usd: float | None = None
    tokens: int = 10_000_000


class Workspace(Fields):
    setup: list[str] = []
    lock_files: list[str] = []
    env: dict[str, str] = {}
    setup_env: dict[str, str | Secret] = {}
    setup_timeout: Seconds = 1800


class Mission(Fields):
    team: str | None = None
    agent: str | None = None
    goal: str
    done_when: str = ""
    inputs: dict[str, Any] = {}
    checks: list[str] = []
    check_timeout: Seconds = 1800
    protect: list[str] = []
    artifacts: list[str] = []
    max_rounds: int | None = None
    budget: Budget = Budget()
    workspace: Workspace = Workspace()
    rerun: str = ""
    suspend: bool = False
    cancel: bool = False
