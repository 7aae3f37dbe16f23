import pytest

from tests.support.model_server import call
from tests.support.needs import need_sandbox
from tests.support.project import mission, spec
from tests.workspace.scripting import run, steps, write

ODD_CHANGES = r"""set -e
chmod +x plain; chmod -x tool; mv old renamed; rm gone
rm file; mkdir file; echo in > file/inner; rm -r folder; echo flat > folder
ln -s plain link; ln -s /nowhere dangling; : > empty; printf '\0\1\377' > binary; printf 'a\r\n' >> dos.txt
for name in 'a b' '"q"' $'new\nline' 'é☃' '-dash' 'back\slash'; do echo odd > "./$name"; done
echo more >> tracked.log; echo no > new.log
mkdir -p sub/build; echo no > sub/build/x; echo yes > sub/keep.log
mkfifo pipe; mkdir locked; echo secret > locked/file
"""
OLD_FILES = {
    **dict.fromkeys(["plain", "tool", "old", "gone", "file", "folder/inner", "tracked.log"], "text\n"),
    "dos.txt": "one\r\n",
    "sub/.gitignore": "!keep.log\n/build/\n",
}


def test_what_is_delivered_is_what_git_would_have_committed(project, ready):
    project.write(OLD_FILES)
    (project.path / "tool").chmod(0o755)
    project.commit()
    lock = "chmod 000 locked/file locked"
    nested = "git init -q nested; echo in > nested/file"
    checks = ["test -x plain -a -L link -a -f nested/file -a ! -e new.log -a ! -e pipe -a ! -e nested/.git"]
    server = ready(
        steps(run(ODD_CHANGES + lock), run(nested)), {".gitignore": "*.log\n", **mission(checks=checks)}
    )

    project.runner("reconcile")

    assert server.requests[-1].results == ["Exit code 0. No output."] * 2
    project.git("-c", 'alias.change=!bash -c "$1"', "change", ODD_CHANGES + "exit")
    project.write({"nested/file": "in\n"})
    project.git("add", "-A")
    assert project.on_remote("rev-parse", "runner/result/job-1^{tree}") == project.git("write-tree")


def test_file_tools_stay_inside_and_nothing_of_the_agents_runs_outside(project, ready, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "private").write_text("private words")
    (project.path / "committed").symlink_to(outside)
    ways_out = [str(outside), "committed", "made", "../" * 12 + str(outside)]
    plant = (
        f"rm .git; git init -q; git config core.fsmonitor 'touch {outside}/ran'; "
        f"git config filter.x.clean 'touch {outside}/ran'; echo '* filter=x' > .gitattributes"
    )
    refused = [
        *(call("read", path=f"{way}/private") + write(f"{way}/new") for way in ways_out),
        write(".git") + write("sub/.GIT/config") + write("to-git"),
    ]
    server = ready(
        steps(run(f"ln -s {outside} made; ln -s .git to-git"), *refused, run(plant), write("fine")),
        mission(checks=["git status"]),
    )

    project.runner("reconcile")

    results = server.requests[-1].results
    assert ["outside the workspace" in result for result in results[1:9]] == [True] * 8
    assert ["belongs to git" in result for result in results[9:12]] == [True] * 3
    assert [path.name for path in outside.iterdir()] == ["private"]
    assert project.changed("job-1") == [".gitattributes", "fine", "made", "to-git"]


def test_limits_and_odd_names_are_explained_and_artifacts_come_from_ignored_folders(project, ready):
    (project.path / "old\udcff").write_text("text")
    commands = [
        "echo kept > kept; mkdir -p out/a; echo report > out/a/report.html; echo no > out/a/other",
        "echo lost > kept; truncate -s 51M large",
        "mkdir many; cd many; seq 10001 | xargs touch",
        r"echo x | tee $'new\377' $'old\377'",
    ]
    server = ready(
        steps(*map(run, commands)), {".gitignore": "out/\n", **mission(artifacts=["out/**/*.html"])}
    )

    project.runner("reconcile")

    _, large, many, odd = server.requests[-1].results
    assert "undone" in large and "larger than 50 MB" in large
    assert "undone" in many and "10,000 files" in many
    assert "new? has a name that is not UTF-8" in odd and "old? has" in odd
    assert project.changed("job-1") == ["kept"]
    assert project.result("job-1", "kept") == "kept"
    assert project.state_file("report.html") == "report"


def test_protected_files_withstand_links_swaps_and_new_files(project, ready):
    tricks = [
        run("ln -s tests alias; echo new > tests/new; echo new > $'tests/a\\nb'"),
        write("alias/check", "forged\n"),
        run("mv tests fake; ln -s fake tests"),
    ]
    check = 'test ! -L tests -a "$(ls tests)" = check && grep -x real tests/check'
    ready(steps(*tricks), {"tests/check": "real\n", **mission(protect=["tests/**"], checks=[check])})

    assert "ChecksPassed" in project.runner("reconcile").stdout
    assert [path for path in project.changed("job-1") if path.strip('"').startswith("tests")] == []


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
def test_git_reads_history_and_changes_nothing(project, ready, sandbox):
    need_sandbox(sandbox)
    project.commit({"file": "one\n"})
    project.git("tag", "-a", "-m", "First", "v1")
    project.git("push", "-q", "origin", "v1")
    reads = ["status --short", "diff", "log --format=%s", "describe --dirty", "blame file"]
    server = ready(
        steps(write("file", "one\ntwo\n"), *(run(f"git {each}") for each in [*reads, "add file", "tag v2"])),
        {"specs/settings.yaml": spec("Settings", "default", sandbox=sandbox), **mission()},
    )

    project.runner("reconcile")

    _, status, diff, log, describe, blame, *writes = server.requests[-1].results
    assert status == "Exit code 0.\n M file"
    assert diff.endswith(" one\n+two")
    assert log == "Exit code 0.\nChange\nChange"
    assert describe.startswith("Exit code 0.\nv1-1-g") and describe.endswith("-dirty")
    assert "Tester" in blame and "Not Committed Yet" in blame
    assert [result.partition("\n")[0] for result in writes] == ["Exit code 128."] * 2


def test_reading_and_writing_start_no_process_for_each_step_and_check_nothing_out(project, ready):
    replies = [write(f"new/{step}") + call("read", path="old") for step in range(30)]
    ready(
        steps(call("read", path="."), call("read", path="missing"), *replies), {"old": "old\n", **mission()}
    )
    trace = project.home / "trace"

    project.runner("reconcile", env={"GIT_TRACE": str(trace)})

    started = [
        line.split("built-in: git ")[1] for line in trace.read_text().splitlines() if "built-in" in line
    ]
    assert len(project.changed("job-1")) == 30
    assert [line for line in started if line.startswith(("checkout", "hash-object"))] == []
    assert sum(line.startswith(("cat-file", "fast-import", "push")) for line in started) < 15
