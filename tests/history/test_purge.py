"""After a purge no object holds the value, and all else is as it was."""

import asyncio
import base64
import json
import re
import shlex
import subprocess
from pathlib import Path
from urllib.parse import quote

import orjson
import pytest
import yaml
from typer.testing import CliRunner

from runner import cli
from runner.core.errors import RunnerError
from runner.core.secrets import REDACTED
from runner.history.purge.secret import Eraser, Secret
from runner.reconcile import offering
from runner.reconcile.observer import Observer
from runner.reconcile.site import Site
from runner.run.journal import Line
from runner.state.store import Transaction
from tests.e2e.test_signing import Key, settings
from tests.history.test_archive import race
from tests.support.deploying import WITH_DEPLOY
from tests.support.model_server import call, say
from tests.support.models import in_order
from tests.support.project import mission, until
from tests.support.state_editor import BRANCH, Editor

PAGE = Path(__file__).parents[2] / "docs" / "archiving.md"
TRACE = "Zq7leakedTOKEN9"  # no escaping changes this part
VALUE = f"""{TRACE} "é'\\/ {"long words " * 8}end"""
COSTS = "select run, phase, cost_usd, input_tokens, problem from runs order by run"


@pytest.fixture
def command(project, monkeypatch):
    """In this process, since a fork takes no input."""

    def run(*args, given=VALUE):
        monkeypatch.chdir(project.path)
        for name, value in project.env.items():
            monkeypatch.setenv(name, value)
        done = CliRunner().invoke(cli.load(args[0]), args, input=given, catch_exceptions=False)
        assert (done.exit_code, TRACE in done.output) == (0, False), done.output
        return done.stdout

    return run


def holds(machine, repository):
    objects = ["git", "-C", repository, "cat-file", "--batch-all-objects", "--batch"]
    return TRACE.encode() in subprocess.check_output(objects, env=machine.env)


def cache_holds(machine):
    files = [path for path in machine.cache.rglob("*") if path.is_file()]
    is_in_git = any(holds(machine, each) for each in machine.cache.glob("*/*.git"))
    return is_in_git or any(
        path.suffix == ".parquet" or TRACE.encode() in path.read_bytes() for path in files
    )


def test_it_is_gone_from_every_object_and_cache_and_the_runs_go_on(
    project, ready, outside, command, tmp_path
):
    (folder := tmp_path / "imported").mkdir()
    (folder / ".env").write_text(f"KEY={VALUE}\n")
    leaks = [call("write", path="out", content=f"<{VALUE}>"), call("deploy", version=VALUE)]
    copies = call("run", command="cat .env out >copy")
    files = outside.tool() | mission("done", artifacts=["out"])
    files |= mission("waits", workspace={"folder": str(folder)}, artifacts=["copy"])
    ready(in_order(*leaks, copies, say(f"Used {VALUE}")), files, wire="messages", agent=WITH_DEPLOY)
    project.runner("reconcile")
    project.runner("approve", min(ref for ref in project.refs() if "/approve/" in ref).rpartition("/")[2])
    project.runner("reconcile")
    project.runner("archive", "--before", "0s")
    project.on_remote("update-ref", "refs/runner/replaced/old", f"{BRANCH}^")
    other = project.another()
    [offer] = [ref for ref in project.refs() if "/approve/" in ref]
    other.git("fetch", "-q", "origin", offer)
    other.git("checkout", "-q", "FETCH_HEAD")
    other.write({"data.csv": "A person's work"})
    other.git("add", "-A")
    other.git("commit", "-qm", "Supply")
    other.git("push", "-q", "origin", f"HEAD:{offer}")
    other.git("checkout", "-q", "main")
    project.git("fetch", "-q")
    costs = other.sql(COSTS)
    assert cache_holds(other)

    said = command("purge", "--reason", f"{VALUE} leaked.")

    assert re.findall("rewrite: (.*)", said) == ["main", "runner/result/done-1"]
    assert "before a purge" in project.runner("logs", "done-1", "--offline", exits=3).stderr
    mirror = tmp_path / "mirror.git"
    project.git("init", "-q", "--bare", mirror)
    own = ("refs/runner/*", BRANCH)
    project.git("fetch", "-q", project.remote, *(f"{ref}:{ref}" for ref in own), cwd=mirror)
    assert not (holds(project, mirror) or cache_holds(project))
    shown = project.on_remote("log", "-p", f"main..{offer}")
    assert TRACE not in shown
    assert all(each in shown for each in ("+A person's work", "+# Change nothing above"))
    assert f"Rewrote the approval file on {offer.removeprefix('refs/heads/')}" in said
    assert other.sql(COSTS) == costs
    assert not cache_holds(other)
    assert "is in order" in other.runner("restore").stdout
    assert other.runner("artifacts", "done-1", "out").stdout == f"<{REDACTED}>"

    other.runner("approve", offer.rpartition("/")[2])
    other.runner("reconcile")

    assert other.runner("artifacts", "waits-1", "copy").stdout == f"KEY={REDACTED}\n<{REDACTED}>"
    assert outside.versions == [VALUE]
    [purged] = other.json("verify")["purged"]
    assert re.fullmatch(r"events of done-1 at .*; waits-1 at .*, by Tester .*: \[redacted.*leaked\.", purged)


def test_a_purge_is_no_way_to_forge_history(project, ready, command, tmp_path):
    key = Key(tmp_path / "key")
    ready(in_order(say(f"Used {VALUE}")), mission(goal="Mind the tulips.", checks=["true"]))
    project.runner("reconcile")
    unsigned = int(project.on_remote("rev-list", "--count", BRANCH))
    project.commit(settings(key))
    project.env |= key.env
    command("restore", "--accept", project.refs()[BRANCH])
    command("archive", "--before", "0s")
    refs = project.refs()
    for value in ("ChecksPassed", "input_tokens", "Reconciling", "run.yaml", "short"):
        with pytest.raises(RunnerError, match="Nothing was purged"):
            command("purge", "--reason", "None.", given=value)
    with pytest.raises(RunnerError, match="no argument"):
        command("purge", "--reason", "None.", VALUE)
    assert "nowhere" in command("purge", "--reason", "None.", given="never written")
    assert "Would purge" in command("purge", "--reason", "None.", "--dry-run")
    assert "Also holds it" in command("purge", "--reason", "None.", "--dry-run", given="the tulips")
    assert project.refs() == refs

    project.on_remote("config", "receive.denyNonFastForwards", "true")
    with pytest.raises(RunnerError, match="did not take it") as refusal:
        command("purge", "--reason", "None.")
    assert not re.search("pull first|failed to push", refusal.value.cause)
    project.on_remote("config", "receive.denyNonFastForwards", "false")
    for example in re.findall(r"^ *runner ([^<\n]*)", PAGE.read_text(), re.MULTILINE):
        command(*shlex.split(example))
    before = project.refs()[BRANCH]
    Editor(project).push({"notes.txt": "On the tulips."}, *key.config)
    race(project, before)
    command("purge", "--reason", "Two.", given="the tulips")

    report = json.loads(command("verify", "--json"))
    assert project.state_file("notes.txt") == f"On {REDACTED}."
    assert (len(report["purged"]), report["commits"] - report["signed"]) == (2, unsigned)
    # Even for a holder of the key: to seal other data, and to drop a record.
    editor = Editor(project)
    lines = [Line.of(each) for each in editor.read(".jsonl").encode().splitlines(keepends=True)]
    forged = [
        each.purged(each.payload.replace(b"Used", b"Lost")) if b"Used" in each.payload else each
        for each in lines
    ]
    record = next(path for path in project.state_files() if path.startswith("purges/"))
    editor.push({editor.path(".jsonl"): b"".join(map(bytes, forged)), record: None}, *key.config)
    del project.env["STATE_KEY"]
    found = project.runner("verify", exits=1).stdout
    assert all(each in found for each in ("rewrote it", "no purge says so", f"{record}: It is missing"))
    assert "no purge says so" in project.runner("show", "job", exits=3).stderr


def test_it_waits_for_a_holder_and_for_the_outcome_of_a_call(project, ready, outside, command):
    files = outside.tool("exec sleep 60", approval="never") | mission(goal="Mind the tulips.")
    ready(in_order(call("deploy", version=VALUE)), files, agent=WITH_DEPLOY)
    with project.start("reconcile") as running:
        try:
            until(lambda: outside.keys)
            with pytest.raises(RunnerError, match="a runner is working on job-1"):
                command("purge", "--reason", "None.", given="not pushed so far")
        finally:
            running.kill()
    with pytest.raises(RunnerError, match="its unpushed steps"):
        command("purge", "--reason", "None.", given="not pushed so far")
    command("suspend", "job")
    with pytest.raises(RunnerError, match="has yet to hear"):
        command("purge", "--reason", "None.")

    # A runner that lost the run long ago has left a receipt on its machine.
    other = project.another()
    [intent] = other.events("job", "effect_intended")
    [cache] = [each.parent for each in other.cache.glob("*/own.git")]
    (left := cache / "live" / "gone").mkdir(parents=True)
    (left / "lock").touch()
    data = {"id": intent["data"]["id"], "outcome": "done", "output": "On the tulips."}
    (left / "job-1.jsonl").write_bytes(orjson.dumps({"type": "effect_settled", "data": data}) + b"\n")
    command("purge", "--reason", "None.", given="the tulips")
    other.runner("reconcile")
    assert "tulips" not in project.on_remote("log", "-p", BRANCH)


def test_it_hides_no_edit_and_whoever_read_the_old_state_writes_nothing(project, ready, command, monkeypatch):
    ready(in_order(), mission(start="onDemand"))
    command("submit", "job", "--key", TRACE)
    editor = Editor(project)
    path, summary = editor.path("run.yaml"), editor.read("run.yaml")
    editor.push({path: summary.replace("input_tokens: 0", "input_tokens: 7")})
    with pytest.raises(RunnerError, match=r"Nothing was purged.*is not what the run recorded"):
        command("purge", "--reason", "None.", given=TRACE)
    editor.push({path: summary})
    monkeypatch.setenv("RUNNER_CACHE", str(editor.clone.cache))
    with Site(project.path) as site:
        world = (observer := Observer(site)).observe()

        assert "stays in the name of a run" in command("purge", "--reason", "None.", given=TRACE)

        refs, copy = project.refs(), Transaction("Copy", {"copy": None}, {"copy": TRACE.encode()})
        for write in (
            lambda: asyncio.run(observer.store.commit(copy)),
            lambda: offering.offer(observer, world),
        ):
            with pytest.raises(RunnerError, match="was purged after"):
                write()
    assert project.refs() == refs


def test_a_request_that_is_offered_as_the_purge_lands_is_taken_back(project, ready, command):
    ready(in_order(call("ask_user", question=f"Is it {TRACE}?")), mission())
    project.runner("reconcile")
    before = project.refs()
    [offer] = [ref for ref in before if "/approve/" in ref]
    command("purge", "--reason", "None.", given=TRACE)
    project.on_remote("update-ref", "-d", offer)
    race(project, before[BRANCH])
    other = project.another()

    assert "was purged after" in other.runner("reconcile", exits=3).stderr

    assert offer not in project.refs()
    other.runner("reconcile")
    assert f"Is it {REDACTED}?" in project.on_remote("show", offer)


def test_each_way_to_write_the_value_is_found():
    eraser, value = Eraser(Secret(VALUE)), f"a {VALUE} z"
    texts = [value, json.dumps(value), json.dumps(json.dumps(value, ensure_ascii=False)), quote(value)]
    texts += [json.dumps(value).replace("/", "\\/")]
    for text in texts:
        assert re.fullmatch(rf"\W*a( |%20){re.escape(REDACTED)}( |%20)z\W*", eraser.text(text))
    assert REDACTED in eraser.text(base64.b64encode(f"user:{VALUE}".encode()).decode())
    for before in range(57):  # the bytes of one line
        wrapped = base64.encodebytes(b"x" * before + VALUE.encode()).decode()
        for text in (wrapped, json.dumps(wrapped.replace("\n", "\r\n  "))):
            assert REDACTED in eraser.text(text)
    for encoding in ("utf-16-le", "utf-16-be"):
        assert eraser.plain(value.encode(encoding)).decode(encoding) == f"a {REDACTED} z"
    for style in (None, '"', "'", "|", ">"):
        written = yaml.dump({"a": VALUE, "b": "12"}, default_style=style, width=20, allow_unicode=True)
        erased = eraser.yaml(f"# é🌷\r\n{written}".encode()).decode()
        assert (erased[:4], yaml.safe_load(erased)) == ("# é🌷", {"a": REDACTED, "b": "12"})
