"""Pure functions of the runner, with their results kept. This only saves time."""

from functools import lru_cache

import orjson

from runner.core import templates
from runner.spec import catalog, files
from runner.state import records


def kept(function, key):
    results = {}

    def recall(*arguments):
        if (known := key(*arguments)) not in results:
            if len(results) > 2000:
                results.clear()
            results[known] = function(*arguments)
        return results[known]

    return recall


# No file here is unparsable, so what a file last defined never matters.
MEMOS = {
    "runner.core.templates.environment": kept(
        templates.environment, lambda overrides={}: tuple(overrides.items())
    ),
    "runner.mission.blueprint.load": kept(
        catalog.load, lambda contents, last_defined: frozenset(contents.items())
    ),
    "runner.spec.catalog.read_file": kept(
        files.read_file, lambda path, content, last_defined: (path, content)
    ),
    "runner.state.records.decode": lru_cache(2000)(records.decode),
    "runner.state.records.encode": kept(records.encode, orjson.dumps),
}
