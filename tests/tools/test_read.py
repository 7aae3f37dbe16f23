import pytest

from runner.tools.builtin.output import MAX_BYTES
from runner.workspace.errors import FileError


def test_lines_are_numbered_and_plain(desk):
    desk.put("a.txt", b"\xef\xbb\xbfone\r\ncaf\xe9\x0c\n\n")
    assert desk.call("read", path="a.txt") == "1\tone\n2\tcaf\ufffd\x0c\n3\t"
    assert not desk.used_disk


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ({"start": 2, "end": 2}, "2\tb\n[Lines 2-2 of 3.]"),
        ({"start": -1}, "3\tc\n[Lines 3-3 of 3.]"),
        ({"start": 0, "end": 99}, "1\ta\n2\tb\n3\tc"),
        ({"start": -9, "end": -1}, "1\ta\n2\tb\n3\tc"),
    ],
)
def test_ranges(desk, lines, expected):
    desk.put("a.txt", "a\nb\nc")
    assert desk.call("read", path="a.txt", **lines) == expected


def test_impossible_ranges(desk):
    desk.put("a.txt", "a\nb\nc")
    assert "only 3 lines" in desk.refusal("read", path="a.txt", start=4)
    assert "not a count" in desk.refusal("read", path="a.txt", start=3, end=2)


def test_following_the_notes_gives_the_whole_file(desk):
    lines = [f"line {n}" for n in range(5000)] + ["é漢x" * 20_000, "", "y" * MAX_BYTES, "last"]
    desk.put("a.txt", "\n".join(lines))
    seen = [""] * len(lines)
    for page in desk.pages("read", path="a.txt"):
        assert len("\n".join(page).encode()) <= MAX_BYTES
        for line in page:
            number, _, text = line.partition("\t")
            seen[int(number) - 1] += text
    assert seen == lines


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("src", "src/[id]/c.ts src/b.py src/deep/d.py"),
        ("*.py", "a.py src/b.py src/deep/d.py"),
        ("./src/*.py", "src/b.py"),
        ("ROOT/src/*.py", "src/b.py"),
        ("src/**/*.{ts,py}", "src/[id]/c.ts src/b.py src/deep/d.py"),
        ("src/[id]/*", "src/[id]/c.ts"),
        ("[!ab].p?", "src/deep/d.py"),
    ],
)
def test_folders_and_globs(desk, path, expected):
    for file in ("a.py", "src/b.py", "src/[id]/c.ts", "src/deep/d.py"):
        desk.put(file, "")
    assert desk.call("read", path=path.replace("ROOT", str(desk.folder))).split() == expected.split()


def test_a_large_folder_is_summed_up_and_a_large_glob_is_paged(desk):
    files = [f"src/many/{n:03}{'x' * 100}" for n in range(300)]
    for file in [*files, "src/top.py"]:
        desk.put(file, "")
    assert desk.call("read", path="src") == "src/many/ (300 files)\nsrc/top.py"
    first, second = desk.pages("read", path="src/many/*")
    assert first + second == files


def test_what_cannot_be_read_is_explained(desk):
    assert desk.call("read", path=".") == "[There are no files yet.]"
    desk.put("src/slugify.py", "")
    desk.put("logo.png", b"\x89PNG\0")
    desk.put("wide.txt", "hi".encode("utf-16"))
    assert desk.call("read", path="src/slugify.py") == "[The file is empty.]"
    assert "Did you mean src/slugify.py?" in desk.refusal("read", path="lib/Slugfy.py")
    assert 'Read "."' in desk.refusal("read", path="zzz")
    assert "No file matches *.rs" in desk.refusal("read", path="*.rs")
    assert "binary (5 bytes)" in desk.refusal("read", path="logo.png")
    assert "UTF-16" in desk.refusal("read", path="wide.txt")
    with pytest.raises(FileError):
        desk.call("read", path="../other")
