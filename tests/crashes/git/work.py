"""A mission that uses each family, and an agent that checks each result against the files."""

from tests.support.model_server import call
from tests.support.project import crew, mission, spec
from tests.support.versioning import WITH_GIT, git

FAMILIES = {
    "hunk": ["hunk_stage"],
    "commit": ["commit"],
    "stash": ["stash_create", "stash_pop"],
    "cherry-pick": ["cherry_pick_start", "cherry_pick_continue"],
    "rebase": ["rebase_start", "rebase_continue"],
    "bisect": ["bisect_start", "bisect_run", "bisect_reset"],
    "worktree": ["worktree_create", "worktree_remove"],
}
# In the order of their use.
OPERATIONS = [
    *("hunk_stage", "commit", "stash_create", "cherry_pick_start", "cherry_pick_continue", "rebase_start"),
    *("rebase_continue", "bisect_start", "bisect_run", "bisect_reset", "stash_pop", "worktree_create"),
    "worktree_remove",
]
FILES = "grep -hs '^[a-z]' r p s new .runner-worktrees/w/s | xargs"


class Work:
    def __init__(self, project):
        self.faults, self._project, self._commits = [], project, {}

    def commit_specs(self, server, asked):
        """`asked` are the operations that need approval."""
        project, commits = self._project, self._commits
        project.commit({"r": "r\n", "p": "p\n", "s": "s\n", "ok": "yes\n"})
        commits["good"] = project.git("rev-parse", "HEAD")
        commits["side"] = self._branch("side", {"p": "side\n"})
        for number, files in enumerate([{"p": "main\n"}, {"ok": "no\n"}, {}]):
            project.commit(files | {"n": str(number)})
            commits[number] = project.git("rev-parse", "HEAD")
        waived = {"tool": "git", "arguments": {"operation": sorted({"status", *OPERATIONS} - {*asked})}}
        project.commit(
            {
                "specs/crew.yaml": crew(server, agent=WITH_GIT | {"maxSteps": 500}),
                "specs/policy.yaml": spec("Policy", "git", rules=[{"match": waived, "decision": "allow"}]),
            }
            | mission(
                workspace={"git": {"recipes": {"ok": "sleep 0.2; grep -q yes ok"}}},
                budget={"usd": 10**4, "tokens": 10**10},
            )
        )
        commits["next"] = self._branch("next", {"r": "next\n"})

    def agent(self):
        commits, do = self._commits, self._do
        yield from _run("echo mine > r; echo stashed > s; echo new > new")
        seen = yield from _look()
        hunks = [each["id"] for each in (yield git("hunks", paths=["r"]))["hunks"]]
        yield from do(seen, "mine main stashed new", "hunk_stage", hunks=hunks)
        yield from do(seen, "mine main stashed new", "commit", message="Mine")
        made = yield from do(seen, "mine main s", "stash_create", message="Rest")
        yield from do(seen, "mine main p side s", "cherry_pick_start", commits=[commits["side"]])
        yield from do(seen, "mine side s", "cherry_pick_continue", resolutions=_theirs("p"))
        yield from do(seen, "next r mine main s", "rebase_start", onto=commits["next"])
        yield from do(seen, "mine side s", "rebase_continue", resolutions=_theirs("r"))
        yield from do(seen, None, "bisect_start", good=commits["good"])
        yield from do(seen, None, "bisect_run", recipe="ok")
        self._expect(commits[1] in str(seen["status"]), "the first bad commit was not found", seen)
        yield from do(seen, "mine side s", "bisect_reset")
        self._expect(len(seen["stashes"]["stashes"]) == 1, "there is not one stash", seen)
        yield from do(seen, "mine side stashed new", "stash_pop", stash=made["stash"])
        yield from do(seen, "mine side stashed new s", "worktree_create", name="w")
        yield from do(seen, "mine side stashed new", "worktree_remove", name="w")
        self._expect(not seen["stashes"]["stashes"], "a stash is left", seen)

    def _do(self, seen, files, operation, **fields):
        """It asks again for what was interrupted, which must have left all as it was."""
        is_recipe = operation == "bisect_run"
        while True:
            result = yield git(operation, **fields)
            before, now = dict(seen), (yield from _look())
            seen.update(now)
            error = result.get("error") if isinstance(result, dict) else result
            if error != "interrupted" or (is_recipe and "first_bad" in str(now["status"])):
                break
            self._expect(is_recipe or now == before, f"an interrupted {operation} changed things", now)
        self._expect(error in (None, "interrupted"), f"{operation} failed", result)
        self._expect(files is None or now["files"] == files, f"{operation} left other files", now)
        self._expect(now != before or error, f"{operation} is done, and changed nothing", now)
        return result

    def _expect(self, holds, fault, evidence):
        if not holds and (fault := f"{fault}: {evidence}") not in self.faults:
            self.faults.append(fault)

    def _branch(self, name, files):
        project = self._project
        project.git("checkout", "-qb", name)
        project.write(files)
        project.git("commit", "-qam", name.capitalize())
        project.git("push", "-q", "origin", name)
        project.git("checkout", "-q", "main")
        return project.git("rev-parse", name)


def _look():
    seen = {"status": (yield git("status")), "stashes": (yield git("stash_list"))}
    return seen | {"files": (yield from _run(FILES)).splitlines()[-1]}


def _run(command):
    while "stopped during this command" in (result := (yield call("run", command=command))):
        pass
    return result


def _theirs(path):
    return [{"path": path, "take": "theirs"}]
