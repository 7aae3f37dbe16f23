"""An archived run has left the tip, and is found all the same."""

import asyncio
import re
import subprocess
from pathlib import Path

from runner.reconcile.site import Site
from runner.run import layout
from runner.state import archive
from runner.state.store import Store, Transaction
from tests.history import synthetic
from tests.support.deploying import WITH_DEPLOY
from tests.support.forges import forge_site
from tests.support.model_server import call, say
from tests.support.models import in_order
from tests.support.project import Machine, mission
from tests.support.state_editor import BRANCH, GUARD, Editor

NOW = ("archive", "--before", "0s")
EVERYTHING = "select sum(hash(e))::text as h, (select sum(hash(r))::text from runs r) as r from events e"


def working(project):
    return {path.split("/")[3] for path in project.state_files() if path.startswith("runs/")}


def full_clone(project):
    other = Machine(project.remote.parent / "full", project.remote)
    other.git("clone", "-q", "--no-local", str(project.remote), str(other.path), cwd=other.home)
    return other


def race(project, before):
    """Puts the state back, so that what came after that commit lands during the next push."""
    after, hook = project.refs()[BRANCH], project.remote / "hooks" / "pre-receive"
    for ref in (BRANCH, GUARD):
        project.on_remote("update-ref", ref, before)
    moves = "".join(f"git update-ref {ref} {after}\n" for ref in (BRANCH, GUARD))
    hook.write_text(f"#!/bin/sh\nrm $0\nunset GIT_QUARANTINE_PATH\n{moves}")
    hook.chmod(0o755)


def test_no_row_is_lost_no_journal_read_again_and_a_forged_archive_shows(project):
    project.commit(synthetic.specs())
    project.init()
    synthetic.store(project, synthetic.runs(6, [project.git("rev-parse", "HEAD")], days=120))
    rows, refs, runs = project.sql(EVERYTHING), project.refs(), working(project)
    parquet = sorted(project.cache.rglob("*.parquet"))

    assert len(project.json("archive", "--before", "50d", "--dry-run")["runs"]) == 4
    assert project.refs() == refs
    old = project.json("archive", "--before", "50d")["runs"]

    assert (working(project), project.state_file("FORMAT")) == (runs - set(old), "2")
    assert not [path for path in project.state_files() if old[0] in path]
    assert (project.sql(EVERYTHING), sorted(project.cache.rglob("*.parquet"))) == (rows, parquet)
    assert project.another().sql(EVERYTHING) == rows
    offline = full_clone(project)
    report = offline.json("verify", "--offline")
    assert (report["runs"], len(report["unchecked"])) == (6, 2)
    assert '"run_finished"' in offline.runner("logs", old[0], "--offline", "--json").stdout
    line = offline.git("grep", "-h", old[0], "origin/runner/state", "--", "archive")
    assert old[0] in offline.git("show", f"{line.split()[0]}:run.yaml")

    # One comes back with a chain of its own, one leaves its list, and one is listed with another's files.
    editor, folders = Editor(project), [layout.folder(run) for run in old]
    editor.clone.git("fetch", "-q", "--unshallow", "origin", "runner/state")
    editor.clone.git("checkout", "HEAD^", "--", folders[0])
    lists = {path: editor.read(path) for path in map(archive.list_of, folders[1:3])}
    dropped, swapped = (f"\\w+ ({folder}\n)" for folder in folders[1:3])
    other = project.on_remote("rev-parse", f"{BRANCH}^:{folders[3]}")
    lists = {path: re.sub(swapped, rf"{other} \1", re.sub(dropped, "", text)) for path, text in lists.items()}
    commit = editor.push(editor.rechained(old[0], lambda data: [data]) | lists)[:12]
    assert {(each["run"], each["problem"]) for each in project.json("verify", exits=1)["faults"]} >= {
        (old[0], f"Commit {commit} rewrote it."),
        (old[1], f"Commit {commit} took it out of the archive."),
        (old[2], f"Commit {commit} archived other files than it had."),
    }


def test_nothing_archived_runs_again_and_a_run_comes_back_for_a_message(project, ready, outside):
    files = outside.tool(approval="never") | mission("first", artifacts=["out"])
    files |= mission("asked", start="onDemand")
    replies = in_order(
        call("deploy", version="1"), call("write", path="out", content="kept"), say("Found 7.")
    )
    server = ready(replies, files, agent=WITH_DEPLOY)
    project.runner("submit", "asked", "--key", "k")
    project.runner("reconcile")
    assert len(project.json(*NOW)["runs"]) == 2
    other, refs, calls = project.another(), project.refs(), len(server.requests)

    other.runner("submit", "asked", "--key", "k")
    other.runner("reconcile")

    assert (project.refs(), len(server.requests), working(project)) == (refs, calls, set())
    other.lose_cache()
    other.git("fetch", "-q", "--depth=1", "origin", "runner/state:refs/remotes/origin/runner/state")
    assert "first-1 is archived" in other.runner("status", "--offline").stdout
    assert "leaves out 2 archived runs" in other.runner("costs", "--offline").stderr
    assert "no verdict" in other.runner("quality", "--offline", exits=3).stderr
    assert len(other.sql("select run from runs")) == 2
    assert {row["cost_usd"] is None for row in other.json("status") if row["name"] == "asked"} == {False}
    assert other.runner("artifacts", "first-1", "out").stdout == "kept"

    other.runner("message", "asked", "Once more.")
    other.commit(mission("second", dependsOn=["first"]))
    other.runner("reconcile")

    assert len(working(project)) == 2
    assert any("Found 7." in str(each) and "Do second." in str(each) for each in server.requests)
    assert (len(outside.versions), project.json("verify")["runs"]) == (3, 3)


def test_a_run_that_changes_during_the_push_stays(project, ready, monkeypatch):
    ready(in_order(), mission("one") | mission("two"))
    project.runner("reconcile")
    before = project.refs()[BRANCH]
    project.runner("message", "one", "More.")
    race(project, before)

    assert project.another().json(*NOW)["runs"] == ["two-1"]
    assert working(project) == {"one-1"}

    # Only the first of a process's pushes brings a run back, or the second would undo it.
    monkeypatch.setenv("RUNNER_CACHE", str(project.cache))
    with Site(project.path) as site:
        store = Store(site.origin)
        for name in ("report.md", "more"):
            path = f"{layout.folder('two-1')}/{name}"
            asyncio.run(store.commit(Transaction(name, {path: store.view.tree.oid(path)}, {path: b"New"})))
    assert project.state_file("two-1/report.md") == "New"
    assert "run_finished" in project.state_file("two-1/journal/00000001.jsonl")
    Editor(project).push({layout.following("two-1"): ""})
    assert re.fullmatch(r"Kept 1 run with .*:\n  two-1\n", project.runner(*NOW).stdout)


def test_only_the_approval_files_of_archived_runs_are_proposed_for_removal(project, tmp_path):
    """Of the two runs, one has ended, and one has yet to take its answer in."""
    export = Path(__file__).parents[1] / "e2e" / "released" / "format-1.export"
    subprocess.run(
        ["git", "fast-import", "--quiet"], cwd=project.remote, input=export.read_bytes(), check=True
    )
    [offer] = [ref for ref in project.refs() if "/approve/" in ref]
    waiting = f"specs/approvals/{offer.rpartition('/')[2]}.yaml"
    project.commit({waiting: project.on_remote("show", f"{offer}:{waiting}")})
    with forge_site("github") as site:
        ana = site.repository(tmp_path / "hosted").machine("ana")
        project.on_remote("push", "-q", "--force", ana.git("remote", "get-url", "origin"), "refs/*:refs/*")

        proposal = ana.json(*NOW)["approvals"]
        ana.git("fetch", "-q", "origin", "runner/used-approvals")
        tip = ana.git("rev-parse", "FETCH_HEAD")

        assert "/pull/" in proposal["place"]
        assert (
            ana.git("diff", "--name-status", f"{tip}^", tip) == "D\tspecs/approvals/done-1-plan-f0520d.yaml"
        )
        assert ana.json(*NOW)["approvals"] == proposal
        assert tip in ana.git("ls-remote", "origin")
