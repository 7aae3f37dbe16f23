"""Keeps this machine's paths, the remotes' addresses, leases and other runs out of what a journal says."""

import re
from collections.abc import Mapping
from typing import TypeVar

import orjson

from runner.api.service.snapshot import Snapshot
from runner.models.messages import Json
from runner.reconcile.site import cache_root
from runner.shapes.base import Shape

ShapeT = TypeVar("ShapeT", bound=Shape)
# By type of event. The fields stay, so that the event keeps its form.
BLANKS: Mapping[str, Json] = {
    "run_started": {"source": {}},
    "run_claimed": {"holder": ""},
    "effect_intended": {"holder": "", "definition": {}},
    "requested": {"definition": None},
    "upstream_read": {"results": {}},
    "scaffolded": {"run": "an earlier run"},
    "recalled": {"cards": []},
    "remembered": {"replaces": []},
}
_WORD_START = rb"(?:(?<![\w./\\-])|(?<=\\[nt]))"


class Veil:
    def __init__(self, snapshot: Snapshot) -> None:
        site = snapshot.observer.site
        remotes = (site.origin.remote, snapshot.observer.store.link.remote)
        places = {str(site.checkout.root), str(cache_root())}
        places |= {url for each in remotes for url in (each.url, each.push_url)}
        places |= {mission.workspace.repository or "" for mission in snapshot.catalog.missions.values()}
        self.places = sorted((each for each in places if each[1:]), key=len, reverse=True)
        self._places = [orjson.dumps(each)[1:-1] for each in self.places]

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Veil":
        return snapshot.keep("veil", lambda: cls(snapshot))

    def json(self, encoded: bytes) -> bytes:
        for place in (each for each in self._places if each in encoded):
            # A page of the forge, such as a pull request, starts like the repository's address.
            end = rb"(?![\w-])" if place.startswith(b"/") else rb"(?![\w/-])"
            encoded = re.sub(_WORD_START + re.escape(place) + end, b"[hidden]", encoded)
        return encoded

    def shape(self, shape: ShapeT) -> ShapeT:
        return shape.model_validate_json(self.json(shape.model_dump_json().encode()))

    def text(self, text: str) -> str:
        return text and str(orjson.loads(self.json(orjson.dumps(text))))
