"""OpenAI's SDK, through its low-level `post`: the typed methods walk the whole history on every call."""

from typing import Any

import httpx2
import openai
import orjson

from runner.models.encoding import decode
from runner.models.faults import ServerError
from runner.models.messages import Json
from runner.models.sdks import Answer, OnEvent, access
from runner.models.sdks.streaming import read_stream
from runner.spec.kinds import Provider


class _Client(openai.AsyncOpenAI):
    def platform_headers(self) -> dict[str, str]:
        """They only describe this machine, and each header is copied five times on its way out."""
        return {}


class Connection:
    def __init__(self, provider: Provider) -> None:
        headers = access.headers_over(
            provider, openai.omit, "OPENAI_CUSTOM_HEADERS", "OpenAI-Organization", "OpenAI-Project"
        )
        self._options: openai.RequestOptions = {"headers": headers}
        self._client = _Client(
            **_destination(provider),
            max_retries=0,
            http_client=openai.DefaultAioHttpClient(**access.http_settings(provider)),
        )

    async def send(self, path: str, body: Json, on_event: OnEvent | None) -> Answer:
        try:
            if on_event:
                return await read_stream(await self._stream(path, body), on_event)
            response = await self._client.post(
                path, cast_to=httpx2.Response, content=orjson.dumps(body), options=self._options
            )
        except openai.APIStatusError as error:
            raise ServerError(error.status_code, error.body, error.response.headers) from None
        return decode(response.content)

    async def _stream(self, path: str, body: Json) -> Any:
        return await self._client.post(
            path,
            cast_to=object,
            content=orjson.dumps({**body, "stream": True}),
            options={**self._options, "stream_mode": "events"},  # an error comes as an event too
            stream=True,
            stream_cls=openai.AsyncStream[Any],
        )

    async def close(self) -> None:
        await self._client.close()


def _destination(provider: Provider) -> dict[str, Any]:
    key, url = access.api_key(provider), provider.url()
    if provider.cloud == "bedrock":
        from openai.providers import bedrock

        return {"provider": bedrock(region=provider.region, base_url=url, api_key=key or openai.NOT_GIVEN)}
    if provider.cloud == "vertex":
        from openai.providers import vertex

        token = (lambda: key) if key else None
        place: dict[str, Any] = {"project": provider.project, "location": provider.region, "base_url": url}
        return {"provider": vertex(**place, token_provider=token)}
    return {"api_key": key or access.NO_KEY, "base_url": url or "https://api.openai.com/v1"}
