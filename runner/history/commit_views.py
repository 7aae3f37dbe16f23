"""The views that join the journals with git's history."""

from runner.history.columns import COUNT, EVENT, TEXT, TIME, Column, View

RESULTS = View(
    "results",
    "One row for each change that was pushed as a result, and what became of it.",
    (
        *EVENT,
        Column("repository", TEXT, "The workspace's repository; NULL for this one."),
        Column("target", TEXT, "The branch that it is for; NULL for the spec branch."),
        Column("branch", TEXT, "The result branch."),
        Column("commit", TEXT, "The commit that was pushed."),
        Column("files", "VARCHAR[]", "The files that it changes."),
        Column("pull_request", TEXT, "The address of its pull request."),
        Column("is_last", "BOOLEAN", "Whether it is its run's latest. Count these, to count each run once."),
        Column("merged", "BOOLEAN", "Whether its change reached the branch that it is for; NULL if unknown."),
        Column("merged_at", TIME, "When that was committed. A fast-forward has the time of the delivery."),
        Column("merge_commit", TEXT, "The commit that brought it there, or a part or a duplicate of it."),
        Column("evidence", TEXT, "`commit`, `message`, `content` or `follow-up`; `part` or `duplicate`."),
        Column("intact", "BOOLEAN", "Whether all of its change arrived as it was; NULL unless merged."),
        Column("reverted", "BOOLEAN", "Whether it was taken back after that; NULL if unknown."),
        Column("reverted_at", TIME, "When."),
        Column("revert_commit", TEXT, "The commit that took it back."),
    ),
)
REVISIONS = View(
    "revisions",
    "One row for each commit of the spec branch that changed a spec, or that a run started from.",
    (
        Column("revision", TEXT, "The commit."),
        Column("number", COUNT, "Its position along the branch's first parents, from 1; NULL if unknown."),
        Column("time", TIME, "When it was committed."),
        Column("author", TEXT, "Its author."),
        Column("subject", TEXT, "The first line of its message."),
        Column(
            "specs_changed", "BOOLEAN", "Whether it changed a file in the spec folders, but for approvals."
        ),
        Column("spec_revision", TEXT, "The latest commit up to it that did."),
    ),
)
COMMIT_VIEWS = (RESULTS, REVISIONS)
