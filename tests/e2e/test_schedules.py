"""Schedules through the command line, with a clock that the test sets."""

import signal

import yaml

from tests.support.clocks import Clock
from tests.support.deploying import only_request
from tests.support.project import spec, until

DONE = {"say": "Done."}
SCRIPT = [
    {"when": "Ask.", "replies": [{"call": {"ask_user": {"question": "Which?"}}}, DONE]},
    {"replies": [DONE]},
]
CREW = [
    spec("Provider", "fake", type="scripted", script="replies.yaml"),
    spec("Agent", "coder", model="fake/m"),
]


def schedule(name, goal="Tick.", mission=None, **fields):
    timing = {} if "every" in fields else {"cron": "@hourly"}
    work = mission if isinstance(mission, str) else {"agent": "coder", "goal": goal} | (mission or {})
    return {f"specs/{name}.yaml": spec("Schedule", name, mission=work, **timing | fields)}


class Calendar:
    def __init__(self, project, time, files):
        self.project, self.clock, self.known = project, Clock(project).set(time), set()
        project.commit({"replies.yaml": yaml.safe_dump(SCRIPT), "specs/crew.yaml": CREW} | files)
        project.init()
        assert self.tick(time) == []

    def tick(self, time, exits=0):
        """Gives the runs that a pass at that time adds."""
        self.clock.set(time)
        self.said = self.project.runner("reconcile", exits=exits)
        return self.new_runs()

    def is_idle(self, time, exits=0):
        before = self.project.refs()
        return self.tick(time, exits) == [] and self.project.refs() == before

    def new_runs(self):
        new = {path.split("/")[-2] for path in self.project.state_files() if path.endswith("/run.yaml")}
        new, self.known = new - self.known, new
        return sorted(new)

    def phase(self, run):
        summary = yaml.safe_load(self.project.state_file(f"/{run}/run.yaml"))
        return summary["phase"], summary["reason"]

    def row(self, name):
        return next(
            row for row in self.project.json("status") if (row["kind"], row["name"]) == ("Schedule", name)
        )


def test_a_skipped_time_fires_after_the_gap_and_a_repeated_one_once(project):
    zone = {"timeZone": "America/New_York"}
    calendar = Calendar(project, "2027-03-13T12:00Z", schedule("night", cron="30 2 * * *", **zone))
    coming = ["2027-03-14T03:00:00-04:00", "2027-03-15T02:30:00-04:00", "2027-03-16T02:30:00-04:00"]
    row = calendar.row("night")
    assert (row["phase"], row["next"], row["message"]) == ("Ready", coming, f"Next at {coming[0]}.")
    assert calendar.is_idle("2027-03-14T06:59Z")
    calendar.clock.set("2027-03-14T07:00Z")
    assert project.runner("plan", "--detailed-exitcode", exits=2).stdout.splitlines()[:2] == [
        "+ start night-20270314T0700Z: a slot of Schedule night is due",
        f"Schedule night comes next at {coming[1]}, {coming[2]}, 2027-03-17T02:30:00-04:00.",
    ]
    assert "The next pass starts night-20270314T0700Z" in project.runner("status").stdout
    assert calendar.tick("2027-03-14T07:00Z") == ["night-20270314T0700Z"]
    assert calendar.is_idle("2027-03-14T07:31Z")

    # A new timing counts from when it is seen.
    project.commit(schedule("night", cron="30 1 * * *", **zone))
    assert calendar.tick("2027-11-06T12:00Z") == []
    assert calendar.tick("2027-11-07T05:31Z") == ["night-20271107T0530Z"]
    assert calendar.is_idle("2027-11-07T06:31Z")
    assert calendar.tick("2027-11-08T11:00Z") == ["night-20271108T0630Z"]

    assert project.sql("select run, mission, schedule, phase from runs order by run") == [
        {"run": run, "mission": "night", "schedule": "night", "phase": "Succeeded"}
        for run in sorted(calendar.known)
    ]
    project.runner("verify")


def test_missed_slots_a_suspension_a_broken_file_and_a_deleted_one(project):
    files = schedule("all", missed="all", maxMissed=2) | schedule("last") | schedule("skip", missed="skip")
    calendar = Calendar(project, "2027-03-01T00:30Z", files)
    assert calendar.tick("2027-03-09T09:20Z") == [
        *("all-20270309T0800Z", "all-20270309T0900Z", "last-20270309T0900Z")
    ]
    assert calendar.is_idle("2027-03-09T08:30Z")  # a slow clock

    project.commit(schedule("all", missed="all", suspend=True) | {"specs/last.yaml": "kind: [Schedule"})
    assert calendar.tick("2027-03-09T10:10Z", exits=1) == ["skip-20270309T1000Z"]
    rows = {
        row["name"]: (row["phase"], row["next"])
        for row in project.json("status")
        if row["kind"] == "Schedule"
    }
    assert (rows["all"], rows["last"]) == (("Suspended", []), ("Stalled", []))
    project.commit({"specs/skip.yaml": None})
    assert calendar.tick("2027-03-09T11:10Z", exits=1) == []

    # Only what was broken has slots to make up.
    project.commit(files)
    assert calendar.tick("2027-03-09T12:05Z") == ["last-20270309T1200Z"]


def test_an_unfinished_run_is_waited_for_joined_or_replaced(project):
    files = {}
    for policy in ("Forbid", "Allow", "Replace"):
        files |= schedule(policy.lower(), "Ask.", concurrencyPolicy=policy)
    calendar = Calendar(project, "2027-03-01T00:30Z", files)
    assert len(calendar.tick("2027-03-01T01:00Z")) == 3
    assert calendar.tick("2027-03-01T02:00Z") == ["allow-20270301T0200Z", "replace-20270301T0200Z"]
    assert calendar.phase("replace-20270301T0100Z") == ("Cancelled", "Superseded")
    assert calendar.phase("allow-20270301T0100Z")[0] == calendar.phase("allow-20270301T0200Z")[0] == "Waiting"

    project.commit({"specs/allow.yaml": None, "specs/replace.yaml": None})
    assert calendar.tick("2027-03-01T03:10Z") == []
    assert calendar.phase("allow-20270301T0100Z") == ("Cancelled", "Withdrawn")
    request = only_request(project)
    assert request["run"] == "forbid-20270301T0100Z"
    project.runner("answer", request["id"], "That one.")
    assert calendar.tick("2027-03-01T03:20Z") == ["forbid-20270301T0300Z"]
    assert calendar.phase("forbid-20270301T0100Z")[0] == "Succeeded"

    # By hand, it queues behind the run that waits.
    queued = project.runner("trigger", "forbid")
    assert calendar.phase(queued.stdout.split()[0])[0] == "Pending"
    assert "forbid-20270301T0300Z must end first" in queued.stdout + queued.stderr
    project.runner("validate")
    project.runner("verify")


def test_an_item_that_keeps_failing_stalls_until_it_is_changed_or_run_by_hand(project, hook):
    def files(goal, items=("bad", "good"), **fields):
        check = {"setup": ["test -e mended"]}
        listed = [{"name": each} | ({"workspace": check} if each == "bad" else {}) for each in items]
        work = {"forEach": listed, "checks": ["true"]}
        return schedule("job", goal, work, maxFailures=2, **fields)

    calendar = Calendar(project, "2027-03-01T00:30Z", files("Tick.") | hook.channel(events="spec.stalled"))
    assert calendar.tick("2027-03-01T01:00Z", exits=1) == [
        "job-20270301T0100Z-bad",
        "job-20270301T0100Z-good",
    ]
    project.commit(files("Tick.", ["bad"]))
    assert calendar.tick("2027-03-01T01:10Z") == []
    project.commit(files("Tick."))
    assert calendar.tick("2027-03-01T02:00Z", exits=1) == ["job-20270301T0200Z-bad"]  # good is new again
    assert calendar.tick("2027-03-01T03:00Z") == ["job-20270301T0300Z-good"]
    assert [each["specs"] for each in hook.data("spec.stalled")] == [["Schedule/job"]]
    advice = "1 item of it will start no more after 2 failures in a row: see job-20270301T0200Z-bad."
    assert advice in calendar.said.stdout + calendar.said.stderr
    row = calendar.row("job")
    assert (row["phase"], row["reason"], advice in row["message"]) == ("Stalled", "KeepsFailing", True)

    project.commit(files("Tock.", ["bad"]))
    assert calendar.tick("2027-03-01T03:10Z", exits=1) == ["job-20270301T0300Z-bad"]
    assert calendar.tick("2027-03-01T04:00Z", exits=1) == ["job-20270301T0400Z-bad"]
    assert calendar.is_idle("2027-03-01T05:00Z")
    project.commit({"mended": ""})
    project.runner("trigger", "job")
    assert [calendar.phase(run)[0] for run in calendar.new_runs()] == ["Succeeded"]
    assert calendar.tick("2027-03-01T06:00Z") == ["job-20270301T0600Z-bad"]
    assert calendar.row("job")["phase"] == "Ready"


def test_trigger_runs_a_suspended_schedule_and_says_what_it_cannot_run(project):
    def work(**fields):
        fields = {"agent": "coder", "goal": "Tick.", "start": "onDemand"} | fields
        return {"specs/work.yaml": spec("Mission", "work", **fields)}

    files = work() | schedule("paused", mission="work", suspend=True) | schedule("hourly", mission="work")
    calendar = Calendar(project, "2027-03-01T00:30Z", files)
    [run] = project.runner("trigger", "paused", "--no-wait").stdout.split()
    assert run.startswith("paused-20270301T0030")
    assert calendar.tick("2027-03-01T01:00Z") == ["hourly-20270301T0100Z", run]
    assert calendar.phase(run)[0] == "Succeeded"
    assert "hourly" in project.runner("trigger", "hourl", exits=2).stderr
    assert "runner submit work" in project.runner("trigger", "work", exits=2).stderr

    project.commit(work(agent="nobody"))
    assert "nobody" in project.runner("trigger", "hourly", exits=1).stderr
    assert calendar.tick("2027-03-01T02:00Z", exits=1) == []
    project.commit(work())
    assert calendar.tick("2027-03-01T02:10Z") == ["hourly-20270301T0200Z"]
    project.commit(work(suspend=True))
    assert "`suspend`" in project.runner("trigger", "hourly", exits=2).stderr


def test_racing_runners_start_a_slot_once_and_a_watch_wakes_for_the_next(project):
    calendar = Calendar(
        project, "2027-03-01T00:30Z", schedule("tick", missed="all", concurrencyPolicy="Allow")
    )
    machines = [project, project.another()]
    for machine, time in zip(machines, ("02:10", "03:10"), strict=True):
        Clock(machine).set(f"2027-03-01T{time}Z")
    racers = [machine.start("reconcile") for machine in machines]
    printed = [racer.communicate(timeout=120) for racer in racers]
    assert [racer.returncode for racer in racers] == [0, 0], printed
    runs = [f"tick-20270301T0{hour}00Z" for hour in (1, 2, 3)]
    assert calendar.new_runs() == runs

    calendar.clock.set("2027-03-01T03:59:00Z")
    with project.start("reconcile", "--watch", "--poll", "1h") as watcher:
        try:
            assert any("Waiting for" in line for line in watcher.stderr)
            assert calendar.new_runs() == []
            calendar.clock.set("2027-03-01T03:59:59Z")
            assert until(calendar.new_runs, 50) == ["tick-20270301T0400Z"]
        finally:
            watcher.send_signal(signal.SIGTERM)
            watcher.communicate(timeout=60)
    starts = project.sql("select run from events where type = 'run_started' order by run")
    assert [row["run"] for row in starts] == [*runs, "tick-20270301T0400Z"]


def test_a_faulty_timing_is_explained(project):
    cases = [
        ({"cron": "0 2 * *"}, "does not have five fields"),
        ({"cron": "0 0 2 * * *"}, "does not have five fields"),
        ({"cron": "0 25 * * *"}, "has a bad hour"),
        ({"cron": "0 0 30 2 *"}, "has a bad day-of-month"),
        ({"cron": "*/90 * * * *"}, "starts again after 60 minutes"),
        ({"every": "59s"}, "at least 60s"),
        ({"every": "1h", "cron": "@daily"}, "either cron or every"),
        ({"timeZone": "europe/pariss"}, "such as Europe/Paris"),
        ({"timeZone": "localtime"}, "is not a time zone"),
        ({"timeZone": "Europe"}, "is not a time zone"),
        ({"every": "1d", "timeZone": "Asia/Tokyo"}, "use cron"),
    ]
    project.write({"replies.yaml": yaml.safe_dump(SCRIPT), "specs/crew.yaml": CREW})
    for number, (fields, _) in enumerate(cases):
        project.write(schedule(f"s{number:02}", **fields))
    done = project.runner("validate", exits=1)
    said = (done.stdout + done.stderr).split("specs/s")[1:]
    assert len(said) == len(cases), said
    assert [text for text, (_, words) in zip(said, cases, strict=True) if words not in text] == []


def test_a_reopened_run_waits_its_turn_and_replaces_nothing(project):
    fields = {"concurrencyPolicy": "Replace"}
    calendar = Calendar(project, "2027-03-13T12:10Z", schedule("s", **fields))
    [first] = calendar.tick("2027-03-13T13:01Z")
    project.commit(schedule("s", "Ask.", **fields))
    [second] = calendar.tick("2027-03-13T14:01Z")

    assert "unfinished run has ended" in project.runner("message", first, "One more thing.").stdout
    assert calendar.is_idle("2027-03-13T14:02Z")
    project.runner("cancel", second)
    calendar.tick("2027-03-13T14:03Z")

    assert (calendar.phase(first)[0], len(project.events(first, "task_told"))) == ("Succeeded", 1)


def test_a_schedules_labels_reach_a_named_mission_and_its_pass_looks_seldom(project, tmp_path):
    named = spec("Mission", "job", {"owner": "web"}, agent="coder", goal="Slow.", start="onDemand")
    hourly = spec("Schedule", "s", {"kind": "hourly"}, cron="@hourly", mission="job")
    script = yaml.safe_dump([{"replies": [DONE | {"delay": "1s"}]}])
    calendar = Calendar(
        project, "2027-03-13T12:10Z", {"specs/s.yaml": [named, hourly], "replies.yaml": script}
    )
    calendar.clock.set("2027-03-13T13:01Z")

    project.runner("reconcile", env={"GIT_TRACE": str(tmp_path / "trace")})

    assert project.json("show", "s")["labels"] == {"kind": "hourly", "owner": "web"}
    assert 0 < (tmp_path / "trace").read_text().count("built-in: git ls-remote") < 10


def test_a_run_that_cannot_begin_makes_way_once_its_spec_is_mended(project):
    def work(repository):
        return schedule("s", mission={"forEach": [{"name": "api", "workspace": {"repository": repository}}]})

    calendar = Calendar(project, "2027-03-13T12:10Z", work(f"{project.remote}-typo"))
    [stuck] = calendar.tick("2027-03-13T13:01Z", exits=3)
    assert f"runner cancel {stuck}" in calendar.said.stdout
    assert calendar.tick("2027-03-13T14:01Z", exits=3) == []
    assert f"if {stuck} has ended" in calendar.row("s")["message"]

    project.commit(work(str(project.remote)))
    [mended] = calendar.tick("2027-03-13T14:02Z")

    assert (calendar.phase(stuck), calendar.phase(mended)[0]) == (("Cancelled", "Superseded"), "Succeeded")
    assert project.json("show", "s.api")["run"] == mended
