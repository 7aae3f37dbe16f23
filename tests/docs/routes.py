"""The route reference and the client's methods, both made from the OpenAPI document."""

import pkgutil
import subprocess
import sys
from functools import cache
from importlib import import_module
from pathlib import Path

from runner import shapes
from runner.gateway.app import rest_app

METHODS = Path(__file__).parents[2] / "runner/client/routes.py"
BYTES, EVENTS, FORM = "application/octet-stream", "text/event-stream", "multipart/form-data"
HEAD = '''\
"""One method for each route. `make docs` writes this file from the OpenAPI document."""

from collections.abc import Generator, Iterator, Mapping
from typing import Any, Literal

from runner.client.calls import Call
from runner.client.connection import Connection
from runner.client.streams import Stream
{}

class Routes(Connection):
'''


class Route:
    def __init__(self, method, path, declared):
        self.method, self.path, self.name = method.upper(), path, declared["operationId"]
        self.area, self.meaning = declared["tags"][0], declared["description"]
        self.scope = next(iter(declared["security"][0]["token"]), None)
        self._parameters, self._body = declared.get("parameters", []), declared.get("requestBody")
        [(self.status, self._reply)] = [(int(s), r) for s, r in declared["responses"].items() if s[0] == "2"]
        self.takes_key = "Idempotency-Key" in self.parameters("header")

    def parameters(self, place):
        return {each["name"]: each for each in self._parameters if each["in"] == place}

    @property
    def body(self):
        return self._body and type_in(self._body)

    @property
    def reply(self):
        return type_in(self._reply)

    @property
    def item(self):
        """Of a list."""
        return self.reply[5:-1] if self.reply.startswith("Page[") else {"Events": "Event"}.get(self.reply)

    def arguments(self):
        query = self.parameters("query")
        needed = self.parameters("path") | {name: each for name, each in query.items() if each["required"]}
        yield from (f"{name}: {type_of(each['schema'])}" for name, each in needed.items())
        if self.body:
            is_needed = self._body.get("required") or self.body == "bytes"
            yield f"body: {self.body}" + ("" if is_needed else " | None = None")
            if FORM in self._body["content"]:
                yield "materials: Mapping[str, bytes]"
        others = {
            "page_size" if name == "limit" and "cursor" in query else name: type_of(each["schema"])
            for name, each in query.items()
            if name not in needed
        } | ({"key": "str"} if self.takes_key else {})
        yield from ["*"] * bool(others)
        yield from (f"{name}: {type} | None = None" for name, type in others.items())

    def source(self):
        call = f'Call("{self.method}", "{self.path}", locals())'
        if self.item:
            gives, made = f"Iterator[{self.item}]", f"self._all(Page[{self.item}], {call})"
        else:
            gives, made = {
                "bytes": ("bytes", f"self._download({call})"),
                "stream": ("Stream", f"Stream(self, {call})"),
                "stream of CommandEvent": ("Generator[CommandEvent, None, None]", f"self._command({call})"),
            }.get(self.reply, (self.reply, f"self._one({self.reply}, {call})"))
        signature = f"def {self.name}({', '.join(['self', *self.arguments()])}) -> {gives}:"
        return f'    {signature}\n        """{self.meaning}"""\n        return {made}\n'


def type_in(message):
    [(media, content)] = message["content"].items()
    if media == EVENTS:
        return f"stream of {content['x-data']['title']}" if "x-data" in content else "stream"
    return {BYTES: "bytes", FORM: "Submission"}.get(media) or type_of(content["schema"])


def type_of(schema):
    match schema:
        case {"$ref": place}:
            name = place.rpartition("/")[2]
            return f"Page[{name[5:-1]}]" if name.startswith("Page_") else name
        case {"anyOf": [only, {"type": "null"}]}:
            return type_of(only)
        case {"enum": choices}:
            return f"Literal{choices}"
        case {"items": item}:
            return f"list[{type_of(item)}]"
        case {"oneOf": _} | {"type": "object"}:
            return "dict[str, Any]"
    return {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}[schema["type"]]


@cache
def document():
    return rest_app().openapi()


@cache
def routes():
    paths = ((path, each) for path, each in document()["paths"].items() if path.startswith("/v1/"))
    found = [Route(method, path, declared) for path, each in paths for method, declared in each.items()]
    assert len({each.name for each in found}) == len(found), "Two routes have one name."
    return {each.name: each for each in found}


def methods():
    modules = [import_module(f"runner.shapes.{each.name}") for each in pkgutil.iter_modules(shapes.__path__)]
    imports = [
        f"from {module.__name__} import {name}\n"
        for module in modules
        for name, value in vars(module).items()
        if isinstance(value, type) and value.__module__ == module.__name__ and name.isidentifier()
    ]
    source = HEAD.format("".join(imports)) + "\n".join(each.source() for each in routes().values())
    for step in ("check", "--fix-only"), ("format",):  # which drops the imports that are not used
        command = [Path(sys.executable).with_name("ruff"), *step, "--stdin-filename", METHODS]
        source = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    return source
