"""What commands see of the tool's work: through their own git, and in worktrees."""

from tests.support.model_server import call
from tests.support.project import crew, mission, new_project, spec
from tests.support.versioning import WAIVED, WITH_GIT, commit_all, git, scripted

OLD = ".runner-worktrees/old"


def sh(command):
    """For `yield from`: the lines that it printed."""
    result = yield call("run", command=command)
    assert result.startswith("Exit code 0."), result
    return result.split("\n")[1:]


def finish(machine):
    machine.runner("reconcile")
    assert machine.status("job")[0] == "Succeeded"


def side_commit(project, start, files):
    project.git("checkout", "-qb", "side", start)
    project.write(files)
    project.git("add", "-Af")
    project.git("commit", "-qm", "Side")
    project.git("push", "-q", "origin", "side")
    commit = project.git("rev-parse", "HEAD")
    project.git("checkout", "-q", "main")
    return commit


def test_their_git_shows_what_the_tool_shows(tmp_path, serve):
    project = new_project(tmp_path, object_format="sha256")
    project.commit({"a": "base\n", "b": "b\n", "d/c": "c\n"})
    project.git("tag", "v1")
    project.git("push", "-q", "origin", "v1")
    side = side_commit(project, first := project.git("rev-parse", "HEAD"), {"a": "side\n"})

    def agent():
        yield from sh("echo mine > a; rm -r d; echo file > d")
        yield from sh("rm d; echo new > n")
        made = (yield from commit_all("Mine"))["head"]["id"]
        assert (yield from sh("git status -s; git rev-parse HEAD; git log -1 --format=%s")) == [made, "Mine"]
        stashes = []
        for message in ("one", "two"):
            yield from sh(f"echo {message} > b; touch {message}")
            stashes.insert(0, f"{(yield git('stash_create', message=message))['stash']} {message}")
        assert (yield from sh("git status -s; git stash list --format='%H %gs'")) == stashes
        assert "+one" in (yield from sh("git stash show -p stash@{1}"))

        yield git("cherry_pick_start", commits=[side])
        shown = "git status -s; git show :1:a :2:a :3:a; git rev-parse CHERRY_PICK_HEAD"
        assert (yield from sh(shown)) == ["UU a", "base", "mine", "side", side]
        yield git("cherry_pick_abort")

        yield git("worktree_create", name="old", commit=first)
        yield from sh(f"echo B > {OLD}/b; echo c > b")
        hunks = (yield git("hunks", worktree="old"))["hunks"]
        yield git("hunk_stage", worktree="old", hunks=[hunks[0]["id"]])
        shown = (
            "git status -s; git diff --cached --name-only; git describe --tags --abbrev=0; git rev-parse HEAD"
        )
        assert (yield from sh(f"cd {OLD}; {shown}")) == ["M  b", "b", "v1", first]
        assert (yield from sh(shown)) == [" M b", "v1", made]
        yield git("stash_pop", stash=stashes[0].split()[0], worktree="old")
        assert (yield from sh(f"cd {OLD}; git status -s; ! git add b 2>/dev/null")) == ["UU b", "?? two"]
        assert (yield from sh(f"cd {OLD}; echo both > b")) == []
        assert "UU b" not in (yield from sh(f"cd {OLD}; git status -s"))

    server = serve(scripted(agent))
    project.commit({"specs/crew.yaml": crew(server, agent=WITH_GIT)} | WAIVED | mission())
    project.init()
    finish(project)
    assert "Do not stage" not in str(server.requests[0].body)


def test_worktrees_keep_to_themselves_and_travel(project, ready):
    project.commit({"a.txt": "needle\n", "secret": "needle\n", ".gitignore": "*.log\n"})
    project.commit({"fixed/f": "f\n"})
    root = project.git("rev-parse", "HEAD~")
    first = project.git("rev-parse", "HEAD")
    project.git("worktree", "add", "-q", "--detach", theirs := str(project.home / "theirs"))
    rules = [
        {"match": {"tool": "read", "path": "/secret"}, "decision": "deny"},
        {"match": {"tool": "write", "path": "/fixed/"}, "decision": "deny"},
        {
            "match": {"tool": "git", "arguments": {"operation": "worktree_unlock"}},
            "decision": "requireApproval",
        },
        {"match": {"tool": ["git", "run"]}, "decision": "allow"},
    ]

    def error(operation, **fields):
        return (yield git(operation, **fields)).get("error")

    def states():
        return {each["name"]: each["state"] for each in (yield git("worktree_list"))["worktrees"][1:]}

    def agent():
        for name in ("old", "gone", "link", "odd"):
            yield git("worktree_create", name=name, commit=first if name == "old" else root)
        yield call("write", path=f"{OLD}/new.html", content="before there is a folder")
        yield from sh(
            f"touch {OLD}/x.log {OLD}/.hidden; "
            "mkdir .runner-worktrees/own; touch .runner-worktrees/own/x.html"
        )
        assert (yield git("status", worktree="old"))["untracked"] == [".hidden", "new.html"]
        assert (yield call("search", pattern="^needle")) == "a.txt:1:needle"
        assert (yield call("search", pattern="^needle", path=OLD)) == f"{OLD}/a.txt:1:needle"
        assert "worktrees" not in (yield call("read", path="."))
        assert "policy forbids" in (yield call("read", path=f"{OLD}/secret"))
        assert "policy forbids" in (yield call("write", path=f"{OLD}/fixed/f", content=""))
        assert (yield from error("worktree_create", name="own")) == "ignored_collision"

        yield from sh("cd .runner-worktrees; mv gone moved; rm -r link; ln -s old link; echo x > odd/.git")
        assert (yield from states()) == {
            "old": "dirty",
            "gone": "missing",
            "link": "replaced",
            "odd": "drifted",
        }
        for name, code in {"old": "dirty", "gone": "drifted", "link": "drifted", "odd": "drifted"}.items():
            assert (yield from error("worktree_remove", name=name)) == code
        yield from sh("cd .runner-worktrees; rm odd/.git; touch odd/x.log")
        assert (yield from error("worktree_remove", name="odd")) == "ignored_collision"
        yield from sh("rm .runner-worktrees/odd/x.log")
        assert (yield from error("worktree_remove", name="odd")) is None
        assert (yield from error("worktree_create", name="odd")) == "name_taken"
        assert (yield from sh("ls .runner-worktrees")) == ["link", "moved", "old", "own"]
        yield git("worktree_lock", name="gone")
        assert (yield from error("worktree_prune")) == "nothing_to_do"

        yield git("worktree_unlock", name="gone")  # on another machine from here on
        assert (yield from states()) == {"old": "dirty", "gone": "missing", "link": "replaced"}
        assert (yield from sh(f"cd {OLD}; touch y; git status -s")) == ["?? .hidden", "?? new.html", "?? y"]
        assert (yield git("status", worktree="old"))["untracked"] == [".hidden", "new.html", "y"]
        yield from sh("rm .runner-worktrees/link; touch done.html")
        assert [each["name"] for each in (yield git("worktree_prune"))["removed"]] == ["gone", "link"]
        assert "policy guards" in (yield call("run", command=f"echo x > {OLD}/fixed/f"))
        assert (yield from sh(f"cd {OLD}; cat fixed/f; git rev-parse HEAD; echo A > ../../a.txt")) == [
            "f",
            first,
        ]

    files = {"specs/policy.yaml": spec("Policy", "p", rules=rules)} | mission(artifacts=["*.html"])
    ready(scripted(agent), files, agent=WITH_GIT)
    project.commit({".gitignore": "*\n"})
    project.runner("reconcile")
    project.runner("approve", project.json("approvals")[0]["id"])
    finish(project.another())
    assert project.changed("job-1") == ["a.txt"]
    assert [path.rpartition("artifacts/")[2] for path in project.state_files() if "html" in path] == [
        "done.html"
    ]
    assert theirs in project.git("worktree", "list")


def test_submodules_lfs_and_what_setup_made_outlast_a_trip_to_an_old_commit(project, ready, tmp_path):
    library = new_project(tmp_path / "library")
    library.commit({"lib.txt": "library\n"})
    project.commit({"sub/vendored": "old\n", "n": "0"})
    first = project.git("rev-parse", "HEAD")
    project.commit({"n": "1"})
    clash = side_commit(project, first, {"made/x": "theirs"})
    project.git("rm", "-rq", "sub")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.remote), "sub")
    project.git("lfs", "install", "--local")
    project.git("lfs", "track", "*.bin")
    project.write({"big.bin": "large\n", ".gitignore": ".env\nmade/\n"})
    shown = "cat sub/lib.txt big.bin .env made/x; git status -s"

    def agent():
        yield from sh("echo key > .env; echo built > sub/built")
        assert (yield git("cherry_pick_start", commits=[clash]))["error"] == "ignored_collision"
        assert "sub/built" in (yield git("bisect_start", good=first))["message"]
        yield from sh("rm sub/built")
        yield git("bisect_start", good=first)
        assert (yield from sh("ls sub; test ! -e big.bin")) == ["vendored"]
        assert (yield git("status"))["untracked"] == []
        assert "first_bad" in (yield git("bisect_run", recipe="fails"))
        yield git("bisect_reset")
        assert (yield from sh(shown)) == ["library", "large", "key", "mine"]
        yield git("worktree_create", name="old")
        assert (yield from sh(f"cd {OLD}; git status -s; cat big.bin; cd ..; rm -r old")) == ["large"]
        assert "removed" in (yield git("worktree_prune"))
        yield from sh("echo 2 > n")

    workspace = {"setup": ["mkdir made; echo mine > made/x"], "git": {"recipes": {"fails": "false"}}}
    ready(scripted(agent), WAIVED | mission(workspace=workspace), agent=WITH_GIT)
    finish(project)
    assert project.changed("job-1") == ["n"]
