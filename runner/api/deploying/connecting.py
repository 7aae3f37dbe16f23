"""The checkout that a service runs in. It stays empty, since the runner fetches the merged specs itself."""

import os
from pathlib import Path

from runner.core.errors import RunnerError, UsageError
from runner.forge.address import Address
from runner.forge.tokens import OWN_VARIABLE
from runner.git.process import Git, complaint


def connect(folder: Path, origin: str) -> None:
    if any(folder.iterdir()):
        raise UsageError(f"{folder} is not empty.", "Run this in a new folder.")
    config, address = [("remote.origin.url", origin)], Address.of(origin)
    if address and address.is_web and os.environ.get(OWN_VARIABLE):
        # Git reads the token when it needs it. The empty helper drops those that would store it.
        helper = f'!f() {{ echo username=x-access-token; printf "password=%s\\n" "${OWN_VARIABLE}"; }}; f'
        config += [(f"credential.{address.web}.helper", each) for each in ("", helper)]
    git = Git(folder, {"GIT_TERMINAL_PROMPT": "0"})
    listed = git.connected(config, git.abandoned).attempt("ls-remote", "--heads", "origin")
    if listed.returncode:
        raise RunnerError(
            f"This machine cannot read {origin}: {complaint(listed)}",
            f"Over HTTPS it needs {OWN_VARIABLE}; over SSH, a key of its own and the server's host key.",
        )
    object_format = "sha256" if len(listed.stdout.partition(b"\t")[0]) == 64 else "sha1"
    git.run("init", "--quiet", "--template=", f"--object-format={object_format}")
    for key, value in config:
        git.run("config", "--add", "--", key, value)
