"""One seed from start to verdict: a storm of faults, a calm in which all must converge, and an idle pass."""

import gc
import traceback
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from runner.state import branch
from tests.simulation import scenario as scenarios
from tests.simulation import seams
from tests.simulation.checker import verdict
from tests.simulation.editors import Editors
from tests.simulation.faults import Faults
from tests.simulation.kernel import Kernel, Spinning
from tests.simulation.operators import Operators
from tests.simulation.people import Approvers
from tests.simulation.record import MAIN, Record
from tests.simulation.world import World

STORM_LEASES = 20
MAX_CALM_ROUNDS = 60
# A lease, a tool's deadline, a back-off and a shared budget's period each end by themselves.
CALM_WAITS = (300, 600, 3600, 86_400, 86_400, 31 * 86_400)


@dataclass
class Result:
    violations: dict[str, str]  # how each promise was broken
    faults: Counter
    situations: Counter
    lines: list[tuple[float, str, str]]
    points: int  # at which a sweep can kill

    def trace(self):
        return "\n".join(f"{time:10.3f}  {who:7} {text}" for time, who, text in self.lines)


def simulate(seed, scenario=None, chances=None, sweep=None):
    """What is not given is drawn from the seed."""
    kernel = Kernel(seed)
    scenario = scenario or scenarios.draw(kernel.random)
    world, chances = World(kernel, scenario), Faults.draw(kernel.random) if chances is None else chances
    with seams.installed(world), _without_garbage_collection():
        try:
            kernel.run(world.outside, lambda: Story(world).tell(chances, sweep))
        except (Exception, Spinning):
            world.record.crashes.append(traceback.format_exc(-6))
        violations, situations = verdict.judge(world.record)
        record = world.record
        result = Result(
            violations, record.faults, record.situations + situations, record.trace, world.faults.points
        )
        # What the dead do while they are unwound is not part of the story.
        world.record = Record(record.epoch, record.latency)
        kernel.close()
    return result


@contextmanager
def _without_garbage_collection():
    """It would cost a sixth of the time, and a seed keeps nearly all that it makes until its end."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


class Story:
    def __init__(self, world):
        self._world, self._kernel, self._scenario = world, world.kernel, world.scenario
        self._random = world.kernel.random
        self._editors = Editors(world)
        self._approvers = Approvers(world, self._editors)
        self._operators = Operators(world)
        self._machines = [world.machines[at] for at in world.scenario.runners]

    def tell(self, chances, sweep):
        world = self._world
        world.say(str(self._scenario))
        self._editors.begin()
        world.wait_for(world.start(world.machines[0], lambda site: branch.create(site.origin)))
        world.faults.start(chances, sweep)
        self._storm()
        world.faults.stop()
        world.say("The faults stop.")
        for process in world.processes:
            world.wait_for(process)
        self._calm()
        world.record.idle = world.start_pass(self._random.choice(world.machines))
        world.wait_for(world.record.idle)

    def _storm(self):
        """Runners start on a timer and on each change to the specs, as in CI, and so they race."""
        world, kernel, scenario = self._world, self._kernel, self._scenario
        busy_for = self._random.choice([3 * scenario.thinking + 10 * scenario.latency, 2 * scenario.lease])
        for edit in scenario.edits:
            kernel.at(
                kernel.now + self._random.uniform(0, busy_for),
                world.outside,
                partial(self._editors.edit, edit),
            )
        passes, due, specs, judged = {}, {}, {}, 0
        while kernel.now < STORM_LEASES * scenario.lease:
            for runner, machine in enumerate(self._machines):
                if runner in passes and passes[runner].ended is None:
                    continue
                if kernel.now >= due.get(runner, 0) or specs[runner] is not world.remote.refs[MAIN]:
                    passes[runner], specs[runner] = world.start_pass(machine), world.remote.refs[MAIN]
                    due[runner] = kernel.now + scenario.lease * self._random.uniform(0.2, 1.5)
                    kernel.sleep(self._random.choice([0, scenario.latency, scenario.thinking]))
            kernel.sleep(self._random.uniform(1, scenario.lease / 6))
            has_orders = self._operators.look()
            self._approvers.look(scenario.whims)
            is_quiet = not has_orders and all(each.ended is not None for each in world.processes)
            if is_quiet and kernel.now > busy_for and len(world.record.pushes) > judged:
                judged = len(world.record.pushes)
                if verdict.is_settled(world.record):
                    return

    def _calm(self):
        world, waits = self._world, iter(CALM_WAITS)
        # Pushes may still be on their way, and the remote still away.
        self._kernel.sleep(max([100, *(end - self._kernel.now for _, end in world.record.outages)]))
        for _ in range(MAX_CALM_ROUNDS):
            pushes = len(world.record.pushes)
            self._approvers.look(whims=0)
            for process in [world.start_pass(machine) for machine in self._machines[:2]]:
                world.wait_for(process)
            if len(world.record.pushes) > pushes:
                waits = iter(CALM_WAITS)
            elif not verdict.is_settled(world.record) and (seconds := next(waits, None)):
                self._kernel.sleep(seconds)
            else:
                return
