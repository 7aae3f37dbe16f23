"""A container's limits. Engines drop those that the machine cannot enforce, so the kernel is asked."""

from collections.abc import Iterator
from dataclasses import dataclass

CPU_PERIOD = 100_000  # microseconds
# For each limit, a line with what the container's control group says: in version 2, or else in version 1.
PROBE = """
show() { value=; read -r value _ <"$1" || read -r value _ <"$2"; echo "$value"; } 2>/dev/null
cd /sys/fs/cgroup 2>/dev/null
show memory.max memory/memory.limit_in_bytes; show cpu.max cpu/cpu.cfs_quota_us; show pids.max pids/pids.max
"""


@dataclass(frozen=True)
class Limits:
    memory: int | None = None  # bytes
    cpus: float | None = None
    processes: int | None = None

    def options(self) -> Iterator[str]:
        if self.memory:
            yield from (f"--memory={self.memory}", f"--memory-swap={self.memory}")
        if self.cpus:  # `--cpus` is refused where the machine has fewer
            yield from (f"--cpu-period={CPU_PERIOD}", f"--cpu-quota={self._quota}")
        if self.processes:
            yield f"--pids-limit={self.processes}"

    def ignored(self, probed: str) -> list[str]:
        """Those that do not hold, going by the output of PROBE."""
        wanted = {"memory": self.memory, "cpus": self._quota, "processes": self.processes}
        found = dict(zip(wanted, probed.split("\n"), strict=False))
        held = {name: int(text) for name, text in found.items() if text.isdigit()}
        return [name for name, most in wanted.items() if most and held.get(name, most + 1) > most]

    @property
    def _quota(self) -> int:
        return round((self.cpus or 0) * CPU_PERIOD)
