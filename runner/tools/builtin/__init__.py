"""The tools that work on files, and the one that asks a person."""

from collections.abc import Collection, Sequence
from typing import Any

from runner.tools.builtin.ask_user import ASK_USER
from runner.tools.builtin.edit import EDIT
from runner.tools.builtin.read import READ
from runner.tools.builtin.request_file import REQUEST_FILE
from runner.tools.builtin.run import described
from runner.tools.builtin.search import SEARCH
from runner.tools.builtin.write import WRITE
from runner.tools.tool import Tool


def tools_for(
    groups: Collection[str], hosts: Sequence[str] = (), *, has_git: bool = False
) -> list[Tool[Any]]:
    reading: list[Tool[Any]] = [READ, SEARCH] if "read" in groups else []
    editing: list[Tool[Any]] = (
        [WRITE, EDIT, described(hosts, has_git=has_git), REQUEST_FILE] if "edit" in groups else []
    )
    return [*reading, *editing, ASK_USER]
