import gc
import os
from contextlib import ExitStack

import pytest

from tests.support.deploying import Outside
from tests.support.model_server import ModelServer
from tests.support.project import WARM, crew, new_project
from tests.support.receiver import Receiver


@pytest.fixture
def project(tmp_path):
    return new_project(tmp_path)


@pytest.fixture
def outside(tmp_path):
    return Outside(tmp_path)


@pytest.fixture
def hook(project):
    with Receiver() as receiver:
        project.env |= receiver.env
        yield receiver


@pytest.fixture
def serve():
    """Starts model servers, and fails the test if one got a request that a vendor would refuse."""
    servers = []
    with ExitStack() as stack:

        def start(respond, **options):
            servers.append(stack.enter_context(ModelServer(respond, **options)))
            return servers[-1]

        yield start
    assert [server.rejections for server in servers] == [[]] * len(servers)


@pytest.fixture
def ready(project, serve):
    """Commits a crew and these files to `project`, runs `init`, and gives the model server."""

    def set_up(respond, files, wire="chat", **options):
        server = serve(respond)
        project.commit({"specs/crew.yaml": crew(server, wire, **options), **files})
        project.init()
        return server

    return set_up


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["fork_servers"] = WARM.addresses()


def pytest_configure(config):
    if worker := getattr(config, "workerinput", None):
        WARM.share(worker["fork_servers"])


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported now stays to the end, and the garbage collector need never look at it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(100_000, 10, 10)  # as in the command
        gc.enable()


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """More workers than cores, since many tests wait for a lease, a deadline or a server's queue."""
    return (yield) * 2


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"A test may not skip in CI: {report.longrepr}"
    return report
