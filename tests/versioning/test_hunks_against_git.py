"""Any choice of hunks gives the bytes that the preview promised, which are those that `git apply` gives."""

from runner.git.repository import EXECUTABLE, LINK, SUBMODULE
from tests.support.git_lab import lines, refused, seeds

NAMES = ["a", "-rf", "sp ace", "*", ":(top)x", 'q"uote', "ta\tb", "new\nline", "é/ü", "back\\slash", "0"]
LINES = [b"a", b"b", b"", b"\xff\xfe", b"c\rd", b"\x0c"]
LINES += [b"@@ -1 +1 @@", b"diff --git a/0 b/0", b"\\ No", b"-- x"]  # like a patch's own


def versions(rng):
    ending = rng.choice([[b"\n"], [b"\r\n"], [b"\n", b"\r\n", b"\r"]])

    def line():
        return rng.choice([*LINES, *(b"%d" % rng.randrange(99) for _ in LINES)]) + rng.choice(ending)

    def file(rows):
        content = b"".join(rows).removesuffix(rng.choice([b"\n", b"!"]))
        return rng.choice([*[content] * 8, (EXECUTABLE, content), b"", None])

    old = [line() for _ in range(rng.randrange(40))]
    new = list(old)
    for _ in range(rng.randrange(7)):
        at = rng.choice([0, len(new), *rng.choices(range(len(new) + 1), k=4)])
        new[at : at + rng.randrange(3)] = [line() for _ in range(rng.randrange(3))]
    return file(old), file(new)


def as_patch(hunks, is_reversed):
    """Git places a hunk with no context by its new line number, so that must allow for those left out."""
    text = b""
    for path in dict.fromkeys(each["path"] for each in hunks):
        old, new = (
            b'"%b/%b"' % (side, b"".join(b"\\%03o" % c for c in path.encode())) for side in (b"a", b"b")
        )
        about, body, shift = b"", b"", 0
        for patch in (each["patch"] for each in hunks if each["path"] == path):
            header, found, rest = patch.encode().replace(b"\\xff\\xfe", b"\xff\xfe").partition(b"@@ ")
            about += header
            if found:
                ranges, _, rest = rest.partition(b" @@")
                both = [[*map(int, each[1:].split(b",")), 1][:2] for each in ranges.split()]
                kept, moved = both[:: -1 if is_reversed else 1]
                moved[0] = kept[0] + shift + bool(moved[1]) - bool(kept[1])
                shift += moved[1] - kept[1]
                body += b"@@ -%d,%d +%d,%d @@%b" % (*both[0], *both[1], rest)
        names = (b"/dev/null" if b"new file" in about else old, b"/dev/null" if b"deleted" in about else new)
        text += b"diff --git %b %b\n%b" % (old, new, about) + (body and b"--- %b\n+++ %b\n" % names + body)
    return text


def test_any_subset_gives_the_promised_bytes(lab):
    for rng in seeds(15, lab):
        pairs = {name: versions(rng) for name in rng.sample(NAMES, 4)}
        old, new = (
            {name: pair[side] for name, pair in pairs.items() if pair[side] is not None} for side in (0, 1)
        )
        action, context = rng.choice(["stage", "unstage", "revert"]), rng.choice([0, 0, 1, 3])
        lab.start(lab.commit(old), index=new if action == "unstage" else old, files=new)
        lab.mirror()
        everything, start = lab.ask("hunks", action=action, context=context)["hunks"], (lab.repo, lab.held)
        if not everything:
            continue
        chosen = [each for each in everything if rng.random() < 0.5] or everything[:1]
        before = lab.held if action == "revert" else lab.repo.main.index

        lab.ask(f"hunk_{action}", hunks=[each["id"] for each in rng.sample(chosen, len(chosen))])

        options = {"stage": ["--cached"], "unstage": ["--cached", "-R"], "revert": ["-R"]}[action]
        lab.git("apply", "--unidiff-zero", *options, stdin=as_patch(chosen, action != "stage"))
        assert (lab.index, lab.files) == (lab.real_index(), lab.real_files())
        after = lab.tree(lab.real_files() if action == "revert" else lab.index)
        for promise in lab.preview["hashes"]:
            entries = [lab.objects.entry(tree, promise["path"]) for tree in (before, after)]
            assert [promise["before"], promise["after"]] == [each and each.split()[1] for each in entries]
        assert {each["path"] for each in lab.preview["hashes"]} == {each["path"] for each in chosen}

        lab.repo, lab.held = start
        lab.ask(f"hunk_{action}", hunks=[each["id"] for each in everything])
        untracked = {name: new[name] for name in new.keys() - old.keys()}
        expected = {"stage": (new, new), "unstage": (old, new), "revert": (old, old | untracked)}
        assert (lab.index, lab.files) == expected[action]


def test_an_id_covers_all_that_its_hunk_stands_on(lab):
    old, new = lines("a", 30), lines("a", 30, l1="first")
    head = lab.commit({"a": old, "b": old})

    def first(head=head, index=old, file=new, path="a", **fields):
        lab.start(head, index={"a": index, "b": old}, files={"a": file, "b": new})
        return lab.ask("hunks", paths=[path], **fields)["hunks"][0]["id"]

    id = first()
    assert id == first()
    others = [first(action="revert"), first(path="b"), first(context=2)]
    assert len({id, *others}) == 4
    for drift in (
        {"head": lab.commit({"a": old, "b": old}, head)},
        {"index": lines("a", 30, l28="far away")},
        {"file": lines("a", 30, l1="first", l28="far away")},
        {"file": new[:-1]},
        {"file": (EXECUTABLE, new)},
    ):
        first(**drift)
        with refused("unknown_hunk", id):
            lab.ask("hunk_stage", hunks=[id])
    first()
    with refused("unknown_hunk"):
        lab.ask("hunk_revert", hunks=[id])


def test_entries_that_have_no_hunks_are_refused(lab):
    base = lab.commit({"a": b"base\n"})
    kinds = {"binary": b"a\0b", "a symbolic link": (LINK, b"b"), "a submodule": (SUBMODULE, base.encode())}
    other = lab.commit({"a": b"other\n"}, base)
    for kind in (*kinds, "in conflict"):
        lab.start(lab.commit({"a": b"one\n"}, base), files={"a": b"two\n"}, own=[other])
        [hunk] = lab.ask("hunks")["hunks"]
        lab.edit({"a": kinds.get(kind, b"one\n")})
        if kind == "in conflict":
            lab.ask("cherry_pick_start", commits=[other])
        for action in ("stage", "revert"):
            assert lab.ask("hunks", action=action) == {
                "for": f"hunk_{action}",
                "hunks": [],
                "refused": [f"a is {kind}"],
            }
            with refused("unsupported_entry", kind):
                lab.ask(f"hunk_{action}", hunks=[hunk["id"]])


def test_hunks_come_in_pages_and_a_patch_has_a_limit(lab):
    lab.start(lab.commit({"a": b"x\nsame\n" * 201}), files={"a": b"y\nsame\n" * 201})
    page = lab.ask("hunks", context=0)
    assert (len(page["hunks"]), page["next_skip"]) == (200, 200)
    lab.ask("hunk_stage", hunks=[each["id"] for each in page["hunks"]])
    assert lab.index == {"a": b"y\nsame\n" * 200 + b"x\nsame\n"}

    room = 2**20 - len("new file mode 100644\n@@ -0,0 +1 @@\n+\n")
    lab.start(
        lab.commit({}), files={"at": b"x" * room + b"\n", "past": b"x" * room + b"x\n", "small": b"x\n"}
    )
    page = lab.ask("hunks")
    assert page["refused"] == ["past is changed by more than 1 MiB in one hunk"]
    ids = [each["id"] for each in page["hunks"] + lab.ask("hunks", skip=page["next_skip"])["hunks"]]
    with refused("limit_exceeded", "1 MiB"):
        lab.ask("hunk_stage", hunks=ids)
    lab.ask("hunk_stage", hunks=ids[:1])
    assert [*lab.index] == ["at"]
    assert lab.ask("diff", scope="merge_base")["patch"].endswith("Ask for fewer `paths`.]")
