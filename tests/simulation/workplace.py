"""Stand-ins for folders and the sandbox. The one command is `test -f PATH`."""

import asyncio
from dataclasses import dataclass
from pathlib import PurePath

from runner.git.repository import oid_of
from runner.sandbox.command import Outcome
from tests.simulation.record import CheckRun


@dataclass
class Folder:
    root: dict[str, str]  # blob ids, by path


async def folder_of(copy):
    entries = {**copy.base.entries, **copy._changes}
    return Folder({path: oid_of(entry) for path, entry in entries.items() if entry})


async def history_of(base):
    return []


def diff(repository, old, new, *options):
    commit = repository.snapshot(new)
    return "\n".join(f"{path} {commit.files.get(path)}" for path in commit.changes()).encode()


class Unused:
    """For the scratch folders and the set-up cache."""

    path = PurePath("unused")

    def __init__(self, cache):
        pass

    def close(self):
        pass

    prune = close


class Sandbox:
    name, confined = "simulated", True

    def __init__(self, world):
        self._world = world

    async def run(self, command):
        kernel, passed = self._world.kernel, command.script.removeprefix("test -f ") in command.folder
        self._world.record.checks.append(
            CheckRun(kernel.process, kernel.now, command.script, command.folder, dict(command.env), passed)
        )
        await asyncio.sleep(kernel.random.uniform(0, self._world.scenario.thinking))
        return Outcome(0 if passed else 1, "")
