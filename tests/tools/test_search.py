import os

import pytest


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"pattern": "^one$"}, "a.py:1:one|src/b.ts:2:one"),
        ({"pattern": "one", "ignoreCase": True, "path": "a.py"}, "a.py:1:one|a.py:3:ONE é"),
        ({"pattern": "one", "path": "src"}, "src/b.ts:2:one"),
        ({"pattern": "one", "path": "src/*.ts"}, "src/b.ts:2:one"),
        ({"pattern": "one", "glob": "*.{ts,js}"}, "src/b.ts:2:one"),
        ({"pattern": "one", "glob": "!*.ts"}, "a.py:1:one"),
        ({"pattern": "^$"}, "a.py:2:"),
        ({"pattern": "E .$|caf"}, "a.py:3:ONE é|src/b.ts:1:caf\ufffd"),
        ({"pattern": r"one\s+ONE"}, "No matches in 3 files."),
        ({"pattern": r"one\n"}, "No matches in 3 files. A match cannot span lines."),
    ],
)
def test_matches(desk, arguments, expected):
    desk.put("a.py", "\ufeffone\r\n\r\nONE é\r\n")
    desk.put("src/b.ts", b"caf\xe9\none")
    desk.put("src/c.bin", b"one\n\0")
    assert desk.call("search", **arguments).split("\n") == expected.split("|")


def test_following_the_notes_gives_every_match_once(desk):
    lines = [f"hit hit {'漢' * n}" for n in range(250)]
    desk.put("a", "\n".join(lines))
    pages = list(desk.pages("search", pattern="HIT", ignoreCase=True))
    assert max(map(len, pages)) == 100
    assert [hit for page in pages for hit in page] == [f"a:{n}:{line}" for n, line in enumerate(lines, 1)]


def test_a_long_line_is_shown_around_its_match(desk):
    desk.put("a", "é" * 50_000 + "needle" + "x" * 50_000)
    found = desk.call("search", pattern="needle")
    assert "from column 49901]" in found and "needle" in found and len(found) < 400


def test_links_and_pipes_are_passed_over(desk, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/file").write_text("private")
    (desk.folder / "file").symlink_to(tmp_path / "outside/file")
    (desk.folder / "folder").symlink_to(tmp_path / "outside")
    os.mkfifo(desk.folder / "pipe")
    assert desk.call("search", pattern="private") == "No matches in 3 files."


def test_patterns_that_would_backtrack_for_ever_finish(desk):
    desk.put("a" * 200, "a" * 5000 + "!")
    assert desk.call("search", pattern="(a+)+$") == "No matches in 1 file."
    assert "leaves none" in desk.refusal("search", pattern="a", glob="*a" * 40 + "b")


def test_a_large_file_is_named_and_can_be_searched_alone(desk):
    desk.put("big.log", "x" * 10_000_000 + "\nneedle")
    assert desk.call("search", pattern="needle").endswith("to search it: big.log]")
    assert desk.call("search", pattern="needle", path="big.log") == "big.log:2:needle"


@pytest.mark.parametrize("pattern", ["call(", "*a", "(?<=a)b", "((a{999}){999}){999}"])
def test_a_bad_pattern_is_explained(desk, pattern):
    assert "Put a backslash before" in desk.refusal("search", pattern=pattern)
