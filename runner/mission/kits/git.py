"""The `git` tool, for an agent that lists it."""

from runner.mission.kits.kit import Kit, Post
from runner.spec.kinds.git import GIT


async def equip(post: Post, kit: Kit) -> None:
    if GIT not in post.agent.tools or post.agent.is_outside:
        return
    from runner.mission.terms import terms_of
    from runner.tools.git.tool import GitTool

    kit.tools.append(GitTool(await terms_of(post.job, post.subtask_id), may_change="edit" in post.groups))
