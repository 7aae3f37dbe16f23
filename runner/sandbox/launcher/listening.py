"""Makes sockets that listen in a sandbox's network, for the runner to accept on.

A socket stays in the network where it was made, whoever holds it. So nothing has to run in the sandbox.
"""

import fcntl
import os
import socket

from . import kernel

LISTENERS = 4  # where a container's supervisor sends them to the runner
NS_GET_USERNS = 0xB701
IP_FREEBIND = 15


def listen(process: int, addresses: list[tuple[str, int]], runner: int) -> None:
    network = os.open(f"/proc/{process}/ns/net", os.O_RDONLY)
    # The user who made a user namespace has every capability in it, and so may enter what it owns.
    owner = fcntl.ioctl(network, NS_GET_USERNS)
    if not os.path.sameopenfile(owner, os.open("/proc/self/ns/user", os.O_RDONLY)):
        kernel.call("setns", owner, 0)
    kernel.call("setns", network, 0)
    with socket.socket(fileno=os.dup(runner)) as channel:
        for address in addresses:
            with socket.socket() as listener:
                listener.setsockopt(socket.IPPROTO_IP, IP_FREEBIND, 1)  # the loopback may not be up yet
                listener.bind(address)
                listener.listen(socket.SOMAXCONN)
                socket.send_fds(channel, [b"!"], [listener.fileno()])
