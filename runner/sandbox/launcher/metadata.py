"""Keeps changes of mode, owner and time inside the writable folders, which Landlock does not.

The filter hands these calls to the launcher. It opens the file, checks where that lies, and makes the change
itself. Letting the call go on after the check would give the command time to swap the path.
"""

import ctypes
import errno
import os
import select
import struct
from pathlib import Path

from . import kernel

# The arguments of each call, in order.
CALLS = {
    "chmod": ("path", "mode"),
    "fchmod": ("file", "mode"),
    "fchmodat": ("file", "path", "mode"),
    "fchmodat2": ("file", "path", "mode", "flags"),
    "chown": ("path", "user", "group"),
    "lchown": ("path", "user", "group"),
    "fchown": ("file", "user", "group"),
    "fchownat": ("file", "path", "user", "group", "flags"),
    "utimensat": ("file", "path", "times", "flags"),
}
RECEIVE, SEND = 0xC0502100, 0xC0182101  # SECCOMP_IOCTL_NOTIF_*
REQUEST = struct.Struct("=QI4xi12x6Q")  # id, thread, call, arguments
AT_FDCWD, AT_SYMLINK_NOFOLLOW, AT_EMPTY_PATH = -100, 0x100, 0x1000
PATH_MAX, TIMES_BYTES = 4096, 32


class MetadataGuard:
    def __init__(self, listener: int, writable: list[str], numbers: dict[str, int]) -> None:
        self.listener = listener
        self._writable = tuple(f"{folder}/" for folder in writable)
        self._names = {number: name for name, number in numbers.items()}

    def answer(self) -> None:
        waiting = select.poll()
        waiting.register(self.listener, select.POLLIN)
        if not any(events & select.POLLIN for _, events in waiting.poll(0)):
            return  # the listener also wakes us when its last process has gone
        request = ctypes.create_string_buffer(REQUEST.size)
        try:
            kernel.call("ioctl", self.listener, RECEIVE, request)
            identity, thread, number, *values = REQUEST.unpack(request.raw)
            error = self._attempt(thread, self._names[number], values)
            kernel.call("ioctl", self.listener, SEND, struct.pack("=QqiI", identity, 0, -error, 0))
        except (FileNotFoundError, InterruptedError):  # the caller was killed or interrupted meanwhile
            pass

    def _attempt(self, thread: int, name: str, values: list[int]) -> int:
        arguments = dict(zip(CALLS[name], values, strict=False))
        if name == "lchown":
            arguments["flags"] = AT_SYMLINK_NOFOLLOW
        try:
            file = _open_target(thread, arguments)
            try:
                self._change(Path(f"/proc/self/fd/{file}"), thread, arguments)
            finally:
                os.close(file)
        except OSError as error:
            return error.errno or errno.EPERM
        except OverflowError:
            return errno.EFAULT
        return 0

    def _change(self, file: Path, thread: int, arguments: dict[str, int]) -> None:
        if not f"{file.readlink()}/".startswith(self._writable):
            raise OSError(errno.EPERM, "outside the writable folders")
        if "mode" in arguments:
            file.chmod(arguments["mode"] & 0o7777)
        elif "user" in arguments:
            os.chown(file, _int(arguments["user"]), _int(arguments["group"]))
        else:
            times = arguments["times"] and _read(thread, arguments["times"], TIMES_BYTES).ljust(TIMES_BYTES)
            kernel.call("utimensat", AT_FDCWD, bytes(file), times, 0)


def _open_target(thread: int, arguments: dict[str, int]) -> int:
    """Opens what the call names, as its caller sees it."""
    process = f"/proc/{thread}"
    file, flags = _int(arguments.get("file", AT_FDCWD)), arguments.get("flags", 0)
    start = f"{process}/cwd" if file == AT_FDCWD else f"{process}/fd/{file}"
    if not arguments.get("path"):
        return os.open(start, os.O_PATH)
    path = os.fsdecode(_read(thread, arguments["path"], PATH_MAX).partition(b"\0")[0])
    if not path:
        return os.open(start if flags & AT_EMPTY_PATH else "", os.O_PATH)
    if path.startswith("/proc/self/"):  # how the C library names an open file
        path = process + path.removeprefix("/proc/self")
    return os.open(Path(start, path), os.O_PATH | (os.O_NOFOLLOW if flags & AT_SYMLINK_NOFOLLOW else 0))


def _read(thread: int, address: int, size: int) -> bytes:
    memory = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
    try:
        return os.pread(memory, size, address)
    finally:
        os.close(memory)


def _int(register: int) -> int:
    return ctypes.c_int(register).value
