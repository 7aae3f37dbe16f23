"""Reads a gateway's lists and streams as a client would."""

import json
from contextlib import contextmanager
from typing import NamedTuple


class Frame(NamedTuple):
    event: str | None
    id: str | None
    data: dict


def pages(client, path, **query):
    """All the items."""
    reply = client.get(path, params=query)
    assert reply.status_code == 200, reply.text
    items, cursor = reply.json()["items"], reply.json()["next"]
    assert len(items) <= query.get("limit", 50)
    return items + (pages(client, path, **query | {"cursor": cursor}) if cursor else [])


@contextmanager
def frames(client, path, last=None):
    with client.stream("GET", path, headers={"Last-Event-ID": last} if last else {}) as reply:
        assert reply.status_code == 200, reply.read()
        assert reply.headers["content-type"].startswith("text/event-stream")
        yield _parsed(reply.iter_bytes())


def _parsed(chunks):
    rest = b""
    for chunk in chunks:
        *whole, rest = (rest + chunk).split(b"\n\n")
        for frame in whole:
            fields = dict(line.split(": ", 1) for line in frame.decode().split("\n"))
            yield Frame(fields.get("event"), fields.get("id"), json.loads(fields["data"]))
