"""The limiter, on a clock that jumps to the next timer."""

import asyncio
import random
import selectors

from runner.models.limits import Limiter, Need, Report
from runner.spec.kinds.provider import Limits


class Jumping(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every call waits for another"
        self.now += timeout
        return []


class Calls:
    def __init__(self, **limits):
        self.limiter, self.limits, self.clock = Limiter(), Limits(**limits), Jumping()
        self.made = []  # when each began and ended, its run, and its tokens

    async def call(self, run, priority=0, worst=10, used=10, seconds=1, pause=0, after=0):
        await asyncio.sleep(after)
        release = await self.limiter.take(Need("p", self.limits, run, priority, worst))
        self.made.append((self.clock.now, self.clock.now + seconds, run, used))
        await asyncio.sleep(seconds)
        release(Report(used, pause))

    def starts(self, *calls):
        async def together():
            await asyncio.gather(*calls)

        loop = asyncio.SelectorEventLoop(self.clock)
        loop.time = lambda: self.clock.now
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(together())
        return [(run, round(began)) for began, _, run, _ in self.made]


def test_no_moment_and_no_minute_is_over_a_limit_and_each_is_used_up():
    draw, calls = random.Random(1), Calls(concurrency=3, requestsPerMinute=20, tokensPerMinute=1000)
    sizes = [draw.randint(1, 20 if n < 100 else 200) for n in range(200)]
    calls.starts(
        *(
            calls.call(f"r{n % 7}", n % 3, size + 5, size, draw.uniform(0, 9), after=400 * (n // 100))
            for n, size in enumerate(sizes)
        )
    )
    moments = [began for began, *_ in calls.made]
    minutes = [[used for began, *_, used in calls.made if now - 59.99 < began <= now] for now in moments]
    assert max(sum(began <= now < ended - 1e-6 for began, ended, *_ in calls.made) for now in moments) == 3
    assert (len(moments), max(map(len, minutes)), 950 < max(map(sum, minutes)) <= 1000) == (200, 20, True)


def test_runs_take_turns_by_priority_and_the_oldest_gets_every_fourth():
    calls = Calls(concurrency=1)
    wanted = [("a", 0)] * 3 + [("b", 0)] * 2 + [("H", 5)] * 5 + [("G", 5)] * 4
    order = "".join(run for run, _ in calls.starts(*(calls.call(*each) for each in wanted)))
    assert order == "aHGaHGHbGHGaHb"


def test_a_call_counts_at_its_worst_until_it_ends_and_a_large_one_is_not_overtaken():
    calls = Calls(tokensPerMinute=100)
    assert calls.starts(
        calls.call("first", worst=90, used=5, seconds=3),
        calls.call("second", worst=90, used=5),
        calls.call("huge", worst=500, used=50),
        calls.call("small", worst=1, after=10),
    ) == [("first", 0), ("second", 3), ("huge", 63), ("small", 64)]


def test_a_pause_holds_every_run_and_a_cancelled_wait_holds_nothing():
    calls = Calls(concurrency=1)

    async def cancelled():
        waiting = asyncio.create_task(calls.call("gone", priority=9))
        await asyncio.sleep(5)
        waiting.cancel()

    started = calls.starts(calls.call("refused", pause=20), cancelled(), calls.call("other"))
    assert started == [("refused", 0), ("other", 21)]
