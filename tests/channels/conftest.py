import pytest

from runner.reconcile.observer import Observer
from runner.reconcile.site import Site
from tests.support.chat_sites import site  # noqa: F401


@pytest.fixture
def store(project, monkeypatch):
    """Gives the state as it is now, to read and to mend."""
    monkeypatch.setenv("RUNNER_CACHE", str(project.home / "operator"))
    with Site(project.path) as own:

        def fresh():
            (observer := Observer(own)).observe()
            return observer.store

        yield fresh
