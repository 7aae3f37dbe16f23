"""Stops `runner reconcile` at each stage of each family of git operations, and judges the outcome."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from tests.crashes.git.course import Course, matrix

ASKED = ("commit", "stash_pop")


def main():
    courses = matrix()
    parser = argparse.ArgumentParser(prog="python -m tests.crashes.git", description=__doc__)
    parser.add_argument("courses", type=int, nargs="*", help=f"from 0 to {len(courses) - 1}; by default all")
    numbers, failed = parser.parse_args().courses or range(len(courses)), 0
    for number in numbers:
        folder, mishaps = Path(tempfile.mkdtemp(prefix="crashes-")).resolve(), courses[number]
        print(number, *mishaps[0][1:], f"x{len(mishaps)} in {folder}", flush=True)
        try:
            faults = Course(folder, mishaps, ASKED).faults()
        except AssertionError as error:
            faults = [error]
        print(*(f"FAULT: {fault}\n" for fault in faults), sep="", end="", flush=True)
        failed += bool(faults)
        if not faults:
            shutil.rmtree(folder)
    print(f"{sum(len(courses[each]) for each in numbers)} mishaps in {len(numbers)} runs. Failed: {failed}.")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
