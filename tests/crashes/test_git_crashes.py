from tests.crashes.git.course import STAGES, Course, Mishap, sample
from tests.crashes.git.work import FAMILIES


def test_each_git_operation_happens_once_whatever_stops_the_runner(tmp_path):
    mishaps = sample(seed=1)
    killed = [each for each in mishaps if each.way == "kill"]
    assert {each.stage for each in killed} == {*STAGES, "in a recipe"}
    assert all({*family} & {each.operation for each in killed} for family in FAMILIES.values())
    started = [each.operation for each in killed if each.stage == "started"]

    assert Course(tmp_path, mishaps, asked=started).faults() == []


def test_a_run_that_is_cancelled_after_a_kill_has_a_receipt_for_its_intent(tmp_path):
    course = Course(tmp_path, [Mishap("hunk_stage", "change written", moves=True)])

    assert course.faults(cancel=True) == []
    assert [each["outcome"] for each in course.receipts] == ["interrupted"]
