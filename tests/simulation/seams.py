"""Every place where the simulation stands in for the world. All the rest is the runner as it ships."""

import os
import random
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

from tests.simulation import clone, disk, model, tools, workplace
from tests.simulation.kernel import Lock, Thread
from tests.simulation.loop import Loop
from tests.simulation.memos import MEMOS
from tests.simulation.record import SECRET, SECRET_VARIABLE


@contextmanager
def installed(world):
    kernel = world.kernel
    seams = {
        "runner.core.clock.now": world.clock,
        "runner.core.ids.os": SimpleNamespace(urandom=kernel.random.randbytes),
        "runner.reconcile.site.cache_root": lambda: kernel.process.cache.root,
        "runner.reconcile.site.Checkout": clone.Checkout,
        "runner.reconcile.site.Clone": clone.Clone,
        "runner.reconcile.site.Repository": partial(clone.Repository, world),
        "runner.reconcile.site.Link": partial(clone.Link, world),
        "runner.state.forgetting.notice": lambda link, state: None,
        "runner.git.text.diff": workplace.diff,
        "runner.git.history.contains": clone.contains,
        "runner.git.history.messages": clone.messages,
        "runner.git.history.fork_point": clone.fork_point,
        "runner.git.history.brought": clone.brought,
        "runner.git.history.landings": clone.landings,
        "runner.reconcile.observer.find": lambda *remote: None,
        "runner.api.controlling.asyncio": SimpleNamespace(run=lambda main: Loop(kernel).run(main)),
        "runner.tools.launching.require_program": lambda *_: None,
        "runner.tools.launching.launch": partial(tools.launch, world),
        "runner.run.holder.lock": lambda path: disk.lock(kernel.process, path),
        "runner.run.holder.sign": disk.sign,
        "runner.run.holder.is_abandoned": disk.is_abandoned,
        "runner.run.holder.is_original": disk.is_original,
        "runner.run.holder.disk": disk,
        "runner.mission.job.Models": partial(model.Models, world),
        "runner.mission.job.Scratch": workplace.Unused,
        "runner.mission.job.SetupCache": workplace.Unused,
        "runner.workspace.copy.Copy.folder": workplace.folder_of,
        "runner.workspace.source.Base.history": workplace.history_of,
        "runner.sandbox.choice.choose": lambda *settings: workplace.Sandbox(world),
    }
    with ExitStack() as stack:
        for target, stand_in in (seams | _virtual_modules(kernel) | MEMOS).items():
            stack.enter_context(patch(target, stand_in))
        os.environ[SECRET_VARIABLE] = SECRET
        stack.callback(os.environ.pop, SECRET_VARIABLE)
        yield


def _virtual_modules(kernel):
    """Where these layers import `time`, `threading` or `random`, they get the kernel's."""
    lock = partial(Lock, kernel)
    stand_ins = {
        time: SimpleNamespace(sleep=kernel.sleep, monotonic=lambda: kernel.now),
        threading: SimpleNamespace(Lock=lock, RLock=lock, Thread=partial(Thread, kernel)),
        random: kernel.random,
    }
    layers = tuple(
        f"runner.{layer}." for layer in ("core", "state", "run", "tools", "agent", "mission", "reconcile")
    )
    return {
        f"{name}.{real.__name__}": stand_in
        for name, module in list(sys.modules.items())
        if name.startswith(layers)
        for real, stand_in in stand_ins.items()
        if vars(module).get(real.__name__) is real
    }
