import signal
import subprocess

import pytest

from tests.support.model_server import call, http_error, say
from tests.support.needs import need
from tests.support.project import crew, mission, new_project, spec, until
from tests.support.terminal import on_terminal

PLAN = [{"id": "a", "goal": "Do a.", "role": "implementer"}]


def steps(*answers):
    return lambda request: answers[min(request.step, len(answers) - 1)]


def aimed_at(server):
    return {"OPENAI_API_KEY": "sk-made-up", "OPENAI_BASE_URL": f"{server.url}/v1"}


def everything_in(*folders):
    return {path: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}


def asking_team(request):
    if "submit_plan" in request.tools:
        return (
            call("submit_plan", subtasks=PLAN) if request.step else call("ask_user", question="Which colour?")
        )
    if "submit_review" in request.tools:
        return call("submit_review", verdict="approve")
    return say("Done.") if request.step else call("write", path="a.txt", content="a\n")


def test_a_key_is_enough_to_get_a_diff_against_the_work_tree_and_nothing_changes(project, serve):
    script = r"ls; cat edited.txt; echo 3 >> edited.txt; rm untracked.txt; printf '\0\377' > b.bin"
    server = serve(steps(call("run", command=script), say("All done.")))
    project.commit({"edited.txt": "1\n", "removed.txt": "", ".gitignore": "ignored.txt\n"})
    project.write({"edited.txt": "2\n", "removed.txt": None, "untracked.txt": "u\n", "ignored.txt": ""})
    before = everything_in(project.path, project.remote)

    done = project.runner("try", "Change things.", env=aimed_at(server))

    assert everything_in(project.path, project.remote) == before
    assert "edited.txt\nuntracked.txt\n2" in server.requests[1].results[0]
    assert server.requests[0].headers["authorization"] == "Bearer sk-made-up"
    assert "All done.\nSucceeded (Unchecked), 240 tokens" in done.stderr
    subprocess.run(["git", "apply"], input=done.stdout.encode(), cwd=project.path, check=True)
    assert (project.path / "edited.txt").read_text() == "2\n3\n"
    assert (project.path / "b.bin").read_bytes() == b"\0\xff"
    assert not (project.path / "untracked.txt").exists()


@pytest.mark.parametrize("with_remote", [True, False])
def test_a_repository_with_no_commit_gets_an_answer(tmp_path, serve, with_remote):
    server = serve(steps(call("run", command="cat a.txt; git status --short"), say("It says hello.")))
    project = new_project(tmp_path, with_remote=with_remote)
    project.write({"a.txt": "hello\n"})

    done = project.runner("try", "What is in a.txt?", env=aimed_at(server))

    assert done.stdout == "It says hello.\n"
    assert "hello" in server.requests[1].results[0]


def test_an_uncommitted_mission_runs_by_name_with_more_checks_and_another_model(project, serve):
    server = serve(steps(call("write", path="a.txt", content="a\n"), say("Done.")))
    specs = {"specs/crew.yaml": crew(server, agent={"options": {"temperature": 0}})}
    project.write(specs | mission(checks=["test -f a.txt"], maxRounds=1))

    done = project.runner("try", "job", "--check", "test -f b.txt", "--model", "local/other", exits=1)

    assert "check passed" in done.stderr and "check FAILED" in done.stderr
    assert "+++ b/a.txt" in done.stdout
    assert "Do job." in server.requests[0].prompts[0]
    assert server.requests[0].model == "other" and "temperature" not in server.requests[0].body


def test_a_goal_goes_to_an_agent_that_neither_leads_nor_reviews(project, serve):
    server = serve(steps(say("Done.")))
    provider, lead, coder, critic, team = crew(server)
    project.write({"specs/crew.yaml": [provider, lead, critic, coder, team]})

    project.runner("try", "Say done.")

    assert server.requests[0].system.startswith("You are coder")


def test_with_nobody_there_plans_go_ahead_and_questions_are_skipped(project, serve):
    project.write({"specs/crew.yaml": crew(serve(asking_team), planMode="manual")})

    done = project.runner("try", "Paint it.", "--with", "dev")

    assert "Which colour?" in done.stderr and "The plan for round 1" in done.stderr
    assert "+++ b/a.txt" in done.stdout


def test_with_nobody_there_no_command_runs_without_a_sandbox(project, serve):
    trace = project.home / "ran"
    server = serve(steps(call("run", command=f"touch {trace}"), say("Done.")))
    project.write({"specs/crew.yaml": [*crew(server), spec("Settings", "default", sandbox="ask")]})

    done = project.runner("try", "Run it.", exits=1)

    assert "Waiting (NeedsApproval)" in done.stderr and "terminal" in done.stderr
    assert not trace.exists()


def test_on_a_terminal_the_user_answers_and_decides(project, serve):
    server = serve(asking_team)
    project.write({"specs/crew.yaml": crew(server, planMode="manual")})
    replies = [("Your answer", "Teal."), ("Approve?", "n"), ("Why not", "Too big."), ("Approve?", "y")]

    shown = on_terminal(project, "try", "Paint it.", "--with", "dev", replies=replies)

    assert "Teal." in server.requests[1].results[0]
    assert "Too big." in server.requests[2].prompts[-1]
    assert "+++ b/a.txt" in shown


def test_unpushed_commits_are_seen_with_their_lfs_files_and_a_nested_repository_is_named(project, serve):
    need("git-lfs")
    server = serve(steps(call("run", command="cat big.bin"), say("Done.")))
    project.git("lfs", "install", "--local")
    project.commit({".gitattributes": "*.bin filter=lfs\n"})
    project.write({"big.bin": "not on the remote\n", "nested/a": ""})
    project.git("init", "-q", "nested")
    project.git("add", "big.bin")
    project.git("commit", "-q", "-m", "Add a big file")

    done = project.runner("try", "Read it.", env=aimed_at(server))

    assert "not on the remote" in server.requests[1].results[0]
    assert "nested/ are left out" in done.stderr


def test_ctrl_c_ends_it_for_good(project, serve):
    server = serve(steps(call("run", command="sleep 600")))

    with project.start("try", "Take a while.", env=aimed_at(server)) as process:
        until(lambda: server.requests)
        process.send_signal(signal.SIGINT)
        _, stderr = process.communicate(timeout=60)

    assert process.returncode == 1
    assert "Cancelled (Interrupted)" in stderr and "next pass" not in stderr


def test_a_refused_key_exits_with_3(project, serve):
    server = serve(lambda request: http_error(401, "Incorrect API key"))

    assert "OPENAI_API_KEY" in project.runner("try", "Do it.", env=aimed_at(server), exits=3).stderr


@pytest.mark.parametrize(
    ("args", "exits", "complaint"),
    [
        (["Do it."], 2, "Set ANTHROPIC_API_KEY"),
        (["Do it.", "--model", "openai/m"], 3, "OPENAI_API_KEY is not set"),
        (["Do it.", "--model", "gpt"], 2, "not provider/model"),
        (["Do it.", "--with", "reeder"], 2, "Did you mean 'reader'?"),
        (["Do it.", "--check", ""], 2, "empty"),
        (["surveys"], 2, "Did you mean 'survey'?"),
    ],
)
def test_a_mistake_says_what_to_do(project, args, exits, complaint):
    reader = spec("Agent", "reader", model="openai/m", mode="review")
    project.write({"specs/reader.yaml": reader} | mission("survey", agent="reader"))

    assert complaint in project.runner("try", *args, exits=exits).stderr


def test_setup_gives_the_checks_what_git_ignores(project, serve):
    project.commit({".gitignore": "deps\n"})
    typed = ["try", "Look around.", "--check", "test -e deps"]
    env = aimed_at(serve(steps(say("Done."))))
    project.runner(*typed, env=env, exits=1)
    assert "ChecksPassed" in project.runner(*typed, "--setup", "touch deps", env=env).stderr


def test_an_address_without_a_scheme_is_named_as_the_fault(project, serve):
    env = {"OPENAI_API_KEY": "sk-made-up", "OPENAI_BASE_URL": f"127.0.0.1:{serve(steps()).port}/v1"}
    assert "with http:// or https://" in project.runner("try", "Look around.", env=env, exits=3).stderr
