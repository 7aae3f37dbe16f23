"""What a command asks of the remote, and takes from it, does not grow with the runs that are stored."""

import asyncio
import os
import re
from collections import Counter

import pytest

from runner.git.process import Git
from runner.git.repository import Repository
from runner.reconcile.observer import Observer
from runner.reconcile.site import Site
from runner.run import layout
from runner.state import records
from tests.benchmarks.distant import distant
from tests.benchmarks.flat import WORKER
from tests.history import synthetic
from tests.support.project import mission, new_project

RUNS = 12


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    project = new_project(tmp_path_factory.mktemp("flat"))
    project.on_remote("config", "uploadpack.allowFilter", "true")
    project.commit(WORKER)
    project.runner("init")
    synthetic.store(project, synthetic.runs(RUNS, [project.git("rev-parse", "HEAD")]))
    project.runner("reconcile")
    with distant(project.remote.parent, seconds=0) as remote:
        yield project, remote


def runs_held(machine):
    """Those whose folders are in its cache."""
    [own] = machine.cache.glob("*/own.git")
    held = set(machine.git("cat-file", "--batch-all-objects", "--batch-check=%(objectname)", cwd=own).split())
    rows = (line.split()[2:] for line in machine.on_remote("ls-tree", "-rd", "runner/state").splitlines())
    folders = ((oid, path, path.rpartition("/")[2]) for oid, path in rows)
    return {name for oid, path, name in folders if oid in held and path == layout.folder(name)}


def test_a_machine_takes_only_the_runs_that_it_needs_and_asks_once_when_idle(stored):
    project, remote = stored
    remote.connect(machine := project.another())
    machine.runner("reconcile")
    assert runs_held(machine) == set()

    remote.counts.clear()
    machine.runner("reconcile")
    assert (remote.counts["connections"], remote.counts["requests"]) == (1, 1)

    remote.connect(other := project.another())
    project.commit(mission())
    before = set(project.state_files())
    other.runner("reconcile")
    assert runs_held(other) == {"job-1"}
    assert before < set(project.state_files())

    # What it is sent now builds on folders that it never had.
    assert len(machine.json("archive", "--before", "1s", "--dry-run")["runs"]) >= RUNS
    assert machine.status("job")[0] == "Succeeded"


def test_a_fetch_of_specs_does_not_make_the_remote_walk_the_state(stored):
    project, _ = stored
    project.runner("status")
    before = project.on_remote("rev-parse", "main")
    project.commit({"NOTES.md": "New."})
    project.runner("status", env={"GIT_TRACE_PACKET": str(trace := project.home / "packets")})
    assert set(re.findall(r"fetch> have (\w+)", trace.read_text())) == {before}


def test_a_fetch_outlasts_the_upkeep_of_its_cache(stored, monkeypatch):
    project, remote = stored
    remote.connect(machine := project.another())
    machine.runner("status")
    [shallow] = machine.cache.glob("*/own.git/shallow")

    class Rewriting(Counter):
        def __setitem__(self, name, count):
            super().__setitem__(name, count)
            if (name, count) == ("requests", 3):  # the fetch has read it by now
                os.utime(shallow, (0, 0))

    project.commit(mission("later"))
    monkeypatch.setattr(remote, "counts", Rewriting())
    assert machine.status("later")[0] == "Pending"
    assert remote.counts["connections"] == 4  # the listing, the commit twice, and the new file


UNUSED = r"channels\.(?!layout)|forge\.trackers|fleet|reconcile\.relay|sandbox\.cont|mission\.outside\.coding"
ENGINE = r"tools|agent\.loop|mission\.job|models\.(?:wires|client)|workspace\.copy"


@pytest.mark.parametrize("command", ["reconcile", "status", "approvals"])
def test_a_command_imports_only_what_it_uses(stored, command):
    project, _ = stored
    project.commit(mission(f"for-{command}"))
    imported = project.runner(command, env={"PYTHONPROFILEIMPORTTIME": "1"}, cold=True).stderr
    unwanted = UNUSED if command == "reconcile" else f"{UNUSED}|{ENGINE}"
    assert "runner.reconcile.world" in imported
    assert re.findall(rf" runner\.(?:{unwanted})\S*", imported) == []


def test_a_remote_that_serves_no_folder_alone_is_read_whole(stored):
    project, _ = stored
    project.on_remote("config", "uploadpackfilter.tree.allow", "false")
    (machine := project.another()).runner("status")
    project.on_remote("config", "--unset", "uploadpackfilter.tree.allow")
    assert len(runs_held(machine)) >= RUNS


def test_a_second_look_decodes_no_status_again(stored, monkeypatch):
    project, _ = stored
    monkeypatch.setenv("RUNNER_CACHE", str(project.cache))
    decode, kinds = records.decode, []
    with Site(project.path) as site:
        observer = Observer(site)
        first = observer.observe().statuses
        monkeypatch.setattr(
            records, "decode", lambda *given, **more: kinds.append(given[0]) or decode(*given, **more)
        )
        assert first and observer.observe().statuses == first
    assert kinds == []


def test_what_is_fetched_together_is_read_together(stored, monkeypatch, tmp_path):
    project, _ = stored
    monkeypatch.setenv("RUNNER_CACHE", str(tmp_path))
    paths = [path for path in project.state_files() if path.endswith("/run.yaml")]
    with Site(project.path) as site:
        state, singly, find = Observer(site).observe().state, [], Repository.find
        monkeypatch.setattr(Repository, "find", lambda self, name: singly.append(name) or find(self, name))
        assert len(state.read(paths)) == len(paths) >= RUNS
    assert singly == []


def test_a_server_lists_a_workspace_once_for_all_its_requests(stored, monkeypatch, tmp_path):
    project, _ = stored
    monkeypatch.setenv("RUNNER_CACHE", str(tmp_path))
    commit, start, begun = project.on_remote("rev-parse", "main"), Git.start, []
    monkeypatch.setattr(
        Git, "start", lambda git, *args, **more: begun.append(args[0]) or start(git, *args, **more)
    )
    with Site(project.path) as site:
        for _ in range(2):
            assert "replies.yaml" in asyncio.run(site.sources(tmp_path).specs.base(commit)).entries
    assert begun.count("ls-tree") == 1
