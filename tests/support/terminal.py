"""Runs the command on a pseudo-terminal."""

import os
import pty
import re
import select
import termios
from contextlib import suppress

from tests.support.warm import take_terminal

PATIENCE_SECONDS = 120
CTRL_C, CTRL_D = "\x03", "\x04"


class Terminal:
    """It is the command's controlling terminal, so Ctrl-C is a signal wherever it would be for a person."""

    def __init__(self, machine, *args, env=None):
        self._ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (50, 120))
        self._got, self._seen = b"", 0
        self.process = machine.start(
            *args,
            # Nothing here answers when it is asked where its cursor is.
            env={"TERM": "xterm", "COLUMNS": "120", "PROMPT_TOOLKIT_NO_CPR": "1"} | (env or {}),
            **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
            start_new_session=True,
            preexec_fn=take_terminal,
        )
        os.close(theirs)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._ours)

    @property
    def shown(self):
        return self._got.decode(errors="replace").replace("\r\n", "\n")

    def until(self, text):
        """Gives what came since the last call, up to this text."""
        while (at := self._got.find(text.encode(), self._seen)) < 0:
            assert self._read(), f"{text!r} never showed in:\n{plain(self.shown)}"
        start, self._seen = self._seen, at + len(text.encode())
        return plain(self._got[start : self._seen].decode(errors="replace")).replace("\r\n", "\n")

    def press(self, keys):
        os.write(self._ours, keys.encode())

    def reply(self, prompt, line):
        before = self.until(prompt)
        self.press(f"{line}\n")
        return before

    def ends(self, exits=0):
        while self._read():
            pass
        assert self.process.wait(timeout=10) == exits and "Traceback" not in self.shown, self.shown
        return self.shown

    def _read(self):
        chunk = b""
        with suppress(OSError):  # how Linux says that the other side has closed
            if select.select([self._ours], [], [], PATIENCE_SECONDS)[0]:
                chunk = os.read(self._ours, 65536)
        self._got += chunk
        return chunk


def on_terminal(machine, *args, replies=(), exits=0, env=None):
    """Types each of `replies`, a prompt and a line, once its prompt shows. Gives what the terminal got."""
    with Terminal(machine, *args, env=env) as terminal:
        for prompt, line in replies:
            terminal.reply(prompt, line)
        return terminal.ends(exits)


def plain(text):
    return re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", text)
