"""Hands over what an agent made, so that no browser shows or runs it."""

import base64
import hashlib
from typing import Any
from urllib.parse import quote

from starlette.responses import Response

from runner.api.service.files import Content

BYTES = "application/octet-stream"
BINARY: dict[str, Any] = {BYTES: {"schema": {"type": "string", "format": "binary"}}}
# For a route's decorator.
DOWNLOAD: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": BINARY}}}


def download(content: Content) -> Response:
    digest = hashlib.sha256(content.data).digest()
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(content.name, '', errors='replace')}",
        "Content-Security-Policy": "default-src 'none'; sandbox",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
        "Repr-Digest": f"sha-256=:{base64.b64encode(digest).decode()}:",
    }
    return Response(content.data, headers=headers, media_type=BYTES)
