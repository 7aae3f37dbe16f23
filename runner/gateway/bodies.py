"""Limits on what a request may carry. No front sees JSON that two readers could take differently."""

import asyncio
import math
from collections.abc import Mapping

import jiter
from starlette.types import Message, Receive

from runner.api.service.refusals import Refusal
from runner.spec.kinds.gateway import Limits

MAX_DEPTH = 64
STRANGER_BYTES = 10_000
SILENCE_SECONDS = 60
_QUICK_BYTES = 20_000  # checked in less time than a thread takes to start
_FORM = b"application/x-www-form-urlencoded"


async def checked(
    receive: Receive, headers: Mapping[bytes, bytes], limits: Limits | None, *, only_json: bool
) -> Receive:
    """JSON and forms are read whole, and an upload is counted as it is read. A stranger has no `limits`."""
    kind = headers.get(b"content-type", b"").partition(b";")[0].strip().lower()
    is_json = only_json or kind == b"application/json" or kind.endswith(b"+json")
    is_upload = not is_json and kind != _FORM
    most = STRANGER_BYTES if not limits else limits.upload_bytes if is_upload else limits.json_bytes
    setting = None if not limits else "uploadBytes" if is_upload else "jsonBytes"
    counting = counted(receive, headers, most, setting)
    if is_upload:
        return counting
    whole = await read(counting)
    if not is_json:
        require_no_nul(whole)
    elif len(whole) > _QUICK_BYTES:
        await asyncio.to_thread(check_json, whole)
    elif whole:
        check_json(whole)
    unread: list[Message] = [{"type": "http.request", "body": whole}]

    async def again() -> Message:
        return unread.pop() if unread else await receive()

    return again


async def read(receive: Receive) -> bytes:
    body, has_more = bytearray(), True
    while has_more:
        if (message := await receive())["type"] == "http.disconnect":
            raise Refusal("invalid_request", "The body was cut off.")
        body += message.get("body", b"")
        has_more = message.get("more_body", False)
    return bytes(body)


def counted(receive: Receive, headers: Mapping[bytes, bytes], most: int, setting: str | None) -> Receive:
    advice = f"`gateway.limits.{setting}` sets that." if setting else ""
    size, has_more = 0, True

    def require_room(needed: int) -> None:
        if needed > most:
            raise Refusal("too_large", f"The body is over {most:,} bytes.", advice)

    async def counting() -> Message:
        nonlocal size, has_more
        try:
            async with asyncio.timeout(SILENCE_SECONDS if has_more else None):
                message = await receive()
        except TimeoutError:
            raise Refusal("invalid_request", f"The body stopped for {SILENCE_SECONDS} s.") from None
        size, has_more = size + len(message.get("body", b"")), message.get("more_body", False)
        require_room(size)
        return message

    require_room(int(headers.get(b"content-length", 0)))
    return counting


def require_no_nul(encoded: bytes) -> None:
    """In a URL or a form."""
    if b"%00" in encoded or b"\0" in encoded:
        raise Refusal("invalid_request", "The request holds a NUL character.", "Remove it.")


def check_json(body: bytes) -> None:
    try:
        level = [jiter.from_json(body, allow_inf_nan=False, catch_duplicate_keys=True, cache_mode="none")]
    except ValueError as error:  # also for a lone surrogate
        raise Refusal("invalid_request", f"The body is not plain JSON: {str(error)[:200]}.") from None
    if b"\\u0000" in body.replace(b"\\\\", b""):
        raise Refusal("invalid_request", "The body holds a NUL character.", "Send binary data as a file.")
    for _ in range(MAX_DEPTH + 1):
        below: list[object] = []
        for value in level:
            if isinstance(value, list | dict):
                below += value.values() if isinstance(value, dict) else value
            elif (isinstance(value, int) and not -(2**63) <= value < 2**63) or value in (math.inf, -math.inf):
                raise Refusal("invalid_request", "A number does not fit in 64 bits.", "Send it as text.")
        if not (level := below):
            return
    raise Refusal("invalid_request", f"The body is nested more than {MAX_DEPTH} deep.", "Flatten it.")
