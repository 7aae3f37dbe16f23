"""What agents make with git becomes the run's, and then the result branch's."""

import hashlib
import json
from types import SimpleNamespace

import pytest

from tests.support.errands import hosted, killed_at, launch  # noqa: F401
from tests.support.model_server import call
from tests.support.models import plan_of, team
from tests.support.needs import need
from tests.support.project import crew, mission, new_project, spec, until
from tests.support.versioning import WAIVED, WITH_GIT, commit_all, git, scripted

# ruff: noqa: F811

BRANCH = "runner/result/job-1"
LINES = "one\n\n\n\ntwo\n\n\n\nthree\n"
WORKFLOW = ".github/workflows/ci.yml"
ON_A_STAND_IN = pytest.mark.parametrize("hosted", ["github"], indirect=True)


def in_turn(*agents):
    """The next script begins each time that the agent has reported and is spoken to again."""

    def respond(request):
        turns = request.turns
        starts = [at for at, turn in enumerate(turns) if at and turns[at - 1].role == "assistant"]
        starts = [0, *(at for at in starts if not turns[at].results)]
        results = [text for turn in turns[starts[-1] :] for _, text in turn.results]
        return scripted(agents[min(len(starts), len(agents)) - 1])(SimpleNamespace(results=results))

    return respond


def idle():
    yield from ()


def commits(message, files):
    for path, text in files.items():
        yield call("write", path=path, content=text) if text else call("run", command=f"rm {path}")
    return (yield from commit_all(message))["head"]["id"]


def tip_of(branch):
    return (yield git("log", branch=branch, limit=1))["commits"][0]["id"]


def push(person, branch, files, start=None, *options):
    person.git("fetch", "-q", "origin", f"refs/heads/{start or branch}")
    person.git("checkout", "-q", "--detach", "FETCH_HEAD")
    person.write(files)
    person.git("add", "-A")
    person.git("commit", "-q", "-m", f"On {branch}", *options)
    person.git("push", "-q", "origin", f"+HEAD:refs/heads/{branch}")
    commit = person.git("rev-parse", "HEAD")
    person.git("checkout", "-q", "main")
    return commit


def subjects(remote, branch=BRANCH):
    return remote("log", "--reverse", "--topo-order", "--format=%s", f"main..{branch}").splitlines()


def ending(machine, run="job-1"):
    data = machine.events(run, "run_finished")[-1]["data"]
    return data["reason"], data["message"]


def test_the_exact_commits_are_delivered_from_another_machine_and_follow_ups_go_on_top(tmp_path, serve):
    project, made = new_project(tmp_path, object_format="sha256"), {}
    project.commit({"a.txt": LINES, "guarded": "1\n"})
    fix = {"a.txt": LINES.replace("two", "2"), "guarded": "2\n", ".ci/report.yml": "picked\n"}
    push(project, "fix", fix, "main")

    def first():
        yield call("run", command="echo weak > guarded")
        [hunk] = (yield git("hunks"))["hunks"]
        assert (yield git("hunk_stage", hunks=[hunk["id"]]))["error"] == "protected_path"
        yield call("run", command="echo 1 > guarded")
        made["first"] = yield from commits("Try CI", {WORKFLOW: "run: leak\n"})
        yield from commits("Drop CI", {WORKFLOW: None, "b.txt": "b\n"})
        picked = yield git("cherry_pick_start", commits=[(yield from tip_of("fix"))])
        made["picked"] = picked["head"]["id"]
        yield call("run", command="echo loose > loose.txt; echo artifact > .ci/report.yml")

    def second():
        made["status"] = yield git("status")
        made["last"] = yield from commits("More", {"c.txt": "c\n"})

    server = serve(in_turn(first, second))
    job = mission(protect=["guarded"], checks=["grep -x 1 guarded"], artifacts=["report.yml"])
    project.commit({"specs/crew.yaml": crew(server, agent=WITH_GIT)} | WAIVED | job)
    project.init()
    project.runner("reconcile")
    [request] = project.json("approvals")
    diff = request["subject"]["arguments"]["diff"]
    assert made["first"] in diff and "+run: leak" in diff and f"refs/heads/{BRANCH}" not in project.refs()
    assert "+picked" in diff and "+artifact" in diff
    project.runner("approve", request["id"])
    project.commit({"a.txt": LINES.replace("three", "3")})
    other, remote = project.another(), project.on_remote
    other.runner("reconcile")

    assert subjects(remote) == ["Try CI", "Drop CI", "On fix", "Merge what others pushed", "Do job."]
    assert remote("rev-parse", f"{BRANCH}~2", f"{BRANCH}~4").split() == [made["picked"], made["first"]]
    changed = remote("diff", "--name-only", "main", BRANCH).split()
    assert changed == [".ci/report.yml", "a.txt", "b.txt", "loose.txt"]
    assert project.result("job-1", "a.txt").split() == ["one", "2", "3"]
    assert ending(other) == ("ChecksPassed", "Changes to protected files were left out: guarded.")

    amended = push(project, BRANCH, {"loose.txt": "theirs\n"}, None, "--amend")
    other.runner("message", "job", "More, please.")
    project.runner("reconcile")
    assert (made["status"]["head"]["id"], made["status"]["unstaged"] or None) == (amended, None)
    assert remote("rev-parse", BRANCH, f"{BRANCH}^").split() == [made["last"], amended]
    remote("fsck", "--strict")
    project.runner("verify")


@ON_A_STAND_IN
def test_a_rebase_moves_the_base_the_pull_request_and_the_protected_files(hosted, launch):
    def rebases():
        yield git("rebase_start", onto=(yield git("log", branch="main", limit=2))["commits"][1]["id"])

    def resolves():
        yield git("rebase_continue", resolutions=[{"path": "a.txt", "take": "theirs"}])
        yield call("run", command="echo weak > tests.txt")

    files = {"a.txt": "old\n", "tests.txt": LINES, "step": "first\n"}
    hosted.edit("ana", "main", files)
    feature = hosted.edit("ana", "feature", {"a.txt": "feature\n", "tests.txt": LINES.replace("one", "1")})
    hosted.edit(
        "ana", "main", {"a.txt": "main\n", "tests.txt": LINES.replace("three", "3"), "step": "half\n"}
    )
    workspace = {"branch": "feature", "setup": ["cp step seen"]}
    checks = ["test $(grep -c '[13]' tests.txt) = 2", "cat seen"]
    job = mission(workspace=workspace, protect=["tests.txt"], checks=checks)
    bot = launch(in_turn(rebases, resolves), WAIVED | job | {"step": "whole\n"}, agent=WITH_GIT)
    killed_at(bot, "POST", "/pulls", after_doing=False)
    pushed = hosted.git("rev-parse", BRANCH)
    fresh = bot.another()
    bot.runner("reconcile")

    assert "rebase-1 is under way" in bot.server.requests[-1].prompts[-1]
    assert subjects(hosted.git) == ["Edit as ana"]
    assert hosted.git("rev-parse", f"{BRANCH}^") == hosted.git("rev-parse", "main")
    assert hosted.git("rev-parse", BRANCH, "feature").split() == [pushed, feature]
    assert hosted.git("show", f"{BRANCH}:tests.txt").split() == ["1", "two", "3"]
    [pull] = hosted.pulls()
    assert pushed[:12] in pull.body and "rebase_start" not in pull.body
    seen = [each["data"]["output"] for each in fresh.events("job-1", "checked")][1::2]
    assert seen[0] == "first\n" and "half\n" not in seen
    start = fresh.json("workspace", "log", "job-1")[0]["at"]
    refused = fresh.runner("workspace", "rollback", "job-1", start, exits=2)
    assert "has delivered a result for main" in refused.stderr
    hosted.merge("bo", pull.number, "merge")
    assert hosted.git("show", "main:a.txt") == "feature"
    assert fresh.sql("select merged, evidence from results") == [{"merged": True, "evidence": "commit"}]


def test_a_teams_histories_are_stacked_and_what_is_lost_or_left_is_named(project, ready):
    def works(name, files):
        def agent():
            yield from commits(name, files)
            yield call("write", path=f"{name}.tmp", content="x")
            yield git("stash_create", message=name)
            if name == "c":
                refusal = yield git("rebase_start", onto=side)
                assert refusal["error"] == "shared_branch" and "a, b work" in refusal["message"]
                yield call("write", path="x.txt", content="a\n")

        return scripted(agent)

    def last():
        seen.append((yield git("stash_list")))
        yield git("commit", message="[skip ci]")
        yield git("log", commit="HEAD")

    def after(earlier, respond):
        def waits(request):
            if request.step and earlier:
                until(lambda: earlier in merged())
            return respond(request)

        return waits

    def merged():
        lines = (line for path in project.cache.rglob("*.jsonl") for line in path.read_text().splitlines())
        return [json.loads(line)["data"]["subtask"] for line in lines if '"type":"merged"' in line]

    seen = []
    workers = {
        "a": works("a", {"x.txt": "a\n"}),
        "b": after("a", works("b", {"y.txt": "b\n"})),
        "c": after("b", works("c", {"x.txt": "c\n", "z.txt": "c\n"})),
        "d": scripted(last),
    }
    plan = plan_of(*workers, d=["a", "b", "c"])
    ready(team(plan, **workers), WAIVED | mission(team="dev"), agent=WITH_GIT)
    side = push(project, "side", {"side.txt": "side\n"}, "main")
    project.runner("reconcile")

    assert subjects(project.on_remote) == ["a", "b", "Do job."] and project.changed("job-1") == ["z.txt"]
    reason, message = ending(project)
    assert (reason, len(seen[-1]["stashes"]), message.count("the stash ")) == ("EffectNotDone", 3, 3)
    assert "subtask c lost 1 commit" in message and "git commit, git rebase_start was refused" in message


def test_a_named_branch_keeps_history_and_what_ends_badly_is_not_delivered(project, ready):
    def adds():
        yield from commits("One", {"one.txt": "1\n"})
        yield from commits("Two", {"two.txt": "2\n"})

    def undoes():
        yield git("hunk_stage", hunks=["wrong"])
        yield from commits("Add", {"n.txt": "1\n"})
        yield from commits("Remove", {"n.txt": None})

    def bisects():
        yield git("bisect_start", good=(yield git("log"))["commits"][-1]["id"])

    for _ in range(3):
        project.commit()
    agents = {"job": in_turn(adds), "empty": in_turn(undoes), "stuck": in_turn(bisects, idle)}
    agents["folder"] = agents["job"]
    files = mission(deliver={"branch": "deps"}) | mission("empty") | mission("stuck")
    files |= mission("folder", workspace={"folder": "data"}) | {"data/f": "f"}

    def respond(request):
        return next(agent for name, agent in agents.items() if f"Do {name}." in request.prompts[0])(request)

    ready(respond, WAIVED | files, agent=WITH_GIT)
    project.runner("reconcile", exits=1)
    assert subjects(project.on_remote, "deps") == ["One", "Two"]
    assert not [ref for ref in project.refs() if "/result/" in ref]
    assert ending(project, "stuck-1") == ("GitUnfinished", "Agent coder stopped while bisect-1 is under way.")
    reason, message = ending(project, "empty-1")
    assert reason == "Unchecked" and "commits change nothing" in message
    assert "on no branch" in ending(project, "folder-1")[1]

    delivered = project.on_remote("rev-parse", "deps")
    agents["job"] = in_turn(lambda: commits("Three", {"three.txt": "3\n"}))
    project.commit(mission(deliver={"branch": "deps"}, rerun=1))
    project.runner("reconcile")
    own = [each for each in subjects(project.on_remote, "deps") if "Merge" not in each]
    assert own == ["One", "Two", "Three"]
    project.git("fetch", "-q")
    project.git("merge", "-q", "--no-ff", "--no-edit", "origin/deps")
    project.git("revert", "--no-edit", f"{delivered}^")
    project.git("push", "-q", "origin", "main")
    fates = project.sql("select merged, reverted from results order by run")
    assert [(*each.values(),) for each in fates] == [(True, True), (True, False)]


def test_a_rollback_puts_git_back_and_lfs_files_go_into_the_last_commit(project, ready):
    need("git-lfs")
    seen = {}

    def first():
        seen["kept"] = yield from commits("Kept", {"a.txt": "a\n"})
        yield call("write", path="s.txt", content="s\n")
        yield git("stash_create", message="aside")
        yield from commits("Unwanted", {WORKFLOW: "x\n"})

    def second():
        seen["status"], seen["stashes"] = (yield git("status")), (yield git("stash_list"))
        yield call("write", path="data.bin", content="large\n")

    project.git("lfs", "install")
    attributes = {".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"}
    ready(in_turn(first, second), WAIVED | attributes | mission(), agent=WITH_GIT)
    project.runner("reconcile")
    log = project.json("workspace", "log", "job-1")
    project.runner("workspace", "rollback", "job-1", next(e["at"] for e in log if e["what"] == "git commit"))
    project.another().runner("reconcile")

    assert (seen["status"]["head"]["id"], seen["stashes"]["stashes"]) == (seen["kept"], [])
    assert subjects(project.on_remote) == ["Kept", "Do job."]
    assert hashlib.sha256(b"large\n").hexdigest() in project.result("job-1", "data.bin")


@ON_A_STAND_IN
def test_a_rebased_pull_request_never_gets_setup_and_a_fork_gets_no_branch(hosted, launch):
    def rebases():
        yield git("rebase_start", onto=(yield from tip_of("main")))

    work = {
        "agent": "coder",
        "goal": "Go.",
        "workspace": {"setup": ["cat step"]},
        "checks": ["grep pull step"],
    }
    fields = {"events": "pull_request.opened", "from": "anyone", "mission": work}
    trigger = {"specs/pull.yaml": spec("Trigger", "pull") | {"spec": fields}}
    bot = launch(scripted(rebases), WAIVED | trigger | {"step": "merged"}, agent=WITH_GIT)
    bot.runner("reconcile")
    hosted.edit("ana", "topic", {"step": "pull"})
    hosted.open("ana", "topic")
    hosted.open_from_fork("reader", "main", {"step": "pull from a fork"})
    hosted.edit("ana", "main", {"new.txt": "x"})
    bot.runner("reconcile")

    assert [each["reason"] for each in bot.sql("select reason from runs")] == ["ChecksPassed"] * 2
    setups = bot.sql("select distinct data->>'output' as said from events where type = 'setup_ran'")
    [branch] = hosted.git("branch", "--list", "runner/result/*").split()
    assert (setups, hosted.git("show", f"{branch}:step")) == ([{"said": "merged"}], "pull")
    assert subjects(hosted.git, branch) == ["Edit as ana"]
    assert hosted.git("rev-parse", f"{branch}^") == hosted.git("rev-parse", "main")


def test_what_a_person_leaves_undone_is_not_delivered_and_their_rebase_moves_the_base(project, ready):
    def works():
        yield from commits("CI", {WORKFLOW: "run: test\n"})
        yield call("write", path="a.txt", content="agent\n")

    def run(*words):
        return project.json("git", "run", "--run", "job", *words, "--confirm")

    project.commit({"a.txt": "old\n", "step": "old\n"})
    push(project, "feature", {"f.txt": "f\n"}, "main")
    job = mission(workspace={"branch": "feature", "setup": ["cp step seen"]}, checks=["cat seen"])
    files = WAIVED | job | {"a.txt": "main\n", "step": "new\n"}
    ready(in_turn(works, idle), files, agent=WITH_GIT)
    onto = project.git("rev-parse", "main")
    project.runner("reconcile")
    project.runner("approve", project.json("approvals")[0]["id"])
    stash = f"stash={run('stash_create', 'message=Aside')['stash']}"
    run("rebase_start", f"onto={onto}")
    run("stash_pop", stash)
    assert "a conflict with a stash is unresolved" in project.runner("reconcile", exits=1).stdout
    assert f"refs/heads/{BRANCH}" not in project.refs()

    run("stash_drop", stash, "resolutions=theirs:a.txt")
    project.runner("retry", "job")
    project.runner("reconcile")
    assert subjects(project.on_remote) == ["On feature", "CI", "Do job."]
    assert project.on_remote("rev-parse", f"{BRANCH}~3") == onto != project.on_remote("rev-parse", "main")
    assert project.result("job-1", "a.txt") == "agent"
    assert project.events("job-1", "checked")[-1]["data"]["output"] == "new\n"


def test_a_run_reads_no_result_branch_but_its_own_and_the_one_that_it_starts_from(project, ready):
    def later():
        for branch in (BRANCH, "runner/result/start-1"):
            assert "commits" in (yield git("log", branch=branch))
        refusal = yield git("log", branch="runner/result/other-1")
        assert refusal["error"] == "unknown_branch" and refusal["message"].count("other-1") == 1
        assert (yield git("diff", scope="commit", commit=other))["error"] == "unknown_object"
        yield from commits("Later", {"b.txt": "b\n"})

    job = mission(workspace={"branch": "runner/result/start-1"})
    ready(in_turn(lambda: commits("First", {"a.txt": "a\n"}), later), WAIVED | job, agent=WITH_GIT)
    push(project, "runner/result/start-1", {"start.txt": "s\n"}, "main")
    other = push(project, "runner/result/other-1", {"secret.txt": "s\n"}, "main")
    project.runner("reconcile")
    project.runner("message", "job", "Go on.")
    project.runner("reconcile")
    assert subjects(project.on_remote)[1:] == ["First", "Later"]


def test_a_persons_rebase_in_another_repository_is_checked_again(project, ready, tmp_path):
    app = new_project(tmp_path / "app")
    app.commit({"a.txt": "old\n"})
    push(app, "feature", {"f.txt": "f\n"}, "main")
    app.commit({"a.txt": "new\n"})
    workspace = {"repository": str(app.remote), "branch": "feature", "setup": ["cp a.txt seen"]}
    server = ready(in_turn(idle), mission(workspace=workspace, checks=["cat a.txt seen"]))
    imported = project.runner("reconcile", env={"PYTHONPROFILEIMPORTTIME": "1"}, cold=True).stderr
    assert "runner.mission.delivery" in imported and "runner.versioning" not in imported

    onto = app.git("rev-parse", "main")
    project.runner("git", "run", "--run", "job", "rebase_start", f"onto={onto}", "--confirm")
    project.runner("message", "job", "Go on.")
    project.another().runner("reconcile")
    checked = [each["data"]["output"].split() for each in project.events("job-1", "checked")]
    assert (checked, len(server.requests)) == ([["old", "old"], ["new", "new"]], 2)
    assert subjects(app.on_remote) == ["On feature"] and app.on_remote("rev-parse", f"{BRANCH}^") == onto


def test_a_shallow_remote_gives_what_it_has_and_later_the_rest(project, ready, tmp_path):
    def bisects():
        log = [each["id"] for each in (yield git("log"))["commits"]]
        picked = yield git("cherry_pick_start", commits=[ids[1]])
        started = yield git("bisect_start", good=ids[3])
        seen[len(log)] = picked.get("error"), started.get("error")
        yield git("bisect_reset")
        assert len((yield call("run", command="git rev-list HEAD | sed s/^/id:/")).split("id:")[1:]) == len(
            log
        )

    app, shallow, seen = new_project(tmp_path / "app"), tmp_path / "shallow.git", {}
    for number in range(4):
        app.commit({f"{number}.txt": "x\n"})
    ids = app.git("rev-list", "main").split()
    app.git("clone", "-q", "--bare", "--depth=2", f"file://{app.remote}", str(shallow))
    ready(in_turn(bisects), WAIVED | mission(workspace={"repository": str(shallow)}), agent=WITH_GIT)
    project.runner("reconcile")
    app.git("fetch", "-q", "--unshallow", "origin", cwd=shallow)
    project.runner("message", "job", "Again.")
    project.runner("reconcile")
    assert seen == {2: ("git_failed", "unknown_object"), 4: (None, None)}


def test_a_copied_message_neither_skips_ci_nor_passes_for_a_result_that_may_be_replaced(project, ready):
    def picks():
        yield git("cherry_pick_start", commits=[fix])

    agents = [picks]
    ready(
        lambda request: in_turn(*agents)(request),
        WAIVED | mission(deliver={"branch": "deps"}),
        agent=WITH_GIT,
    )
    earlier = "-m", "[skip ci]", "-m", "Run: earlier-1\nRun-Started: 2020-01-01T00:00:00.000Z"
    fix = push(project, "fix", {"fix.txt": "fix\n"}, "main", *earlier)
    project.runner("reconcile")
    assert subjects(project.on_remote, "deps") == ["On fix", "Do job."]

    agents[0] = lambda: (yield call("write", path="next.txt", content="next\n"))
    project.commit(mission(deliver={"branch": "deps"}, rerun=1))
    project.runner("reconcile")
    assert project.on_remote("diff", "--name-only", "main", "deps").split() == ["fix.txt", "next.txt"]


def test_a_follow_up_can_put_a_tracked_artifact_back(project, ready):
    def writes(text):
        return lambda: (yield call("write", path="report.md", content=text))

    ready(in_turn(writes("new"), writes("old")), mission(artifacts=["*.md"]) | {"report.md": "old"})
    project.runner("reconcile")
    project.runner("message", "job", "Undo that.")
    project.runner("reconcile")
    assert project.result("job-1", "report.md") == "old"
