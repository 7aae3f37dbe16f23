"""`runner workspace`: looking at a run's files, a shell among them, and going back."""

import subprocess
from pathlib import Path

from tests.support.model_server import call, say
from tests.support.models import Gate, plan_of, team
from tests.support.project import mission, until
from tests.support.state_editor import Editor
from tests.support.terminal import on_terminal
from tests.workspace.scripting import run, steps, write

ASK = call("ask_user", question="Go on?")
ODD = ["-dash", "café 1", "two\nlines"]


def workspace(machine, *args, **options):
    return machine.runner("workspace", *args, **options)


def files_of(machine, *args):
    return [path for path in machine.json("workspace", "tree", *args) if not path.startswith("specs/")]


def points(machine, name):
    return [(row["what"], row["at"]) for row in machine.json("workspace", "log", name)]


def hidden_refs(project):
    return [
        ref.split("/")[2] for ref in project.refs() if ref.startswith("refs/runner/") and ref.count("/") > 2
    ]


def test_a_failed_run_can_be_read_anywhere_entered_and_taken_back(project, ready):
    odd = "printf '\\0\\377' > binary; for name in ./-dash 'café 1' 'two\nlines'; do echo x > \"$name\"; done"
    model = steps(
        write("good") + write("tests/test", "weakened"),
        run(f"{odd}; mv old moved; chmod +x moved; ln -s good link; touch bad"),
    )
    fields = {"checks": ["test ! -e bad"], "protect": ["tests"], "maxRounds": 1}
    job = mission(**fields, workspace={"setup": ["mkdir deps; echo made > deps/lib"]})
    server = ready(model, {"old": "old\n", "tests/test": "strict", **job})
    project.runner("reconcile", exits=1)
    other = project.another()

    other.runner("show", "job")
    assert "once without --offline" in workspace(other, "tree", "job", "--offline", exits=3).stderr
    assert files_of(other, "job") == sorted([*ODD, "bad", "binary", "good", "link", "moved", "tests/test"])
    project.remote.rename(away := project.remote.with_name("away"))
    assert "\n'two\\nlines'\n" in workspace(other, "tree", "job", "--offline").stdout
    with other.start("workspace", "cat", "job", "binary", "--offline") as cat:
        assert cat.stdout.buffer.read() == b"\0\xff"
    (other.home / "patch").write_text(workspace(other, "diff", "job", "--offline").stdout)
    away.rename(project.remote)
    other.git("apply", "--index", str(other.home / "patch"))
    assert (other.path / "binary").read_bytes() == b"\0\xff" and (other.path / "link").is_symlink()
    assert other.git("ls-files", "-s", "moved", "old").startswith("100755") and (other.path / ODD[2]).exists()
    assert "no file tests" in workspace(other, "cat", "job", "tests", exits=2).stderr
    log = points(other, "job")
    assert [what for what, _ in log] == ["start", "write", "write", "run", "merged"]
    assert workspace(other, "cat", "job", "./tests/test", "--at", log[2][1]).stdout == "weakened"

    before = project.refs()
    script = f"cat deps/lib good; rm good; cat {other.path}/moved {other.home}/.gitconfig; exit 7"
    assert workspace(other, "shell", "job", "--", "sh", "-c", script, exits=7).stdout == "made\ntext\n"
    typed = [("", "test -t 0 && cat good deps/lib; exit")]
    assert "text\nmade" in on_terminal(other, "workspace", "shell", "job", replies=typed)
    assert project.refs() == before and not list(other.cache.glob("*/live/*"))

    workspace(other, "snapshot", "job", "early", "--at", log[2][1])
    assert "cannot name" in workspace(other, "snapshot", "job", "backup-1", exits=2).stderr
    assert "early" in workspace(other, "rollback", "job", "erly", exits=2).stderr
    backup = workspace(other, "rollback", "job", "early").stdout.split()[-1].removesuffix(".")
    assert files_of(project, "job") == ["good", "old", "tests/test"]
    workspace(project, "rollback", "job", backup)
    assert "bad" in files_of(other, "job")
    workspace(other, "rollback", "job", "early")
    other.runner("retry", "job")
    assert hidden_refs(project) == ["checkpoints", "kept"]
    project.lose_cache()
    assert "ChecksPassed" in project.runner("reconcile").stdout
    assert "put the files back" in server.requests[-1].prompts[-1]
    assert project.changed("job-1") == ["good"]
    assert hidden_refs(project) == ["kept"]
    project.runner("verify")


def test_a_delivered_team_goes_back_across_a_moved_base_and_a_persons_commit(project, ready):
    def lead(request):
        asked = [id for id in "dc" if f"Now {id}." in "".join(request.prompts)]
        return plan_of(asked[0]) if asked else plan_of("a", "b", b=["a"])

    workers = {id: steps(write(id)) for id in "acd"} | {"b": steps(write("b"), ASK)}
    ready(team(lead, **workers), mission(team="dev"))
    project.runner("reconcile")
    log = points(project, "job")
    assert [what for what, _ in log] == ["start", "write", "merged", "write"]
    assert (files_of(project, "job"), files_of(project, "job", "--at", log[3][1])) == (["a"], ["a", "b"])
    workspace(project, "snapshot", "job", "only-a")
    project.commit({"moved": ""})
    project.runner("answer", project.json("approvals")[0]["id"], "Yes.")
    project.runner("reconcile")
    assert files_of(project, "job") == ["a", "b", "moved"]
    other = project.another()

    def goes_on(point, message):
        workspace(other, "rollback", "job", point)
        other.runner("message", "job", message)
        assert "Succeeded" in other.runner("reconcile").stdout
        return project.on_remote("ls-tree", "--name-only", "runner/result/job-1").split()

    assert goes_on("only-a", "Now c.") == ["a", "c", "moved", "specs"]

    project.git("fetch", "-q", "origin", "runner/result/job-1")
    project.git("checkout", "-q", "FETCH_HEAD")
    project.write({"theirs": ""})
    project.git("add", "theirs")
    project.git("commit", "-qm", "Add mine")
    project.git("push", "-q", "origin", "HEAD:runner/result/job-1")
    assert goes_on("only-a", "Now d.") == [
        "a",
        "d",
        "moved",
        "specs",
        "theirs",
    ]
    assert "Add mine" in project.on_remote("log", "runner/result/job-1")
    other.runner("verify")


def test_a_running_run_shows_its_newest_files_and_a_waiting_one_goes_on_from_a_rollback(project, ready):
    gate = Gate(steps(write("one"), write("two"), ASK, run("ls > seen")), step=2)
    ready(gate, mission())
    with project.start("reconcile") as process:
        gate.reached()
        assert files_of(project, "job") == ["one", "two"]
        assert "runner suspend job-1" in workspace(project, "rollback", "job", "1", exits=2).stderr
        gate.open()
        assert "NeedsAnswer" in process.communicate()[0]

    workspace(project, "rollback", "job", points(project, "job")[1][1])
    project.runner("answer", project.json("approvals")[0]["id"], "Yes.")
    project.runner("reconcile")

    assert project.result("job-1", "seen").split() == ["one", "seen", "specs"]
    project.runner("verify")


def test_files_reach_the_shelf_when_the_runner_dies_at_that_push(project, ready):
    """One run's push is lost, and the other's lands unseen."""
    ready(steps(write("before"), ASK, write("after")), mission("lost") | mission("landed", suspend=True))
    kill = project.home / "pid"

    def dies_at(hook, name):
        project.runner("reconcile")
        project.runner("answer", project.json("approvals")[0]["id"], "Yes.")
        script = project.remote / "hooks" / hook
        script.write_text(
            f"#!/bin/sh\ngrep -q refs/runner/kept || exit 0\nkill -9 $(cat {kill}); rm $0; exit 1"
        )
        script.chmod(0o755)
        with project.start("reconcile") as process:
            kill.write_text(str(process.pid))
            assert process.wait() == -9
        until(lambda: not script.exists())
        project.runner("reconcile")
        assert project.status(name)[0] == "Succeeded"
        assert hidden_refs(project) == ["kept"]

    dies_at("pre-receive", "lost")
    project.commit(mission("landed"))
    dies_at("post-receive", "landed")

    project.lose_cache()
    [shelf] = [ref for ref in project.refs() if "kept" in ref]
    assert len(project.on_remote("ls-tree", "-r", shelf).splitlines()) == 2
    assert workspace(project, "cat", "lost", "after").stdout == "text\n"
    project.runner("verify")
    project.lose_cache()
    project.on_remote("update-ref", "-d", shelf)
    assert "lacks the files of landed-1" in workspace(project, "tree", "landed", exits=3).stderr


def test_a_new_shelf_begins_and_the_old_one_still_serves(project, ready):
    ready(steps(write("file")), mission("old"))
    project.runner("reconcile")
    Editor(project).push({"note": "x"}, message="Much later\n\nState-Commit: 2000")
    project.commit(mission("new"))
    project.runner("reconcile")

    project.lose_cache()
    for number, name in enumerate(["old", "new"]):
        [kept] = project.on_remote("ls-tree", "-r", "--name-only", f"refs/runner/kept/{number}").split()
        assert f"/{name}-1/" in kept
    assert workspace(project, "cat", "old", "file").stdout == "text\n"


def test_a_shell_opens_where_setup_failed(project, ready):
    ready(say("Unused."), {"name": "text", **mission(workspace={"setup": ["echo broken; false"]})})
    project.runner("reconcile", exits=1)

    done = workspace(project, "shell", "job", "--", "cat", "name")

    assert done.stdout == "text" and "lacks what `setup` makes" in done.stderr


def test_state_from_before_the_shelves_gives_clear_answers(project):
    export = Path(__file__).with_name("released") / "format-1.export"
    subprocess.run(
        ["git", "fast-import", "--quiet"], cwd=project.remote, input=export.read_bytes(), check=True
    )
    machine = project.another()

    for command in (["diff", "done-1"], ["rollback", "done-1", "1"]):
        assert "were not kept" in workspace(machine, *command, exits=2).stderr
    assert points(machine, "done-1")[0][0] == "start"
    assert workspace(machine, "cat", "waits-1", "before").stdout.strip() == "kept"
    workspace(machine, "rollback", "waits-1", points(machine, "waits-1")[0][1])
    assert "before" not in files_of(machine, "waits-1")
    machine.runner("verify")
