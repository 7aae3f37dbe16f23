"""One process's event loop, on the kernel's time and threads."""

import asyncio
from collections import deque

THREAD_START_SECONDS = 0.002
TIMER_SECONDS = 0.001  # epoll waits no less


class Loop(asyncio.AbstractEventLoop):
    def __init__(self, kernel):
        self._kernel, self._process = kernel, kernel.process
        self._ready = deque()
        self._wake = None
        self._threads = 0

    def run(self, main):
        """As `asyncio.run`: at the end, other tasks are cancelled and threads are waited for."""
        asyncio._set_running_loop(self)
        try:
            task = self.create_task(main)
            self._run_until(task.done)
            others = [each for each in self._kernel.tasks if each.get_loop() is self and each.cancel()]
            self._run_until(lambda: not self._threads and all(each.done() for each in others))
        finally:
            asyncio._set_running_loop(None)
        return task.result()

    def _run_until(self, is_done):
        while not is_done():
            if self._ready and self._process.ended is None:
                handle = self._ready.popleft()
                if not handle.cancelled():
                    self._kernel.step()
                    handle._run()
            else:
                self._wake = self._kernel.waker()
                self._kernel.block()

    def _schedule(self, handle):
        self._ready.append(handle)
        if self._wake:
            self._wake()
            self._wake = None
        return handle

    def time(self):
        return self._kernel.now

    def call_soon(self, callback, *args, context=None):
        return self._schedule(asyncio.Handle(callback, args, self, context))

    def call_later(self, delay, callback, *args, context=None):
        return self.call_at(self.time() + delay, callback, *args, context=context)

    def call_at(self, when, callback, *args, context=None):
        handle = asyncio.Handle(callback, args, self, context)
        self._kernel.at(max(when, self.time() + TIMER_SECONDS), self._process, lambda: self._schedule(handle))
        return handle

    def create_future(self):
        return asyncio.Future(loop=self)

    def create_task(self, coro, **options):
        self._kernel.tasks.append(asyncio.Task(coro, loop=self, **options))
        return self._kernel.tasks[-1]

    def run_in_executor(self, executor, func, *args):
        future = self.create_future()

        def settle(setter, value):
            self._threads -= 1
            if not future.cancelled():
                setter(value)

        def work():
            try:
                self.call_soon(settle, future.set_result, func(*args))
            except Exception as error:
                self.call_soon(settle, future.set_exception, error)

        self._threads += 1
        self._kernel.spawn(self._process, work, self._kernel.random.uniform(0, THREAD_START_SECONDS))
        return future

    def add_signal_handler(self, number, callback, *args):
        """An orderly stop comes from `max_seconds`, which takes the same path as a signal."""

    def get_debug(self):
        return False

    def call_exception_handler(self, context):
        """Only a failed callback counts: the other reports come whenever the garbage collector runs."""
        if "handle" in context:
            raise context["exception"]
