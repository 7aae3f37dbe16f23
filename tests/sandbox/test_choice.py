import sys

import pytest

from runner.core.errors import RunnerError
from runner.sandbox import landlock
from runner.sandbox.choice import choose, survey
from tests.support.needs import need_sandbox

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="chooses among Linux's back ends")


@pytest.fixture
def broken_bubblewrap(make_machine, on_path):
    on_path(make_machine("auto").program("bin/bwrap", "echo 'no user namespaces' >&2; exit 1").parent)


def test_bubblewrap_comes_first():
    need_sandbox("bubblewrap")
    need_sandbox("landlock")
    assert choose("auto", [], []).name == "bubblewrap"
    assert survey() == [("bubblewrap", None), ("landlock", None)]


def test_then_landlock(broken_bubblewrap):
    need_sandbox("landlock")
    sandbox = choose("auto", [], [])
    assert (sandbox.name, sandbox.confined) == ("landlock", True)


def test_then_none(broken_bubblewrap, monkeypatch):
    monkeypatch.setattr(landlock, "kernel_abi", lambda: 4)
    assert not choose("auto", [], []).confined
    reasons = dict(survey())
    assert "no user namespaces" in reasons["bubblewrap"] and "ABI 4" in reasons["landlock"]


@pytest.mark.parametrize(
    ("setting", "reason"),
    [("bubblewrap", "no user namespaces"), ("seatbelt", "another operating system"), ("jail", "no sandbox")],
)
def test_a_named_back_end_is_never_replaced(broken_bubblewrap, setting, reason):
    with pytest.raises(RunnerError, match=reason) as raised:
        choose(setting, [], [])
    assert "sandbox: auto" in raised.value.suggestion


@pytest.mark.parametrize("setting", ["ask", "unconfined"])
def test_opting_out(setting):
    assert not choose(setting, [], []).confined
