"""Gives a sandbox by its name, to the tests and to the processes that they start."""

import os

from runner.sandbox.choice import choose


def sandbox_named(name, cache, toolchains=(), hidden=()):
    if name != "podman":
        return choose(name, toolchains, hidden)
    from runner.sandbox.command import Image
    from runner.sandbox.containers.engine import Engine
    from runner.sandbox.containers.limits import Limits
    from runner.sandbox.containers.records import Records
    from runner.sandbox.containers.sandbox import Containers

    # With no trial, which would double the number of containers.
    engine, image = Engine(name), Image("tests", os.environ["TESTS_IMAGE"])
    return Containers(engine, image, Limits(), engine.user(), Records(cache))
