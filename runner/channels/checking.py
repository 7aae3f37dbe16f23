"""Whether a file that channels keep on the state branch is sound. `verify` and `purge` both ask."""

from datetime import datetime

from runner.channels import ignoring, inbox, layout, log, outbox, threads
from runner.core.errors import RunnerError
from runner.state import records

FOLDERS = (layout.OUTBOX, layout.LOG, layout.INBOX, ignoring.IGNORED, layout.THREADS)


def is_own(path: str) -> bool:
    return path.startswith(tuple(f"{folder}/" for folder in FOLDERS))


def facts_of(path: str, content: bytes) -> object | None:
    """What it says beside texts. None if it cannot be read, or does not belong there."""
    try:
        return _facts(path, content)
    except (ValueError, RunnerError):
        return None


def _facts(path: str, content: bytes) -> object | None:
    if path.startswith(layout.LOG):
        return [{**vars(each), "reason": "", "principal": ""} for each in log.decoded(content)]
    if path.startswith(layout.THREADS):
        return records.decode(threads.Thread, path, content)
    if path.startswith(ignoring.IGNORED):
        return str(records.adapter(ignoring.Ignored).validate_json(content).key)
    if path.startswith(layout.INBOX):
        waiting: inbox.Waiting = records.adapter(inbox.Waiting).validate_json(content)
        return (waiting.message.sender, waiting.stored_at) if waiting.path == path else None
    if path == layout.standing(path.split("/")[1]):
        return {**vars(records.decode(outbox.Standing, path, content)), "reason": ""}
    delivery = outbox.decoded(path, content)
    facts = delivery.message.type, delivery.message.run, datetime.fromisoformat(delivery.queued_at)
    return facts if delivery.path == path else None
