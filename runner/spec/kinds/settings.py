from typing import Literal

from runner.spec.kinds.base import Fields, Seconds


class Settings(Fields):
    lease: Seconds = 300
    max_runs: int = 8
    state_remote: str | None = None
    sandbox: Literal["auto", "bubblewrap", "landlock", "seatbelt", "ask", "unconfined"] = "auto"
    toolchains: list[str] = []
