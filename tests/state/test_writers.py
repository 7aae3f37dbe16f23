"""Stores that write one branch: spaced, in turns, and through a real relay."""

import asyncio
import shutil
import ssl
import threading
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import orjson
import pytest

from runner.core import clock
from runner.git.link import Update
from runner.models.limits import Need, Report
from runner.reconcile.observer import Observer, seconds_between_pushes
from runner.reconcile.relay.line import Line
from runner.reconcile.site import Site
from runner.run import layout
from runner.run.events import Spend
from runner.run.spending import Books, Claim, HasRoom, Share
from runner.spec.kinds import Settings, SharedBudget, Token
from runner.spec.kinds.provider import Limits
from runner.spec.kinds.token import TOKEN
from runner.state import spacing, turns
from runner.state.store import Basis, Conflict, Transaction, Unmet
from tests.support.relaying import relay_settings, relaying

DAY = "2027-01-04"


@pytest.fixture
def writer(project, monkeypatch):
    """Opens a store on a new machine, or on that one."""
    with ExitStack() as stack:

        def open(machine=None):
            machine = machine or project.another()
            for name, value in (project.env | machine.env).items():
                monkeypatch.setenv(name, value)
            (observer := Observer(stack.enter_context(Site(machine.path)))).observe()
            return observer.store

        yield open


def write(store, path, new=b"new", old=None, **more):
    expected = {path: old and store.link.repository.blob_id(old)}
    asyncio.run(store.commit(Transaction(path, expected, {path: new}, **more)))


def share(run, tokens):
    return orjson.dumps(Share(run, None, {TOKEN: "t"}, Spend(), Spend(tokens)))


def claim(store, run, tokens, budget):
    write(
        store,
        layout.spending(DAY, run),
        share(run, tokens),
        condition=HasRoom(Books(), Claim([budget], run, DAY, Spend())),
    )


def tickets(project):
    return [ref for ref in project.refs() if ref.startswith(turns.WAITING)]


def test_a_slow_writer_gets_its_turn_and_a_dead_ones_ticket_lapses(project, writer, monkeypatch):
    project.commit()
    project.init()
    for name, value in {"PATIENCE_SECONDS": 0, "BLIND_SECONDS": 0, "BLIND_PUSHES": 2}.items():
        monkeypatch.setattr(turns, name, value)
    fast, slow, has_ticket, stopped = writer(), writer(), threading.Event(), threading.Event()
    push, count = slow.link.push, iter(range(20))

    def overtaken(updates, **options):
        """The fast one pushes first, for as long as it does not give way."""
        if tickets(project):
            has_ticket.set()
            assert stopped.wait(30)
        elif "refs/heads/runner/state" in updates:
            write(fast, f"fast/{next(count)}")
        return push(updates, **options)

    def keep_pushing():
        assert has_ticket.wait(30)
        for number in count:
            write(fast, f"fast/{number}")
            if fast.view.tree.entry("slow"):
                return

    def refresh(right=fast.refresh):
        found = right()
        stopped.set()
        return found

    slow.link.push, fast.refresh = overtaken, refresh
    monkeypatch.setattr(turns, "_seconds_of", lambda ticket: 60)
    (thread := threading.Thread(target=keep_pushing)).start()
    write(slow, "slow")
    thread.join()
    order = project.on_remote("log", "--format=%s", "--reverse", "runner/state").splitlines()
    assert (order[-2], len(order) < 10, tickets(project)) == ("slow", True, [])

    monkeypatch.setattr(turns, "_seconds_of", lambda ticket: 0)
    fast.link.push({f"{turns.WAITING}{1:018}-01-dead": Update(None, fast.tip)}, atomic=False)
    fast.refresh()
    write(fast, "after")
    assert tickets(project) == []


def test_all_writers_share_one_burst_and_then_wait_for_the_same_beat(project, writer, monkeypatch):
    project.commit()
    project.init()
    now = [datetime(2027, 1, 4, 0, 0, 3, tzinfo=UTC)]
    monkeypatch.setattr(clock, "now", lambda: now[0])
    monkeypatch.setattr(spacing, "BURST", 3)
    one, other, told = writer(), writer(), []
    one.spacing, other.spacing = spacing.Spacing(10), spacing.Spacing(10, 600, told.append)

    def due():
        return other.spacing.seconds_to_wait(other.link.repository.read(other.refresh()[1].commit))

    waits = [write(one, f"f{number}") or due() for number in range(5)]
    assert waits == [0, 0, 7, 7, 7]

    async def held_until_it_stops():
        before = project.refs()
        commits = [asyncio.create_task(other.commit(Transaction("a", {"a": None}, {"a": b""})))]
        while not told:
            await asyncio.sleep(0.01)
        commits.append(asyncio.create_task(other.commit(Transaction("b", {"b": None}, {"b": b""}))))
        await asyncio.sleep(0.2)
        assert project.refs() == before
        other.spacing.patience = 0
        await asyncio.gather(*commits)

    asyncio.run(held_until_it_stops())
    assert project.on_remote("log", "-1", "--format=%s", "runner/state") == "a, and 1 more"
    now[0] += timedelta(seconds=10)
    assert (due(), "`pushesPerMinute`" in told[0]) == (0, True)


def test_only_github_has_a_rate_by_default():
    remotes = (
        "git@github.com:a/b.git",
        "https://github.com/a/b",
        "https://github.com.example/a/b",
        "/github.com",
    )
    assert [seconds_between_pushes(Settings(), each) for each in remotes] == [10, 10, 0, 0]
    assert {seconds_between_pushes(Settings(pushesPerMinute=120), each) for each in remotes} == {0.5}


def test_the_relay_judges_at_the_true_tip_and_serves_only_its_own(project, writer, tmp_path):
    settings, secret = relay_settings()
    project.commit({"specs/settings.yaml": settings})
    project.init()
    assert "fewer than 32" in project.runner("relay", exits=3).stderr
    shutil.copytree(project.remote, fork := tmp_path / "fork.git")
    project.env |= secret
    with relaying(project):
        one, other, alone = writer(), writer(), writer()
        forked = writer(project.another(f"file://{fork}"))
        alone.relay = one.link.push = other.link.push = None  # so two can only use it, and one cannot

        write(one, "a", attachments={layout.checkpoint("r"): {"blob": b"\xff\0"}})
        with pytest.raises(Conflict):
            write(other, "a", b"other")
        assert other.attachment(layout.checkpoint("r")).read(["blob"]) == {"blob": b"\xff\0"}

        # What the relay has not seen is no conflict, and what a writer has not seen shows after its push.
        alone.refresh()
        write(alone, "a", b"second", b"new")
        one.refresh()
        write(one, "a", b"third", b"second")
        write(alone, layout.note("r", "stop"))
        write(other, "b")
        assert other.view.tree.entry(layout.note("r", "stop"))
        write(alone, "c")
        with pytest.raises(Conflict):
            write(one, "c", b"other")

        of_token = Token.model_construct(budget={"per": "day", "tokens": 100}).shared_budget("t")
        claim(one, "x", 60, of_token)
        with pytest.raises(Unmet):
            claim(other, "y", 60, of_token)
        claim(other, "y", 30, SharedBudget(per="month", tokens=100, time="90m"))

        tips, change = project.refs(), Transaction("d", {"d": None}, {"d": b""})
        assert one.relay([change], Basis(0, {"a purge that the relay has not seen"})).faults == {}
        branching = Transaction("d", {"d": None}, {"d": b""}, {"refs/heads/other": {"d": b""}})
        assert one.relay([branching], one.basis).faults == {}
        write(forked, "d")
        one.relay.__self__._tls = lacking_the_secret = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        lacking_the_secret.check_hostname, lacking_the_secret.verify_mode = False, ssl.CERT_NONE
        assert one.relay([change], one.basis).faults == {}
        assert project.refs() == tips


def test_a_bad_moment_on_the_line_to_the_relay_costs_no_push_and_no_slot(project, writer, monkeypatch):
    settings, secret = relay_settings()
    project.commit({"specs/settings.yaml": settings})
    project.init()
    project.env |= secret
    connect, send, budget = asyncio.open_connection, Line.send, SharedBudget(per="day", tokens=100)

    async def cancelled_as_it_connects():
        async def connecting(*address, **options):
            ends = await connect(*address, **options)
            taking.cancel()
            return ends

        need = Need("p", Limits(concurrency=1), "r", 0, 1)
        with monkeypatch.context() as patch:
            patch.setattr(asyncio, "open_connection", connecting)
            await asyncio.wait([taking := asyncio.create_task(relay.take(need))])
        assert taking.cancelled()
        (await relay.take(need))(Report())

    async def unanswered(frame):
        await push(frame)
        raise EOFError

    with relaying(project):
        one, other = writer(), writer()
        push = (relay := one.relay.__self__)._push
        asyncio.run(cancelled_as_it_connects())

        # The relay takes it for gone, as after a silence, and yet it hears the answer.
        with monkeypatch.context() as patch:
            patch.setattr(Line, "send", lambda line, frame: (send(line, frame), send(line, b"?")))
            write(one, "a")

        # By what it last read, the budget has no room. But there is, and its claim has landed.
        claim(one, "x", 60, budget)
        write(other, layout.spending(DAY, "x"), share("x", 0), share("x", 60))
        relay._push = unanswered
        claim(one, "y", 60, budget)

    landed = project.on_remote("log", "--format=%s", "--reverse", "runner/state").splitlines()
    assert landed[1:] == ["a", *(layout.spending(DAY, run) for run in "xxy")]
