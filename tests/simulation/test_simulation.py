import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.simulation.faults import CHANCES
from tests.simulation.planted import PLANTS
from tests.simulation.scenes import HARD_CASES, ONE_DEPLOY, RARE_CASES
from tests.simulation.story import simulate

SEEDS = int(os.environ.get("SIMULATION_SEEDS", 10))
MOST_SEEDS = 150  # in the search for a fault, a situation or a planted bug
SITUATIONS = {
    "a push lost a race",
    "takeover from a living holder elsewhere",
    "takeover from a dead holder on this machine",
    "supervisor refused a late start",
    "receipt: done, from a person",
    "receipt: not_done, from a person",
    "request: shared budget",
    "run spent on two days",
}


def command(*arguments, **env):
    words = [sys.executable, "-m", "tests.simulation", *arguments]
    root = Path(__file__).parents[2]
    return subprocess.run(words, cwd=root, env=os.environ | env, capture_output=True, text=True)


def test_no_seed_breaks_a_promise_and_together_they_meet_every_fault():
    unmet = (CHANCES.keys() | SITUATIONS) - RARE_CASES.keys()
    for seed in range(max(SEEDS, MOST_SEEDS)):
        result = simulate(seed)
        assert result.violations == {}, f"Replay it with: python -m tests.simulation {seed}"
        unmet -= {*result.faults, *result.situations}
        if seed + 1 >= SEEDS and not unmet:
            break
    assert unmet == set()


@pytest.mark.parametrize("case", RARE_CASES)
def test_a_rare_case_is_met_and_breaks_no_promise(case):
    is_met = False
    for seed in range(MOST_SEEDS):
        result = simulate(seed, *RARE_CASES[case])
        assert result.violations == {}, result.trace()
        is_met |= case in result.faults + result.situations
        if seed + 1 >= SEEDS // 2 and is_met:
            break
    assert is_met


@pytest.mark.parametrize("case", HARD_CASES)
def test_a_hard_case_breaks_no_promise(case):
    for seed in range(SEEDS // 2):
        result = simulate(seed, *HARD_CASES[case])
        assert result.violations == {}, result.trace()


@pytest.mark.parametrize("cache", ["kept", "lost"])
def test_death_at_every_journal_write_and_push_leaves_one_deploy(cache):
    points = simulate(0, ONE_DEPLOY, chances={}).points
    assert points > 50
    for point in range(1, points + 1):
        result = simulate(0, ONE_DEPLOY, chances={}, sweep=(point, cache))
        assert result.faults[f"cache {cache}"] == 1
        assert result.violations == {}, result.trace()
        assert result.trace().count("EFFECT: deploy") == 1, result.trace()
        assert result.situations["run ended Succeeded (ChecksPassed)"] == 1, result.trace()


@pytest.mark.parametrize("plant", PLANTS, ids=lambda plant: plant.name)
def test_the_checker_catches_a_planted_fault(plant):
    def is_caught(seed):
        return plant.sign in simulate(seed, plant.scenario, plant.chances).violations.get(plant.promise, "")

    with plant.installed():
        seed = next((seed for seed in range(MOST_SEEDS) if is_caught(seed)), None)
    assert seed is not None
    assert simulate(seed, plant.scenario, plant.chances).violations == {}


def test_a_seed_replays_to_the_same_trace_in_any_process():
    traces = {seed: simulate(seed).trace() for seed in range(4)}
    assert traces == {seed: simulate(seed).trace() for seed in reversed(traces)}
    assert len(set(traces.values())) == len(traces)
    longest = max(traces, key=lambda seed: len(traces[seed]))
    for hash_seed in "12":
        replay = command(str(longest), PYTHONHASHSEED=hash_seed)
        assert (replay.returncode, replay.stdout[: len(traces[longest])]) == (0, traces[longest])


def test_a_range_of_seeds_adds_up_the_same_with_any_number_of_jobs():
    one, two = (command("0", "2", "--jobs", jobs).stdout.splitlines() for jobs in "12")
    assert one[:-1] == two[:-1]
    assert one[0].startswith("Faults injected: ")
    assert two[-1].startswith("3 seeds in ") and two[-1].endswith("0 with a violation.")
