"""What the kinds share."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict
from pydantic.alias_generators import to_camel

from runner.core.clock import parse_duration

Seconds = Annotated[float, BeforeValidator(lambda text: parse_duration(str(text)))]


class Fields(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True, defer_build=True)


class Secret(Fields):
    env: str
