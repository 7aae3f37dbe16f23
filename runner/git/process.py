"""Starts git, through GitPython."""

import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self, cast

from runner.core.errors import RunnerError

Config = Sequence[tuple[str, str]]

# A hook that starts the runner leaves these set, and they would aim every command at the user's repository.
for _name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"):
    os.environ.pop(_name, None)
# A missing git is reported by `Git.start`, not by the import.
os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")

ISOLATED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_PARAMETERS": "",
    "GIT_TERMINAL_PROMPT": "0",
}


class GitError(RunnerError):
    pass


@dataclass(frozen=True)
class Git:
    """Git in one folder. Settings travel in the environment, so credentials never reach the disk."""

    folder: Path
    env: dict[str, str] = field(default_factory=dict)
    config: Config = ()
    # Ssh may need the terminal. Any other command is kept from it, so that Ctrl-C reaches the runner alone.
    terminal: bool = False

    @classmethod
    def isolated(cls, folder: Path) -> Self:
        """Without the user's settings and hooks."""
        return cls(folder, ISOLATED, [("core.hooksPath", os.devnull), ("core.attributesFile", os.devnull)])

    def connected(self, config: Config) -> Self:
        return replace(self, config=[*config, *self.config], terminal=True)

    def run(self, *args: str, stdin: bytes = b"") -> bytes:
        done = self.attempt(*args, stdin=stdin)
        if done.returncode:
            raise GitError(f"git {args[0]} failed: {complaint(done)}")
        return done.stdout

    def text(self, *args: str) -> str:
        return os.fsdecode(self.run(*args)).removesuffix("\n")

    def attempt(self, *args: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        process = self.start(*args)
        stdout, stderr = process.communicate(stdin)
        return subprocess.CompletedProcess(args, process.returncode, stdout, stderr)

    def start(self, *args: str) -> subprocess.Popen[bytes]:
        import git

        env = dict(self.env)
        if self.config:
            env["GIT_CONFIG_COUNT"] = str(len(self.config))
            for index, (key, value) in enumerate(self.config):
                env[f"GIT_CONFIG_KEY_{index}"], env[f"GIT_CONFIG_VALUE_{index}"] = key, value
        try:
            handle = git.Git(self.folder).execute(
                ["git", *args],
                as_process=True,
                istream=subprocess.PIPE,
                env=env,
                start_new_session=not self.terminal,
            )
        except git.GitCommandNotFound as error:
            raise GitError("git could not be started.", "Install git 2.31 or newer.") from error
        # GitPython's handle kills the process when it is collected.
        process, handle.proc = handle.proc, None
        return cast(subprocess.Popen[bytes], process)


def complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    return done.stderr.decode(errors="replace").strip() or f"exit status {done.returncode}"
