"""Follows a Markdown page as a reader would.

`sh` blocks run in one shell, a block that starts with `# PATH` is saved there, and the lines of a `text`
block must occur, in order, in the output of the `sh` block before it.
"""

import marshal
import os
import re
import shlex
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from tests.support.project import RUNNER, WARM

ROOT = Path(__file__).parents[2]
DIVIDER = "--- next block ---"
RELAY = Path(__file__).with_name("relay.py")
SHELLS_OWN = ("PWD", "OLDPWD", "SHLVL", "_", "LC_CTYPE")  # Python sets the last where there is no locale


def follow(page, machine, folder):
    script, expected = [], []
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE):
        if language == "sh":
            script += [f"echo '{DIVIDER}'", block]
            expected.append([])
        elif language == "text":
            expected[-1] += block.splitlines()
        elif language != "console":
            path = re.match(r"# (\S+)\n", block)[1]
            script.append(f"mkdir -p {Path(path).parent}; printf %s {shlex.quote(block)} > {path}")
    with relayed() as (relay, line):
        function = f'runner() {{ {relay} "$@"; }}'
        done = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", "\n".join([function, *script])],
            cwd=folder,
            env=machine.env | {"PATH": f"{Path(RUNNER).parent}:{machine.env['PATH']}"},
            pass_fds=[line],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
    assert done.returncode == 0, done.stdout
    assert any(expected)
    for lines, output in zip(expected, done.stdout.split(DIVIDER)[1:], strict=True):
        printed = iter(output.splitlines())
        for line in lines:
            pattern = ".*".join(map(re.escape, line.split("…")))
            assert any(re.fullmatch(pattern, each) for each in printed), f"no {line!r} in:\n{output}"


@contextmanager
def relayed():
    """A shell's stand-in for `runner`, and the descriptor that it needs. Commands then start in forks."""
    ours, theirs = socket.socketpair(type=socket.SOCK_DGRAM)

    def carry_out(message, stdin, stdout, stderr, answer):
        words, cwd, env = marshal.loads(message)
        env = {name: value for name, value in env.items() if name not in SHELLS_OWN}
        try:
            with WARM.start(
                [RUNNER, *words], cwd=cwd, env=env, stdin=stdin, stdout=stdout, stderr=stderr
            ) as process:
                os.write(answer, bytes([process.wait() % 256]))
        finally:
            for file in stdin, stdout, stderr, answer:
                os.close(file)

    def serve():
        while (received := socket.recv_fds(ours, 2**18, 4))[1]:
            pool.submit(carry_out, received[0], *received[1])

    with ours, theirs, ThreadPoolExecutor(4) as pool:
        pool.submit(serve)
        try:
            yield shlex.join([sys.executable, "-IS", str(RELAY), str(theirs.fileno())]), theirs.fileno()
        finally:
            theirs.send(b"end")
