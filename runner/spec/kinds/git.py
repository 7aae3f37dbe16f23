"""What specs know of the `git` tool."""

from typing import Annotated

from pydantic import AfterValidator, Field

from runner.spec.kinds.base import Fields, Name, Verbatim, is_branch, one_or_more
from runner.spec.problems import quoted

GIT = "git"
PROTOCOL = "git-advanced.v1"
LOOKS = ("status", "log", "diff", "hunks", "stash_list", "stash_show", "worktree_list")


def _branches(pattern: str) -> str:
    """One that no branch can match would protect nothing."""
    if not is_branch(pattern.replace("*", "x")):
        advice = "write one plain name for each item, as in [stable, release-*]"
        raise ValueError(f"{quoted(pattern)} can match no branch; {advice}")
    return pattern


Branches = Annotated[Verbatim, AfterValidator(_branches)]


class GitSettings(Fields):
    """What a workspace says of its git operations."""

    recipes: dict[Name, Verbatim] = Field(
        default={},
        description="Commands that `bisect_run` may name. Exit 0 is good, 1 to 124 bad, and 125 skips.",
    )
    protected_branches: Annotated[list[Branches], one_or_more(str)] = Field(
        default=[],
        description="Beside the default one, those whose commits no rebase replaces; `*` is any text.",
    )
