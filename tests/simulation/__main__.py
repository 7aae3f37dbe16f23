"""Runs a range of seeds and adds up what they met. A single seed prints its trace too."""

import argparse
import multiprocessing
import sys
import time
from collections import Counter

from tests.simulation.story import simulate


def outcome(seed):
    result = simulate(seed)
    return seed, result.violations, result.faults, result.situations


def main():
    parser = argparse.ArgumentParser("python -m tests.simulation", description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("last", type=int, nargs="?", help="the last seed")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes share the seeds")
    options = parser.parse_args()
    if options.last is None:
        print(simulate(options.first).trace(), end="\n\n")
    seeds = range(options.first, (options.first if options.last is None else options.last) + 1)
    if not seeds or options.jobs < 1:
        parser.error("the last seed must not come before the first, and --jobs must be at least 1")
    faults, situations, failed, started = Counter(), Counter(), [], time.monotonic()
    with multiprocessing.Pool(options.jobs) as pool:
        for seed, violations, injected, reached in pool.imap(outcome, seeds):
            faults += injected
            situations += reached
            failed += [seed] if violations else []
            for promise, how in violations.items():
                print(f"seed {seed}: {promise}: {how}", flush=True)
    for title, counts in (("Faults injected", faults), ("Situations reached", situations)):
        print(f"{title}: {counts.total():,}")
        print("".join(f"{count:10,}  {name}\n" for name, count in sorted(counts.items())))
    print(f"{len(seeds):,} seeds in {time.monotonic() - started:.0f} s, {len(failed):,} with a violation.")
    if failed:
        print(f"Replay one with: python -m tests.simulation {failed[0]}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
