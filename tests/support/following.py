"""Follows a Markdown page as a reader would.

`sh` blocks run in one shell, a block that starts with `# PATH` is saved there, and the lines of a `text`
block must occur, in order, in the output of the `sh` block before it.
"""

import re
import shlex
import subprocess
from pathlib import Path

from tests.support.project import RUNNER

ROOT = Path(__file__).parents[2]
DIVIDER = "--- next block ---"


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
    done = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", "\n".join(script)],
        cwd=folder,
        env=machine.env | {"PATH": f"{Path(RUNNER).parent}:{machine.env['PATH']}"},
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
