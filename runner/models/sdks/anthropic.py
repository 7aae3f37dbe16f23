"""Anthropic's SDK. Replies are streamed, as a long one would leave the connection idle until it drops."""

from typing import Any

import anthropic
from pydantic_core import to_json  # orjson refuses the huge integers that a model may write

from runner.models.faults import ServerError
from runner.models.messages import Json
from runner.models.sdks import Answer, OnEvent, access
from runner.models.sdks.streaming import read_stream
from runner.spec.kinds import Provider


class Connection:
    def __init__(self, provider: Provider) -> None:
        self._headers = access.headers_over(provider, anthropic.omit, "ANTHROPIC_CUSTOM_HEADERS")
        self._client = _client(provider)
        self._is_rewritten = provider.cloud in ("vertex", "bedrock")  # their clients move fields of the body

    async def send(self, path: str, body: Json, on_event: OnEvent | None) -> Answer:
        body = {**body, "stream": True}
        # The SDK copies the whole history of a body that it has to encode.
        payload = {"body": body} if self._is_rewritten else {"content": to_json(body)}
        try:
            stream = await self._client.post(
                path,
                cast_to=object,
                **payload,
                options={"headers": self._headers},
                stream=True,
                stream_cls=anthropic.AsyncStream[Any],
            )
            return await read_stream(stream, on_event)
        except anthropic.APIStatusError as error:
            raise ServerError(error.status_code, error.body, error.response.headers) from None

    async def close(self) -> None:
        await self._client.close()


def _client(provider: Provider) -> Any:
    key, url = access.api_key(provider), provider.url()
    common: dict[str, Any] = {
        "max_retries": 0,
        "open_telemetry": False,
        "http_client": anthropic.DefaultAioHttpClient(**access.http_settings(provider)),
    }
    if provider.cloud == "vertex":
        place: dict[str, Any] = {"region": provider.region, "project_id": provider.project, "base_url": url}
        return anthropic.AsyncAnthropicVertex(**place, access_token=key, **common)
    url = url and url.rstrip("/").removesuffix("/v1")  # the path brings its own
    if provider.cloud == "bedrock":
        return anthropic.AsyncAnthropicBedrockMantle(
            aws_region=provider.region, base_url=url, api_key=key, **common
        )
    if provider.cloud == "azure":
        return anthropic.AsyncAnthropicFoundry(base_url=url or "", api_key=key, **common)
    return anthropic.AsyncAnthropic(
        base_url=url or "https://api.anthropic.com", api_key=key or access.NO_KEY, **common
    )
