"""From a method's arguments to a request."""

import uuid
from typing import Any
from urllib.parse import quote

import httpx2
from pydantic import BaseModel

from runner.client.errors import InvalidRequest


class Call:
    """`arguments` are the method's. What is neither in the path, the body nor the key goes in the query."""

    def __init__(self, method: str, path: str, arguments: dict[str, Any]) -> None:
        rest = {"limit" if name == "page_size" else name: value for name, value in arguments.items()}
        del rest["self"]
        self.method = method
        self.path = path.format_map({n: _part(n, rest.pop(n)) for n in list(rest) if f"{{{n}}}" in path})
        self.key: str | None = (rest.pop("key") or uuid.uuid4().hex) if "key" in rest else None
        self._body, self._files = rest.pop("body", None), rest.pop("materials", None)
        self.query = {name: value for name, value in rest.items() if value is not None}

    def request(self, http: httpx2.Client) -> httpx2.Request:
        body, sent = self._body, dict[str, Any]()
        headers = {"Idempotency-Key": self.key} if self.key else {}
        if self._files is not None:
            sent["data"] = {"submission": body.model_dump_json(exclude_unset=True)}
            sent["files"] = [("materials", each) for each in self._files.items()]
        elif isinstance(body, bytes):
            sent["content"], headers["Content-Type"] = body, "application/octet-stream"
        else:
            sent["json"] = body.model_dump(exclude_unset=True) if isinstance(body, BaseModel) else body
        return http.build_request(self.method, self.path, params=self.query, headers=headers, **sent)


def _part(name: str, value: object) -> str:
    """However they are escaped, these would lead to another route."""
    if (text := str(value)) in ("", ".", "..") or "/" in text:
        raise InvalidRequest(f"{text!r} cannot be the `{name}` of a route.")
    return quote(text, safe="")
