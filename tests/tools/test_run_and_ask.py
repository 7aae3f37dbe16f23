from runner.sandbox.command import Outcome
from runner.tools.builtin.output import MAX_BYTES


def test_output_is_what_a_terminal_would_show(desk):
    desk.outcome = Outcome(
        0, "\x1b]0;title\x07\x1b[1;32mok\x1b(B\x1b[m\r\n10%\r100%\n\x1b]8;;x\x1b\\link\0\n"
    )
    assert desk.call("run", command="make") == "Exit code 0.\nok\n100%\nlink"
    assert desk.heard == ["make"]
    assert not desk.kept


def test_failing_and_stopped_commands_are_errors(desk):
    desk.outcome = Outcome(2, "")
    assert desk.refusal("run", command="make") == "Exit code 2. No output."
    desk.outcome = Outcome(None, "[time limit]")
    assert desk.refusal("run", command="make") == "Stopped before it finished.\n[time limit]"
    assert "NUL" in desk.refusal("run", command="a\0")


def test_long_output_keeps_both_ends_and_points_to_the_middle(desk):
    lines = [f"line {n} é" for n in range(3000)]
    desk.outcome = Outcome(0, "\n".join(lines))
    report = desk.call("run", command="make")
    assert len(report.encode()) < MAX_BYTES + 300
    shown = report.split("\n")
    (note,) = (line for line in shown if line.startswith("[Cut"))
    middle = [line.partition("\t")[2] for line in desk.follow(note).split("\n")[:-1]]
    cut = shown.index(note)
    assert shown[1 : cut - 1] + middle + shown[cut + 2 :] == lines


def test_ask_user_gives_the_answer_or_leaves_it_to_the_agent(desk):
    assert "skipped" in desk.call("ask_user", question="Which?")
    desk.answer = "The first."
    assert desk.call("ask_user", question="Now?") == "The first."
    assert desk.heard == ["Which?", "Now?"]
