"""Virtual time. Every thread of every process is a greenlet, and runs only when the agenda says so."""

import asyncio
import heapq
import itertools
import random
from collections import deque
from contextlib import suppress

from greenlet import GreenletExit, getcurrent, greenlet

MAX_STEPS = 60_000


class Spinning(SystemExit):
    """The simulation gets nowhere. Nothing in asyncio or the runner catches this."""


class Process:
    def __init__(self, name, machine, started):
        self.name, self.machine, self.started = name, machine, started
        self.cache = machine and machine.cache
        self.ended = None
        self.paused_until = 0.0


class Kernel:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.now = 0.0
        self.process = None  # the one that runs
        self.tasks = []
        self._threads = []
        self._agenda = []
        self._order = itertools.count()
        self._steps = 0
        self._scheduler = getcurrent()
        self._is_over = False

    def at(self, when, process, action):
        heapq.heappush(self._agenda, (max(when, self.now), next(self._order), process, action))

    def spawn(self, process, work, delay=0.0):
        thread = greenlet(work, self._scheduler)
        self._threads.append((process, thread))
        self.at(self.now + delay, process, thread.switch)
        return thread

    def run(self, process, main):
        thread = self.spawn(process, main)
        while not thread.dead:
            self.now, _, self.process, action = heapq.heappop(self._agenda)
            if self.process.ended is not None:
                continue
            if self.process.paused_until > self.now:
                self.at(self.process.paused_until, self.process, action)
            else:
                self.step()
                action()

    def step(self):
        self._steps += 1
        if self._steps > MAX_STEPS and not self._is_over:
            raise Spinning

    def waker(self):
        """A function that lets the calling thread go on after `block`."""
        process, thread = self.process, getcurrent()
        return lambda delay=0.0: self.at(self.now + delay, process, thread.switch)

    def sleep(self, seconds):
        self.waker()(seconds)
        self.block()

    def block(self):
        if self._is_over:
            raise GreenletExit
        # asyncio keeps these two for each real thread.
        loop = asyncio._get_running_loop()
        task = loop and asyncio.current_task(loop)
        if task:
            asyncio._leave_task(loop, task)
        asyncio._set_running_loop(None)
        try:
            self._scheduler.switch()
        finally:
            asyncio._set_running_loop(loop)
            if task:
                asyncio._enter_task(loop, task)

    def close(self):
        """Unwinds what the dead left behind. The garbage collector would do that amid another seed."""
        self._is_over = True
        for process, thread in self._threads:
            self.process = process
            with suppress(Exception):
                thread.throw()
        asyncio._set_running_loop(None)
        for task in self.tasks:
            while getattr(task.get_coro(), "cr_frame", None):
                with suppress(Exception, GreenletExit):
                    task.get_coro().close()


class Lock:
    """Stands in for threading's Lock and RLock."""

    def __init__(self, kernel):
        self._kernel = kernel
        self._owner, self._depth = None, 0
        self._waiting = deque()

    def __enter__(self):
        if self._owner not in (None, getcurrent()):
            self._waiting.append((getcurrent(), self._kernel.waker()))
            self._kernel.block()
        self._owner = getcurrent()
        self._depth += 1

    def __exit__(self, *_):
        self._depth -= 1
        if not self._depth:
            self._owner, wake = self._waiting.popleft() if self._waiting else (None, lambda: None)
            wake()


class Thread:
    """Stands in for threading's Thread."""

    def __init__(self, kernel, target, args=(), daemon=False):
        self._kernel, self._work = kernel, lambda: target(*args)
        self._is_done, self._wake = False, lambda: None

    def start(self):
        self._kernel.spawn(self._kernel.process, self._run)

    def join(self):
        if not self._is_done:
            self._wake = self._kernel.waker()
            self._kernel.block()

    def _run(self):
        self._work()
        self._is_done = True
        self._wake()
