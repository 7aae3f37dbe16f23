"""How long the light commands take, and which heavy modules they load."""

from tests.benchmarks.ours import RUNNER, make_repository
from tests.benchmarks.report import cost_cells, table
from tests.benchmarks.workloads import Workload

HEAVY = (
    "openai",
    "anthropic",
    "google.genai",
    "duckdb",
    "genai_prices",
    "aiohttp",
    "git",
    "jinja2",
    "pydantic",
)
TWENTY_SPECS = Workload("17 missions, an agent, a provider and the settings", "write", agents=17, steps=1)


def startup_table(trial, base_url, repeats):
    make_repository(trial, TWENTY_SPECS, base_url)
    rows = []
    for argument in ("--help", "validate"):
        profile = trial.run(RUNNER, argument, PYTHONPROFILEIMPORTTIME="1").stderr.decode()
        modules = [line.rpartition("|")[2].strip() + "." for line in profile.splitlines()]
        heavy = [name for name in HEAVY if any(module.startswith(f"{name}.") for module in modules)]
        costs = [trial.measure(RUNNER, argument) for _ in range(repeats)]
        rows.append(
            {"command": f"`runner {argument}`", **cost_cells(costs), "imports": ", ".join(heavy) or "none"}
        )
    return table(f"Start-up with 20 specs, watching for imports of {', '.join(HEAVY)}", rows)
