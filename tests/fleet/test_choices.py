"""What a fleet decides without Temporal."""

import asyncio
import sys
from itertools import count, pairwise
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest

from runner.api import working
from runner.api.reconciling import engine_of
from runner.core.errors import RunnerError
from runner.fleet.dispatcher import Dispatcher
from runner.fleet.errands import Errand, Errands
from runner.fleet.hastening import hastened
from runner.fleet.messages import Ticket
from runner.fleet.routing import fleet_of, ranks_of
from runner.reconcile.observer import Observer
from runner.reconcile.site import Site
from runner.reconcile.world import World
from runner.run.summary import Lease, Summary
from runner.sandbox.containers.records import SPARE_SECONDS
from runner.spec.kinds import Settings
from tests.support.containers import new_record
from tests.support.model_server import http_error
from tests.support.project import mission, until


def test_a_silent_worker_keeps_its_run_until_git_too_shows_a_missed_renewal():
    fields = {"mission": "m", "phase": "Running", "reason": "", "revision": "", "started_at": ""}
    lease = Lease("holder", "2027-01-01T00:05:00.000Z")
    runs = {id: Summary(run=id, **fields, input_tokens=0, output_tokens=0, lease=lease) for id in "ab"}
    blueprint = SimpleNamespace(catalog=SimpleNamespace(settings=Settings()))
    world = hastened(seen := World("", {}, None, blueprint, None, {}, runs, {}, {}, {}), {}, orphans=["a"])
    assert [run.lease.until for run in world.active.values()] == ["2027-01-01T00:00:40.000Z", lease.until]
    assert hastened(seen, {}, ["a"], push_wait=10).active["a"].lease.until == "2027-01-01T00:01:00.000Z"


def test_a_repository_has_one_fleet_however_it_is_reached():
    same = (
        "git@example.com:acme/ops.git",
        "https://bot@example.com/Acme/ops",
        "ssh://example.com:22/acme/ops",
    )
    [name] = {fleet_of(url, Settings()) for url in same}
    assert fleet_of("https://example.com/acme/web", Settings()) != name
    assert fleet_of(same[0], Settings(fleet={"name": "ops"})) == "ops"


@pytest.mark.parametrize("ranks", [{0: 3}, {9: 1, 5: 2, 1: 2, 0: 3, -1: 4, -7: 5}, {2: 1, 1: 2, 0: 3}])
def test_priorities_keep_their_order_in_temporals_five(ranks):
    missions = {each: SimpleNamespace(priority=each) for each in ranks}
    assert ranks_of(SimpleNamespace(missions=missions)) == ranks


def test_a_pass_gives_up_on_temporal_only_when_nothing_gets_through():
    outcome, room = SimpleNamespace(errors={}), []

    async def hand_out(ticket):
        if not room:
            raise RunnerError("It does not answer.")
        room.pop()

    errands = Errands("fleet", 0, outcome, lambda text: None)
    errands._desk = SimpleNamespace(hand_out=hand_out)
    errands.replace(Errand(Ticket(run, "default", "id", 3, False, 0), None, False) for run in "abcd")
    for _ in range(3):
        room.append(1)
        asyncio.run(errands.attend())
        assert errands.are_awaited
    asyncio.run(errands.attend())
    assert [*outcome.errors] == ["Temporal"] and not errands.are_awaited


def test_a_dispatcher_outlasts_a_look_that_fails(project, ready, monkeypatch):
    ready(lambda request: None, mission())
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    told, desk = [], AsyncMock(**{"find.return_value": (True, None)})

    async def dispatch(observer):
        observe, looks = observer.observe, count()
        dispatcher = Dispatcher(observer, observe(), SimpleNamespace(notice=told.append), retry_now=False)
        dispatcher._errands._desk, loop = desk, asyncio.get_running_loop()

        def failing_once():
            if (look := next(looks)) == 0:
                raise RunnerError("The remote is away.")
            if look == 2:
                loop.call_soon_threadsafe(dispatcher.stop)
            return observe()

        observer.observe = failing_once
        return await dispatcher.converge()

    with Site(project.path) as site:
        assert asyncio.run(dispatch(Observer(site))).errors == {}
    assert any(each.startswith("The remote is away. This pass waits") for each in told)


def test_a_worker_takes_only_its_teams_runs_and_patrols_when_idle(project, ready, monkeypatch):
    server = ready(lambda request: http_error(401, "No."), mission("ours", team="dev") | mission("lone"))
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    progress, polling = Mock(), Mock(start=AsyncMock(), close=AsyncMock())
    monkeypatch.setattr("runner.fleet.temporal.polling.Polling", lambda *_: polling)
    monkeypatch.setattr(working, "IDLE_SECONDS", 0.1)
    worker = working.Working(project.path, progress, ["dev"])

    async def work():
        running = asyncio.create_task(worker.run(["default"], 1))
        lone, _ = [
            await worker._advance(Ticket(run, "default", "id", 3, False)) for run in ("lone-1", "ours-1")
        ]
        assert lone.setback == "left"
        await asyncio.to_thread(until, lambda: not worker._passes)
        with new_record(Site(project.path).cache, "elsewhere-1", timeout=-SPARE_SECONDS - 1) as stuck:
            await asyncio.to_thread(until, lambda: stuck.id in str(progress.notice.call_args_list), 20)
        worker._stopped.set()
        await running

    asyncio.run(work())
    assert server.requests and all("Do ours." in each.prompts[0] for each in server.requests)
    assert not any("lone-1" in path for path in project.state_files())


def test_a_silent_remote_holds_up_no_worker_s_end(project, ready, monkeypatch):
    ready(None, mission())
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    polling = Mock(start=AsyncMock(), close=AsyncMock())
    monkeypatch.setattr("runner.fleet.temporal.polling.Polling", lambda *_: polling)
    monkeypatch.setattr("runner.reconcile.reconciler.PARTING_SECONDS", 0.1)
    (silence := project.home / "silence").touch()
    (ssh := project.home / "ssh").write_text(f". {silence}; git upload-pack {project.remote}")
    monkeypatch.setenv("GIT_SSH_COMMAND", f"sh {ssh}")
    monkeypatch.setenv("GIT_SSH_VARIANT", "simple")
    project.git("remote", "set-url", "origin", "localhost:remote.git")

    async def work(is_up):
        worker = working.Working(project.path, Mock())
        running = asyncio.create_task(worker.run(["default"], 1))
        await asyncio.to_thread(until, lambda: is_up(worker))
        silence.write_text("sleep 100")
        worker._stop()
        await asyncio.wait_for(running, 60)

    asyncio.run(work(lambda worker: worker._passes))
    asyncio.run(work(lambda worker: worker._preparing))


def test_the_specs_are_read_again_after_any_commit_but_an_approval(project, monkeypatch):
    monkeypatch.setenv("RUNNER_CACHE", str(project.cache))
    changes = [
        mission(),
        {"specs/approvals/a.yaml": "kind: Approval"},
        {"specs/approvals/a/supplied.txt": "x"},
        mission(goal="Another."),
        {"deploy.sh": "true"},
    ]
    with Site(project.path) as site:
        observer, catalogs = Observer(site), []
        for files in changes:
            project.commit(files)
            blueprint = observer.revision(project.git("rev-parse", "HEAD")).blueprint
            assert blueprint.files.has(*files)
            catalogs.append(blueprint.catalog)
    assert [new is old for old, new in pairwise(catalogs)] == [True, False, False, False]


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "temporalio", None)
    with pytest.raises(RunnerError) as raised:
        engine_of("temporal")
    assert raised.value.suggestion == "Install gitops-runner[temporal]."
