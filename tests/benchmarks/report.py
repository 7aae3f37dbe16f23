"""Measurements as Markdown."""

from dataclasses import dataclass, field
from statistics import median


@dataclass
class Entry:
    """One contestant's repeats of one workload."""

    name: str
    version: str
    is_peer: bool
    costs: list = field(default_factory=list)
    stored: list = field(default_factory=list)
    steps: list = field(default_factory=list)  # for each repeat, the seconds of each step

    @property
    def seconds(self):
        return median(cost.seconds for cost in self.costs)

    @property
    def peak_bytes(self):
        return max(cost.peak_bytes for cost in self.costs)

    def step_seconds(self, step):
        """The median of the twenty steps around it."""
        return median(seconds for steps in self.steps for seconds in steps[step - 10 : step + 10])


def workload_table(workload, entries):
    fastest = min((entry.seconds for entry in entries if entry.is_peer), default=None)
    unique_bytes = sum(map(len, workload.inputs().values()))
    is_long = workload.steps >= 20
    rows = [
        {
            "contestant": entry.name,
            "version": entry.version,
            **cost_cells(entry.costs),
            **({"step 10": f"{entry.step_seconds(10) * 1000:.2f} ms"} if is_long else {}),
            "peak RSS": f"{entry.peak_bytes / 2**20:.0f} MiB",
            "speed against the fastest peer": f"{fastest / entry.seconds:.2f}x" if fastest else "",
            "stored": _stored(entry.stored, unique_bytes),
        }
        for entry in entries
    ]
    title = workload.title + (f" ({_megabytes(unique_bytes)} of unique content)" if unique_bytes else "")
    return table(title, rows)


def cost_cells(costs):
    seconds = [cost.seconds for cost in costs]
    return {
        "median time": f"{median(seconds):.2f} s",
        "range": f"{min(seconds):.2f} to {max(seconds):.2f} s",
    }


def table(title, rows):
    lines = [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join([f"### {title}", "", *(f"| {' | '.join(cells)} |" for cells in lines), ""])


def _stored(repeats, unique_bytes):
    sizes = {place: median(stored[place] for stored in repeats) for place in repeats[0]}
    return "; ".join(
        f"{place} {_megabytes(size)}" + (f" ({size / unique_bytes:.2f}x unique)" if unique_bytes else "")
        for place, size in sizes.items()
    )


def _megabytes(size):
    return f"{size / 1e6:.2f} MB"
