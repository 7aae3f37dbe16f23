"""The tool as a model meets it: one flat object, since not every vendor takes a choice of schemas."""

from collections.abc import Mapping

from runner.core.text import one_line
from runner.models.messages import Json, ToolSchema
from runner.spec.kinds.git import GIT, LOOKS
from runner.tools.parameters import parameters_of
from runner.versioning.judging import RECIPES
from runner.versioning.protocol import REQUESTS

_LOOKING = """\
Typed git operations. Send `operation` and only its own fields (? marks an optional one). Ids are whole \
object ids, copied from results, and never names such as HEAD or main. Paths are literal, from the root. \
Most operations take `worktree?`.
status{}
log{commit?|branch?|tag?, paths?, limit?, skip?}: newest first. Of the head, or of a branch or tag of the \
remote, which is how to get its id. Leave out "origin/".
diff{scope?, commit?|branch?|tag?, paths?, context?}: scope is unstaged (default; with new files), staged, \
merge_base (all that differs since the head left that commit; by default, since the work began) or commit \
(what that one commit changed).
hunks{action?, paths?, context?, skip?}: lists them for stage (default), unstage or revert. \
Context 0 splits them finest.
stash_list{}, stash_show{stash, paths?}, worktree_list{}"""
_CHANGING = """
The rest change things, and each may wait for a person's approval, so do much in few calls.
hunk_stage{hunks}, hunk_unstage{hunks}, hunk_revert{hunks}: ids from `hunks` for that action. \
List them again after a commit, or a change to their file.
commit{message}: commits what is staged. Your commits are kept in the result, and what you leave \
uncommitted is added as a last one.
stash_create{message, include_untracked?, keep_index?}, stash_apply{stash, restore_index?}, \
stash_pop{stash, restore_index?}, stash_drop{stash, resolutions?}
rebase_start{onto}: moves the head's commits on top of that one. cherry_pick_start{commits} (oldest first): \
copies them onto the head, as for a backport. Both need no uncommitted change to tracked files. \
After a conflict: rebase_continue{resolutions?}, rebase_skip{}, rebase_abort{}, or the same for cherry_pick.
resolutions: [{path, take}], for files that you did not edit. take is ours or theirs (that side's whole \
file), or file (as it is now).
bisect_start{good, bad?}, then bisect_good{}, bisect_bad{}, bisect_skip{} or \
bisect_run{recipe, max_steps?, timeout_seconds?}, and at the end bisect_reset{}. `good` and `bad` (by \
default the head) are believed, not tested. Untracked files stay throughout. Recipes: %s.
An operation on a sequence takes `sequence?` and `generation?`, and then fails if that has moved on.
worktree_create{name, commit?}: a second checkout in a folder of the workspace. Its files and commits are \
not in the result. A name has only a-z, 0-9, - and _.
worktree_lock{name, reason?}, worktree_unlock{name}, worktree_remove{name}, worktree_prune{}"""


def schema(recipes: Mapping[str, str], *, may_change: bool) -> ToolSchema:
    names = [name for name in REQUESTS if may_change or name in LOOKS]
    properties: Json = {}
    for kind in dict.fromkeys(REQUESTS[name] for name in names):
        properties |= parameters_of(kind)["properties"]
    properties["operation"] = {"type": "string", "enum": names}
    parameters = {"type": "object", "properties": properties, "required": ["operation"]}
    if not may_change:
        return ToolSchema(GIT, _LOOKING, parameters)
    own = [f'"{name}" (runs `{one_line(command, 100)}`)' for name, command in recipes.items()]
    built_in = [f'"{name}"' for name in RECIPES if name not in recipes]
    return ToolSchema(GIT, _LOOKING + _CHANGING % ", ".join([*own, *built_in]), parameters)
