"""Forks a supervisor for each request on stdin, until the runner has gone."""

import marshal
import os
import signal
import socket
from typing import NoReturn

from .listening import LISTENERS, listen
from .supervisor import ERRORS, LIFELINE, supervise


def serve() -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # leaves no zombies
    requests = socket.socket(fileno=os.dup(0))  # keeps the number ERRORS from what is received
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    while files := socket.recv_fds(requests, 1, 6)[1]:
        if not os.fork():
            requests.close()
            _handle(*files)
        for file in files:
            os.close(file)


def _handle(plan_file: int, *files: int) -> NoReturn:
    try:
        with os.fdopen(plan_file, "rb") as source:
            plan = marshal.loads(source.read())
        for file, place in zip(files, (LIFELINE, 0, 1, ERRORS, LISTENERS), strict=False):
            os.dup2(file, place)
            os.close(file)
        if "addresses" in plan:
            listen(plan["process"], plan["addresses"], LIFELINE)
        elif "container" in plan:
            from .container import Container

            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            Container(plan).supervise()
        else:
            os.write(LIFELINE, b"%d" % supervise(plan))
    except Exception as error:
        os.write(LIFELINE, str(error).encode(errors="replace"))
    finally:
        os._exit(0)
