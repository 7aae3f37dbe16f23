"""A machine: a clock of its own, and a cache that its processes share."""

import re

from tests.simulation.disk import Disk


class Machine:
    def __init__(self, world, name, skew):
        self.name, self.skew = name, skew
        self._world = world
        self.lose_cache()

    def lose_cache(self):
        """Processes that are running keep the old one, as if they were in containers of their own."""
        self.cache = Disk(self._before_write, self._after_write)

    def restart(self):
        world = self._world
        for process in (each for each in world.processes if each.machine is self and each.ended is None):
            world.end(process)
        self.cache.restart(world.kernel.random)

    def _before_write(self, file, line):
        self._world.faults.point("before a journal write", line)
        if self._world.faults.happens("death amid a journal write"):
            file.content += line[: len(line) // 2]
            self._world.faults.die("kept")

    def _after_write(self, line):
        if found := b'"type":"model_replied"' in line and re.search(rb"Reply #(\d+)", line):
            self._world.record.journalled.add(int(found[1]))
        self._world.faults.point("after a journal write", line)
