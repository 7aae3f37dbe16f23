"""The gateway keys that passes have seen listed, and since dropped.

Whoever has a key can write any time and any revision into a deed. Only the state's own order shows that
the deed came after the key was dropped.
"""

from collections.abc import Iterable

from runner.core.ids import digest
from runner.git.tree import Tree
from runner.run import deeds

LISTED, DROPPED = f"{deeds.FOLDER}/keys", f"{deeds.FOLDER}/dropped"


def dropped_path(deed: deeds.Deed) -> str:
    """Of the key that signed it. The file holds a revision that lacked the key."""
    return f"{DROPPED}/{_name(deed.signer)}"


def changes(state: Tree, public_keys: Iterable[str], revision: str) -> dict[str, bytes | None]:
    now, before = {_name(key.split()[1]) for key in public_keys}, state.entries(LISTED).keys()
    files: dict[str, bytes | None] = {}
    for name in now - before:
        files |= {f"{LISTED}/{name}": b"", f"{DROPPED}/{name}": None}
    for name in before - now:
        files |= {f"{LISTED}/{name}": None, f"{DROPPED}/{name}": revision.encode()}
    return files


def _name(encoded_key: str) -> str:
    return digest(encoded_key)[-32:]
