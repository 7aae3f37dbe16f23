"""The git mutations that agents asked for, and that were neither made nor made good."""

import re
from dataclasses import dataclass, field

from runner.run.events import ToolFinished

# The first group is what a later call must share to make good. A sequence has several ways on.
_MUTATION = re.compile(
    r'"operation"\s*:\s*"(commit|hunk_(?:stage|unstage|revert)|stash_(?:create|apply|pop|drop)'
    r'|worktree_(?:create|lock|unlock|remove|prune)|rebase|cherry_pick|bisect)(\w*)"'
)
_WAS_SO_ALREADY = re.compile(r'"error":"(nothing_to_do|no_sequence)"')


@dataclass
class Unmade:
    operations: dict[str, str] = field(default_factory=dict)  # by aim

    def note(self, arguments: str, result: ToolFinished) -> None:
        if not (found := _MUTATION.search(arguments)):
            return
        aim, is_made = found[1].replace("_pop", "_apply"), result.outcome == "ok"
        if not (is_made or _WAS_SO_ALREADY.search(result.output)):
            self.operations[aim] = found[1] + found[2]
        # To give a sequence up does not make good a step of it.
        elif is_made and (found[2] != "_abort" or self.operations.get(aim) == aim + found[2]):
            self.operations.pop(aim, None)
