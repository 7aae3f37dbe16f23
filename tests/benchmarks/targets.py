"""The speed targets, each as a row that says whether a measurement meets it."""

from tests.benchmarks import flat, launching
from tests.benchmarks.wires import WIRES
from tests.benchmarks.workloads import WORKLOADS


def against_peers(work, entries):
    ours = next((entry for entry in entries if entry.name == "runner"), None)
    if not ours or not (peers := [entry for entry in entries if entry.is_peer]):
        return
    title = WORKLOADS[work].title
    if work in WIRES:
        yield _faster(title, 2, ours, peers)
    if step := {"chat": 10, "long": 1000}.get(work):
        yield _faster(f"Time for step {step:,}", 4, ours, peers, lambda entry: entry.step_seconds(step))
    if work == "agents":
        yield _faster(title, 3, ours, peers)
        most = max(peers, key=lambda entry: entry.peak_bytes)
        sizes = f"{ours.peak_bytes / 2**20:.0f} MiB", f"{most.peak_bytes / 2**20:.0f} MiB, {most.name}"
        yield _at_most("Memory for those agents", 1, ours.peak_bytes / most.peak_bytes, *sizes)
    if work == "cold" and (rivals := [each for each in peers if each.name in ("dbos", "langgraph")]):
        yield _faster(f"{title}, from a cold process", 1, ours, rivals)


def flatness(repeats):
    figures = flat.flatness(max(repeats, flat.REPEATS))  # with fewer, noise decides
    print("### With runs stored\n", *flat.table(figures), "", sep="\n", flush=True)
    for each in (each for each in figures if each.work != flat.CHECK):
        work = f"{each.work.capitalize()}, {each.start}, {flat.RUNS:,} runs stored"
        yield _at_most(work, 1.2, each.ratio, _time(each.stored), f"{_time(each.none)}, with none")


def round_trips(_repeats):
    figures = flat.round_trips()
    print("### Round trips\n", *flat.trips_table(figures), "", sep="\n", flush=True)
    requests = figures["warm"]["requests"]
    yield _row("Requests to the remote in a warm idle pass", str(requests), "", "", "1", requests == 1)


def sandboxed(_repeats):
    for work, (ours, bare) in {
        "A sandboxed `true`": launching.of_sandbox("bubblewrap"),
        "An agent's whole `run` of `true`": launching.of_tool(),
    }.items():
        yield _at_most(work, 2, ours / bare, _time(ours), f"{_time(bare)}, bare bubblewrap")


def _faster(work, factor, ours, peers, seconds=lambda entry: entry.seconds):
    best = min(peers, key=seconds)
    speed, theirs = seconds(best) / seconds(ours), f"{_time(seconds(best))}, {best.name}"
    return _row(work, _time(seconds(ours)), theirs, f"{speed:.2f}x as fast", f"{factor}x", speed >= factor)


def _at_most(work, limit, ratio, ours, other):
    return _row(work, ours, other, f"{ratio:.2f}x as much", f"{limit}x", ratio <= limit)


def _row(work, ours, other, ratio, target, is_met):
    verdict = target if is_met else f"{target}: **missed**"
    return {"Work": work, "runner": ours, "Against": other, "Ratio": ratio, "Target": verdict}


def _time(seconds):
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{seconds * 1000:.2f} ms"
