"""Puts a process under Landlock and a seccomp filter."""

import ctypes
import os
import socket
import stat
import struct

from . import kernel
from .metadata import MetadataGuard

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446  # the same on every architecture
RULE_PATH_BENEATH = 1
SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11
FILE_RIGHTS = 0b1_1100_0000_0000_0111  # the others may be granted only on folders
SET_MODE_FILTER, FLAG_NEW_LISTENER, FLAG_WAIT_KILLABLE = 1, 1 << 3, 1 << 5
CAPABILITY_VERSION = 0x20080522


class Confinement:
    """Made before the fork. The child calls `enter`, the parent `guard`."""

    def __init__(
        self,
        handled: int,
        grants: list[tuple[str, int]],
        writable: list[str],
        program: bytes,
        calls: dict[str, int],
    ) -> None:
        self._writable, self._program, self._calls = writable, program, calls
        self._parent_end, self._child_end = socket.socketpair()
        attributes = struct.pack("=QQQ", handled, 0, SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS)
        self._ruleset = kernel.call("syscall", CREATE_RULESET, attributes, len(attributes), 0)
        for path, rights in grants:
            self._grant(path, rights & handled)
        # The parent gives up root's capabilities too, since it acts for the child.
        kernel.turn_on(kernel.PR_SET_NO_NEW_PRIVS)
        kernel.call("capset", struct.pack("=Ii", CAPABILITY_VERSION, 0), bytes(24))

    def enter(self) -> None:
        kernel.call("syscall", RESTRICT_SELF, self._ruleset, 0)
        instructions = ctypes.create_string_buffer(self._program)
        program = struct.pack("HP", len(self._program) // 8, ctypes.addressof(instructions))
        flags = FLAG_NEW_LISTENER | FLAG_WAIT_KILLABLE
        listener = kernel.call("syscall", self._calls["seccomp"], SET_MODE_FILTER, flags, program)
        socket.send_fds(self._child_end, [b"!"], [listener])

    def guard(self) -> MetadataGuard | None:
        """None if the child failed to enter."""
        self._child_end.close()
        handed = socket.recv_fds(self._parent_end, 1, 1)[1]
        return MetadataGuard(handed[0], self._writable, self._calls) if handed else None

    def _grant(self, path: str, rights: int) -> None:
        try:
            file = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            return
        mode = os.fstat(file).st_mode
        if not stat.S_ISLNK(mode):  # a link is judged by where it leads
            rule = struct.pack("=Qi", rights if stat.S_ISDIR(mode) else rights & FILE_RIGHTS, file)
            kernel.call("syscall", ADD_RULE, self._ruleset, RULE_PATH_BENEATH, rule, 0)
        os.close(file)
