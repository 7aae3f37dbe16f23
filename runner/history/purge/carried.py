"""The trees and commits that travel as blobs. Each names others by id, so a change passes up to the heads."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from graphlib import TopologicalSorter

from runner.git.repository import Repository, mode_of, oid_of
from runner.history.purge.secret import Eraser

_OID = re.compile(rb"\b[0-9a-f]{40,64}\b")
_COMMIT = re.compile(rb"tree \w{40,64}\n(?:parent \w{40,64}\n)*(?=author )")


def renewed(
    repository: Repository, eraser: Eraser, blobs: Iterable[str], deliveries: Iterable[bytes]
) -> Iterator[tuple[str, bytes]]:
    """The new content of each that changes. The eraser learns the new ids of the objects in them.

    A commit that a receipt of `deliveries` leads to keeps its id, since its result branch has it so.
    """
    oid_bytes = hashlib.new(repository.object_format).digest_size
    tree = re.compile(rb"(?:\d{5,6} [^\0/]+\0.{%d})+" % oid_bytes, re.DOTALL)
    holders: dict[str, str] = {}
    named: dict[str, list[str]] = {}
    parents: dict[str, list[str]] = {}
    for blob in blobs:
        if header := _COMMIT.match(content := repository.read(blob)):
            holders[oid := repository.write(b"commit", content)] = blob
            named[oid] = header[0].decode().split()[1::2]
            parents[oid] = named[oid][1:]
        elif tree.fullmatch(content):
            holders[oid := repository.write(b"tree", content)] = blob
            named[oid] = [*map(oid_of, repository.entries(oid).values())]
    order = [*filter(holders.__contains__, TopologicalSorter(named).static_order())]
    delivered = {oid.decode() for each in (deliveries if order else ()) for oid in _OID.findall(each)}
    for oid in reversed(order):
        delivered.update(parents.get(oid, ()) if oid in delivered else ())
    for oid in order:
        if (new := _renewed(repository, eraser, oid)) != oid:
            eraser.renamed |= {} if oid in delivered else {oid.encode(): new.encode()}
            yield holders[oid], repository.read(new)


def _renewed(repository: Repository, eraser: Eraser, oid: str) -> str:
    if _COMMIT.match(content := repository.read(oid)):
        return repository.write(b"commit", eraser.plain(content))
    old = repository.entries(oid)
    new = {}
    for name, entry in old.items():
        below = eraser.renamed.get(oid_of(entry).encode(), b"").decode() or oid_of(entry)
        new[os.fsdecode(eraser.secret.out_of(os.fsencode(name)))] = f"{mode_of(entry)} {below}"
    return oid if new == old else repository.write_tree(new)
