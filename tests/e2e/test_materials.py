"""The files that a run is given and those that it makes: where they are kept, and for how long."""

import hashlib
import random

from tests.support.clocks import Clock
from tests.support.deploying import only_request
from tests.support.model_server import call
from tests.support.models import in_order
from tests.support.needs import need
from tests.support.project import mission
from tests.support.wire_media import PDF, image, pdf

LARGE = random.Random(1).randbytes(1_100_000)


def sha256(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


def test_materials_reach_the_model_and_the_files_on_any_machine_and_are_never_delivered(project, ready):
    need("git-lfs")
    project.git("lfs", "install")
    picture, paper = image(), pdf(2)
    script = (
        "cat .materials/*.txt .materials/*.bin >seen; echo more >>.materials/notes.txt; touch .materials/x"
    )
    files = {".gitattributes": "*.bin filter=lfs -text\n", "in/data.bin": "lfs\n", "in/notes.txt": "old\n"}
    files |= {"in/a.png": picture}
    files |= mission(start="onDemand", materials=["./in/a.png", "in/data.bin", "in/notes.txt"])
    respond = in_order(call("ask_user", question="Go?"), call("run", command=script))
    server = ready(respond, files, "messages", agent={"media": ["image", "pdf"]})
    project.write({"notes.txt": "new\n", "b.pdf": paper})
    submit = ("submit", "job", "--key", "k", "--material", "notes.txt", "--material", "b.pdf")
    run = project.runner(*submit, "--wait").stdout.split()[0]
    project.runner("answer", only_request(project)["id"], "Yes.")

    other = project.another()
    other.runner("reconcile")

    assert [request.attachments for request in server.requests] == [
        [(PDF, paper), ("image/png", picture)]
    ] * 3
    assert (project.changed(run), project.result(run, "seen")) == (["seen"], "new\nlfs")
    [started], asked = other.events(run, "task_started"), other.events(run, "model_requested")[0]
    assert asked["data"]["reserved"]["tokens"] > 8000 + sum(
        each["tokens"] for each in started["data"]["attachments"]
    )
    contents = {"a.png": picture, "b.pdf": paper, "data.bin": b"lfs\n", "notes.txt": b"new\n"}
    listed = {each["path"]: each["digest"] for each in other.json("artifacts", run)}
    assert listed == {f".materials/{name}": sha256(content) for name, content in contents.items()}
    assert other.runner("artifacts", run, ".materials/notes.txt").stdout == "new\n"
    assert "in/data.bin" in other.runner("artifacts", run, ".materials/data.bin", exits=2).stderr
    project.write({"notes.txt": "other\n"})
    assert "other materials" in project.runner(*submit, exits=2).stderr
    other.runner("verify")


def test_too_many_or_too_large_materials_are_refused_and_attached_ones_fill_the_window(project, ready):
    files = {"a.pdf": pdf(2), "b.txt": ""} | mission(materials=["a.pdf", "b.txt"], goal="word " * 8000)
    server = ready(in_order(), files, "messages", agent={"media": ["pdf"], "contextWindow": 20_000})
    project.write({f"in/{number}": "" for number in range(19)})
    with (project.path / "huge").open("wb") as file:
        file.truncate(100 * 2**20 + 1)
    for paths, complaint in [
        (["huge"], "over 100 MB"),
        ([f"in/{number}" for number in range(19)], "at most 20"),
        (["in/1", "in/1"], "a plain name of its own"),
    ]:
        arguments = (f"--material={path}" for path in paths)
        assert complaint in project.runner("submit", "job", *arguments, exits=2).stderr

    assert "Failed (ContextFull)" in project.runner("reconcile", exits=1).stdout
    assert server.requests == []


def test_large_files_stay_out_of_a_clone_and_expired_ones_leave_the_remote(project, ready):
    script = "cp .materials/large out/large; echo $(wc -c <out/large) >out/size"
    fields = {"start": "onDemand", "artifacts": ["out/*"]}
    files = mission("kept", **fields) | mission("brief", **fields, keepFiles="1h")
    ready(in_order(call("run", command=f"mkdir out; {script}")), files)
    runs, blobs = {}, {}
    for name, content in {"kept": LARGE, "brief": LARGE + b"!"}.items():
        project.write({"large": content})
        runs[name] = project.runner("submit", name, "--material", "large").stdout.strip()
        blobs[name] = project.git("hash-object", "large")
    project.runner("reconcile")

    clone = project.home / "ordinary"
    project.git("clone", "-q", f"file://{project.remote}", str(clone))
    cloned = project.git("cat-file", "--batch-all-objects", "--batch-check", cwd=clone)
    assert [blob in cloned for blob in blobs.values()] == [False, False]
    assert project.state_file("out/size") == "1100000"
    other = project.another()
    assert other.runner("artifacts", "brief", "out/size").stdout == "1100001\n"

    Clock(other).advance(days=2)
    other.runner("reconcile")

    reachable = project.on_remote("rev-list", "--all", "--objects")
    assert {name: blob in reachable for name, blob in blobs.items()} == {"kept": True, "brief": False}
    assert "expired at" in other.runner("artifacts", "brief", "out/large", exits=2).stderr
    assert "no longer kept" in other.runner("message", "brief", "Go on.", exits=2).stderr
    other.runner("artifacts", "kept", "out/large", "--out", "got")
    assert (other.path / "got").read_bytes() == LARGE
    assert other.json("artifacts", runs["kept"])[0]["digest"] == sha256(LARGE)
    other.runner("verify")


def test_no_other_run_can_read_what_was_submitted_or_made_of_it(project, ready, tmp_path):
    everything = "git fsck --no-dangling && git cat-file --batch-all-objects --batch"
    makes = "cat .materials/*; sed s/100/200/ .materials/* >made"
    looks = in_order(call("run", command=f"{makes}; {everything} | grep -aE 'salary|apiVersion'"))
    server = ready(looks, mission(start="onDemand"))
    (tmp_path / "pay.txt").write_text("salary: 100\n")

    for material, count in (("--material", str(tmp_path / "pay.txt")), 1), ((), 0):
        project.runner("submit", "job", *material, "--wait")
        [seen] = server.requests[-1].results
        assert seen.count("salary: 100") == count and "apiVersion" in seen
        assert "salary: 200" not in seen
