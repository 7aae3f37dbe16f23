"""The views that follow from the state."""

import re

from runner.history.columns import COUNT, DOER, EVENT, JSON, RUN, TEXT, TIME, USD, Column, View
from runner.history.commit_views import COMMIT_VIEWS

_ROUND = Column("round", COUNT, "The round, from 1.")

RUNS = View(
    "runs",
    "One row for each run, finished or not.",
    (
        RUN,
        Column("mission", TEXT, "The mission's name."),
        Column("schedule", TEXT, "The schedule that started it, if one did."),
        Column("trigger", TEXT, "The trigger that started it, if one did."),
        Column("key", TEXT, "Its slot, event or submission's key; NULL if a merge started it."),
        Column("team", TEXT, "The team's name; NULL for a lone agent."),
        Column("agent", TEXT, "The lone agent's name; NULL for a team."),
        Column("repository", TEXT, "Its workspace's repository; NULL for this one, a folder or a zip."),
        Column("labels", "MAP(VARCHAR, VARCHAR)", "The mission's labels at the start: `labels['owner']`."),
        Column("phase", TEXT, "Pending, Running, Waiting, Suspended, Succeeded, Failed or Cancelled."),
        Column("reason", TEXT, "Why it is in that phase, in one word."),
        Column("message", TEXT, "The reason in full."),
        Column("revision", TEXT, "The commit of the specs that it started from."),
        Column("started_at", TIME, "When it started."),
        Column("finished_at", TIME, "When it finished; NULL until then."),
        Column("cost_usd", USD, "The cost of its model calls; NULL if any of them has no known price."),
        Column("input_tokens", COUNT, "The input tokens of its model calls."),
        Column("output_tokens", COUNT, "The output tokens of its model calls."),
        Column("rounds", COUNT, "The rounds that it has begun."),
        Column("goal", TEXT, "What it was asked to do."),
        Column("answer", TEXT, "Its final answer."),
        Column("output", JSON, "Its result, if the mission has an `outputSchema`."),
        Column("branch", TEXT, "The result branch; NULL if it delivered no change."),
        Column("commit", TEXT, "The commit that it delivered."),
        Column("pull_request", TEXT, "The address of the result's pull request."),
        Column("problem", TEXT, "Why its journal cannot be read to the end; NULL if it can."),
    ),
)
EVENTS = View(
    "events",
    "One row for each event in a journal.",
    (
        *EVENT,
        Column("type", TEXT, "The kind of event, such as `model_replied`."),
        *DOER,
        Column("data", JSON, "The event's fields: `data->>'command'`."),
    ),
)
MODEL_CALLS = View(
    "model_calls",
    "One row for each model call that was paid for, or estimate that stands for calls of unknown cost.",
    (
        *EVENT,
        *DOER,
        Column("provider", TEXT, "The provider's name; NULL for what a vanished runner may have spent."),
        Column("model", TEXT, "The model's name at that provider."),
        Column("input_tokens", COUNT, "Input tokens, cached ones included. An estimate counts all as input."),
        Column("cached_tokens", COUNT, "The input tokens that were read from the provider's cache."),
        Column("cache_write_tokens", COUNT, "The input tokens that were written to the provider's cache."),
        Column("output_tokens", COUNT, "Output tokens, reasoning included."),
        Column("cost_usd", USD, "The cost; NULL if the price is unknown."),
        Column("saved_usd", USD, "What the provider's cache saved, less what writing to it cost."),
        Column("cost_source", TEXT, "`spec`, `genai-prices`, `estimated` or `resolved`; NULL if unpriced."),
        Column("duration_ms", COUNT, "How long the reply took; NULL for an estimate."),
    ),
)
TOOL_CALLS = View(
    "tool_calls",
    "One row for each tool call that has its result. What outside agents report is in `events`.",
    (
        *EVENT,
        *DOER,
        Column("tool", TEXT, "The name that the model called."),
        Column("source", TEXT, "`built_in`, `spec`, `mcp_extension` or `mcp_remote`."),
        Column("server", TEXT, "The MCP server or the extension that has the tool."),
        Column("transport", TEXT, "How that server is reached."),
        Column("remote_name", TEXT, "Its own name for the tool."),
        Column("mode", TEXT, "The agent's mode at the time."),
        Column("decision", TEXT, "What the specs said of the call: `allow`, `requireApproval` or `deny`."),
        Column("effect", TEXT, "What the call can change; NULL if there is no such tool."),
        Column("outcome", TEXT, "`ok`, `submitted`, `error`, `cut_off`, `rejected` or `skipped`."),
        Column("arguments", JSON, "As the model wrote them: `arguments->>'path'`. If malformed, a string."),
        Column("output", TEXT, "What the model got back."),
        Column("duration_ms", COUNT, "How long the call took."),
    ),
)
APPROVALS = View(
    "approvals",
    "One row for each wait for a person.",
    (
        Column("id", TEXT, "The request's id."),
        RUN,
        Column("type", TEXT, "`plan`, `action`, `question`, `file`, `budget` or `effect`."),
        Column("subject", JSON, "What the person was shown."),
        Column("decision", TEXT, "`approved`, `rejected`, `expired` or `withdrawn`; NULL while pending."),
        Column("decided_by", TEXT, "Who decided."),
        Column("approvers", "VARCHAR[]", "Those who proved their approval by a review or a signature."),
        Column("source", TEXT, "How the decision arrived."),
        Column("evidence", TEXT, "What shows that it was made."),
        Column("answer", TEXT, "The answer to a question."),
        Column("reason", TEXT, "The reason given with the decision."),
        Column("requested_at", TIME, "When the runner asked."),
        Column("decided_at", TIME, "When the runner recorded the decision."),
    ),
)
RECEIPTS = View(
    "receipts",
    "One row for each outside effect, git operation, check that ran and branch that was delivered.",
    (
        *EVENT,
        Column("tool", TEXT, "A Tool's name, `git`, `check` or `delivery`."),
        Column(
            "outcome",
            TEXT,
            "`done`, `failed`, `unknown`, `not_done` or `interrupted`; `passed` or `failed`; `delivered`.",
        ),
        Column("approval", TEXT, "The id of the request that allowed it, where the journal names one."),
        Column("arguments", JSON, "An effect's arguments."),
        Column(
            "result", JSON, "A git operation's typed receipt: `result->>'$.head.id'`, `result->>'error'`."
        ),
        Column("principal", TEXT, "The person who ran a git operation; NULL for an agent's."),
        Column("key", TEXT, "An effect's idempotency key."),
        Column("decision", TEXT, "The id of the request in which a person gave the outcome, if one did."),
        Column("evidence", TEXT, "What that person gave as its receipt."),
        Column("command", TEXT, "A check's command."),
        Column("exit_code", COUNT, "The exit status; NULL if it had none."),
        Column("output", TEXT, "What was printed."),
        Column("duration_ms", COUNT, "How long it took."),
        Column("branch", TEXT, "A delivery's branch."),
        Column("commit", TEXT, "A delivery's commit."),
        Column("files", "VARCHAR[]", "The files that a delivery changes."),
        Column("pull_request", TEXT, "The address of a delivery's pull request."),
    ),
)
SUBTASKS = View(
    "subtasks",
    "One row for each subtask of a plan. A lone agent has one in each round, called `work`.",
    (
        RUN,
        _ROUND,
        Column("subtask", TEXT, "Its id in the plan."),
        Column("role", TEXT, "The role that it was given to."),
        Column("agent", TEXT, "The agent that worked on it last."),
        Column("goal", TEXT, "What it was to do."),
        Column("after", "VARCHAR[]", "The subtasks that it waited for."),
        Column("outcome", TEXT, "`merged` or `failed`; NULL if it has not ended."),
        Column("attempts", COUNT, "How often an agent began it."),
        Column("started_at", TIME, "When the first began."),
        Column("finished_at", TIME, "When it ended."),
        Column("cost_usd", USD, "The cost of its model calls; NULL if any of them has no known price."),
        Column("answer", TEXT, "The agent's report, or why it failed."),
    ),
)
CHECKS = View(
    "checks",
    "One row for each check that ran.",
    (
        *EVENT,
        _ROUND,
        Column("command", TEXT, "The command, or the requirement."),
        Column("passed", "BOOLEAN", "Whether it exited with 0."),
        Column("exit_code", COUNT, "The exit status; NULL if it had none."),
        Column("output", TEXT, "What was printed."),
        Column("duration_ms", COUNT, "How long it took."),
    ),
)
REVIEWS = View(
    "reviews",
    "One row for each verdict of a team's reviewer.",
    (
        *EVENT,
        _ROUND,
        Column("agent", TEXT, "The reviewer."),
        Column("verdict", TEXT, "`approve` or `revise`."),
        Column("findings", "VARCHAR[]", "What it found."),
    ),
)
DELIVERIES = View(
    "deliveries",
    "One row for each message that a channel has sent, cancelled or still holds.",
    (
        Column("id", TEXT, "The message's id, which a webhook gets as `webhook-id`."),
        Column("channel", TEXT, "The Channel's name."),
        Column("event", TEXT, "What it tells of, such as `run.failed`; `reply` for an answer to a message."),
        Column("run", TEXT, "The run that it is about; NULL if none."),
        Column("status", TEXT, "`pending`, `failed` or `uncertain`; in the end `sent` or `cancelled`."),
        Column("attempts", COUNT, "How often a runner began to send it."),
        Column("queued_at", TIME, "When it was queued, or last queued again."),
        Column("finished_at", TIME, "When it was recorded as sent or cancelled; NULL until then."),
        Column("reason", TEXT, "Why it failed or was cancelled, or what the person who resolved it said."),
        Column("principal", TEXT, "The person who resolved it, if one did."),
    ),
)
JOURNAL_VIEWS = (RUNS, EVENTS, MODEL_CALLS, TOOL_CALLS, SUBTASKS, CHECKS, REVIEWS, APPROVALS, RECEIPTS)


def views() -> tuple[View, ...]:
    return *JOURNAL_VIEWS, *COMMIT_VIEWS, DELIVERIES


def needs(query: str, *wanted: View) -> bool:
    """It may err only towards yes."""
    names = [view.name for view in wanted]
    return bool(re.search("|".join([*names, "show", "information_schema", "duckdb_", "query"]), query, re.I))
