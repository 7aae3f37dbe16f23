"""Cherry-picks and rebases stop where git's do, and make the same commits."""

import os
import re

import pytest

from runner.git.repository import LINK
from tests.support.git_lab import AUTHOR, START, lines, mutated, refused, seeds

MARKER = re.compile(rb"(?m)^[<|=>]{7}")
BODIES = (
    b"",
    b"\nWhy: it is\nneeded.\n",
    b"\nBecause.\n\nNote: folded\n  here\nSigned-off-by: Ana <ana@example.com>\n",
)


def grow(lab, rng, commit, count):
    made = []
    for _ in range(count):
        files = lab.read(lab.objects.tree(commit))
        for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 3, 3])):
            files = mutated(rng, files)
        message = b"Change: %d\n%b" % (lab.clock, BODIES[lab.clock % len(BODIES)])
        made.append(commit := lab.commit(files, commit, message=message))
    return made


def story(lab, tip, stop):
    told = []
    while tip != stop:
        commit = lab.objects.revision(tip)
        told.append((lab.read(commit.tree), commit.author, commit.message))
        [tip] = commit.parents
    return told


def text(file):
    return re.sub(rb"(?m)^([<|>]{7,}) .*", rb"\1", file if isinstance(file, bytes) else file[1])


def go_on(lab, kind, *args):
    """Git, with commits that became empty left out. Gives whether it has stopped."""
    if args == ("--skip",):  # which git refuses to do where a file and a folder are in conflict
        lab.git("read-tree", "--reset", "-u", "HEAD")
    done = lab.attempt(kind, *args)
    while kind == "cherry-pick" and b"now empty" in done.stderr:
        done = lab.attempt(kind, "--skip")
    return bool(done.returncode)


@pytest.mark.parametrize("kind", ["cherry-pick", "rebase"])
def test_they_stop_and_end_as_in_git(lab, kind):
    root, family, stops = lab.commit(START), kind.replace("-", "_"), 0
    for rng in seeds(20, lab):
        ours, theirs = grow(lab, rng, root, rng.randint(1, 3)), grow(lab, rng, root, rng.randint(1, 4))
        onto = ours[-1]
        if kind == "rebase" and rng.random() < 0.3:
            [side] = grow(lab, rng, root, 1)
            theirs.append(lab.commit(lab.read(lab.objects.tree(theirs[-1])), theirs[-1], side))
        lab.start(theirs[-1] if kind == "rebase" else onto, own=[*ours, *theirs], branch="main")
        lab.repo = type(lab.repo)(root, None, lab.repo.worktrees)
        lab.mirror()
        origin, files = lab.head, lab.files
        if kind == "rebase":
            result, has_stopped = lab.ask("rebase_start", onto=onto), go_on(lab, kind, onto)
        else:
            result = lab.ask("cherry_pick_start", commits=theirs)
            has_stopped = go_on(lab, kind, "-x", "--allow-empty", *theirs)

        while has_stopped:
            stops += 1
            real, mine, on_disk = lab.real_conflicts(), lab.repo.main.conflicts, lab.real_files()
            assert "stopped_at" in result and mine.keys() == real.keys()
            for path, sides in real.items():
                if not any(MARKER.search(lab.objects.content(each)) for each in sides.values()):
                    assert mine[path].sides == sides
            assert {path: text(each) for path, each in lab.files.items()} == {
                path: text(each) for path, each in on_disk.items() if "~" not in path
            }
            if mine:
                with refused("unresolved"):
                    lab.ask(f"{family}_continue")
            stopped = lab.repo, lab.held
            lab.ask(f"{family}_abort")
            assert (lab.head, lab.index, lab.files) == (origin, files, files)
            lab.repo, lab.held = stopped

            if rng.random() < 0.3:
                result, has_stopped = lab.ask(f"{family}_skip"), go_on(lab, kind, "--skip")
                continue
            take = rng.choice(["ours", "theirs"])
            expected = lab.files
            for path, each in mine.items():
                expected.pop(path, None)
                if side := each.sides.get(take):
                    expected = {
                        name: file for name, file in expected.items() if not name.startswith(f"{path}/")
                    }
                    expected[path] = side.split()[0], lab.objects.content(side)
            lab.put(expected)
            lab.git("add", "-A")
            result = lab.ask(
                f"{family}_continue", resolutions=[{"path": path, "take": take} for path in mine]
            )
            has_stopped = go_on(lab, kind, "--continue")

        told = story(lab, lab.head, onto)
        assert "sequence" not in result and told == story(lab, lab.git("rev-parse", "HEAD"), onto)
        assert lab.index == lab.files == lab.real_files()
        assert not any(MARKER.search(text(each)) for files, *_ in told for each in files.values())
    assert stops > 5


def stop(lab, base, ours, theirs):
    root = lab.commit(base)
    picked = lab.commit(theirs, root)
    lab.start(lab.commit(ours, root), own=[picked])
    return lab.ask("cherry_pick_start", commits=[picked])


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_no_marker_is_committed_but_a_files_own_text_is(lab, ending):
    def file(*middle):
        own = [b"Heading", b"=======", b"<<<<<<< ours", b">>>>>>> theirs", b"", b""]
        return {"a": ending.join([*own, *middle, b""])}

    [conflict] = stop(lab, file(b"base"), file(b"ours"), file(b"theirs"))["conflicts"]
    assert all(conflict[side]["text"].split()[-1] == side for side in ("base", "ours", "theirs"))
    marked = [b"<<<<<<< ours", b"ours", b"||||||| base", b"base", b"=======", b"theirs", b">>>>>>> theirs"]
    assert lab.files == file(*marked)
    for left in (*marked[::2], b"<<<<<<<"):
        lab.edit(file(b"both", left))
        with refused("unresolved", "Marker"):
            lab.ask("cherry_pick_continue", resolutions=[{"path": "a", "take": "file"}])
    lab.edit(file(b"both"))
    lab.ask("cherry_pick_continue")
    assert lab.read(lab.objects.tree(lab.head)) == file(b"both")


def test_no_side_of_a_file_renamed_twice_has_markers(lab):
    ours, theirs = {"x": lines("a", l0="ours")}, {"y": lines("a", l0="theirs")}
    stop(lab, {"a": lines("a")}, ours, theirs)
    with refused("unresolved", "left in x, y"):
        lab.ask("cherry_pick_continue", resolutions=[{"path": path, "take": "file"} for path in "axy"])
    lab.ask("cherry_pick_continue", resolutions=[{"path": path, "take": "theirs"} for path in "axy"])
    assert lab.files == theirs


@pytest.mark.parametrize("other", [{"a/x": b"inside\n"}, {"a": (LINK, b"b")}])
def test_a_file_against_a_folder_or_a_link_keeps_its_name(lab, other):
    file = {"a": b"changed\n"}
    for ours, theirs in ((file, other), (other, file)):
        for take, expected in {"ours": ours, "theirs": theirs, "file": other}.items():
            assert [each["path"] for each in stop(lab, {"a": b"base\n"}, ours, theirs)["conflicts"]] == ["a"]
            lab.ask("cherry_pick_continue", resolutions=[{"path": "a", "take": take}])
            assert lab.read(lab.objects.tree(lab.head)) == lab.files == expected


def test_a_copy_keeps_its_author_and_encoding_but_no_signature(lab):
    root, header = lab.commit({}), b"encoding ISO-8859-1\ngpgsig -----BEGIN\n parent of nothing\n -----END\n"
    picked = lab.commit({"a": b"a"}, root, message=b"Caf\xe9\n\n# kept\n", header=header)
    lab.start(lab.commit({"b": b"b"}, root), own=[picked])
    assert lab.ask("cherry_pick_start", commits=[picked])["head"]["subject"] == "Café"
    assert (
        lab.git("log", "-1", "--format=%B", lab.head)
        == f"Café\n\n# kept\n\n(cherry picked from commit {picked})"
    )
    assert AUTHOR in (copy := lab.repository.read(lab.head)) and b"gpgsig" not in copy
    lab.git("fsck", "--strict", "--no-dangling", lab.head)


def test_a_sequence_knows_its_generation_and_spares_untracked_files(lab):
    root = lab.commit({"a": b"0\n"})
    first = lab.commit({"a": b"1\n", "new": b"same\n"}, root)
    second = lab.commit({"a": b"2\n", "new": b"same\n"}, first)
    merge = lab.commit({}, first, second)
    lab.start(lab.commit({"a": b"ours\n"}, root), own=[first, second, merge])
    for unsuitable in (merge, root):
        with refused("unsuitable_commit", "parent"):
            lab.ask("cherry_pick_start", commits=[unsuitable])
    lab.edit({"new": b"same\n", "notes": b"mine"})
    with refused("would_overwrite", "new"):
        lab.ask("cherry_pick_start", commits=[first])
    lab.edit({"new": None})
    started = lab.ask("cherry_pick_start", commits=[first, second])
    named = {key: started[key] for key in ("sequence", "generation")}
    assert lab.ask("cherry_pick_skip", **named)["generation"] == 2
    with refused("stale_sequence"):
        lab.ask("cherry_pick_abort", **named)
    with refused("no_sequence"):
        lab.ask("rebase_abort")
    with refused("sequence_active"):
        lab.ask("commit", message="In between")
    lab.ask("cherry_pick_abort")
    assert lab.files == {"a": b"ours\n", "notes": b"mine"}


def test_a_preview_shows_all_that_the_history_gains_and_the_files_lose(lab):
    root = lab.commit(files := {"a": b"a\n", "b": b"b\n"})
    added = lab.commit(files | {".env": b"KEY=passing\n"}, root, message=b"Add\n")
    removed, clashing = lab.commit(files, added), lab.commit(files | {"a": b"theirs\n"}, root)
    lab.start(lab.commit(files | {"a": b"ours\n"}, root), own=[added, removed, clashing])

    copy = lab.ask("cherry_pick_start", commits=[added, removed, clashing])["copied"][0]["as"]
    facts = f"# {copy} Add\ndiff", "+KEY=passing", "-KEY=passing", "+<<<<<<< ours"
    assert [each for each in facts if each not in lab.preview["patch"]] == []
    lab.edit({"b": b"other work\n"})
    lab.ask("cherry_pick_skip")
    assert lab.preview["patch"].startswith("# Thrown away\n") and "-other work" in lab.preview["patch"]

    lab.start(root, own=[added])
    lab.ask("rebase_start", onto=added)
    assert "+KEY=passing" in lab.preview["patch"]


def test_a_git_that_cannot_merge_trees_is_named(lab, tmp_path, monkeypatch):
    old = tmp_path / "git"
    old.write_text("#!/bin/sh\necho 'usage: git merge-tree <base-tree> <branch1> <branch2>' >&2\nexit 129\n")
    old.chmod(0o755)
    lab.repository.find(lab.objects.empty)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with refused("git_failed", "2.38 or newer"):
        stop(lab, {}, {"a": b""}, {"b": b""})
