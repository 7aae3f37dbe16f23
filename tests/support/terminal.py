"""Runs the command on a pseudo-terminal."""

import os
import pty
import re
import select
from contextlib import suppress


def on_terminal(machine, *args, replies=(), exits=0, env=None):
    """Types each of `replies`, a prompt and a line, once its prompt shows. Gives what the terminal got."""
    ours, theirs = pty.openpty()
    env = {"TERM": "xterm", "COLUMNS": "120"} | (env or {})
    shown, seen, replies = b"", 0, list(replies)
    with machine.start(*args, env=env, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        with suppress(OSError):  # how Linux says that the other side has closed
            while select.select([ours], [], [], 120)[0] and (chunk := os.read(ours, 65536)):
                shown += chunk
                if replies and replies[0][0].encode() in shown[seen:]:
                    seen = len(shown)
                    os.write(ours, f"{replies.pop(0)[1]}\n".encode())
        os.close(ours)
        try:
            process.wait(timeout=10)
        finally:
            process.kill()
    text = shown.decode().replace("\r\n", "\n")
    assert (process.returncode, replies) == (exits, []), text
    return text


def plain(text):
    return re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", text)
