from typing import Any, Literal

from runner.spec.kinds.base import Fields, Seconds


class Agent(Fields):
    model: str
    instructions: str = ""
    mode: Literal["plan", "review", "build"] = "build"
    max_steps: int = 100
    max_output_tokens: int = 8000
    reasoning: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    context_window: int | None = None
    options: dict[str, Any] = {}
    command_timeout: Seconds = 600

    @property
    def provider(self) -> str:
        return self.model.partition("/")[0]

    @property
    def model_name(self) -> str:
        return self.model.partition("/")[2]
