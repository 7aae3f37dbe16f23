"""An approval of a git operation covers its preview, once."""

import yaml

from tests.support.forges import forge_site
from tests.support.model_server import call
from tests.support.project import crew, mission, spec
from tests.support.versioning import WITH_GIT, git, parsed, scripted

ODD = b"\ttab \r\n\x1b[2J \xff\xfe \xe2\x80\xae \xc2\x85 \xef\xbf\xbe \xf0\x9f\x98\x80\n"
ODD += b"```\n@ana  \n---\nno newline"
FACTS = ("Applies the stash", "A new.txt", "theirs:", "+\ttab \\r\n", "+\\x1b[2J \\xff", "Ignored files")


def waiving(*operations):
    rule = {"match": {"tool": "git", "arguments": {"operation": list(operations)}}, "decision": "allow"}
    return {"specs/policy.yaml": spec("Policy", "git", rules=[rule])}


def errors(server):
    return [each.get("error") for each in map(parsed, server.requests[-1].results) if isinstance(each, dict)]


def test_the_pull_request_shows_it_and_merging_allows_it_once(tmp_path, serve):
    def agent():
        yield call("run", command="echo ours > a.txt; cp odd new.txt")
        stash = yield git("stash_create", message="Odd")
        yield call("run", command="echo other > a.txt")
        listed = yield git("hunks")
        yield git("hunk_stage", hunks=[listed["hunks"][0]["id"]])
        yield git("commit", message="Other")
        yield git("stash_apply", stash=stash["stash"])
        yield git("stash_drop", stash=stash["stash"], resolutions=[{"path": "a.txt", "take": "ours"}])
        yield call("write", path="a.txt", content="both\n")

    server = serve(scripted(agent))
    with forge_site("github") as site:
        hosted = site.repository(tmp_path)
        files = {"specs/crew.yaml": crew(server, agent=WITH_GIT), "a.txt": "base\n", "odd": ODD}
        hosted.machine("ana").commit(files | mission() | waiving("stash_create", "hunk_*", "commit"))
        bot = hosted.machine()
        bot.runner("init")
        bot.runner("reconcile")
        [pull] = hosted.pulls()
        file = hosted.git("show", f"{pull.branch}:specs/approvals/{pull.branch.rpartition('/')[2]}.yaml")
        terminal = bot.runner("approvals").stdout
        for shown in (pull.body, file, terminal):
            assert [fact for fact in FACTS if fact not in shown] == []
            assert all(each.isprintable() or each in "\t\n" for each in shown) and " \n" not in file
        assert "````diff\ndiff --git" in pull.body and "outside the sandbox" not in pull.body

        hosted.merge("ana", pull.number)
        (bot := hosted.machine()).runner("reconcile")
        [drop] = hosted.pulls()
        assert "`git stash_drop`" in drop.body
        hosted.close("ana", drop.number, "Keep it.")
        bot.runner("reconcile")
        done = [each["data"]["operation"] for each in bot.events("job", "git_changed")]
    assert "Keep it." in server.requests[-1].results[-2]
    assert done == ["stash_create", "hunk_stage", "commit", "stash_apply"]


def test_what_a_person_changes_meanwhile_voids_an_approval(project, ready):
    for _ in range(4):
        project.git("commit", "-q", "--allow-empty", "-m", "Old")
    project.git("push", "-q", "origin", "main")
    good, asked = project.git("rev-parse", "HEAD~3"), git("worktree_create", name="wanted")

    def agent():
        yield call("write", path="a.txt", content="one\n")
        for number in range(len(drifts) + 1):
            yield call("write", path=f"{number}.txt", content="x\n")
            yield asked

    def run(*words):
        return project.json("git", "run", "--run", "job", *words, "--confirm")

    drifts = {
        "files": lambda: project.runner("workspace", "rollback", "job", first_point()),
        "index": lambda: run("hunk_stage", f"hunks={run('hunks')['hunks'][0]['id']}"),
        "head": lambda: run("commit", "message=One"),
        "stashes": lambda: run("stash_create", "message=Rest"),
        "lock": lambda: run("worktree_create", "name=w") and run("worktree_lock", "name=w"),
        "generation": lambda: run("bisect_start", f"good={good}") and run("bisect_skip"),
    }

    def first_point():
        return project.json("workspace", "log", "job")[1]["at"]

    server = ready(scripted(agent), mission(), agent=WITH_GIT)
    for name, drift in drifts.items():
        project.runner("reconcile")
        [request] = project.json("approvals")
        if name in ("files", "head"):
            project.runner("approve", request["id"])
        drift()
        if name != "files":
            assert f"refs/heads/{request['branch']}" not in project.refs()
    project.runner("reconcile")
    assert errors(server) == ["stale_preview"] * len(drifts)
    assert [each["name"] for each in run("worktree_list")["worktrees"]] == [None, "w"]
    assert len(project.json("approvals")) == 1


def test_what_changes_outside_the_run_voids_an_approval(project, ready):
    project.commit({".gitignore": "*.log\n"})
    project.git("checkout", "-qb", "side")
    project.write({"made.log": "tracked\n"})
    project.git("add", "-f", "made.log")
    project.git("commit", "-qm", "Log")
    project.git("checkout", "-qb", "feature", "main")
    project.git("commit", "-q", "--allow-empty", "-m", "Feature")
    project.git("push", "-q", "origin", "side", "feature")
    project.git("checkout", "-q", "main")

    def agent():
        yield git("rebase_start", onto=project.git("rev-parse", "main"))
        yield git("cherry_pick_start", commits=[project.git("rev-parse", "side")])
        yield call("run", command="cat made.log")

    setup = {
        "setup": ['test "$WHERE_KEY" = here-first || echo mine > made.log'],
        "setupEnv": {"WHERE_KEY": {"env": "WHERE_KEY"}},
    }
    server = ready(scripted(agent), mission(workspace={"branch": "feature"} | setup), agent=WITH_GIT)
    project.env["WHERE_KEY"] = "here-first"
    project.runner("reconcile")
    project.runner("approve", project.json("approvals")[0]["id"])
    project.git("push", "-q", "origin", "feature:theirs")
    project.runner("reconcile")
    project.runner("approve", project.json("approvals")[0]["id"])
    project.another().runner("reconcile", env={"WHERE_KEY": "elsewhere"})
    assert errors(server) == ["shared_branch", "ignored_collision"]
    assert "mine" in server.requests[-1].results[-1] and not project.events("job", "effect_intended")


def test_limits_ask_nobody_and_a_long_patch_says_what_it_leaves_out(project, ready):
    def agent():
        yield git("hunk_stage", hunks=[f"3-000000-{n:016x}" for n in range(201)])
        yield git("commit", message="x" * 2**16)
        yield call("run", command="seq 200000 > big")
        yield git("stash_create", message="Too big")
        yield call("run", command="(yes '' | head -100000; echo The end) > big")
        yield git("stash_create", message="Big")
        yield call("write", path="big", content="again\n")
        yield git("stash_create", message="Big")

    server = ready(scripted(agent), mission(), agent=WITH_GIT)
    project.runner("reconcile")
    [request] = project.json("approvals")
    assert errors(server) == ["limit_exceeded"] * 3
    preview = request["subject"]["preview"]
    assert "The end" not in preview["patch"] and preview["left_out"] in project.runner("approvals").stdout
    assert "+The end" in project.runner(*preview["left_out"].partition(": runner ")[2].split()).stdout
    project.runner("approve", request["id"])
    filed = yaml.load(
        project.on_remote("show", f"main:specs/approvals/{request['id']}.yaml"), yaml.CSafeLoader
    )
    assert filed["spec"]["subject"] == request["subject"]
    (other := project.another()).runner("reconcile")
    [again] = other.json("approvals")
    assert again["id"] != request["id"] and again["subject"]["arguments"] == request["subject"]["arguments"]
    assert len(other.events("job", "git_changed")) == 1
    assert "too long to show here" in project.runner("try", "job", exits=1).stderr
