import itertools
import random

from runner.workspace.changes import matcher, protector
from runner.workspace.ignore import Ignore, keeper

FOLDERS = ["", "a/", "b/", "a/a/", "a/b/", "b/a.c/", "a/b/b/"]
NAMES = ["x", "x.c", "ab.c", "é", "x y ", "#x", "!x", "[x]", "x\ny", "7"]
GLOBS = [
    *("a", "b", "x", "*", "*", "**", "**", "*.c", "a*", "?", "??", "*b*c", "***", "[ab]", "[!a]"),
    *("[a-c]*", "[x-a]", "[[:digit:]]", "[]x]", "[x", r"\[x]", r"\#x", "#x", r"\!x", "x y\\ ", "x ", "x?y"),
]


def test_nested_rules_and_negations_agree_with_git(project, git):
    paths = [folder + name for folder, name in itertools.product(FOLDERS, NAMES)]
    project.write(dict.fromkeys(paths, ""))
    dice = random.Random(1)

    def line():
        glob = "/".join(dice.choices(GLOBS, k=dice.choice([1, 1, 2, 3])))
        return dice.choice(["", "", "!", "/", "!/"]) + glob + dice.choice(["", "", "/"])

    for _ in range(400):
        rules = {
            f"{folder}.gitignore": dice.choice(["\n", "\r\n"]).join(line() for _ in range(4)).encode()
            for folder in ("", "a/", "a/b/")
        }
        project.write(rules)
        listed = set(git("ls-files", "-z", "--others", "--exclude-standard").stdout.split("\0"))
        ignore = Ignore(rules.get, keeper([]))
        assert {path for path in paths if not ignore.path(path)} == listed.intersection(paths), rules


def test_a_pattern_with_many_stars_comes_to_an_end():
    assert not matcher(["*a" * 30 + "*b"])("a" * 200)


def test_a_missions_patterns_reach_into_folders():
    matches = matcher(["./tests", "!tests/new/**", "docs/", "*.snap"])
    paths = ["tests/a/b", "tests/new/b", "src/tests/a", "docs", "src/docs/a", "a/b.snap"]

    assert [path for path in paths if matches(path)] == ["tests/a/b", "src/docs/a", "a/b.snap"]


def test_a_link_cannot_stand_in_for_a_protected_folder():
    is_protected = protector(["app/conf/*.ini", "golden/", "*.snap"])
    paths = ["app", "app/conf", "app/other", "src/golden", "other"]

    assert [path for path in paths if is_protected(path, "120000 1")] == ["app", "app/conf", "src/golden"]
    assert [path for path in paths if is_protected(path, "100644 1")] == []
