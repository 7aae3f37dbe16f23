"""Google's SDK, below its typed methods, which drop unknown fields, re-encode signatures and are slow."""

import httpx2
from google import genai
from google.genai import _transformers, errors, types

from runner.models.encoding import decode
from runner.models.faults import Garbled, ServerError
from runner.models.messages import Json
from runner.models.sdks import Answer, OnEvent, access
from runner.models.sdks.streaming import collect
from runner.spec.kinds import Provider


class Connection:
    def __init__(self, provider: Provider) -> None:
        key, on_vertex = access.api_key(provider), provider.cloud == "vertex"
        url, version = _split_version(provider.url())
        # On its aiohttp back end the SDK sends a request again when the connection drops.
        self._http = httpx2.AsyncClient(**access.http_settings(provider))
        self._client = genai.Client(
            vertexai=on_vertex,
            project=provider.project,
            location=provider.region,
            api_key=key or (None if on_vertex else access.NO_KEY),
            http_options=types.HttpOptions(
                base_url=url or (None if on_vertex else "https://generativelanguage.googleapis.com/"),
                api_version=version,
                headers=access.headers(provider),
                httpx_async_client=self._http,
            ),
        )

    async def send(self, path: str, body: Json, on_event: OnEvent | None) -> Answer:
        api = self._client._api_client
        model = _transformers.t_model(api, path)
        try:
            if not on_event:
                return decode((await api.async_request("post", f"{model}:generateContent", body)).body or "")
            chunks = await api.async_request_streamed("post", f"{model}:streamGenerateContent?alt=sse", body)
            return await collect((decode(chunk.body) async for chunk in chunks), on_event)
        except errors.APIError as error:
            raise ServerError(error.response.status_code, error.details, error.response.headers) from None
        except errors.UnknownApiResponseError as error:
            raise Garbled(error) from None

    async def close(self) -> None:
        self._client.close()
        await self._http.aclose()


def _split_version(url: str | None) -> tuple[str | None, str | None]:
    root, _, last = (url or "").rstrip("/").rpartition("/")
    return (root, last) if last in ("v1", "v1beta", "v1beta1", "v1alpha") else (url, None)
