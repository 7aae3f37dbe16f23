"""Sends `kill -9` to `runner reconcile` at random moments, and judges the outcome from outside."""

import argparse
import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.crashes.campaign import Campaign


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.crashes", description=__doc__)
    parser.add_argument("kills", type=int)
    parser.add_argument(
        "--seed", type=int, default=random.randrange(10**6), help="fixes the choices, but not the timing"
    )
    options = parser.parse_args()
    folder, started = Path(tempfile.mkdtemp(prefix="crashes-")).resolve(), time.monotonic()
    print(f"Seed {options.seed}. Working in {folder}, which is kept if there is a fault.", flush=True)

    campaign = Campaign(folder, options.seed)
    campaign.run(options.kills, lambda kills: kills % 10 or print(f"{kills} kills", file=sys.stderr))

    for title, counts in campaign.coverage().items():
        print(f"\n{title}", *(f"{count:6}  {what}" for what, count in sorted(counts.items())), sep="\n")
    print(*(f"\nFAULT: {fault}" for fault in campaign.faults), sep="")
    seconds = time.monotonic() - started
    print(f"{campaign.killer.kills} kills in {seconds:.0f} s. Faults: {len(campaign.faults)}.")
    if campaign.faults:
        sys.exit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
