"""Which files hold the secret, in any commit, and what takes the place of each."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import orjson
import yaml

from runner.channels import checking
from runner.core.errors import UsageError
from runner.core.ids import content_digest
from runner.git.repository import Repository
from runner.history.purge import carried
from runner.history.purge.secret import Eraser
from runner.mission.imported import as_commit
from runner.run.deeds import PURGED, Deed
from runner.run.journal import Line

Version = tuple[str, str]  # a file's path, and the id of a content that it has had

_ARTIFACTS = re.compile(r"runs/(?:[^/]+/){3}artifacts/")
_SEGMENT = re.compile(r"runs/(?:[^/]+/){3}journal/[^/]+")
_DELIVERY = re.compile(r"runs/(?:[^/]+/){3}receipts/\d+-delivery\.yaml")
_DEED = re.compile(r"(?:gateway|runs/[^/]+/[^/]+/[^/]+)/(?:deeds|delegations)/.+\.json")
_BOOKKEEPING = ("status/", "following/")
_LISTING = re.compile(rb'\{".*?":"1\d{5} \w{40,64}"[,}]')


def cannot(where: str) -> UsageError:
    return UsageError(
        f"Nothing was purged: the value is part of {where}, and to change that would change what happened.",
        "Check that you gave the secret itself, and all of it.",
    )


def versions(repository: Repository, tips: Iterable[str]) -> set[Version]:
    options = ("--stdin", "--raw", "--root", "-m", "-z", "--no-abbrev", "--no-renames", "--format=")
    if not (asked := "".join(f"{tip}\n" for tip in tips)):
        return set()
    listed = repository.git.run("log", *options, stdin=asked.encode()).decode(errors="surrogateescape")
    return {(path, oid) for oid, path in re.findall(r":\d+ 1[02]\d+ \w+ (\w+) \w\0([^\0]+)\0", listed)}


def _facts(path: str, content: bytes) -> object:
    """What a purge must leave of a record. A status quotes nobody, except in its `message`."""
    with suppress(yaml.YAMLError, ValueError):
        if isinstance(fields := yaml.load(content, yaml.CSafeLoader), dict) and not path.endswith(".json"):
            return fields | {"message": ""} if path.startswith(_BOOKKEEPING) else list(fields)
        return fields
    return None


def contents_of(repository: Repository, wanted: set[Version]) -> Iterator[tuple[Version, bytes]]:
    return ((version, repository.read(version[1])) for version in sorted(wanted))


class Contents:
    def __init__(self, repository: Repository, eraser: Eraser) -> None:
        self._repository, self.eraser = repository, eraser
        self.replaced: dict[Version, str] = {}  # by the id of the new content
        self._seen: set[Version] = set()

    def search(self, of_state: set[Version], attached: set[Version]) -> None:
        """After a race, only what is new is read."""
        every, known = of_state | attached, len(self.eraser.renamed)
        for path, oid in (
            each for each in every - self._seen if self.eraser.secret.is_in(os.fsencode(each[0]))
        ):
            # An agent names its artifacts, and only their names can change.
            if not (folder := _ARTIFACTS.match(path)) or self.eraser.secret.is_in(folder[0].encode()):
                raise cannot("the name of a run or of one of the runner's files")
            self.replaced[path, oid] = oid
        files = attached | {each for each in of_state if _ARTIFACTS.match(each[0])}
        # Journals name a run's files by their ids, and so does the listing of an imported folder.
        self._search_files(files - self._seen)
        if len(self.eraser.renamed) > known:
            self._search_files(files)
        if self.eraser.renamed:
            self._renew_carried(attached, of_state)
        if len(self.eraser.renamed) > known:
            self._seen = set()
        for version, content in self._suspects(every - files - self._seen):
            self._replace(version, content, self._record(version[0], content))
        self._seen = every

    def _search_files(self, files: set[Version]) -> None:
        for version, old in self._suspects(files):
            is_listing = _LISTING.match(old)
            new = self.eraser.json(old) if is_listing else self.eraser.secret.out_of(old)
            if new != old:
                names = {
                    version[1]: self._replace(version, old, new),
                    content_digest(old): content_digest(new),
                }
                names |= self._imports(old, new) if is_listing else {}
                self.eraser.renamed |= {before.encode(): after.encode() for before, after in names.items()}

    def _renew_carried(self, attached: set[Version], of_state: set[Version]) -> None:
        blobs = sorted({oid for _, oid in attached})
        deliveries = (self._repository.read(oid) for path, oid in of_state if _DELIVERY.fullmatch(path))
        renewed = carried.renewed(self._repository, self.eraser, blobs, deliveries)
        new = {oid: self._repository.write_blob(content) for oid, content in renewed}
        self.replaced |= {version: new[version[1]] for version in attached if version[1] in new}
        self.eraser.renamed |= {before.encode(): after.encode() for before, after in new.items()}

    def _imports(self, old: bytes, new: bytes) -> Mapping[str, str]:
        """The commit that each machine makes of a listing."""
        with suppress(orjson.JSONDecodeError):
            entries = [orjson.loads(each) for each in (old, new)]
            if all(self._repository.find(str(entry)[7:]) is not None for entry in entries[0].values()):
                before, after = self._repository.commit([as_commit(each) for each in entries])
                return {before: after}
        return {}

    def _suspects(self, wanted: set[Version]) -> Iterator[tuple[Version, bytes]]:
        return (each for each in contents_of(self._repository, wanted) if self.eraser.may_change(each[1]))

    def _record(self, path: str, content: bytes) -> bytes:
        if _SEGMENT.fullmatch(path):
            return b"".join(map(self._line, content.splitlines(keepends=True)))
        if _DEED.fullmatch(path) and (deed := Deed.decode(content)):
            return self._deed(deed) or content
        if checking.is_own(path) and (facts := checking.facts_of(path, content)):
            return self._of_channel(path, content, facts)
        is_record = path.endswith((".yaml", ".json"))
        new = self.eraser.yaml(content) if is_record else self.eraser.plain(content)
        if is_record and new != content and _facts(path, new) != _facts(path, content):
            raise cannot("a name or a fact in the runner's own records")
        return new

    def _of_channel(self, path: str, content: bytes, facts: object) -> bytes:
        """A message that waits is then sent, or read, with the mark in it."""
        if path.endswith(".yaml"):
            new = self.eraser.yaml(content)
        else:
            parts = content.splitlines() if path.endswith(".jsonl") else [content.removesuffix(b"\n")]
            erased = [*map(self.eraser.json, parts)]
            new = content if erased == parts else b"".join(each + b"\n" for each in erased)
        if checking.facts_of(path, new) != facts:
            raise cannot("a name or a fact in a channel's records")
        return new

    def _deed(self, deed: Deed) -> bytes | None:
        """Its signature still holds for who did what and when. Without the salt, its digests are no help."""
        left = Deed.decode(self.eraser.json(deed.encode()))
        if not left or left.covered != deed.covered or left.runs != deed.runs:
            raise cannot("a name or a fact in a deed of the gateway")
        # One that somebody edited keeps its salt, and so stays a fault.
        if left.facts != deed.facts and deed.is_whole:
            left = replace(left, salt=PURGED)
        return None if left == deed else left.encode()

    def _line(self, line: bytes) -> bytes:
        if not self.eraser.may_change(line):
            return line
        # A line that somebody edited gets no seal, and so stays a fault.
        if not ((link := Line.of(line)) and link.is_whole):
            return self.eraser.plain(line)
        return line if (left := self.eraser.json(link.payload)) == link.payload else bytes(link.purged(left))

    def _replace(self, version: Version, old: bytes, new: bytes) -> str:
        if self.eraser.secret.is_in(new):
            raise cannot("a time, a number, a digest or a name in the runner's own records")
        if new != old:
            self.replaced[version] = self._repository.write_blob(new)
        return self.replaced.get(version, version[1])
