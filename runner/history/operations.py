"""What specs say of a past git operation."""

from dataclasses import replace

from runner.run.matching import Call
from runner.spec.catalog import Catalog
from runner.tools import policy


def verdict(catalog: Catalog, call: Call) -> policy.Verdict:
    """The strictest for any one of its paths, and for a write to it."""
    calls = [replace(call, paths=[path]) for path in call.paths] or [call]
    calls += (replace(call, tool="write", arguments={"path": path}, paths=[path]) for path in call.paths)
    return policy.strictest(policy.verdict([catalog], each) for each in calls)
