"""The protocol's typed errors."""

from collections.abc import Iterable
from typing import Literal

from runner.core.text import one_line, printable

Code = Literal[
    "invalid_request", "limit_exceeded", "unsafe_path", "unknown_object", "unknown_branch", "unknown_hunk",
    "unknown_stash", "unknown_worktree", "unknown_recipe", "unsupported_entry", "protected_path", "dirty",
    "conflicted", "unresolved", "nothing_to_do", "would_overwrite", "ignored_collision", "sequence_active",
    "no_sequence", "stale_sequence", "detached", "shared_branch", "protected_branch", "unsuitable_commit",
    "name_taken", "locked", "drifted", "stale_preview", "key_conflict", "not_allowed", "interrupted",
    "git_failed",
]  # fmt: skip


class Fault(Exception):
    """Nothing was changed. The message says why, and what to do."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code, self.message = code, printable(message)

    @property
    def result(self) -> dict[str, str]:
        return {"error": self.code, "message": self.message}


def listed(paths: Iterable[str]) -> str:
    return one_line(", ".join(sorted(paths)), 400)
