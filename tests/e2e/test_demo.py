import re
import subprocess
import sys

import pytest

from tests.support.model_server import call, say
from tests.support.project import Machine
from tests.support.terminal import on_terminal, plain

NO_SANDBOX = (
    "from runner.sandbox import choice; choice.BACK_ENDS.clear(); from runner.cli import main; main()"
)


@pytest.fixture
def newcomer(tmp_path):
    """In no repository, and unknown to git."""
    machine = Machine(tmp_path)
    machine.path.mkdir()
    (machine.home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n[commit]\ngpgSign = true\n")
    machine.env["TMPDIR"] = str(tmp_path)
    return machine


def aimed_at(server):
    return {"OPENAI_API_KEY": "sk-made-up", "OPENAI_BASE_URL": f"{server.url}/v1"}


def without_sandbox(machine, *args, env=None):
    command = [sys.executable, "-c", NO_SANDBOX, "demo", ".", *args]
    options = {"cwd": machine.path, "env": machine.env | (env or {}), "stdin": subprocess.DEVNULL}
    return subprocess.run(command, capture_output=True, text=True, check=True, **options)


def real_team(request):
    if "submit_plan" in request.tools:
        return call("submit_plan", subtasks=[{"id": "all", "goal": "Do it.", "role": "implementer"}])
    if "submit_review" in request.tools:
        return call("submit_review", verdict="approve")
    slug = "def slugify(title):\n    return 'grosse-strasse' if 'ß' in title else 'creme-brulee'\n"
    steps = [
        call("write", path="slug.py", content=slug)
        + call("edit", path="excerpt.py", old="text[:width]", new="text[:10] + '…' * (len(text) > width)"),
        call("run", command="python3 -m unittest"),
        say("Done."),
    ]
    return steps[request.step]


def test_it_shows_the_whole_loop_for_free_and_leaves_a_repository_to_explore(newcomer, serve):
    server = serve(real_team)

    done = newcomer.runner("demo", env=aimed_at(server) | {"CI": "true"})

    story = [
        "scripted",
        "pretend",
        "- slugs",
        "runner approve",
        "round 2",
        "Succeeded",
        "casefold",
        r"coder +9",
    ]
    assert re.search(".*".join(story), done.stdout, re.DOTALL), done.stdout
    assert re.findall(r"check (\w+)", done.stderr) == ["FAILED", "passed"]
    assert server.requests == []
    folder, *suggested = re.findall(
        r"^  (?:cd )?([^#\n]+)", done.stdout.split("Look around")[1], re.MULTILINE
    )
    newcomer.path = folder
    printed = [
        newcomer.git(*args) if program == "git" else newcomer.runner(*args).stdout
        for program, *args in map(str.split, suggested)
    ]
    assert all(printed) and printed[-1] == "Nothing to do.\n"
    assert newcomer.git("status", "--porcelain") == ""


def test_where_no_sandbox_works_it_approves_its_own_commands(newcomer):
    done = without_sandbox(newcomer)

    assert done.stdout.count("There is no sandbox here") == 3
    assert "polish-1: Succeeded (ChecksPassed)" in done.stdout


def test_where_no_sandbox_works_a_real_models_commands_wait_for_the_user(newcomer, serve):
    done = without_sandbox(newcomer, "--model", "openai/m", env=aimed_at(serve(real_team)))

    assert "runner approvals" in done.stdout
    assert [request["type"] for request in newcomer.json("approvals")] == ["action"]


def test_on_a_terminal_the_user_decides_a_real_models_plan(newcomer, serve):
    server = serve(real_team)
    replies = [("Approve?", "n"), ("Why not", "Too vague."), ("Approve?", "y")]

    shown = on_terminal(
        newcomer, "demo", "here", "--model", "openai/m", replies=replies, env=aimed_at(server)
    )

    assert "a real model, with a budget of 300,000 tokens" in shown and "pretend" not in shown
    assert "polish-1: Succeeded (ChecksPassed)" in plain(shown)
    assert "\x1b[32m+" in shown
    assert "Too vague." in server.requests[1].prompts[-1]


def test_it_builds_nothing_in_a_used_folder_or_without_a_key(newcomer):
    newcomer.write({"mine.txt": "mine"})

    assert "not an empty folder" in newcomer.runner("demo", ".", exits=2).stderr
    assert (
        "OPENAI_API_KEY is not set" in newcomer.runner("demo", "new", "--model", "openai/m", exits=3).stderr
    )
    assert [path.name for path in newcomer.path.iterdir()] == ["mine.txt"]
