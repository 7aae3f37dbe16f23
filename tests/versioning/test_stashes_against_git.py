"""Stashes hold and give back what git's own do."""

import re

from runner.git.repository import LINK
from runner.versioning.faults import Fault
from tests.support.git_lab import START, lines, mutated, refused, seeds


def changed(rng, files, most):
    for _ in range(rng.randint(0, most)):
        files = mutated(rng, files)
    return files


def unlabelled(files):
    return {
        path: re.sub(rb"(?m)^([<|>]{7,}) .*", rb"\1", file if isinstance(file, bytes) else file[1])
        for path, file in files.items()
        if "~" not in path
    }


def clash(*versions):
    """Where a file and a folder change places, git's stash fails or loses files."""
    paths = {path for each in versions for path in each}
    return any(other.startswith(f"{path}/") for path in paths for other in paths)


def test_a_stash_is_made_and_applied_as_by_git(lab):
    head, seen = lab.commit(START), set()
    for rng in seeds(20, lab):
        index = changed(rng, START, 2)
        files = changed(rng, index, 3)
        moved = changed(rng, START, 3)
        # Git's stash mistakes a file that only the index has, or that only the index lacks.
        is_odd = index.keys() - START.keys() - files.keys() or files.keys() & START.keys() - index.keys()
        if is_odd or files == index == START or clash(START, index, files, moved):
            continue
        untracked, keep, restore = rng.random() < 0.7, rng.random() < 0.3, rng.random() < 0.3
        if not untracked and index == START and all(files.get(path) == START[path] for path in START):
            continue
        lab.start(head, index=index, files=files)
        lab.mirror()

        stash = lab.ask("stash_create", message="Mine", include_untracked=untracked, keep_index=keep)["stash"]

        lab.git("stash", "push", *["-u"] * untracked, *["--keep-index"] * keep)
        assert (lab.index, lab.files) == (lab.real_index(), lab.real_files())
        real, mine = (lab.objects.revision(each) for each in (lab.git("rev-parse", "stash"), stash))
        parts = [
            [each.tree, *map(lab.objects.tree, each.parents), lab.objects.empty][:4] for each in (real, mine)
        ]
        assert parts[0] == parts[1]

        lab.start(lab.commit(moved, head), files=moved | ({"a": b"own\n"} if rng.random() < 0.1 else {}))
        lab.repo.stashes.append(stash)
        lab.mirror()
        operation = rng.choice(["stash_apply", "stash_pop"])
        failed = lab.attempt("stash", "apply", *["--index"] * restore, stash).returncode
        try:
            lab.ask(operation, stash=stash, restore_index=restore)
        except Fault as fault:
            assert failed and fault.code in ("would_overwrite", "conflicted"), fault.message
            continue
        if failed and restore and not lab.real_conflicts():
            continue  # git restores the index with a patch, which is stricter than a merge
        conflicts = lab.repo.main.conflicts
        assert conflicts.keys() == lab.real_conflicts().keys()
        assert lab.repo.stashes == [stash] * bool(failed or operation == "stash_apply")
        seen.add(bool(failed))
        if failed:
            real = unlabelled(lab.real_files())
            assert {path: each for path, each in unlabelled(lab.files).items() if path in real} == real
        elif restore:  # git's patch also undoes a change of mode in a file that the stash renames
            assert (unlabelled(lab.index), lab.files) == (unlabelled(lab.real_index()), lab.real_files())
        else:
            assert (lab.index, lab.files) == (lab.real_index(), lab.real_files())
    assert seen == {True, False}


def test_whatever_an_agent_made_comes_back(lab):
    head = lab.commit(START)
    odd = {"out": (LINK, b"/etc/passwd"), "B": b"alias", "x\ny": b"", "marks": b"<<<<<<< ours\n=======\n"}
    for rng in seeds(10, lab):
        index = changed(rng, START, 3)
        files = changed(rng, index, 4) | odd
        lab.start(head, index=index, files=files)
        stash = lab.ask("stash_create", message="All")["stash"]
        assert lab.index == lab.files == START
        lab.ask("stash_pop", stash=stash, restore_index=(restores := rng.random() < 0.5))
        assert (lab.files, lab.repo.stashes) == (files, [])
        assert lab.index == index or not restores


def test_the_parts_are_shown_apart_and_ignored_files_stay(lab):
    start = {".gitignore": b"*.log\n", "a": lines("a"), "b": lines("b")}
    index = start | {"a": lines("a", l0="staged")}
    lab.start(
        lab.commit(start), index=index, files=start | {"b": b"", "new": b"new\n", "kept.log": b"artifact"}
    )
    stash = lab.ask("stash_create", message="Three\nparts")["stash"]
    assert lab.files == start | {"kept.log": b"artifact"} and "+staged" in lab.preview["patch"]
    shown = lab.ask("stash_show", stash=stash)
    assert (shown["index"], shown["tracked"], shown["untracked"]) == (["M a"], ["M a", "M b"], ["A new"])
    assert lab.ask("stash_list") == {"stashes": [{"id": stash, "message": "Three", "on": lab.head}]}
    with refused("nothing_to_do"):
        lab.ask("stash_create", message="Only what is ignored")
    with refused("unknown_stash"):
        lab.ask("stash_drop", stash=lab.head)
    # Nothing has vetted its files or its message.
    with refused("unsuitable_commit", "stash"):
        lab.ask("rebase_start", onto=stash)
    lab.ask("stash_apply", stash=stash, restore_index=True)
    assert "+staged" in lab.preview["patch"].partition("# Staged\n")[2]


def test_a_conflicting_pop_keeps_the_stash_and_picks_no_side(lab):
    base = lab.commit({"text": b"base\n", "bin": b"\0base"})
    lab.start(base, files={"text": b"stashed\n", "bin": b"\0stashed"})
    stash = lab.ask("stash_create", message="Mine")["stash"]
    lab.start(lab.commit({"text": b"ours\n", "bin": b"\0ours"}, base))
    lab.repo.stashes.append(stash)
    lab.ask("worktree_create", name="other")
    lab.edit({"bin": b"\0unsaved"})
    with refused("would_overwrite", "bin"):
        lab.ask("stash_pop", stash=stash)
    lab.edit({"bin": b"\0ours"})

    result = lab.ask("stash_pop", stash=stash)

    assert [each["state"] for each in result["conflicts"]] == ["needs a resolution", "has markers"]
    assert lab.repo.stashes == [stash] and stash in result["next"]
    for operation in ("commit", "stash_create"):
        with refused("conflicted"):
            lab.ask(operation, message="With markers")
    with refused("unresolved", "left in text", "chosen for bin"):
        lab.ask("stash_drop", stash=stash)
    lab.ask("stash_drop", stash=stash, worktree="other")
    lab.edit({"text": b"both\n"})
    lab.ask("stash_drop", stash=stash, resolutions=[{"path": "bin", "take": "theirs"}])
    assert "a/bin" in lab.preview["patch"].partition("# What `resolutions` do")[2]
    assert lab.ask("status")["unstaged"] == ["M bin", "M text"]
    assert lab.files == {"text": b"both\n", "bin": b"\0stashed"}
