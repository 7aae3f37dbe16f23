import re
import shlex
import subprocess
import threading
from pathlib import Path

from tests.support.deploying import WITH_DEPLOY, policy
from tests.support.following import relayed
from tests.support.model_server import call, http_error, say
from tests.support.models import writes
from tests.support.project import crew, mission, spec, until
from tests.support.terminal import CTRL_C, CTRL_D, Terminal

TEN = "".join(f"{number}\n" for number in range(10))
MANUAL = Path(__file__).parents[2] / "docs/chat.md"


def in_turn(*answers):
    """Whatever it is asked. An answer may be a function."""
    left = list(answers)
    return lambda request: (answer := left.pop(0)) and (answer(request) if callable(answer) else answer)


class Chat(Terminal):
    def ready(self):
        """What came before the next prompt. The line editor is the one to turn bracketed paste on."""
        return self.until("\x1b[?2004h")

    def say(self, line):
        self.press(f"{line}\r")
        return self.ready()


def test_a_conversation_at_a_terminal(project, serve, outside):
    half_is_shown, never = threading.Event(), threading.Event()
    server = serve(
        in_turn(
            say("First half, \x1b]0;title\x07 and the second half of it all.").pausing(half_is_shown.wait),
            say("A plan."),
            call("write", path="new.txt", content="new\n") + call("ask_user", question="Which version?"),
            call("deploy", version="2") + call("deploy", version="3") + call("deploy", version="9"),
            say("Deployed."),
            call("write", path="kept.txt", content="")
            + call("run", command="sleep 600")
            + call("deploy", version="4"),
            say("An endless tale, and more of it.").pausing(lambda: never.wait(60)),
            call("deploy", version="5"),
            say("Still here."),
        )
    )
    named = policy(approvals=[{"match": {"arguments": {"version": "9"}}, "from": ["ana"]}])
    project.commit({"specs/crew.yaml": crew(server, agent=WITH_DEPLOY), **outside.tool(), **named})
    project.write({"specs/policy.yaml": None})  # which nobody has merged
    refs = project.refs()

    with Chat(project, "chat") as chat:
        chat.ready()
        chat.press("\x1b[200~one\r/exit\rthree\x1b[201~\r")
        chat.until("First half")
        half_is_shown.set()
        assert r"\x1b]0;title\x07" in chat.ready() and "\x1b]0;" not in chat.shown
        assert server.requests[0].prompts[0].endswith("one\n/exit\nthree")
        assert "conversation with a person" in server.requests[0].system

        assert "Did you mean '/mode'?" in chat.say("/mod")
        chat.say("/mode plan")
        chat.say("Plan it.")
        assert not {"write", "edit", "run"} & set(server.requests[1].tools)
        assert server.requests[1].prompts[1:] == ["Plan it."]
        chat.say("/build")

        chat.press("Ship it.\r")
        chat.reply("Your answer", "2")
        assert "version: '2'" in chat.until("Approve?").replace('"', "'")
        assert outside.versions == []
        chat.press("y\ny\n")  # the second is typed before its question
        chat.reply("Approve?", "n")
        chat.reply("Why not", "One is enough.")
        shown = chat.ready()
        assert "A Policy asks" in shown and "Approve?" not in shown and "1 file to /diff" in shown
        assert "vote of ana" in server.requests[-1].results[-1]
        assert outside.versions == ["2"]
        done, refused, barred = server.requests[4].results[-3:]
        assert done == "deployed" and "One is enough." in refused and "ana" in barred

        chat.press("Take long.\r")
        until(lambda: events(project, "tool_started"))
        chat.press(CTRL_C)
        assert "Stopped." in chat.ready()
        chat.press("Tell a tale.\r")
        chat.until("An endless")
        chat.press(CTRL_C)
        chat.ready()
        never.set()
        chat.press("Deploy.\r")
        chat.until("Approve?")
        chat.press(CTRL_C)
        chat.ready()
        chat.press(f"half a line{CTRL_C}")
        chat.ready()
        assert "Still here." in chat.say("Hello?")
        assert [text[:7] for text in server.requests[-1].results[-3:]] == ["The tur", "Not run", "Not run"]
        assert outside.versions == ["2"]

        assert re.search(r"deploy +spec +external +requireApproval", chat.say("/tools"))
        assert re.search(r"deploy +spec +requireApproval +skipped .*5", chat.say("/audit 1"))
        assert "+new" in chat.say("/diff") and not (project.path / "new.txt").exists()
        assert "kept.txt, new.txt" in chat.say("/apply")
        assert "$5.00" in chat.say("/cost")
        listed = re.findall(r"(?m)^(/\w+) ", chat.say("/help"))
        assert listed == re.findall(r"(?m)^\| `(/\w+)", MANUAL.read_text())
        assert "another terminal" in project.runner("chat", "-c", exits=3).stderr
        chat.press(CTRL_D)
        chat.ends()

    assert (project.path / "new.txt").read_text() == "new\n"
    [intent], [receipt] = events(project, "effect_intended"), events(project, "effect_settled")
    [approval] = (each for each in events(project, "decided") if each["id"] == intent["approval"])
    assert (approval["source"], receipt["outcome"]) == ("terminal", "done") and "Tester" in approval[
        "principal"
    ]
    assert project.refs() == refs


def conversations(project):
    return project.json("chat", "--list")


def events(project, type):
    return [event["data"] for event in project.events(conversations(project)[0]["id"], type)]


def test_a_kill_and_a_lost_cache_lose_nothing_and_repeat_nothing(project, serve, outside):
    deploy = call("deploy", version="1")
    server = serve(in_turn(call("write", path="a.txt", content="a\n") + deploy, deploy))
    tool = outside.tool(then="sleep 2", approval="never")
    project.commit({"specs/crew.yaml": crew(server, agent=WITH_DEPLOY), **tool})
    project.write({"uncommitted.txt": "u\n"})

    with project.start("chat", stdin=subprocess.PIPE) as process:
        process.stdin.write("\ufeff/cost\r\nDeploy it.\r\n/apply\r\n")
        process.stdin.close()
        until(lambda: outside.versions)
        process.kill()
    project.lose_cache()
    done = project.runner("chat", "--continue", "-m", "Again.", exits=1)

    assert "unknown whether the call of deploy" in done.stderr and "THIS IS A REPEAT" in done.stderr
    assert outside.versions == ["1"] and not (project.path / "a.txt").exists()
    request = server.requests[1]
    assert request.prompts[0].endswith("Deploy it.") and "may or may not" in request.results[1]
    [kept] = conversations(project)
    assert (kept["title"], kept["unapplied"]) == ("Deploy it.", 1)
    assert "+a" in project.runner("chat", "--resume", kept["id"], "-m", "/diff").stdout
    [folder] = project.home.glob(".local/state/runner/chats/*")
    assert folder.stat().st_mode & 0o777 == 0o700
    project.runner("chat", "--delete", kept["id"])
    assert not folder.exists()


def test_apply_loses_none_of_the_persons_edits(project, serve):
    script = "sed -i s/^0/agent/ both.txt clash.txt; rm gone.txt; echo agent | tee in-the-way > junk.txt"
    server = serve(
        in_turn(call("run", command=script), say("Done."), call("read", path="both.txt"), say("Seen."))
    )
    project.commit({"specs/crew.yaml": crew(server), "both.txt": TEN, "clash.txt": TEN, "gone.txt": ""})

    def chat(line, exits=0):
        return project.runner("chat", "-c", "-m", line, exits=exits)

    assert project.runner("chat", "-m", "Change them.").stdout == "Done.\n"
    assert project.git("status", "--short") == ""
    project.commit({"both.txt": TEN.replace("9", "person"), ".gitattributes": "both.txt eol=crlf"})
    project.write({"both.txt": TEN.replace("9", "person").replace("5", "draft").replace("\n", "\r\n")})
    project.write({"clash.txt": TEN.replace("0", "person"), "in-the-way": "mine", ".gitignore": "in-the-way"})
    before = {path: path.read_bytes() for path in project.path.iterdir() if path.is_file()}

    assert "conflicts in clash.txt" in chat("/apply", exits=2).stderr
    chat("/discard clash.txt junk.txt")
    assert "in-the-way" in chat("/apply", exits=3).stderr
    assert {path: path.read_bytes() for path in before} == before
    chat("/apply both.txt gone.txt")

    merged = TEN.replace("0", "agent").replace("5", "draft").replace("9", "person")
    assert (project.path / "both.txt").read_bytes() == merged.replace("\n", "\r\n").encode()
    assert project.git("status", "--short").split("\n") == [
        " M both.txt",
        " M clash.txt",
        " D gone.txt",
        "?? .gitignore",
    ]
    chat("Look again.")
    news = server.requests[3].prompts[1]
    assert "took your changes to: `both.txt`, `gone.txt`" in news and "threw away" in news
    assert "person" in server.requests[3].results[-1]


def test_an_apply_that_fails_half_way_puts_every_file_back(project, serve):
    script = "rm -r d; echo x > d; echo new | tee -a a z; ln -sf z b; mkdir -p c/c; echo x > c/c/c"
    server = serve(in_turn(call("run", command=script), say("Done.")))
    (project.path / "b").symlink_to("a")
    project.commit({"specs/crew.yaml": crew(server), "a": TEN, "z": TEN, "d/f": "f\n", ".gitignore": "*.pyc"})
    project.write({"d/x.pyc": "in the way", "z": f"uncommitted\n{TEN}"})
    (project.path / "z").chmod(0o600)
    project.runner("chat", "-m", "Go.")

    assert "as they were" in project.runner("chat", "-c", "-m", "/apply", exits=3).stderr

    assert project.git("status", "--short") == " M z" and not (project.path / "c").exists()
    assert (project.path / "z").read_text() == f"uncommitted\n{TEN}"
    assert (project.path / "z").stat().st_mode & 0o777 == 0o600


def test_a_spent_budget_or_an_outage_ends_the_turn_and_not_the_conversation(project, serve):
    server = serve(in_turn(http_error(401, "Bad key"), say("Here.")))
    project.write({"specs/crew.yaml": crew(server)})

    assert "Raise the ceiling" in project.runner("chat", "--budget", "0.001", "-m", "One.", exits=1).stderr
    assert not server.requests
    assert "Bad key" in project.runner("chat", "-c", "--budget", "1", "-m", "Two.", exits=3).stderr
    assert project.runner("chat", "-c", "-m", "Three.").stdout == "Here.\n"
    assert re.findall(r"One|Two|Three", "".join(server.requests[1].prompts)) == ["One", "Two", "Three"]


def test_a_review_sees_the_diff_from_the_merge_base_and_gives_its_verdict_as_the_exit_code(project, serve):
    revise = call("submit_review", verdict="revise", findings=["src/a.py:1 is \x1b[2Jwrong"])
    approve = call("submit_review", verdict="approve")
    server = serve(in_turn(say("Hm.") + call("skill", name="review"), revise, say("Mended."), approve))
    hidden = policy(rules=[{"match": {"tool": "read", "path": "*.key"}, "decision": "deny"}])
    project.commit({"specs/crew.yaml": crew(server), "src/a.py": "old\n", **hidden})
    project.git("branch", "topic")
    project.commit({"later-on-main.txt": "x\n"})
    project.git("checkout", "-q", "topic")
    assert project.json("review")["verdict"] is None and not conversations(project)
    project.write({"src/a.py": "committed\n"})
    project.git("commit", "-qam", "Change")
    project.write({"src/new.py": "untracked\n", "src/my.key": "hush\n", "other.txt": "elsewhere\n"})

    found = project.json("review", "--base", "main", exits=1)

    assert (found["verdict"], found["findings"]) == ("revise", ["src/a.py:1 is \x1b[2Jwrong"])
    first = server.requests[0]
    assert all(each in first.prompts[0] for each in ("-old\n+committed", "+untracked", "+elsewhere"))
    assert "later-on-main" not in first.prompts[0] and "hush" not in first.prompts[0]
    assert first.system.startswith("You are critic") and not {"write", "edit", "run"} & set(first.tools)
    assert "Reviewing a change" in server.requests[1].results[0]
    audit = project.json("audit", "--limit", "1")
    assert (audit["run"], audit["total_calls"]) == (found["conversation"], 2)
    assert [each["tool"] for each in audit["calls"]] == ["submit_review"]
    assert (audit["equipped"][0]["mode"], audit["equipped"][0]["skills"]) == ("review", ["review"])

    project.runner("chat", "-c", "--mode", "build", "-m", "Mend that.")
    assert "src/a.py:1" in server.requests[2].prompts[0] and "write" in server.requests[2].tools
    assert project.runner("chat", "-c", "-m", "/review --base=main src").stdout == "Verdict: approve\n"
    assert "+committed" in server.requests[3].prompts[0] and "elsewhere" not in server.requests[3].prompts[0]
    assert "no commit 'mian'" in project.runner("review", "--base", "mian", exits=2).stderr
    assert "no 'scr'" in project.runner("review", "scr", exits=2).stderr


def test_tools_audit_logs_and_sql_agree_on_what_an_agent_has_and_what_is_decided(project, ready, outside):
    rules = [
        {"match": {"tool": "run"}, "decision": "deny"},
        {"match": {"tool": "write", "path": "docs/**"}, "decision": "requireApproval"},
    ]
    spare = spec("Tool", "spare", description="Unused.", command=["true"])
    files = {**outside.tool(approval="never"), **policy(rules=rules), **mission(), "specs/spare.yaml": spare}
    made = call("deploy", version="1") + call("run", command="ls")
    kept, recalled = call("memory_put", key="k", value="Teal."), call("memory_get", key="k")
    server = ready(
        in_turn(made + kept, say("Très bien."), recalled, say("So.")),
        files,
        agent=WITH_DEPLOY | {"toolGroups": {"task": False}},
    )

    has = project.json("tools", "coder", "--all")

    tools, lacking = ({each["name"]: each for each in has[part]} for part in ("tools", "inactive"))
    assert [tools[name]["decision"] for name in ("deploy", "run", "write")] == ["allow", "deny", "allow"]
    assert [name for name in tools if tools[name]["otherwise"]] == ["write", "edit", "request_file"]
    assert "toolGroups" in lacking["task"]["why"] and "`tools`" in lacking["spare"]["why"]
    assert "mode review" in lacking["review"]["why"] and not server.requests and not conversations(project)
    assert "Did you mean 'coder'?" in project.runner("tools", "codr", exits=2).stderr

    project.runner("reconcile")

    assert set(server.requests[0].tools) - {"memory_put"} == set(tools)
    columns = ("tool", "mode", "source", "decision", "outcome", "server")
    rows = project.sql(f"select {', '.join(columns)} from tool_calls order by seq")
    assert [tuple(row.values()) for row in rows] == [
        ("deploy", "build", "spec", "allow", "ok", None),
        ("run", "build", "built_in", "deny", "rejected", None),
        ("memory_put", "build", "built_in", "allow", "ok", None),
    ]
    assert [{name: each[name] for name in columns} for each in project.json("audit")["calls"]] == rows
    log = project.runner("logs", "job").stdout
    assert "has mode build; groups read, edit" in log and "[built_in, deny]" in log

    ascii = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    whole = project.runner("logs", "job", "--full", env=ascii).stdout
    assert "run ls -> rejected" in whole and r"Tr\xe8s bien." in whole

    refs = project.refs()
    project.runner("chat", "-m", "Which colour?")
    assert "Teal." in server.requests[-1].results[0] and project.refs() == refs


def test_the_manuals_examples_run(project, serve):
    def respond(request):
        is_review = "submit_review" in request.tools
        return call("submit_review", verdict="approve") if is_review else writes()(request)

    server = serve(respond)
    project.commit({"specs/crew.yaml": crew(server, "messages")})
    project.write({"src/a.py": "a\n"})

    for line in "".join(re.findall(r"(?s)```sh\n(.*?)```", MANUAL.read_text())).splitlines():
        if "|" in line:
            with relayed() as (relay, far_end):
                words = ["bash", "-c", f'runner() {{ {relay} "$@"; }}; {line}']
                subprocess.run(words, check=True, cwd=project.path, env=project.env, pass_fds=[far_end])
        else:
            words = shlex.split(line, comments=True)[1:]
            project.runner(*(conversations(project)[0]["id"] if word == "ID" else word for word in words))

    assert any("Sum this up.\n\ncommit " in request.prompts[0] for request in server.requests)
    assert (project.path / "f0.txt").exists()
