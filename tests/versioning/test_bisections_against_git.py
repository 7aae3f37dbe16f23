"""A bisection finds what git's finds, in as few steps."""

import re

from tests.support.git_lab import refused, seeds


def test_it_finds_the_same_commit_through_merges_and_skips(lab):
    for rng in seeds(3, lab):
        made = [good := lab.commit({"n": b"0"})]
        ancestors = {good: {good}}
        for number in range(1, rng.randint(3, 30)):
            parents = rng.sample(made[-4:], min(len(made), rng.choice([1, 1, 2])))
            made.append(commit := lab.commit({"n": b"%d" % number}, *parents))
            ancestors[commit] = {commit}.union(*map(ancestors.get, parents))
        bad = made[-1]
        culprit = rng.choice(sorted(ancestors[bad] - {good}))
        untestable = rng.sample(made[1:-1], rng.choice([0, len(made) // 4]))
        verdicts = {each: "bad" if culprit in ancestors[each] else "good" for each in made}
        verdicts |= dict.fromkeys(untestable, "skip")
        lab.start(bad)
        lab.mirror()
        lab.edit({"test.sh": b"untracked"})
        files, steps = lab.files, 0

        result = lab.ask("bisect_start", good=good)
        while "suspects" in result:
            assert lab.files == {"n": b"%d" % made.index(lab.head), "test.sh": b"untracked"}
            result, steps = lab.ask(f"bisect_{verdicts[lab.head]}"), steps + 1

        said = lab.git("bisect", "start", bad, good)
        while not re.search("is the first|could be any", said):
            said = lab.attempt("bisect", verdicts[lab.git("rev-parse", "HEAD")]).stdout.decode()
            steps -= 1
        found = {each["id"] for each in result.get("first_bad_is_one_of") or [result["first_bad"]]}
        assert culprit in found and all(verdicts[each] != "good" for each in found)
        assert len(found - {*untestable}) == 1
        # Among skipped commits, what is left depends on the way taken.
        assert untestable or (steps <= 2 and found == {said.split()[0]})
        with refused("nothing_to_do"):
            lab.ask("bisect_good")
        lab.ask("bisect_reset")
        assert (lab.head, lab.files, lab.repo.main.sequence) == (bad, files, None)


def test_work_done_meanwhile_is_never_lost(lab):
    line = [lab.commit({"n": b"0", "bin": b"\0"})]
    for number in range(1, 5):
        line.append(lab.commit({"n": b"%d" % number, "bin": b"\0"}, line[-1]))
    lab.start(line[-1])
    for good, bad in ((line[2], line[1]), (line[1], line[1])):
        with refused("unsuitable_commit"):
            lab.ask("bisect_start", good=good, bad=bad)
    lab.ask("bisect_start", good=line[0])
    lab.edit({"bin": b"\0mine"})
    for operation in ("bisect_good", "bisect_reset"):
        with refused("dirty", "bin"):
            lab.ask(operation)
    stash = lab.ask("stash_create", message="Mine")["stash"]
    lab.ask("bisect_reset")
    lab.ask("stash_pop", stash=stash)
    assert (lab.head, lab.files) == (line[-1], {"n": b"4", "bin": b"\0mine"})
