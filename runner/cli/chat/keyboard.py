"""What the person says: typed at a terminal, piped, or given as an option."""

import io
import signal
import sys
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import TextIO

from runner.api.chat.conversation import MAX_MESSAGE_CHARS, require_fit
from runner.cli import output
from runner.core.errors import UsageError

WAKING_SECONDS = 0.2


class _Cleared(Exception):
    """Ctrl-C at the prompt."""


@contextmanager
def interruptible() -> Iterator[None]:
    """For a read that blocks the event loop, which then cannot hear Ctrl-C."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    # Python overlooks a signal that comes just before the read blocks, until another one wakes it.
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, WAKING_SECONDS, WAKING_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGINT, usual)


async def typed(prompt: Callable[[], str], earlier: Iterable[str], words: list[str]) -> AsyncIterator[str]:
    """A paste is one message, however many lines it has. Alt-Enter starts a line."""
    from prompt_toolkit import PromptSession
    from prompt_toolkit.completion import WordCompleter
    from prompt_toolkit.history import InMemoryHistory
    from prompt_toolkit.key_binding import KeyBindings
    from prompt_toolkit.output import create_output

    keys = KeyBindings()
    keys.add("escape", "enter")(lambda event: event.current_buffer.newline(copy_margin=False))
    session: PromptSession[str] = PromptSession(
        lambda: [("bold", prompt())],
        history=InMemoryHistory(list(earlier)),
        completer=WordCompleter(words, sentence=True),
        complete_while_typing=False,
        reserve_space_for_menu=0,
        key_bindings=keys,
        output=create_output(sys.stderr),
        interrupt_exception=_Cleared,
    )
    while True:
        try:
            yield _valid(await session.prompt_async(handle_sigint=False))
        except _Cleared:
            output.note("Ctrl-D or /exit leaves.")
        except EOFError:
            return


async def piped() -> AsyncIterator[str]:
    while line := _read(_stdin().readline):
        yield line


async def given(messages: Sequence[str]) -> AsyncIterator[str]:
    yield "\n\n".join(_read(_stdin().read) if each == "-" else _valid(each) for each in messages)


@cache
def _stdin() -> TextIO:
    return io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig", errors="replace")


def _read(read: Callable[[int], str]) -> str:
    text = ""
    with suppress(KeyboardInterrupt), interruptible():
        text = read(MAX_MESSAGE_CHARS + 1)
    if "\0" in text:
        raise UsageError("The input has NUL bytes, so it is binary or UTF-16.", "Send text in UTF-8.")
    require_fit(text)
    return text


def _valid(text: str) -> str:
    return text.encode(errors="replace").decode()
