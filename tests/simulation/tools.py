"""Stands in for a Tool's process, and for the supervisor that keeps its deadline."""

import asyncio
from datetime import timedelta

from runner.run.effects import NotStarted
from runner.tools.launching import Ran
from tests.simulation.record import JOB, Performance
from tests.simulation.scenario import spec_path


async def launch(world, base, scratch, spec, arguments, env, deadline):
    kernel, faults = world.kernel, world.faults
    await asyncio.sleep(kernel.random.uniform(0, 0.5))
    faults.point("before a tool starts")
    if world.clock() + timedelta(seconds=spec.timeout) > deadline:
        world.reached("supervisor refused a late start")
        raise NotStarted("too little time was left before its deadline")
    mission = base.source.read(base.entries[spec_path("Mission", env["RUNNER_RUN"].rpartition("-")[0])])
    job, key = JOB.search(mission.decode())[1], env["RUNNER_IDEMPOTENCY_KEY"]
    tool = Performance(kernel.process, kernel.now, job, spec.command[0], arguments, key, base.revision)
    world.record.performances.append(tool)
    world.say(f"STARTS {tool.tool} of {arguments['target']}")
    exit_code = None if faults.happens("tool hangs") else 1 if faults.happens("tool fails") else 0
    seconds = spec.timeout * (1 if exit_code is None else kernel.random.uniform(0.01, 0.9))
    acts_after = seconds * kernel.random.random()

    def take_effect():
        if tool.ended is None and tool.process.ended is None:
            tool.took_effect = kernel.now
            world.say(f"EFFECT: {tool.tool} of {arguments['target']}", tool.process)

    if exit_code == 0 or (exit_code is None and kernel.random.random() < 0.5):
        kernel.at(tool.time + acts_after, world.outside, take_effect)
    try:
        faults.point("before a tool takes effect")
        await asyncio.sleep(tool.time + acts_after - kernel.now)
        faults.point("after a tool takes effect")
        await asyncio.sleep(tool.time + seconds - kernel.now)
    finally:
        tool.ended = kernel.now
    return Ran(exit_code, f"Signed in with {env['TOKEN']}.")
