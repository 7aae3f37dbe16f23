"""What operating a channel costs: `python -m tests.benchmarks.operating [DELIVERIES]`.

The finished deliveries lie in 100 days, ten to a file. Each figure is a median of time, and of CPU.
"""

import resource
import statistics
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from runner.channels import inbox, log, outbox
from tests.support.announcements import announced
from tests.support.project import new_project
from tests.support.receiver import Receiver
from tests.support.state_editor import Editor

REPEATS = 3
COUNT = "SELECT status, count(*) FROM deliveries GROUP BY ALL"


def delivery(id, status):
    message = replace(announced(), id=id)
    return outbox.Delivery(channel="hook", message=message, status=status, queued_at=message.at)


def finished(count):
    files = {}
    for start in range(0, count, 10):
        ends = [(delivery(f"msg_{n}", "pending"), "sent", "") for n in range(start, start + 10)]
        [content], day = filter(None, log.finish(ends).values()), start * 100 // count
        files[f"deliveries/2026-{1 + day // 25:02}/{1 + day % 25:02}/{start // 10 % 16:x}/{start}.jsonl"] = (
            content
        )
    return files


def measured(project, *arguments):
    used, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    project.runner(*arguments, cold=True)
    seconds, now = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    return seconds, now.ru_utime + now.ru_stime - used.ru_utime - used.ru_stime


def one_round(project, n):
    stuck = delivery(f"failed_{n}", "failed").files() | delivery(f"doubt_{n}", "uncertain").files()
    Editor(project).push(stuck | {inbox.cursor_path("hook"): "1 1"})
    project.lose_cache()
    yield "`channels list`, with no cache", measured(project, "channels", "list")
    yield "`channels list`", measured(project, "channels", "list")
    yield "`channels list NAME`", measured(project, "channels", "list", "hook")
    yield "`channels test`", measured(project, "channels", "test", "hook")
    yield "`sql` over `deliveries`, the first", measured(project, "sql", COUNT)
    yield "The same again", measured(project, "sql", COUNT)
    yield "`channels retry`", measured(project, "channels", "retry", "hook")
    yield (
        "`channels resolve`",
        measured(project, "channels", "resolve", "hook", f"doubt_{n}", "--as=sent", "--reason=Seen"),
    )
    yield "`sql`, after those", measured(project, "sql", COUNT)
    Editor(project).push(outbox.Standing(failures=1, is_paused=True).files("hook"))
    yield "`channels resume`", measured(project, "channels", "resume", "hook")
    yield "`channels reset-cursor`", measured(project, "channels", "reset-cursor", "hook")
    yield "`verify`", measured(project, "verify")


def main(count):
    figures = {}
    with tempfile.TemporaryDirectory() as folder, Receiver() as hook:
        for size in (10, count):
            project = new_project(Path(folder, str(size)))
            project.env |= hook.env
            project.commit(hook.channel())
            project.runner("init", cold=True)
            Editor(project).push(finished(size))
            for label, each in (each for n in range(REPEATS) for each in one_round(project, n)):
                figures.setdefault(label, {}).setdefault(size, []).append(each)
    print(f"| Command | 10 deliveries | CPU | {count:,} | CPU |\n|---|--:|--:|--:|--:|")
    for label, sizes in figures.items():
        medians = (statistics.median(part) for each in sizes.values() for part in zip(*each, strict=True))
        print(f"| {label} | {' | '.join(f'{each:.2f} s' for each in medians)} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
