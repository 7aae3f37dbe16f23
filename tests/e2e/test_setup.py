import io
import tarfile

import pytest

from tests.support.model_server import call, say
from tests.support.needs import need, need_sandbox
from tests.support.project import mission, spec
from tests.workspace.scripting import holding, run, steps, write

TOKEN = "a-secret-for-set-up"
# What an editable install leaves: the folder's path, in a .pth file, a script and a link.
EDITABLE = """set -e
python3 -m venv --without-pip .venv
echo "$PWD/src" > "$(echo .venv/lib/*/site-packages)/app.pth"
printf '#!%s\\nimport app; print("value", app.VALUE)\\n' "$PWD/.venv/bin/python" > .venv/bin/app
chmod +x .venv/bin/app
ln -s "$PWD/.venv/bin/app" .venv/app
"""


def set_ups(project, run_id):
    return [event["data"] for event in project.events(run_id, "setup_ran")]


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
def test_one_editable_install_serves_parallel_agents_and_the_checks(project, ready, sandbox):
    need_sandbox(sandbox)

    def team(request):
        if "submit_plan" in request.tools:
            subtasks = [{"id": id, "goal": f"Do {id}.", "role": "implementer"} for id in "ab"]
            return call("submit_plan", subtasks=subtasks)
        if "submit_review" in request.tools:
            return call("submit_review", verdict="approve")
        change = write("src/app.py", "VALUE = 22\n") if "Do a." in request.prompts[0] else write("b")
        return say("Done.") if request.step else change + run(".venv/app")

    job = mission(team="dev", workspace={"setup": ["sh install.sh"]}, checks=[".venv/app | grep 22"])
    settings = {"specs/settings.yaml": spec("Settings", "default", sandbox=sandbox)}
    server = ready(team, {"src/app.py": "VALUE = 1\n", "install.sh": EDITABLE, **job, **settings})

    project.runner("reconcile")

    seen = {request.results[1] for request in server.requests if len(request.results) == 2}
    assert seen == {"Exit code 0.\nvalue 1", "Exit code 0.\nvalue 22"}
    assert project.changed("job-1") == ["b", "src/app.py"]
    assert len(set_ups(project, "job-1")) == 1


def test_it_is_cached_by_lock_file_and_out_of_an_agents_reach(project, ready):
    tamper = run("cat deps/lib; echo forged | tee deps/lib deps/extra deps.lock; echo 'exit 1' > install.sh")
    check = "grep pinned deps/lib && test ! -e deps/extra && grep -x text tracked"
    fields = {"workspace": {"setup": ["sh install.sh"]}, "checks": [check]}
    install = (
        "mkdir deps; cp deps.lock deps/lib; chmod a-w deps/lib deps; chmod u+w deps/lib; echo x > tracked"
    )
    files = {"install.sh": install, "deps.lock": "pinned 1\n", "tracked": "text\n", **mission(**fields)}
    server = ready(steps(tamper, write("deps/lib", "forged")), files)

    def once_more(number, files):
        project.commit(files | mission(rerun=str(number), **fields))
        assert "ChecksPassed" in project.runner("reconcile").stdout
        return len(set_ups(project, f"job-{number}")), server.requests[-1].results[0].split("\n")[1]

    assert once_more(1, {}) == (1, "pinned 1")
    assert once_more(2, {"unrelated": ""}) == (0, "pinned 1")
    assert once_more(3, {"deps.lock": "pinned 2\n"}) == (1, "pinned 2")
    project.lose_cache()
    assert once_more(4, {}) == (1, "pinned 2")
    assert project.changed("job-4") == ["deps.lock", "install.sh"]


def test_npm_installs_with_a_secret_that_reaches_nothing_else(project, ready):
    need("node", "npm")
    package = {"package.json": b'{"name": "dep", "version": "1.0.0"}', "index.js": b"module.exports = 42"}
    with tarfile.open(project.path / "dep.tgz", "w:gz") as archive:
        for name, content in package.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    install = "npm install --offline --no-audit --no-update-notifier ./dep.tgz"
    workspace = {
        "setup": [install, "echo token=$TOKEN | tee login"],
        "setupEnv": {"TOKEN": {"env": "SECRET"}},
    }
    server = ready(
        steps(run("env; cat login; node -p 'require(\"dep\")' > answer")),
        {"package.json": "{}", **mission(workspace=workspace, checks=['test -z "$TOKEN$SECRET"'])},
    )

    project.runner("reconcile", env={"SECRET": TOKEN})

    assert project.changed("job-1") == ["answer"]
    assert project.result("job-1", "answer") == "42"
    assert set_ups(project, "job-1")[1]["output"].strip() == "token=[redacted by runner]"
    assert "token=****" in server.requests[-1].results[0]
    assert "TOKEN=" not in server.requests[-1].results[0]
    assert holding(TOKEN, project.cache) == []


def test_a_failure_costs_no_model_call_and_is_not_cached(project, ready):
    server = ready(steps(), mission(workspace={"setup": ["touch half; echo No such package; exit 7"]}))

    project.runner("reconcile", exits=1)

    assert project.status("job") == ("Failed", "SetupFailed", "job-1")
    assert "No such package" in project.state_file("report.md")
    assert server.requests == []
    assert list(project.cache.rglob("half")) == []
