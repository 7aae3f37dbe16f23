"""The files of a made-up repository."""

import random


def path_of(number):
    return f"src/{number // 1000}/{number // 10 % 100}/file{number}.py"


def sources(count):
    """Ten files in a folder, of 3 KB on average, that compress about as well as code."""
    dice = random.Random(1)
    words = ["".join(dice.choices("etaoinshrdlucm_", k=dice.randint(2, 10))) for _ in range(300)]
    lines = ["    " * dice.randrange(3) + " ".join(dice.choices(words, k=4)) + "\n" for _ in range(20_000)]
    for number in range(count):
        body = "".join(dice.choices(lines, k=int(dice.lognormvariate(4, 1))))
        yield path_of(number), f"VALUE = 0\n{body}"
