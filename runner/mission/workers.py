"""Equips an agent with its models, its tools and its system prompt."""

from runner.agent.engine import Engine
from runner.agent.loop import Worker
from runner.mission import choosing
from runner.mission.kits import basics, git, knowledge, mcp, memory, persona, research, skills, tasks
from runner.mission.kits.kit import Kit, Post
from runner.run.events import Equipped

# Skills come last, since they may require what the others give.
PARTS = (basics, git, memory, tasks, research, mcp, persona, knowledge, skills)


async def equipped(post: Post) -> tuple[Worker, Kit]:
    job, kit = post.job, Kit()
    await choosing.choose(job, post.seat)
    for part in PARTS:
        await job.kits.get(part.equip, part.equip)(post, kit)
    brief, agent, tools = job.brief, post.agent, [*kit.tools, *filter(None, [post.submit])]
    names = [tool.name for tool in tools]
    system = brief.pinned.prompts.render(
        "system",
        name=post.seat.name,
        agent=agent,
        duty=post.duty,
        tools=names,
        mission=brief.mission,
        focus=post.seat.focus,
        sections=kit.sections,
    )
    variants = [agent.on(model) for model in dict.fromkeys([agent.model, *agent.fallback]) if not agent.a2a]
    engines = [
        Engine(post.target(each), brief.pricing(each), each is not variants[0], each is variants[-1])
        for each in variants
    ]
    trace = Equipped(post.mode, list(post.groups), names, kit.skills, kit.servers)
    return Worker(post.seat.name, agent, engines, system, tools, trace, job.render), kit
