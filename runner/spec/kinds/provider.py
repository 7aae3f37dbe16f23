from typing import Literal

from runner.spec.kinds.base import Fields, Seconds, Secret


class Price(Fields):
    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None


class Provider(Fields):
    type: Literal["openai", "anthropic", "google", "scripted"]
    api: Literal["auto", "responses", "chat"] = "auto"
    base_url: str | None = None
    api_key: Secret | None = None
    headers: dict[str, str | Secret] = {}
    timeout: Seconds = 600
    prices: dict[str, Price] = {}
    script: str | None = None
