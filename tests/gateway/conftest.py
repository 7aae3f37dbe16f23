from contextlib import ExitStack

import pytest

from tests.support.model_server import ModelServer
from tests.support.models import writes
from tests.support.project import crew, mission, new_project
from tests.support.serving import Gateway, gateway_specs


@pytest.fixture(scope="module")
def start_gateway(tmp_path_factory):
    """Starts gateways that last as long as the module, each on a new project with a crew and those files.

    By default there are the mission `job` and the tokens of `gateway_specs`. Each has its `models`.
    """
    servers = []
    with ExitStack() as stack:

        def start(respond=None, files=None, *options, env=None, **team):
            project = new_project(tmp_path_factory.mktemp("gateway"))
            servers.append(models := stack.enter_context(ModelServer(respond or writes())))
            usual = {"specs/crew.yaml": crew(models, **team)} | gateway_specs() | mission(start="onDemand")
            project.commit(usual | (files or {}))
            project.init()
            gateway = stack.enter_context(Gateway(project, *options, env=env))
            gateway.models = models
            return gateway

        yield start
    assert [server.rejections for server in servers] == [[]] * len(servers)


@pytest.fixture(scope="module")
def gateway(start_gateway):
    """A module that needs other specs or replies defines its own, by the same call."""
    return start_gateway()
