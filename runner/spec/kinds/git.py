"""What specs know of the `git` tool."""

from pydantic import Field

from runner.spec.kinds.base import Fields, Name, Verbatim

GIT = "git"
PROTOCOL = "git-advanced.v1"
LOOKS = ("status", "log", "diff", "hunks", "stash_list", "stash_show", "worktree_list")


class GitSettings(Fields):
    """For agents that have the `git` tool."""

    recipes: dict[Name, Verbatim] = Field(
        default={},
        description="Commands that `bisect_run` may name. Exit 0 is good, 125 skips, others are bad.",
    )
    protected_branches: list[Verbatim] = Field(
        default=[],
        description="Beside the default one, those whose commits no rebase replaces; `*` is any text.",
    )
