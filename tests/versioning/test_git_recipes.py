"""`bisect_run` with real test runners, within its limits, and with nothing left running."""

import json
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from runner.versioning.judging import RECIPES, verdict
from tests.support.model_server import call
from tests.support.needs import need
from tests.support.project import mission, until
from tests.support.versioning import WAIVED, WITH_GIT, git, scripted

# It leaves its session and its parent, takes no SIGTERM, and holds a lock for as long as it lives.
DAEMON = """
flock -n lock.log true || exit 126
(trap '' TERM; setsid flock lock.log sh -c 'sleep 300; : {mark}' &) >/dev/null 2>&1
while flock -n lock.log true; do sleep 0.01; done
"""


def history(project, *versions):
    commits = []
    for files in versions:
        project.commit(files)
        commits.append(project.git("rev-parse", "HEAD"))
    return commits


def processes(mark):
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found += [words] if mark.encode() in (words := file.read_bytes()) else []
    return found


def test_the_built_in_recipes_skip_a_commit_whose_tests_cannot_run(project, ready):
    need("npm")
    project.env["PATH"] = f"{Path(sys.executable).parent}:{project.env['PATH']}"
    tests = {
        "test_n.py": "import lib\n\ndef test_n():\n    assert lib.N == 1\n",
        "package.json": json.dumps({"scripts": {"test": "node -e 'process.exit(require(`./lib`) - 1)'"}}),
    }
    good, unfit, bad = history(
        project,
        tests | {"lib.py": "N = 1\n", "lib.js": "module.exports = 1\n"},
        {"lib.py": None, "lib.js": None},
        {"lib.py": "N = 2\n", "lib.js": "module.exports = 2\n"},
    )

    def agent():
        for recipe, where in (("pytest", {}), ("npm test", {"worktree": "w"})):
            if where:
                yield git("worktree_create", name="w")
            yield git("bisect_start", good=good, **where)
            result = yield git("bisect_run", recipe=recipe, **where)
            verdicts = {each["id"]: each["verdict"] for each in result["steps"]}
            assert verdicts == {unfit: "skip", bad: "bad"}, result
            assert {each["id"] for each in result["first_bad_is_one_of"]} == {unfit, bad}
            assert where or ("assert 2 == 1" in result["bad_output"] and "'lib'" in result["skip_output"])
            yield git("bisect_reset", **where)

    ready(scripted(agent), WAIVED | mission(), agent=WITH_GIT)
    project.runner("reconcile")

    assert project.status("job")[0] == "Succeeded"
    assert "refs/heads/runner/result/job-1" not in project.refs()


@pytest.mark.parametrize(
    ("exit_code", "output", "expected"),
    [
        (0, "?   \tm/cmd\t[no test files]\nok  \tm\t(cached)\n", "good"),
        (1, "--- FAIL: TestN (0.00s)\nFAIL\nFAIL\tm\t0.002s\nFAIL\n", "bad"),
        (1, "# m [m.test]\n./n_test.go:3:33: undefined: N\nFAIL\tm [build failed]\nFAIL\n", "skip"),
        (0, "?   \tm\t[no test files]\n", "skip"),
        (127, "sh: 1: go: not found\n", None),
    ],
)
def test_go_is_judged_by_what_it_prints(exit_code, output, expected):
    assert verdict(RECIPES["go test"], exit_code, output) == expected


def test_a_recipe_keeps_to_its_limits_and_leaves_nothing_behind_even_if_the_runner_is_killed(project, ready):
    need("flock", "setsid")
    mark, waits = uuid.uuid4().hex, uuid.uuid4().hex
    commits = history(project, *({"n": f"{n}\n", ".gitignore": "*.log\n"} for n in range(16)))
    daemon, judge = DAEMON.format(mark=mark), "test $(cat n) -lt 11"
    stall = f"sh -c 'sleep 300; :' {waits}-$(cat n)-"
    recipes = {
        "messy": f"{daemon}read line && exit 127\n{judge}; code=$?; echo 99 > n; touch new; exit $code",
        "hangs": f"{daemon}echo waiting; sleep 300",
        "absent": "no-such-program",
        "caches": f"mkdir -p $GOCACHE && echo x >> $GOCACHE/runs; {judge}",
        "stalls": f"{daemon}test -e once.log && {stall}; touch once.log; {judge}",
    }

    def agent():
        yield call(
            "write", path="specs/own.yaml", content=json.dumps(mission(workspace=own)["specs/job.yaml"])
        )
        yield git("bisect_start", good=commits[0])
        assert (yield git("bisect_run", recipe="own"))["error"] == "unknown_recipe"
        for limit in ({"max_steps": 129}, {"max_steps": 0}, {"timeout_seconds": 901}, {"timeout_seconds": 0}):
            refused = yield git("bisect_run", recipe="messy", **limit)
            assert refused["error"] in ("limit_exceeded", "invalid_request"), refused
        before = yield git("status")
        stopped = (yield git("bisect_run", recipe="hangs", timeout_seconds=1))["message"]
        assert "no verdict" in stopped and "waiting" in stopped
        assert "exit code 127" in (yield git("bisect_run", recipe="absent"))["message"]
        assert (yield git("status")) == before

        one = yield git("bisect_run", recipe="messy", max_steps=1)
        assert [each["verdict"] for each in one["steps"]] == ["good"]
        assert (yield call("run", command="test ! -e new")).startswith("Exit code 0.")
        cut = yield git("bisect_run", recipe="stalls")
        assert cut["error"] == "interrupted"
        assert (yield git("status"))["suspects"] < one["suspects"]
        rest = yield git("bisect_run", recipe="caches")
        assert rest["first_bad"]["id"] == commits[11] and len(rest["steps"]) == 2
        assert (yield call("run", command="cat .runner-output/go-build/runs")) == "Exit code 0.\nx\nx"
        yield git("bisect_reset")
        left = yield call(
            "run", command="flock -n lock.log true && rm specs/own.yaml && git status -s && cat n"
        )
        assert left == "Exit code 0.\n15"

    own = {"git": {"recipes": {"own": "true"}}}
    ready(scripted(agent), WAIVED | mission(workspace={"git": {"recipes": recipes}}), agent=WITH_GIT)
    with project.start("reconcile") as running:
        try:
            until(lambda: running.poll() is not None or any(processes(f"{waits}-{n}-") for n in range(16)))
            assert processes(f"sleep 300; : {mark}\0")
        finally:
            running.kill()
    until(lambda: not processes(mark))
    project.runner("reconcile")

    assert project.status("job")[0] == "Succeeded"
    assert processes(mark) == []
    outcomes = project.sql("SELECT outcome FROM receipts WHERE arguments->>'recipe' IS NOT NULL ORDER BY seq")
    assert [row["outcome"] for row in outcomes] == ["failed", "failed", "done", "interrupted", "done"]
