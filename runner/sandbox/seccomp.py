"""Builds the system call filters for Linux, in classic BPF."""

import errno
import json
import platform
import socket
import struct
import sys
from collections.abc import Iterable, Mapping

from runner.sandbox.syscalls import ARCHITECTURES, NEWEST, numbers

Program = list[bytes]

LOAD, AND, RETURN = 0x20, 0x54, 0x06
IF_EQUAL, IF_GREATER = 0x15, 0x25
NUMBER_OFFSET, ARCHITECTURE_OFFSET, ARGUMENTS_OFFSET = 0, 4, 16
CLONE_NEWUSER = 0x10000000
AF_NETLINK, AF_VSOCK = 16, 40
SOCKET_TYPE_MASK = 0xF
FILE_ATTRIBUTE_IOCTLS = (0x40086602, 0x401C5820)  # FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR


def _instruction(code: int, operand: int, skip_if_false: int = 0) -> bytes:
    return struct.pack("=HBBI", code, 0, skip_if_false, operand)


def _fail(code: int) -> Program:
    return [_instruction(RETURN, 0x00050000 | code)]


ALLOW = [_instruction(RETURN, 0x7FFF0000)]
ASK_SUPERVISOR = [_instruction(RETURN, 0x7FC00000)]
DENY = _fail(errno.EPERM)
ABSENT = _fail(errno.ENOSYS)  # callers then fall back on an older call


def _when(test: int, value: int, then: Program) -> Program:
    return [_instruction(test, value, skip_if_false=len(then)), *then]


def _by_argument(
    index: int, values: Iterable[int], then: Program, otherwise: Program, mask: int = 0xFFFFFFFF
) -> Program:
    load = [_instruction(LOAD, ARGUMENTS_OFFSET + 8 * index), _instruction(AND, mask)]
    return [*load, *(step for value in values for step in _when(IF_EQUAL, value, then)), *otherwise]


_NO_USER_NAMESPACE = _by_argument(0, [0], ALLOW, DENY, mask=CLONE_NEWUSER)
# Namespaces do not cover the user's keyrings, and the rest is kernel surface that no build needs.
_DENIED = ("add_key", "request_key", "keyctl", "bpf", "perf_event_open", "userfaultfd", "syslog", "setns")
_CLONING = ("clone", "unshare")
_OPAQUE = ("clone3", "io_uring_setup")  # their arguments lie where a filter cannot look
_ALWAYS = {
    **dict.fromkeys(_DENIED, DENY),
    **dict.fromkeys(_CLONING, _NO_USER_NAMESPACE),
    **dict.fromkeys(_OPAQUE, ABSENT),
}


def supported() -> bool:
    return platform.machine() in ARCHITECTURES and sys.maxsize > 2**32


def namespace_filter() -> bytes:
    """What namespaces leave open. Virtual sockets lead out of a virtual machine, whatever the namespace."""
    return _assemble(_ALWAYS | {"socket": _by_argument(0, [AF_VSOCK], DENY, ALLOW)})


def container_profile() -> str:
    """The same, as an engine takes it. podman's own profile allows user namespaces."""

    def fail(code: int, names: Iterable[str], *masked: tuple[int, int]) -> dict[str, object]:
        tests = [
            {"index": 0, "op": "SCMP_CMP_MASKED_EQ", "value": mask, "valueTwo": bits} for mask, bits in masked
        ]
        return {"names": list(names), "action": "SCMP_ACT_ERRNO", "errnoRet": code, "args": tests}

    rules = [
        fail(errno.EPERM, _DENIED),
        fail(errno.EPERM, _CLONING, (CLONE_NEWUSER, CLONE_NEWUSER)),
        fail(errno.EPERM, ["socket"], (0xFFFFFFFF, AF_VSOCK)),
        fail(errno.ENOSYS, _OPAQUE),
    ]
    return json.dumps({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": rules})


def landlock_filter(network: bool, unix_sockets: bool, supervised: Iterable[str]) -> bytes:
    """What Landlock leaves open."""
    families: list[int] = [socket.AF_UNIX] if unix_sockets else []
    if network:
        families += [socket.AF_INET, socket.AF_INET6, AF_NETLINK]
    # One of a datagram pair can still send to any address.
    connected = _by_argument(1, [socket.SOCK_STREAM, socket.SOCK_SEQPACKET], ALLOW, DENY, SOCKET_TYPE_MASK)
    shared_ipc = ("shmget", "shmat", "shmctl", "semget", "semop", "semtimedop", "semctl")
    shared_queues = ("msgget", "msgsnd", "msgrcv", "msgctl", "mq_open", "mq_unlink")
    attributes = ("setxattr", "lsetxattr", "fsetxattr", "removexattr", "lremovexattr", "fremovexattr")
    return _assemble(
        {
            **_ALWAYS,
            "socket": _by_argument(0, families, ALLOW, DENY),
            "socketpair": _by_argument(0, [socket.AF_UNIX], ALLOW if unix_sockets else connected, DENY),
            "prlimit64": _by_argument(0, [0], ALLOW, DENY),  # a low limit would kill another process
            "ioctl": _by_argument(1, FILE_ATTRIBUTE_IOCTLS, DENY, ALLOW),
            **dict.fromkeys((*shared_ipc, *shared_queues), DENY),
            **dict.fromkeys(attributes, _fail(errno.EOPNOTSUPP)),  # copying tools take this in their stride
            **dict.fromkeys(("setxattrat", "removexattrat", "file_setattr"), ABSENT),
            **dict.fromkeys(("utime", "utimes", "futimesat"), ABSENT),
            **dict.fromkeys(supervised, ASK_SUPERVISOR),
        }
    )


def _assemble(verdicts: Mapping[str, Program]) -> bytes:
    program = [
        _instruction(LOAD, ARCHITECTURE_OFFSET),
        struct.pack("=HBBI", IF_EQUAL, len(ABSENT), 0, ARCHITECTURES[platform.machine()]),
        *ABSENT,  # 32-bit calls have other numbers
        _instruction(LOAD, NUMBER_OFFSET),
        *_when(IF_GREATER, NEWEST, ABSENT),  # x32 calls, and any too new to have been judged
    ]
    for name, number in numbers(platform.machine()).items():
        if name in verdicts:
            program += _when(IF_EQUAL, number, verdicts[name])
    return b"".join(program + ALLOW)
