import pytest

SOURCE = (
    "import os\n\ndef greet(name):\n\tprint('hello', name)\n\treturn name\n\ndef part():\n\treturn name\n"
)


def test_write_reports_what_it_did(desk):
    assert desk.call("write", path="new/a", content="1\n2\n") == "Created new/a (2 lines)."
    assert desk.call("write", path="new/a", content="3") == "Replaced new/a (1 line)."
    assert desk.call("write", path="new/a", content="3") == "new/a already has this content."
    assert desk.get("new/a") == b"3"
    assert not desk.used_disk


@pytest.mark.parametrize(
    ("before", "content", "after"),
    [
        (b"a\r\nb\r\n", "x\ny\nz\n", b"x\r\ny\r\nz\r\n"),
        (b"\xef\xbb\xbfa\r\n", "x\n", b"\xef\xbb\xbfx\r\n"),
        (b"\xef\xbb\xbfa\n", "\ufeffx\n", b"\xef\xbb\xbfx\n"),
        (b"a\r\nb\nc\r\nd\r\n", "new\na\nb\nC\nd\n", b"new\r\na\r\nb\nC\r\nd\r\n"),
        (b"caf\xe9\nb\n", "caf\ufffd\nc\n", b"caf\xe9\nc\n"),
        (b"a\n", "x\r\n", b"x\r\n"),
        (b"\0\r\n", "x\n", b"x\n"),
    ],
)
def test_write_keeps_what_the_model_cannot_see(desk, before, content, after):
    desk.put("a", before)
    desk.call("write", path="a", content=content)
    assert desk.get("a") == after


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a.*\nb\n", "a.*", r"\1\n", b"\\1\\n\nb\n"),
        (b"a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", b"x\r\ny\r\nz\r\nc\r\n"),
        (b"a\r\nb\r\n", "b", "b\nc", b"a\r\nb\r\nc\r\n"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"a\r\nb\r\n", "a\r\nb", "x\r\ny", b"x\r\ny\r\n"),
        (b"a\nb\r\nc\nd\r\ne\n", "a\nb\nc\nd\n", "a\nb\nc\nD\n", b"a\nb\r\nc\nD\r\ne\n"),
        (b"\xef\xbb\xbfa\n", "a", "b", b"\xef\xbb\xbfb\n"),
        (b"\xff = 1\n", "1", "2", b"\xff = 2\n"),
        (b"caf\xe9 = 1\n", "caf\ufffd = 1", "caf\ufffd = 2", b"caf\xe9 = 2\n"),
    ],
)
def test_edit_changes_only_what_was_asked(desk, before, old, new, after):
    desk.put("a", before)
    desk.call("edit", path="a", old=old, new=new)
    assert desk.get("a") == after
    assert not desk.used_disk


def test_edit_says_where_it_edited(desk):
    desk.put("a", SOURCE)
    assert desk.call("edit", path="a", old="greet", new="hail") == "Edited a at line 3."
    assert (
        desk.call("edit", path="a", old="name", new="who", all=True) == "Edited a in 4 places, from line 3."
    )
    assert desk.get("a").decode() == SOURCE.replace("greet", "hail").replace("name", "who")


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        ("\treturn name", "x", ["at lines 5, 8.", '"all": true']),
        ("greet(name):\n    print(", "x", ["only in whitespace", "\n3\tdef greet(name):\n4\t\tprint("]),
        ("3\tdef greet(name):\n4\t\tprint(", "x", ["It has line numbers"]),
        ("def greet(name):\n\tprint('hi')", "x", ["closest", "\n4\t\tprint('hello', name)"]),
        ("def great(nome):", "x", ["closest", "\n3\tdef greet(name):"]),
        ("import sys", "import os", ["`new` is already at line 1"]),
        ("0123456789", "x", ["Read the file again"]),
        ("   ", "x", ["Read the file again"]),
        ("", "x", ["`old` is empty"]),
        ("os", "os", ["the same"]),
    ],
)
def test_a_failed_edit_says_how_to_fix_the_call(desk, old, new, advice):
    desk.put("a", SOURCE)
    refusal = desk.refusal("edit", path="a", old=old, new=new)
    assert [words for words in advice if words not in refusal] == []
    assert desk.get("a").decode() == SOURCE


def test_overlapping_matches_are_ambiguous(desk):
    desk.put("a", "x\nx\nx\n")
    assert "at lines 1, 2." in desk.refusal("edit", path="a", old="x\nx", new="y")


def test_edit_needs_a_text_file(desk):
    desk.put("src/main.py", b"a\0")
    assert "is binary" in desk.refusal("edit", path="src/main.py", old="a", new="b")
    assert "is a folder" in desk.refusal("edit", path="src", old="a", new="b")
    assert "Did you mean src/main.py?" in desk.refusal("edit", path="main.py", old="a", new="b")
