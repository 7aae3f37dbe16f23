"""Forks a supervisor for each request on stdin, until the runner has gone."""

import marshal
import os
import signal
import socket
from typing import NoReturn

from .supervisor import LIFELINE, supervise


def serve() -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # leaves no zombies
    requests = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    while files := socket.recv_fds(requests, 1, 3)[1]:
        if not os.fork():
            requests.close()
            _handle(*files)
        for file in files:
            os.close(file)


def _handle(plan_file: int, output: int, lifeline: int) -> NoReturn:
    try:
        for file, place in (output, 1), (lifeline, LIFELINE):
            os.dup2(file, place)
            os.close(file)
        with os.fdopen(plan_file, "rb") as source:
            plan = marshal.loads(source.read())
        os.write(LIFELINE, b"%d" % supervise(plan))
    except Exception as error:
        os.write(LIFELINE, str(error).encode(errors="replace"))
    finally:
        os._exit(0)
