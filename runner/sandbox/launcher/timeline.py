"""A container's timeline, which its runner, its supervisor and people's commands all append to."""

import json
import os
import time

TIMELINE = "timeline.jsonl"
# Empty files, by which any process can tell the supervisor what a person wants.
STOP, PRESERVE = "stop", "preserve"
INSPECTION, ENGINE_LOG = "inspection.json", "engine.log"


def note(folder: str, event: str, **details: object) -> None:
    """In one write, so that lines never mix."""
    file = os.open(f"{folder}/{TIMELINE}", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        os.write(file, json.dumps({"time": time.time(), "event": event, **details}).encode() + b"\n")
    finally:
        os.close(file)
