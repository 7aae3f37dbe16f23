"""A preview as a request shows it: with nothing invisible, fit for a file, and saying what it lacks."""

import re
from bisect import bisect_right
from itertools import accumulate

import orjson

from runner.core.text import plural, spelled_out
from runner.run.context import Run
from runner.run.previews import LEFT_OUT
from runner.versioning.bench import Json
from runner.versioning.faults import Fault
from runner.versioning.showing import CUT

# Of JSON. As YAML it can take four times as much, and an Approval file is at most 1 MiB.
ROOM_BYTES = 200_000
_ESCAPED = str.maketrans({" ": r"\x20", "\t": r"\t"})


def presented(run: Run, arguments: Json, preview: Json) -> Json:
    rest = {name: part for name, part in preview.items() if name != "patch"}
    room = ROOM_BYTES - len(run.holder.redactor.json(orjson.dumps([arguments, rest])))
    if room < 0 or preview.get("patch", "").endswith(CUT):
        raise Fault("limit_exceeded", "It is too large to show to whoever must approve. Take less at once.")
    if "patch" not in preview:
        return preview
    # Secrets first, since one that is spelled out or cut is no longer found.
    lines = list(map(_visible, run.holder.redactor.text(preview["patch"]).removesuffix("\n").split("\n")))
    shown = bisect_right(list(accumulate(len(orjson.dumps(line)) for line in lines)), room)
    if shown < len(lines):
        rest[LEFT_OUT] = (
            f"NOT SHOWN: the last {plural(len(lines) - shown, 'line')} of the patch, which approving allows "
            f"too. Read it whole first: runner git preview --run {run.id} {preview['digest']}"
        )
    return rest | {"patch": "".join(f"{line}\n" for line in lines[:shown])}


def _visible(line: str) -> str:
    """An editor may strip the blanks at a line's end, and then the file would no longer count."""
    line = "" if line == " " else line if line.isprintable() else spelled_out(line)
    return re.sub(r"[ \t]\Z", lambda blank: blank[0].translate(_ESCAPED), line)
