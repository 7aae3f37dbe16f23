"""What is kept of a container beside its timeline. Secrets are taken out before anything is written."""

import codecs
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import orjson

from runner.core.secrets import Redactor
from runner.sandbox.containers.records import Record
from runner.sandbox.launcher.timeline import ENGINE_LOG, INSPECTION
from runner.sandbox.output import KEPT_BYTES

OUTPUT, CHANGES = "output.log", "changes.json"
MOST_CHANGES, FILE_BYTES, ALL_FILES_BYTES = 1000, 100_000, 10**6
# The rest of an inspection is full of the machine's paths.
INSPECTED = {
    "State": ("Status", "ExitCode", "OOMKilled", "StartedAt", "FinishedAt"),
    "Config": ("User",),
    "HostConfig": ("NetworkMode", "ReadonlyRootfs", "Memory", "CpuQuota", "CpuPeriod", "PidsLimit"),
}


class Log:
    """The start of the output, written as it comes, so that it can be read meanwhile and after a crash."""

    def __init__(self, record: Record, redactor: Redactor) -> None:
        self._file, self._redactor = record.folder / OUTPUT, redactor
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._room, self._held = KEPT_BYTES, ""

    def add(self, chunk: bytes) -> None:
        if self._room > 0:
            safe, self._held = self._redactor.so_far(self._held + self._decoder.decode(chunk))
            self._room -= len(chunk)
            with suppress(OSError), self._file.open("ab") as file:
                file.write(safe.encode())

    def replace(self, whole: str) -> None:
        self._file.write_bytes(self._redactor.text(whole).encode())


def keep_changes(record: Record, root: Path, redactor: Redactor, *, with_contents: bool) -> None:
    """For when nothing runs there any more. Removed files leave no trace, and links are not followed."""
    since, room, changes = (record.folder / "lock").stat().st_ctime_ns, ALL_FILES_BYTES, []
    for path, info in islice(_written(root, since), MOST_CHANGES):
        text = None
        if stat.S_ISREG(info.st_mode) and info.st_size <= min(room, FILE_BYTES) and with_contents:
            with suppress(OSError, UnicodeError):
                text, room = redactor.text(path.read_bytes().decode()), room - info.st_size
        name = redactor.text(os.fsencode(path.relative_to(root)).decode(errors="replace"))
        changes.append({"path": name, "size": info.st_size, "text": text})
    (record.folder / CHANGES).write_bytes(orjson.dumps(changes, option=orjson.OPT_INDENT_2))


def _written(root: Path, since: int) -> Iterator[tuple[Path, os.stat_result]]:
    for folder, below, names in os.walk(root):
        below.sort()
        for name in sorted(names):
            with suppress(OSError):
                if (info := os.lstat(f"{folder}/{name}")).st_ctime_ns > since:
                    yield Path(folder, name), info


def output(record: Record) -> str:
    return _read(record, OUTPUT).decode(errors="replace")


def engine_log(record: Record) -> str:
    return _read(record, ENGINE_LOG).decode(errors="replace")


def changes(record: Record) -> list[dict[str, Any]]:
    with suppress(ValueError):
        return list(orjson.loads(_read(record, CHANGES)))
    return []


def inspection(record: Record) -> dict[str, Any]:
    with suppress(ValueError, LookupError):
        [whole] = orjson.loads(_read(record, INSPECTION))
        return {
            key: whole[part][key] for part, keys in INSPECTED.items() for key in keys if key in whole[part]
        }
    return {}


def _read(record: Record, name: str) -> bytes:
    with suppress(FileNotFoundError):
        return (record.folder / name).read_bytes()
    return b""
