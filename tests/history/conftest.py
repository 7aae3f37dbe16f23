import pytest

from tests.history.journals import State


@pytest.fixture
def state(project):
    project.commit()
    project.init()
    return State(project)
