"""Finds an engine that has an image and can hold it to its limits, by trying each."""

import sys
from collections.abc import Sequence

from runner.core.errors import RunnerError
from runner.sandbox.choice import try_out
from runner.sandbox.command import Image
from runner.sandbox.containers.engine import ENGINES, Engine
from runner.sandbox.containers.limits import PROBE, Limits
from runner.sandbox.containers.records import Records
from runner.sandbox.containers.sandbox import Containers


class _Ignored(RunnerError):
    pass


def open_image(name: str, limits: Limits, hosts: Sequence[str], records: Records) -> Containers:
    """Nothing is pulled: that takes credentials, and would move a tag under runs that use it."""
    if sys.platform != "linux":
        raise RunnerError(
            f"The image {name} cannot run here: containers need Linux.", "Run on Linux or in WSL."
        )
    faults = []
    for engine in map(Engine, ENGINES):
        try:
            return _working(engine, name, limits, hosts, records)
        except RunnerError as error:
            faults.append(error)
    advice = f"Install podman or docker, and pull or build the image, as with `podman pull {name}`."
    if any(isinstance(fault, _Ignored) for fault in faults):
        advice = "Without root, limits need cgroups v2 with those controllers delegated to the user."
    said = "; ".join(fault.cause.rstrip(".") for fault in faults)
    raise RunnerError(f"The image {name} cannot run here: {said}.", advice)


def _working(engine: Engine, name: str, limits: Limits, hosts: Sequence[str], records: Records) -> Containers:
    sandbox = Containers(engine, Image(name, engine.image_id(name)), limits, engine.user(), records)
    try:
        probed = try_out(sandbox, f": > written || exit{PROBE}", hosts)
    except RunnerError as error:
        raise RunnerError(
            f"under {engine.name}, {error.cause.removeprefix('The sandbox failed: ')}"
        ) from error
    if ignored := limits.ignored(probed):
        raise _Ignored(f"{engine.name} would ignore these limits: {', '.join(ignored)}")
    return sandbox
