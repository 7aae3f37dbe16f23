import os
import re
from collections.abc import Mapping
from typing import Annotated, Literal, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from runner.spec.kinds.base import Fields, Seconds
from runner.spec.kinds.secret import Secret

Usd = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class _Variables(NamedTuple):
    url: str
    keys: tuple[str, ...]


_USUAL_VARIABLES = {
    "openai": _Variables("OPENAI_BASE_URL", ("OPENAI_API_KEY",)),
    "anthropic": _Variables("ANTHROPIC_BASE_URL", ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")),
    "google": _Variables("GOOGLE_GEMINI_BASE_URL", ("GEMINI_API_KEY", "GOOGLE_API_KEY")),
}


class Price(Fields):
    """What one model costs, in USD per million tokens."""

    input: Usd = Field(description="Input that is neither read from nor written to the prompt cache.")
    output: Usd = Field(description="Output, reasoning included.")
    cache_read: Usd | None = Field(None, description="Input read from the prompt cache. Default: `input`.")
    cache_write: Usd | None = Field(None, description="Input written to the prompt cache. Default: `input`.")


class Limits(Fields):
    """What all runs together may ask of a provider. Calls beyond it wait their turn."""

    concurrency: int | None = Field(default=None, ge=1, description="Calls in flight.")
    requests_per_minute: int | None = Field(default=None, ge=1, description="Calls begun in any 60 seconds.")
    tokens_per_minute: int | None = Field(
        default=None, ge=1, description="Their input and output. A call counts at its worst until it ends."
    )

    def divided(self, parts: int) -> Self:
        return self.model_copy(update={name: max(1, most // parts) for name, most in self if most})


class Provider(Fields):
    """Where models are served. `openai`, `anthropic` and `google` exist without a spec."""

    type: Literal["openai", "anthropic", "google", "scripted"] = Field(
        description="Whose API the server speaks. `scripted` reads its replies from a file."
    )
    api: Literal["auto", "responses", "chat"] = Field(
        "auto", description="For `openai`: Responses, Chat Completions, or the first of them that is served."
    )
    base_url: str | None = Field(
        None, description="The server's address, if not the vendor's. It never inherits the vendor's key."
    )
    api_key: Secret | None = Field(
        None, description="The secret with the key. Default: the vendor's usual variable, at the vendor only."
    )
    cloud: Literal["azure", "bedrock", "vertex"] | None = Field(
        None, description="The cloud that serves the models. Without `apiKey`, its own credentials are used."
    )
    region: str | None = Field(None, description="For `bedrock` and `vertex`: such as `us-east-1`, `global`.")
    project: str | None = Field(None, description="For `vertex`: the Google Cloud project.")
    headers: dict[str, str | Secret] = Field(
        {}, description="Headers for every request. Write a secret one as `{env: NAME}`."
    )
    timeout: Seconds = Field(600, description="The longest that one request may take.")
    limits: Limits | None = Field(
        None, description="How many calls and tokens it may be given. Default: any."
    )
    prices: dict[str, Price] = Field({}, description="Prices by model name. They override genai-prices.")
    script: str | None = Field(
        None, description="For `scripted`: the file of replies, as a path from the repository's root."
    )

    @field_validator("base_url")
    @classmethod
    def _is_a_plain_address(cls, url: str | None) -> str | None:
        if url is not None:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError("this is not an HTTP address; write one such as http://127.0.0.1:8080/v1")
            if "@" in parts.netloc or parts.query or parts.fragment:
                raise ValueError("the address has a login or a query; put credentials in apiKey or headers")
        return url

    @field_validator("headers")
    @classmethod
    def _can_be_sent(cls, headers: dict[str, str | Secret]) -> dict[str, str | Secret]:
        for name, value in headers.items():
            if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
                raise ValueError(f"{name!r} is not a header name; use letters, digits and hyphens")
            if isinstance(value, str) and not (value.isascii() and value.isprintable()):
                raise ValueError(f"header {name} cannot be sent; write one line of ASCII")
        return headers

    @model_validator(mode="after")
    def _fields_fit_together(self) -> Self:
        scripted, regional = self.type == "scripted", self.cloud in ("bedrock", "vertex")
        remote = self.base_url or self.api_key or self.cloud or self.headers
        for broken, message in (
            (scripted and not self.script, "a scripted provider has no script; add script: with a path"),
            (scripted and remote, "a scripted provider calls no server; remove the fields that name one"),
            (self.script and not scripted, "script is for type: scripted; remove it"),
            (self.api != "auto" and self.type != "openai", "api is for type: openai; remove it"),
            (
                self.type == "google" and self.cloud not in (None, "vertex"),
                f"{self.cloud} does not serve Google's API; use cloud: vertex",
            ),
            (self.cloud == "azure" and not self.base_url, "azure needs the resource's address; add baseUrl"),
            (
                self.cloud and self.base_url and not self.api_key,
                "a baseUrl never inherits a cloud's credentials; add apiKey",
            ),
            (regional and not self.region, f"{self.cloud} needs a region; add region"),
            (self.region and not regional, "region is for cloud: bedrock or vertex; remove it"),
            (self.cloud == "vertex" and not self.project, "vertex needs a project; add project"),
            (self.project and self.cloud != "vertex", "project is for cloud: vertex; remove it"),
        ):
            if broken:
                raise ValueError(message)
        return self

    def url(self, environment: Mapping[str, str] = os.environ) -> str | None:
        """Where requests go. None is the vendor's or the cloud's own address."""
        usual = self._usual_variables()
        return (environment.get(usual.url) or None) if usual else self.base_url

    def key(self, environment: Mapping[str, str] = os.environ) -> Secret | None:
        usual = self._usual_variables()
        if not usual:
            return self.api_key
        present = [name for name in usual.keys if environment.get(name)]
        if not present and self.url(environment):
            return None  # a local server needs none
        return Secret(env=(present or usual.keys)[0])

    def secrets(self, environment: Mapping[str, str] = os.environ) -> list[Secret]:
        """What a machine must have to use this provider."""
        return [
            value for value in (self.key(environment), *self.headers.values()) if isinstance(value, Secret)
        ]

    def _usual_variables(self) -> _Variables | None:
        # The environment's address and key are a pair: neither is combined with one from a spec.
        return None if self.base_url or self.api_key or self.cloud else _USUAL_VARIABLES.get(self.type)
