"""`results` and `revisions`, after each way in which people land results and take them back."""

import json
import shutil

from tests.history.landing import TEXT, Person, editing, job, obeying, orders, writing
from tests.support.project import new_project

FATES = "select run, merged, evidence, intact, reverted from results order by run, seq"
SERVICES = "".join(f"{name}:\n  retries: 3\n  timeout: 5\n  debug: no\n" for name in "ab")
OPEN, UNKNOWN = (False, None, None, False), (None, None, None, None)


def fates(machine, *options):
    rows = machine.runner("sql", FATES, "--format", "json", *options).stdout
    found = {}
    for run, *fate in (row.values() for row in json.loads(rows)):
        found.setdefault(run.removesuffix("-1"), []).append(tuple(fate))
    return {run: each[0] if len(each) == 1 else each for run, each in found.items()}


def test_each_way_of_landing_is_told_from_what_only_looks_like_it(project, ready):
    plain = ["forward", "merge", "ours", "squash", "moved", "rebase", "amended", "part", "open", "renamed"]
    files = dict.fromkeys([*plain, "twin", "twice", "dropped"], TEXT) | {
        "services": SERVICES,
        "gone": "old\n",
    }
    for name in (*plain, "twice", "dropped"):
        files |= job(name, editing(name, new=f"six\nand a half\n{name}\n"))
    files |= job("twin-a", editing("twin")) | job("twin-b", editing("twin"))
    files |= job(
        "alike", editing("services", "a:\n  retries: 3\n  timeout: 5", "a:\n  retries: 3\n  timeout: 9")
    )
    files |= job("added", writing("added", TEXT), {"tool": "run", "command": "rm gone"})
    ready(obeying, files)
    project.runner("reconcile")
    project.runner("message", "twice", orders(editing("twice", "six", "sixth")))
    project.runner("reconcile")
    assert set(map(str, fates(project).values())) == {str(OPEN), str([OPEN, OPEN])}

    person = Person(project)
    person.git("fetch", "-q")
    person.take("forward", "--ff-only")
    person.take("merge", "--no-ff")
    person.take("ours", "--strategy=ours")
    squashed = person.squash("squash")
    person.edit("moved", "line 4\n", "four\nand more\n", "Edit nearby")
    person.squash("moved")
    person.git("cherry-pick", "origin/runner/result/rebase-1")
    for name, message in (("amended", None), ("part", "Take some of it")):
        person.take(name, "--squash")
        person.edit(name, "and a half", "and a half\nand mine")
        person.commit(message)
    person.take("dropped", "--squash")
    project.write({"dropped": f"{TEXT}mine alone\n"})
    person.commit()
    person.git("mv", "renamed", "other name")
    person.edit("other name", "line 1\n", "one\n", "Rename")
    for name in ("renamed", "twin-a", "twice", "added"):
        person.squash(name)
    person.edit("services", "b:\n  retries: 3\n  timeout: 5", "b:\n  retries: 3\n  timeout: 9", "Wait longer")
    person.edit("open", "line 6\n", "my own\n", "Do it another way")
    person.push()

    by_content = (True, "content", True, False)
    expected = {
        **dict.fromkeys(("forward", "merge"), (True, "commit", True, False)),
        **dict.fromkeys(("squash", "moved", "renamed", "added"), by_content),
        **dict.fromkeys(("ours", "open", "alike", "dropped"), OPEN),
        "rebase": (True, "message", True, False),
        "amended": (True, "message", False, False),
        "part": (None, "part", None, None),
        "twice": [(True, "follow-up", False, False), by_content],
    }

    def without_twins(found):
        assert {found.pop("twin-a"), found.pop("twin-b")} == {by_content, (False, "duplicate", None, False)}
        return found

    assert without_twins(fates(project)) == expected
    [row] = project.sql("select merge_commit, merged_at >= time as later from results where run = 'squash-1'")
    assert row == {"merge_commit": squashed, "later": True}

    person.git("revert", "--no-edit", "-m1", person.git("log", "-1", "--format=%H", "--grep=result/merge-1"))
    person.edit("squash", "line 1\n", "one\n", "Edit elsewhere")
    person.edit("squash", "six\nand a half\nsquash\n", "line 6\n", "Undo it by hand")
    person.edit("rebase", "six\n", "6\n", "Build on it")
    person.git("mv", "added", "kept")
    person.commit("Rename what was added")
    person.push()
    expected |= {"merge": (True, "commit", True, True), "squash": (True, "content", True, True)}
    other = project.another()
    assert without_twins(fates(project)) == expected

    # Offline and with no cache, the checkout lacks what the runs made, so a changed file proves nothing.
    other.git("fetch", "-q", "origin", "runner/state:refs/remotes/origin/runner/state")
    assert fates(other, "--offline")["ours"] == UNKNOWN
    other.git("fetch", "-q", "--unshallow")
    found = fates(other, "--offline")
    assert [found[name] for name in ("ours", "squash", "moved", "open")] == [
        *(OPEN, expected["squash"], UNKNOWN, UNKNOWN)
    ]
    assert without_twins(fates(other)) == expected

    person.git("reset", "-q", "--hard", f"{squashed}^")
    person.push()
    assert [name for name, fate in fates(project).items() if fate[0] is True] == ["forward", "merge"]


def test_a_fixed_branch_another_repository_and_the_revisions_of_the_specs(project, ready, tmp_path):
    elsewhere = new_project(tmp_path / "elsewhere")
    elsewhere.commit({"file": TEXT})
    away = job("away", editing("file"), workspace={"repository": f"file://{elsewhere.remote}"})

    def nightly(number, new):
        return job("nightly", editing("file", new=new), deliver={"branch": "updates"}, rerun=str(number))

    ready(obeying, {"file": TEXT} | away | nightly(1, "first\n"))
    project.runner("reconcile")
    project.commit(nightly(2, "second\n"))
    project.runner("reconcile")
    again = project.runner("submit", "nightly").stdout.strip()
    project.runner("reconcile")
    project.commit({"specs/approvals/old.yaml": "", "notes": ""})
    project.git("pull", "-q", "--no-rebase", "--no-edit", "origin", "updates")
    project.git("push", "-q", "origin", "HEAD:main")
    project.commit({"notes": "more"})
    project.runner("submit", "away")
    elsewhere.git("fetch", "-q")
    Person(elsewhere).squash("away")
    Person(elsewhere).push()

    found = fates(project)
    assert [found[run][:2] for run in ("nightly", "nightly-2", again, "away")] == [
        *((False, None), (True, "commit"), (False, "duplicate"), (True, "content"))
    ]
    line = project.git("rev-list", "--first-parent", "--reverse", "HEAD").split()
    rows = project.sql("select revision, number, specs_changed, spec_revision from revisions")
    assert [tuple(row.values()) for row in rows] == [
        *((line[index], index + 1, True, line[index]) for index in range(2)),
        (line[4], 5, False, line[1]),
    ]

    shutil.rmtree(elsewhere.remote)
    assert fates(project, "--offline") == found
    assert "is unknown" in project.runner("sql", "from results").stderr
    assert fates(project) == found | {"away": UNKNOWN}


def test_a_follow_up_that_changes_nothing_leaves_its_run_merged(project, ready):
    ready(obeying, job("job", writing("a", TEXT)))
    project.runner("reconcile")
    person = Person(project)
    person.git("fetch", "-q")
    person.squash("job")
    project.commit({"b": TEXT})
    project.runner("message", "job", orders(writing("b", TEXT)))
    project.runner("reconcile")

    assert project.sql("select is_last, merged from results") == [{"is_last": True, "merged": True}]
    assert len(project.events("job-1", "delivered")) == 2
