"""What a rebase, a worktree and a checkout refuse, on a machine that has fetched only its own branch."""

from dataclasses import replace

import pytest

from runner.git.repository import LINK
from tests.support.git_lab import Lab, refused


@pytest.fixture
def lab(tmp_path):
    """No guard depends on the object format."""
    with Lab(tmp_path / "lab") as made:
        yield made


def line(lab, start, count, name):
    made = [start]
    for number in range(count):
        made.append(lab.commit(lab.read(lab.objects.tree(made[-1])) | {name: b"%d" % number}, made[-1]))
    return made[1:]


def test_only_a_clean_attached_unshared_and_unprotected_branch_is_rebased(lab, tmp_path):
    root = lab.commit({"a": b"a\n"})
    [main], [other], (first, head) = (line(lab, root, *each) for each in ((1, "m"), (1, "o"), (2, "f")))
    with lab.clone(tmp_path / "mine", main=main, other=other, feature=head) as mine:

        def rebase(onto=main, at=head, files=None, index=None, **terms):
            mine.start(at, files=files, index=index, branch="feature", **terms)
            return mine.ask("rebase_start", onto=onto)

        mine.link.fetch({"start": head})
        files = mine.read(mine.objects.tree(head))
        for state in ({"files": files | {"a": b""}}, {"index": files | {"a": b""}, "files": files}):
            with refused("dirty", "changes to a"):
                rebase(**state)
        with refused("protected_branch", "feature"):
            rebase(protected_branches=["feat*"])
        with refused("shared_branch", "subtasks b"):
            rebase(sharers=["b"])
        with refused("nothing_to_do"):
            rebase(root)
        with refused("unsuitable_commit", "not on feature or main"):
            rebase(other)
        with refused("protected_branch", "main"):
            rebase(head, at=main)

        mine.start(head, branch="feature")
        mine.ask("worktree_create", name="w")
        with refused("detached"):
            mine.ask("rebase_start", onto=main, worktree="w")
        mine.ask("bisect_start", good=root)
        with refused("sequence_active"):
            mine.ask("rebase_start", onto=main)
        mine.ask("bisect_reset")
        mine.repo = replace(mine.repo, tip=first)
        with refused("shared_branch", "the result branch"):
            mine.ask("rebase_start", onto=main)

        lab.git("branch", "-f", "other", *line(lab, first, 1, "theirs"))
        with refused("shared_branch", "other has"):
            rebase()
        lab.git("branch", "-m", "other", "runner/dependencies")
        result = rebase(files=files | {"notes": b"untracked"})
        assert (result["result_is_then_for"], len(result["copied"])) == ("main", 2)
        assert mine.files == files | {"m": b"0", "notes": b"untracked"}
        assert lab.git("rev-parse", "feature") == head


def test_a_rebase_copies_at_most_128_commits(lab):
    root = lab.commit({})
    made = [root]
    for _ in range(129):
        made.append(lab.commit({}, made[-1]))
    onto = lab.commit({"a": b""}, root)
    lab.start(made[129], own=[onto])
    with refused("limit_exceeded", "128"):
        lab.ask("rebase_start", onto=onto)
    lab.start(made[128], own=[onto])
    lab.repo = replace(lab.repo, base=root)
    assert len(lab.ask("rebase_start", onto=onto)["copied"]) == 128


def test_history_is_fetched_as_an_operation_needs_it_and_no_further(lab, tmp_path):
    root = lab.commit({"a": b"a\n"})
    (fix, release), [unrelated], [private] = (
        line(lab, root, 2, "r"),
        line(lab, root, 1, "u"),
        line(lab, root, 1, "p"),
    )
    refs = {"main": root, "release": release, "unrelated": unrelated, "runner/state": private}
    with lab.clone(tmp_path / "mine", **refs) as mine:
        mine.link.fetch({"start": root})
        mine.start(root)
        mine.ask("log")
        assert not mine.objects.is_commit(fix)
        assert [each["in_head"] for each in mine.ask("log", branch="release")["commits"]] == [
            False,
            False,
            True,
        ]
        assert not mine.objects.is_commit(unrelated)
        mine.ask("cherry_pick_start", commits=[fix, unrelated])
        assert mine.files == {"a": b"a\n", "r": b"0", "u": b"0"}

        for name, advice in {"origin/release": "release", "runner/state": "It has"}.items():
            with refused("unknown_branch", advice):
                mine.ask("log", branch=name)
        another_runs = mine.commit({"secret": b""}, root)
        for oid in (private, another_runs, mine.objects.tree(root), "0" * 64):
            with refused("unknown_object"):
                mine.ask("diff", scope="commit", commit=oid)


def test_a_sequence_has_its_own_id_and_each_step_a_generation(lab):
    good, *_, bad = line(lab, lab.commit({}), 9, "n")
    lab.start(bad)
    first = lab.ask("bisect_start", good=good)
    lab.ask("bisect_reset", sequence=first["sequence"], generation=1)
    second = lab.ask("bisect_start", good=good)
    with refused("stale_sequence", second["sequence"]):
        lab.ask("bisect_good", sequence=first["sequence"], generation=1)
    assert lab.ask("bisect_skip", sequence=second["sequence"], generation=1)["generation"] == 2
    for generation in (1, 3):
        with refused("stale_sequence", "generation 2"):
            lab.ask("bisect_bad", generation=generation)
    with refused("unknown_recipe", "pytest"):
        lab.ask("bisect_run", recipe="pytest -k mine")


def test_a_worktree_is_removed_only_when_nothing_would_be_lost(lab):
    good, *_, head = line(lab, lab.commit({"a": b"a\n"}), 3, "n")
    lab.start(head)

    def change(files):
        changes = {path: each and f"100644 {lab.repository.write_blob(each)}" for path, each in files.items()}
        lab.repo = lab.repo.absorbing({f".runner-worktrees/w/{p}": each for p, each in changes.items()})[0]

    def stays(code, *words):
        with refused(code, *words):
            lab.ask("worktree_remove", name="w")

    stays("unknown_worktree")
    assert lab.ask("worktree_create", name="w")["path"] == ".runner-worktrees/w"
    lab.ask("worktree_lock", name="w", reason="In use")
    stays("locked", "In use")
    with refused("locked"):
        lab.ask("worktree_lock", name="w")
    lab.ask("worktree_unlock", name="w")
    with refused("nothing_to_do"):
        lab.ask("worktree_unlock", name="w")

    lab.ask("bisect_start", good=good, worktree="w")
    stays("sequence_active")
    assert "sequence" not in lab.ask("status") and lab.ask("bisect_reset", worktree="w")["worktree"] == "w"
    change({"a": None, "n": None})
    stays("drifted", "missing")
    change({"a": b"a\n", "n": b"2", "secret": b"new\n"})
    stays("dirty", "secret")
    lab.hide("secret")
    stays("dirty", "has 1 hidden file")
    change({"secret": None, "a": b"changed\n"})
    stays("dirty")
    lab.ask("hunk_stage", hunks=[lab.ask("hunks", worktree="w")["hunks"][0]["id"]], worktree="w")
    stays("dirty")
    made = lab.ask("commit", message="There", worktree="w")["head"]["id"]
    assert lab.ask("worktree_remove", name="w")["removed"] == [{"name": "w", "head": made}]
    assert (lab.head, lab.files["a"]) == (head, b"a\n")
    lab.ask("cherry_pick_start", commits=[made])
    assert lab.files["a"] == b"changed\n"

    lab.edit({".runner-worktrees/foreign/file": b""})
    for name in ("w", "foreign"):
        with refused("name_taken"):
            lab.ask("worktree_create", name=name)
    with refused("unknown_worktree"):
        lab.ask("worktree_remove", name="foreign")
    for number in range(16):
        lab.ask("worktree_create", name=f"w{number}")
    with refused("limit_exceeded", "16"):
        lab.ask("worktree_create", name="more")


UNSAFE = [
    ("git's own", {".git/hooks/post-checkout": b""}),
    ("git's own", {"d/.GIT/config": b""}),
    ("git's own", {"../up": b""}),
    ("keeps for itself", {".Runner-Worktrees/w/a": b""}),
    ("only in case", {"A": b"alias"}),
    ("only in case", {"D/new": b"alias"}),
    ("only in case", {"\u00e9": b"one", "e\u0301": b"other"}),
    ("not UTF-8", {"\udcff": b"x"}),
    ("link out", {"l": (LINK, b"/etc/passwd")}),
    ("link out", {"d/l": (LINK, b"../../a")}),
    ("link out", {"l": (LINK, b".git/config")}),
    ("link out", {"d/up": (LINK, b".."), "l": (LINK, b"d/up/..")}),
]


def test_git_folders_case_aliases_and_links_out_of_the_root_are_neither_checked_out_nor_staged(lab):
    files = {"a": b"a\n", "d/e": b"e\n"}
    root = lab.commit(files)
    for why, added in UNSAFE:
        commit = lab.commit(files | added, root)
        lab.start(root, own=[commit, undone := lab.commit(files, commit)])
        for commits in ([commit], [commit, undone]):
            with refused("unsafe_path", why):
                lab.ask("cherry_pick_start", commits=commits)
        with refused("unsafe_path", why):
            lab.ask("worktree_create", name="w", commit=commit)
        if why in ("only in case", "not UTF-8"):
            lab.edit(added)
            with refused("unsafe_path", why, "not staged"):
                lab.ask("hunk_stage", hunks=[each["id"] for each in lab.ask("hunks")["hunks"]])

    lab.start(lab.commit(files | {"a": b"ours\n"}, root), own=[theirs := lab.commit({"a": b"x\n"}, root)])
    lab.ask("cherry_pick_start", commits=[theirs])
    lab.edit({"a": (LINK, b"../out")})
    with refused("unsafe_path", "link out", "not committed"):
        lab.ask("cherry_pick_continue")

    harmless = {"A": b"a\n", "d/e": b"e\n", "d/l": (LINK, b"../A"), "loop": (LINK, b"loop")}
    lab.start(root, own=[renamed := lab.commit(harmless, root)])
    lab.ask("cherry_pick_start", commits=[renamed])
    assert lab.files == harmless
