"""The runs, as the pushed commits of the state branch show them."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from operator import itemgetter

import orjson
import yaml

from tests.simulation.record import JOB, STATE, Push

FINISHED = ("Succeeded", "Failed", "Cancelled")


@lru_cache(2000)
def parsed(content):
    return yaml.load(content, yaml.CSafeLoader)


@dataclass
class Version:
    """A run as one push left it."""

    push: Push
    summary: dict
    journal: bytes

    @property
    def lease(self):
        return self.summary.get("lease")


@dataclass
class Run:
    id: str
    folder: str
    versions: list[Version] = field(default_factory=list)

    @property
    def summary(self):
        return self.versions[-1].summary

    @cached_property
    def events(self):
        """Each with the push that brought it."""
        pushes = {}
        for version in self.versions:
            pushes = dict.fromkeys(version.journal.splitlines(), version.push) | pushes
        return sorted(
            (orjson.loads(line) | {"push": push} for line, push in pushes.items()), key=itemgetter("seq")
        )

    def all(self, kind):
        return [event for event in self.events if event["type"] == kind]

    @cached_property
    def start(self):
        return orjson.loads(self.versions[0].journal.partition(b"\n")[0])["data"]

    @property
    def job(self):
        return JOB.search(self.start["goal"])[1]

    @cached_property
    def holders(self):
        """Processes, by the id that they wrote into their leases."""
        return {each.lease["holder"]: each.push.process for each in reversed(self.versions) if each.lease}

    @cached_property
    def takeovers(self):
        """The lease that was cut short, its process, and the push that did it."""
        held = [
            (old.lease, new.push)
            for old, new in zip(self.versions, self.versions[1:], strict=False)
            if old.lease
        ]
        owned = [(lease, self.holders[lease["holder"]], push) for lease, push in held]
        return [(lease, owner, push) for lease, owner, push in owned if owner is not push.process]


def read_runs(record):
    runs = {}
    for push in (push for push in record.pushes if push.ref == STATE):
        changed = ("/".join(path.split("/")[:4]) for path in push.changes if path.startswith("runs/"))
        for folder in dict.fromkeys(changed):
            segments = sorted(path for path in push.new.files if path.startswith(f"{folder}/journal/"))
            journal = b"".join(record.objects.read(push.new, path) for path in segments)
            summary = parsed(record.objects.read(push.new, f"{folder}/run.yaml"))
            id = folder.rpartition("/")[2]
            runs.setdefault(id, Run(id, folder)).versions.append(Version(push, summary, journal))
    return runs
