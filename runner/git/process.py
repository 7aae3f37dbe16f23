"""Starts git, through GitPython."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event
from typing import BinaryIO, Self, cast

from runner.core.errors import RunnerError
from runner.git import watchdog

Config = Sequence[tuple[str, str]]

# A hook that starts the runner leaves these set, and they would aim every command at the user's repository.
for _name in (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"),
    *("GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_NAMESPACE", "GIT_SHALLOW_FILE"),
):
    os.environ.pop(_name, None)
# A missing git is reported by `Git.start`, not by the import.
os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")

ISOLATED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_PARAMETERS": "",
    "GIT_CONFIG_COUNT": "0",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_LITERAL_PATHSPECS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_LFS_SKIP_SMUDGE": "0",
    "GIT_LFS_FORCE_PROGRESS": "1",
    # Git sets zlib up anew for each object, and glibc would hand that memory back to the kernel every time.
    "MALLOC_TOP_PAD_": str(4 * 2**20),
}
NO_HOOKS = [("core.hooksPath", os.devnull), ("core.fsmonitor", "")]
_PROGRESS = re.compile(
    r"(remote: )?([\w ]+: +\d+(%|, done| *$)|Total \d|Delta compression|Cloning into)|warning: filtering not"
)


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
    patience: int | None = None  # how many seconds a command may be silent
    abandoned: Event = field(default_factory=Event)  # ends such a command at once
    inherits: bool = True  # the runner's own environment

    @classmethod
    def isolated(cls, folder: Path) -> Self:
        """Without the user's settings and hooks."""
        return cls(folder, ISOLATED, [*NO_HOOKS, ("core.attributesFile", os.devnull)])

    @classmethod
    def sealed(cls, folder: Path) -> Self:
        """With no variable of the user's either, and with paths that mean only themselves."""
        env = {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C", "GIT_DIR": str(folder)}
        env |= {"GIT_LITERAL_PATHSPECS": "1", "GIT_NO_REPLACE_OBJECTS": "1"}
        return replace(cls.isolated(folder), env=ISOLATED | env, inherits=False)

    def connected(self, config: Config, abandoned: Event) -> Self:
        """For commands that reach a remote."""
        terminal, patience = watchdog.has_terminal(), watchdog.patience()
        return replace(
            self, config=[*config, *self.config], terminal=terminal, patience=patience, abandoned=abandoned
        )

    def run(self, *args: str, stdin: bytes | Iterable[bytes] = b"") -> bytes:
        done = self.attempt(*args, stdin=stdin)
        if done.returncode:
            raise GitError(f"git {args[0]} failed: {complaint(done)}")
        return done.stdout

    def text(self, *args: str) -> str:
        return os.fsdecode(self.run(*args)).removesuffix("\n")

    def attempt(self, *args: str, stdin: bytes | Iterable[bytes] = b"") -> subprocess.CompletedProcess[bytes]:
        if isinstance(stdin, bytes) and not self.patience:
            process = self.start(*args)
            stdout, stderr = process.communicate(stdin)
        else:
            # From a file, since `communicate` takes it only in one piece, and stops writing after a timeout.
            with tempfile.TemporaryFile() as file:
                file.writelines([stdin] if isinstance(stdin, bytes) else stdin)
                file.seek(0)
                process = self.start(*args, stdin=file)
            stdout, stderr = (
                watchdog.collect(process, self.patience, self.abandoned)
                if self.patience
                else process.communicate()
            )
        return subprocess.CompletedProcess(args, process.returncode, stdout, stderr)

    def start(self, *args: str, stdin: BinaryIO | int = subprocess.PIPE) -> subprocess.Popen[bytes]:
        import git

        # GitPython would use the current folder instead, which is the user's checkout.
        if not os.access(self.folder, os.X_OK):
            raise GitError(f"The folder {self.folder} is missing, or cannot be entered.")
        env = dict(self.env)
        inherited = int(env.get("GIT_CONFIG_COUNT") or os.environ.get("GIT_CONFIG_COUNT") or 0)
        env["GIT_CONFIG_COUNT"] = str(inherited + len(self.config))
        for index, (key, value) in enumerate(self.config, inherited):
            env[f"GIT_CONFIG_KEY_{index}"], env[f"GIT_CONFIG_VALUE_{index}"] = key, value
        # What `git -c` hands down outranks those, and must not bring hooks back.
        if handed := env.get("GIT_CONFIG_PARAMETERS", os.environ.get("GIT_CONFIG_PARAMETERS")):
            again = (f" '{key}={value}'" for key, value in NO_HOOKS if (key, value) in self.config)
            env["GIT_CONFIG_PARAMETERS"] = handed + "".join(again)
        # GitPython can only add to the environment.
        alone = [] if self.inherits else ["env", "-i", *(f"{name}={value}" for name, value in env.items())]
        try:
            handle = git.Git(self.folder).execute(
                [*alone, "git", *args],
                as_process=True,
                istream=stdin,
                env=env,
                start_new_session=not self.terminal,
            )
        except git.GitCommandNotFound as error:
            raise GitError("git could not be started.", "Install git 2.31 or newer.") from error
        # GitPython's handle kills the process when it is collected.
        process, handle.proc = handle.proc, None
        return cast(subprocess.Popen[bytes], process)


def complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    lines = (line.rstrip() for line in done.stderr.decode(errors="replace").splitlines())
    said = "\n".join(line for line in lines if line and not _PROGRESS.match(line))
    return said or f"exit status {done.returncode}"
