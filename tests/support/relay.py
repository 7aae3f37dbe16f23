"""Stands for `runner` in a page's or a job's shell, and has the test start the command. See following.py."""

import marshal
import os
import socket
import sys

answer, to_answer = os.pipe()
request = marshal.dumps([sys.argv[2:], os.getcwd(), dict(os.environ)])  # noqa: PTH109 (a slow import)
socket.send_fds(socket.socket(fileno=int(sys.argv[1])), [request], [0, 1, 2, to_answer])
os.close(to_answer)
sys.exit(os.read(answer, 1)[0])
