"""What a memo keeps, and for how long."""

from runner.core.memo import forget_unused, memoized


def test_a_result_lasts_while_each_pass_asks_for_it():
    made = []
    memo = memoized(limit=10)(lambda key: made.append(key) or key.upper())
    for asked in ("ab", "a", "ab"):
        assert "".join(map(memo, asked * 2)) == asked.upper() * 2
        forget_unused()
    assert made == ["a", "b", "b"]


def test_the_limit_holds_where_no_pass_ends():
    memo = memoized(limit=10)(str)
    for number in range(25):
        assert memo(number) == str(number)
        assert 0 < len(memo) <= 10
