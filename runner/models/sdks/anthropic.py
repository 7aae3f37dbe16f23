"""Anthropic's SDK. Replies are streamed, as a long one would leave the connection idle until it drops."""

from typing import Any

import anthropic

from runner.models.encoding import decode
from runner.models.faults import Garbled, ServerError
from runner.models.messages import Json
from runner.models.sdks import access
from runner.spec.kinds import Provider


class Connection:
    def __init__(self, provider: Provider) -> None:
        self._headers = access.headers_over(provider, anthropic.omit, "ANTHROPIC_CUSTOM_HEADERS")
        self._client = _client(provider)

    async def send(self, path: str, body: Json) -> Json:
        try:
            # The body is not pre-encoded, since the clients for clouds rewrite it.
            stream = await self._client.post(
                path,
                cast_to=object,
                body={**body, "stream": True},
                options={"headers": self._headers},
                stream=True,
                stream_cls=anthropic.AsyncStream[Any],
            )
            async with stream:
                if "event-stream" not in stream.response.headers.get("content-type", ""):
                    return decode(await stream.response.aread())  # not every compatible server streams
                return _assemble([event async for event in stream])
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


def _assemble(events: list[Any]) -> Json:
    """The message that the events spell out. A call's input stays text, since it may be cut off."""
    message: Json = {"usage": {}}
    blocks: dict[int, Json] = {}
    pieces: dict[tuple[int, str], list[str]] = {}
    try:
        for event in events:
            match event["type"]:
                case "message_start":
                    message["usage"] = event["message"].get("usage") or {}
                case "content_block_start":
                    blocks[event["index"]] = event["content_block"]
                case "content_block_delta":
                    for key, piece in event["delta"].items():
                        if key != "type" and isinstance(piece, str) and piece:
                            pieces.setdefault((event["index"], key), []).append(piece)
                case "message_delta":
                    message["stop_reason"] = event["delta"].get("stop_reason")
                    counts = event.get("usage") or {}
                    message["usage"] |= {key: value for key, value in counts.items() if value}
        for (index, key), texts in pieces.items():
            if key == "partial_json":
                blocks[index]["input"] = "".join(texts)
            else:
                blocks[index][key] = (blocks[index].get(key) or "") + "".join(texts)
    except (LookupError, TypeError, AttributeError):
        raise Garbled(events) from None
    if "stop_reason" not in message:
        raise Garbled("the stream ended before the message did")
    return {**message, "content": list(blocks.values())}
