"""Decides when something goes wrong. Each seed has its own mix, since rare states need some faults absent."""

from tests.simulation.record import Pause

# The chance at each opportunity, in a seed that has the fault at all.
CHANCES = {
    "death before a journal write": 0.004,
    "death amid a journal write": 0.002,
    "death after a journal write": 0.004,
    "death before a push lands": 0.02,
    "death after a push lands": 0.02,
    "death during a model call": 0.03,
    "death before a tool starts": 0.1,
    "death before a tool takes effect": 0.1,
    "death after a tool takes effect": 0.15,
    "pause before a journal write": 0.004,
    "pause after a journal write": 0.004,
    "pause before a push lands": 0.015,
    "pause after a push lands": 0.02,
    "pause after a read": 0.01,
    "pause during a model call": 0.03,
    "pause before a tool starts": 0.15,
    "pause after a tool takes effect": 0.15,
    "push lands but reports failure": 0.08,
    "push reports failure and lands later": 0.03,
    "listing catches a push between two refs": 0.03,
    "remote away": 0.01,
    "model fails": 0.05,
    "model fails and bills": 0.03,
    "model reports no usage": 0.05,
    "tool hangs": 0.2,
    "tool fails": 0.1,
    "pass runs out of time": 0.2,
}
SWEPT = ("journal write", "push lands", "tool starts", "tool takes effect")


class Faults:
    def __init__(self, world):
        self._world, self._random = world, world.kernel.random
        self.points = 0
        self.stop()

    def start(self, chances, sweep):
        """`sweep` is the number of the one point to die at, and what then becomes of the cache."""
        self._chances, self._sweep, self.points = chances, sweep, 0

    def stop(self):
        self._chances, self._sweep = {}, None

    @staticmethod
    def draw(random):
        if random.random() < 0.3:
            return {name: min(0.4, 5 * CHANCES[name]) for name in random.sample(list(CHANCES), 4)}
        share, strength = random.choice([0.2, 0.5, 1]), random.choice([0.5, 1, 2])
        return {name: chance * strength for name, chance in CHANCES.items() if random.random() < share}

    def happens(self, fault):
        assert fault in CHANCES
        if fault not in self._chances or self._random.random() >= self._chances[fault]:
            return False
        self._world.fault(fault)
        return True

    def point(self, where, line=b""):
        """The running process may die or be paused here."""
        if where.endswith(SWEPT):
            self.points += 1
            if self._sweep and self._sweep[0] == self.points:
                self._world.fault(f"death {where}")
                self.die(self._sweep[1])
        if f"death {where}" in self._chances and self.happens(f"death {where}"):
            self.die()
        if f"pause {where}" in self._chances and self.happens(f"pause {where}"):
            self._pause(line)

    def die(self, cache=None):
        kernel = self._world.kernel
        cache = cache or self._random.choice(["kept", "kept", "lost", "lost", "cut short by a power failure"])
        self._world.fault(f"cache {cache}")
        self._world.end(kernel.process)
        if cache == "lost":
            kernel.process.machine.lose_cache()
        elif cache != "kept":
            kernel.process.machine.restart()
        kernel.block()

    def _pause(self, line):
        kernel = self._world.kernel
        seconds = self._world.scenario.lease * self._random.uniform(0, self._random.choice([0.6, 2, 4]))
        kernel.process.paused_until = kernel.now + seconds
        self._world.record.pauses.append(Pause(kernel.process, kernel.now, kernel.process.paused_until, line))
        self._world.say(f"is paused for {seconds:.0f}s")
        kernel.sleep(0)

    def remote_is_away(self):
        now, outages = self._world.kernel.now, self._world.record.outages
        if not (outages and now < outages[-1][1]) and self.happens("remote away"):
            outages.append((now, now + self._world.scenario.lease * self._random.choice([0.02, 0.4, 1.5])))
        return bool(outages) and now < outages[-1][1]
