"""What a Policy says of git operations."""

from tests.support.clocks import Clock
from tests.support.model_server import call, say
from tests.support.project import crew, mission, spec
from tests.support.versioning import WITH_GIT, git, scripted


def rule(decision, tool="git", path=None, **arguments):
    return {
        "match": {"tool": tool, "arguments": arguments} | ({"path": path} if path else {}),
        "decision": decision,
    }


def policy(*rules, **fields):
    return {"specs/policy.yaml": spec("Policy", "git", rules=list(rules), **fields)}


def test_a_rule_waives_no_more_than_it_says(project, ready):
    project.commit({"docs/a": "0\n"})
    good = project.git("rev-parse", "HEAD")
    project.git("checkout", "-qb", "side")
    for files in ({"src/x": "there\n"}, {"src/x": None, "docs/b": "1\n"}):
        project.write(files)
        project.git("add", "-A")
        project.git("commit", "-qm", "Side")
    project.git("push", "-q", "origin", "side")
    project.git("checkout", "-q", "main")
    project.commit({"docs/c": "0\n"})
    outcomes = {}

    def agent():
        yield call("run", command="echo 1 > docs/a; echo 1 > b")
        other, docs = [each["id"] for each in (yield git("hunks"))["hunks"]]
        outcomes["both"] = yield git("hunk_stage", hunks=[docs, other])
        outcomes["docs"] = yield git("hunk_stage", hunks=[docs])
        outcomes["commit"] = yield git("commit", message="Docs")
        outcomes["default"] = yield git("stash_create", message="Rest")
        outcomes["between"] = yield git(
            "cherry_pick_start", commits=project.git("rev-parse", "side~", "side").split()
        )
        outcomes["named"] = yield git("diff", paths=["docs", "b"])
        outcomes["start"] = yield git("bisect_start", good=good)
        outcomes["recipe"] = yield git("bisect_run", recipe="pytest")
        outcomes["reset"] = yield git("bisect_reset")

    rules = [
        rule("deny", operation="stash_create", include_untracked="True"),
        rule("allow", operation=["hunks", "stash_*", "bisect_start", "bisect_reset"]),
        rule("allow", path="docs/**"),
        rule("allow", ["run", "write"]),
        rule("deny"),
    ]
    ready(scripted(agent), mission(requires=[{"tool": "git", "count": 3}]) | policy(*rules), agent=WITH_GIT)
    project.runner("reconcile")
    denied = {name for name, each in outcomes.items() if "a policy forbids it" in str(each)}
    assert denied == {"both", "default", "between", "named", "recipe"}, outcomes
    assert not any("error" in outcomes[name] for name in outcomes.keys() - denied)
    assert not project.events("job", "requested")


def test_approvers_expiry_and_what_is_tightened_while_it_waits(project, serve):
    def agent():
        yield call("write", path="a", content="1\n")
        yield git("stash_create", message="Guarded")
        yield git("worktree_create", name="denied")
        yield git("worktree_create", name="gone")

    server, clock = serve(scripted(agent)), Clock(project)
    provider = crew(server)[0]

    def agents(*tools):
        base = spec("Agent", "base", model="local/m", tools=list(tools))
        return {"specs/crew.yaml": [provider, base, spec("Agent", "coder", extend="base")]}

    guarded = [{"match": {"tool": "write", "path": "a"}, "from": "ana", "expires": "1h"}]
    project.commit(agents("git") | mission() | policy(approvals=guarded))
    project.init()

    def approve_and(change):
        project.runner("reconcile")
        [request] = project.json("approvals")
        project.runner("approve", request["id"], exits=2 if request["quorums"] else 0)
        change()
        return request

    assert approve_and(lambda: clock.advance(hours=2))["quorums"] == ["the review, signature or vote of ana"]
    approve_and(lambda: project.commit(policy(rule("deny", name="denied"))))
    approve_and(lambda: project.commit(agents()))
    project.runner("reconcile")
    late, denied, gone = server.requests[-1].results[1:]
    assert "in time" in late and "forbids" in denied and "taken away" in gone
    assert not project.events("job", "effect_intended")


def test_a_template_gives_the_tool_and_looking_meets_no_requirement(project, serve):
    def respond(request):
        if "submit_plan" in str(request.tools):
            return call("submit_plan", subtasks=[{"id": "a", "goal": "Do it.", "role": "maker"}])
        return say("Done.") if request.results[1:] else git("worktree_prune" if request.results else "status")

    server = serve(respond)
    roles = {"lead": {"model": "local/m"}, "maker": {"model": "local/m", "tools": ["git"]}}
    team = spec("Team", "dev", template="duo", planMode="auto", maxRounds=1)
    files = {"specs/crew.yaml": [crew(server)[0], spec("TeamTemplate", "duo", roles=roles), team]}
    project.commit(files | mission(team="dev", requires=[{"tool": "git"}]))
    project.init()
    project.runner("reconcile", exits=1)
    assert project.status("job")[1] == "RequirementUnmet"
    assert "nothing_to_do" in project.runner("logs", "job").stdout


def test_validate_finds_what_would_match_nothing(project):
    slips = {
        "Did you mean 'rebase_start'": [rule("deny", operation="rebase-start")],
        "no operation 'stsh_*'": [rule("deny", operation="stsh_*")],
        "Did you mean 'message'": [rule("deny", mesage="x")],
        "commit has no argument": [rule("deny", operation=["bisect_run", "commit"], recipe="x")],
        "no operation has all of": [rule("deny", recipe="x", message="x")],
        "one of: true, false": [rule("deny", keep_index="yes")],
        "one of: unstaged": [rule("deny", scope="index*")],
        "Write 10.": [rule("deny", max_steps="010")],
        "less than or equal to 900": [rule("deny", timeout_seconds=901)],
        "not a whole object id": [rule("deny", onto="main")],
        "matched as its JSON": [rule("deny", paths="src/*")],
        "changes no file": [rule("deny", path="src/**", operation="worktree_*")],
        "every such stash_drop": [
            rule("allow", operation="stash_*"),
            rule("deny", operation=["commit", "stash_drop"]),
        ],
    }
    specs = [
        spec("Tool", "git", description="Mine.", command=["git"]),
        spec("Agent", "outside", model="anthropic/claude-sonnet-4-5", cli="claude-code", tools=["git"]),
        spec("Agent", "coder", model="openai/gpt-5"),
    ]
    files = {f"specs/{n}.yaml": spec("Policy", f"p{n}", rules=each) for n, each in enumerate(slips.values())}
    files["specs/w.yaml"] = spec("Workspace", "w", git={"protectedBranches": "refs/heads/release-*"})
    project.write(files | {"specs/crew.yaml": specs})
    said = project.runner("validate", exits=1).stderr
    causes = *slips, "built-in tool", "given `tools`", "can match no branch"
    assert [each for each in causes if each not in said] == [], said

    sound = policy(
        rule("deny", path="src/**", operation=["commit", "bisect_*"]),
        rule("deny", operation="stash_*", include_untracked=True, message="WIP*"),
        rule("deny", commits="*abc*", worktree="old"),
        rule("allow", operation=["commit", "stash_*"]),
        rule("allow", operation="commit"),
        rule("deny", recipe=["go test", "unit", "own", "later*"], max_steps=128),
        rule("deny"),
    )
    project.write(dict.fromkeys(files) | sound | {"specs/crew.yaml": specs[2:]})
    project.write({"specs/w.yaml": spec("Workspace", "w", git={"recipes": {"unit": "true"}})})
    project.write(mission(workspace={"git": {"recipes": {"own": "true"}}}))
    project.write({"specs/p.yaml": spec("Policy", "p", rules=[rule("deny", recipe="unti")])})
    said = project.runner("validate", exits=1).stderr
    assert "Did you mean 'unit'" in said and "policy.yaml" not in said, said
    project.write(mission(requires=[{"tool": "git"}]))
    said = project.runner("validate", exits=1).stderr
    assert "none of its agents has a tool" in said and "policy.yaml" not in said, said
