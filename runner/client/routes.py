"""One method for each route. `make docs` writes this file from the OpenAPI document."""

from collections.abc import Generator, Iterator, Mapping
from typing import Any, Literal

from runner.client.calls import Call
from runner.client.connection import Connection
from runner.client.streams import Stream
from runner.shapes.approvals import Approval, Decision
from runner.shapes.authority import (
    CreatedToken,
    Delegation,
    NewDelegation,
    NewToken,
    Revoking,
    Token,
)
from runner.shapes.base import Accepted, Identity, Page
from runner.shapes.channels import (
    Channel,
    ChannelDetail,
    ChannelTest,
    Delivery,
    Mended,
    Resolution,
    Retry,
)
from runner.shapes.files import (
    Artifact,
    ChangedFile,
    Checkpoint,
    Command,
    CommandEvent,
    File,
    NewSnapshot,
    Rollback,
    RolledBack,
)
from runner.shapes.git import (
    GitCommit,
    GitHunks,
    GitPreview,
    GitReceipt,
    GitRecord,
    GitResult,
    GitStatus,
)
from runner.shapes.history import (
    Bill,
    Budget,
    Card,
    Costs,
    Estimate,
    PendingCost,
    Quality,
    Report,
    SavedQuery,
    Schedule,
    Sql,
    Table,
    Timeline,
    Triggered,
    Values,
    View,
)
from runner.shapes.operations import Operations, Revision, Woken
from runner.shapes.runs import (
    Conversation,
    Event,
    Inputs,
    LogLine,
    Material,
    Message,
    Order,
    Run,
    RunDetail,
    SentMessage,
    Signal,
    Startable,
    Submission,
    Submitted,
    Tree,
    Turn,
    Value,
)
from runner.shapes.sandboxes import Sandbox, SandboxEvidence
from runner.shapes.specs import (
    ConnectionTest,
    Draft,
    FilesChange,
    Import,
    ImportPreview,
    JsonSchema,
    Kind,
    Model,
    Package,
    Persona,
    Proposal,
    Proposed,
    Skill,
    SkillDetail,
    Spec,
    SpecChange,
    SpecDetail,
    Template,
    Validation,
)


class Routes(Connection):
    def get_identity(self) -> Identity:
        """Who the token stands for, and what it may do."""
        return self._one(Identity, Call("GET", "/v1/identity", locals()))

    def get_run(self, run: str) -> RunDetail:
        """One run, with its steps and what it waits for."""
        return self._one(RunDetail, Call("GET", "/v1/runs/{run}", locals()))

    def list_runs(
        self,
        *,
        phase: Literal["Pending", "Running", "Waiting", "Suspended", "Succeeded", "Failed", "Cancelled"]
        | None = None,
        mission: str | None = None,
        team: str | None = None,
        schedule: str | None = None,
        owner: str | None = None,
        label: str | None = None,
        since: str | None = None,
        before: str | None = None,
        page_size: int | None = None,
        cursor: str | None = None,
    ) -> Iterator[Run]:
        """Newest first."""
        return self._all(Page[Run], Call("GET", "/v1/runs", locals()))

    def submit(self, body: Submission, *, key: str | None = None) -> Submitted:
        """Start a mission, or give a team a goal."""
        return self._one(Submitted, Call("POST", "/v1/runs", locals()))

    def submit_with_files(
        self, body: Submission, materials: Mapping[str, bytes], *, key: str | None = None
    ) -> Submitted:
        """The same, with files of any kind as materials."""
        return self._one(Submitted, Call("POST", "/v1/runs/upload", locals()))

    def cancel_run(self, run: str, body: Order | None = None, *, key: str | None = None) -> Accepted:
        """End it."""
        return self._one(Accepted, Call("POST", "/v1/runs/{run}/cancel", locals()))

    def suspend_run(self, run: str, body: Order | None = None, *, key: str | None = None) -> Accepted:
        """Pause it."""
        return self._one(Accepted, Call("POST", "/v1/runs/{run}/suspend", locals()))

    def resume_run(self, run: str, body: Order | None = None, *, key: str | None = None) -> Accepted:
        """Let a suspended run go on."""
        return self._one(Accepted, Call("POST", "/v1/runs/{run}/resume", locals()))

    def retry_run(self, run: str, body: Order | None = None, *, key: str | None = None) -> Accepted:
        """Continue a failed run, with its spending carried on."""
        return self._one(Accepted, Call("POST", "/v1/runs/{run}/retry", locals()))

    def get_run_tree(self, run: str) -> Tree:
        """Its rounds, each with its plan, its subtasks and its review."""
        return self._one(Tree, Call("GET", "/v1/runs/{run}/tree", locals()))

    def list_logs(
        self, run: str, *, page_size: int | None = None, cursor: str | None = None
    ) -> Iterator[LogLine]:
        """What happened, in the words of `runner logs`."""
        return self._all(Page[LogLine], Call("GET", "/v1/runs/{run}/logs", locals()))

    def list_conversations(
        self, run: str, *, page_size: int | None = None, cursor: str | None = None
    ) -> Iterator[Conversation]:
        """One for each task of an agent."""
        return self._all(Page[Conversation], Call("GET", "/v1/runs/{run}/conversations", locals()))

    def list_turns(
        self, run: str, *, task: str | None = None, page_size: int | None = None, cursor: str | None = None
    ) -> Iterator[Turn]:
        """What agents were told, said and did, in one conversation or in all."""
        return self._all(Page[Turn], Call("GET", "/v1/runs/{run}/turns", locals()))

    def list_messages(
        self, run: str, *, page_size: int | None = None, cursor: str | None = None
    ) -> Iterator[SentMessage]:
        """Those that it was sent, oldest first."""
        return self._all(Page[SentMessage], Call("GET", "/v1/runs/{run}/messages", locals()))

    def send_message(self, run: str, body: Message, *, key: str | None = None) -> Accepted:
        """Tell its agents something. A run that has ended goes on."""
        return self._one(Accepted, Call("POST", "/v1/runs/{run}/messages", locals()))

    def list_signals(
        self, run: str, *, page_size: int | None = None, cursor: str | None = None
    ) -> Iterator[Signal]:
        """Those that its mission knows, and what has come."""
        return self._all(Page[Signal], Call("GET", "/v1/runs/{run}/signals", locals()))

    def send_signal(self, run: str, name: str, body: Value, *, key: str | None = None) -> Accepted:
        """The first value counts."""
        return self._one(Accepted, Call("POST", "/v1/runs/{run}/signals/{name}", locals()))

    def get_inputs(self, run: str) -> Inputs:
        """Its inputs, their schema, and those that it lacks."""
        return self._one(Inputs, Call("GET", "/v1/runs/{run}/inputs", locals()))

    def give_input(self, run: str, name: str, body: Value, *, key: str | None = None) -> Accepted:
        """Answer its question for an input that it lacks."""
        return self._one(Accepted, Call("POST", "/v1/runs/{run}/inputs/{name}", locals()))

    def list_materials(
        self, run: str, *, page_size: int | None = None, cursor: str | None = None
    ) -> Iterator[Material]:
        """The files that it was given to work from."""
        return self._all(Page[Material], Call("GET", "/v1/runs/{run}/materials", locals()))

    def list_missions(
        self, *, page_size: int | None = None, cursor: str | None = None
    ) -> Iterator[Startable]:
        """The missions and teams that the caller may start, with input schemas and examples."""
        return self._all(Page[Startable], Call("GET", "/v1/missions", locals()))

    def submit_published(self, mission: str, body: dict[str, Any], *, key: str | None = None) -> Submitted:
        """Start a published mission. The body is its inputs."""
        return self._one(Submitted, Call("POST", "/v1/missions/{mission}/runs", locals()))

    def list_events(
        self, *, team: str | None = None, page_size: int | None = None, cursor: str | None = None
    ) -> Iterator[Event]:
        """Of all the runs that the caller may read, or a team's. Each run's are in order."""
        return self._all(Page[Event], Call("GET", "/v1/events", locals()))

    def stream_events(self, *, team: str | None = None, cursor: str | None = None) -> Stream:
        """The same as they come, from now on unless a position is given."""
        return Stream(self, Call("GET", "/v1/events/stream", locals()))

    def list_run_events(
        self, run: str, *, page_size: int | None = None, cursor: str | None = None
    ) -> Iterator[Event]:
        """Its journal. A position is the seq of the last event."""
        return self._all(Page[Event], Call("GET", "/v1/runs/{run}/events", locals()))

    def stream_run_events(self, run: str, *, cursor: str | None = None) -> Stream:
        """The same as they come, from the first unless a position is given, until the run has ended."""
        return Stream(self, Call("GET", "/v1/runs/{run}/events/stream", locals()))

    def list_approvals(
        self,
        *,
        status: Literal["waiting", "decided"] | None = None,
        run: str | None = None,
        type: Literal["plan", "action", "question", "file", "budget", "effect"] | None = None,
        mission: str | None = None,
        team: str | None = None,
        may_decide: bool | None = None,
        page_size: int | None = None,
        cursor: str | None = None,
    ) -> Iterator[Approval]:
        """What waits for a person, oldest first. Or what is decided, the newest run's first."""
        return self._all(Page[Approval], Call("GET", "/v1/approvals", locals()))

    def get_approval(self, id: str) -> Approval:
        """One request with its votes, and once it is decided, its outcome."""
        return self._one(Approval, Call("GET", "/v1/approvals/{id}", locals()))

    def decide(self, id: str, body: Decision, *, key: str | None = None) -> Accepted:
        """Approve, reject or answer. Where a Policy asks for several approvers, this is one vote."""
        return self._one(Accepted, Call("POST", "/v1/approvals/{id}/decision", locals()))

    def supply_file(
        self, id: str, body: bytes, *, digest: str | None = None, key: str | None = None
    ) -> Accepted:
        """Approve a request for a file, with the body as that file."""
        return self._one(Accepted, Call("POST", "/v1/approvals/{id}/file", locals()))

    def delegate(self, run: str, body: NewDelegation, *, key: str | None = None) -> Delegation:
        """Let another principal read or approve a run of yours, for up to 168 hours."""
        return self._one(Delegation, Call("POST", "/v1/runs/{run}/delegations", locals()))

    def list_delegations(
        self, run: str, *, page_size: int | None = None, cursor: str | None = None
    ) -> Iterator[Delegation]:
        """Those in force, oldest first. A delegate sees only its own."""
        return self._all(Page[Delegation], Call("GET", "/v1/runs/{run}/delegations", locals()))

    def revoke_delegation(self, run: str, id: str, *, key: str | None = None) -> Accepted:
        """End a delegation now."""
        return self._one(Accepted, Call("DELETE", "/v1/runs/{run}/delegations/{id}", locals()))

    def list_tokens(self, *, page_size: int | None = None, cursor: str | None = None) -> Iterator[Token]:
        """The merged Tokens, and whether each works."""
        return self._all(Page[Token], Call("GET", "/v1/tokens", locals()))

    def create_token(self, body: NewToken, *, key: str | None = None) -> CreatedToken:
        """Propose a Token. Only this reply has its secret, which works once the spec is merged."""
        return self._one(CreatedToken, Call("POST", "/v1/tokens", locals()))

    def revoke_token(self, name: str, body: Revoking | None = None, *, key: str | None = None) -> Accepted:
        """Stop a Token for good, on every server within seconds. Its runs go on."""
        return self._one(Accepted, Call("POST", "/v1/tokens/{name}/revoke", locals()))

    def list_artifacts(
        self, run: str, *, page_size: int | None = None, cursor: str | None = None
    ) -> Iterator[Artifact]:
        """Its artifacts and materials, by path."""
        return self._all(Page[Artifact], Call("GET", "/v1/runs/{run}/artifacts", locals()))

    def get_artifact(self, run: str, path: str, *, digest: str | None = None) -> bytes:
        """One of them, checked against its record. With `digest`, only if it still is that one."""
        return self._download(Call("GET", "/v1/runs/{run}/artifacts/content", locals()))

    def list_changed_files(
        self, run: str, *, at: str | None = None, page_size: int | None = None, cursor: str | None = None
    ) -> Iterator[ChangedFile]:
        """The files that it has changed, by path."""
        return self._all(Page[ChangedFile], Call("GET", "/v1/runs/{run}/files", locals()))

    def list_files(
        self,
        run: str,
        *,
        under: str | None = None,
        at: str | None = None,
        page_size: int | None = None,
        cursor: str | None = None,
    ) -> Iterator[File]:
        """All files in a folder of its workspace and below, by path."""
        return self._all(Page[File], Call("GET", "/v1/runs/{run}/workspace/tree", locals()))

    def get_file(self, run: str, path: str, *, at: str | None = None) -> bytes:
        """One file."""
        return self._download(Call("GET", "/v1/runs/{run}/workspace/file", locals()))

    def write_file(self, run: str, path: str, body: bytes, *, key: str | None = None) -> Accepted:
        """Create or replace a file of a suspended run."""
        return self._one(Accepted, Call("PUT", "/v1/runs/{run}/workspace/file", locals()))

    def delete_file(self, run: str, path: str, *, key: str | None = None) -> Accepted:
        """Delete a file of a suspended run."""
        return self._one(Accepted, Call("DELETE", "/v1/runs/{run}/workspace/file", locals()))

    def get_diff(self, run: str, *, at: str | None = None) -> bytes:
        """What it has changed, as a patch for `git apply`."""
        return self._download(Call("GET", "/v1/runs/{run}/workspace/diff", locals()))

    def list_commits(
        self, run: str, *, task: str | None = None, page_size: int | None = None, cursor: str | None = None
    ) -> Iterator[GitCommit]:
        """The history of its workspace, newest first."""
        return self._all(Page[GitCommit], Call("GET", "/v1/runs/{run}/workspace/commits", locals()))

    def list_checkpoints(
        self, run: str, *, page_size: int | None = None, cursor: str | None = None
    ) -> Iterator[Checkpoint]:
        """One for each step that changed a file, and the snapshots. Oldest first."""
        return self._all(Page[Checkpoint], Call("GET", "/v1/runs/{run}/workspace/checkpoints", locals()))

    def list_snapshots(
        self, run: str, *, page_size: int | None = None, cursor: str | None = None
    ) -> Iterator[Checkpoint]:
        """The checkpoints that have a name."""
        return self._all(Page[Checkpoint], Call("GET", "/v1/runs/{run}/workspace/snapshots", locals()))

    def create_snapshot(self, run: str, body: NewSnapshot, *, key: str | None = None) -> Accepted:
        """Give a checkpoint a name."""
        return self._one(Accepted, Call("POST", "/v1/runs/{run}/workspace/snapshots", locals()))

    def roll_back(self, run: str, body: Rollback, *, key: str | None = None) -> RolledBack:
        """Put the files back as they were. The present ones become a snapshot, and the agents are told."""
        return self._one(RolledBack, Call("POST", "/v1/runs/{run}/workspace/rollback", locals()))

    def run_command(
        self, run: str, body: Command, *, key: str | None = None
    ) -> Generator[CommandEvent, None, None]:
        """Run a command in its sandbox, on a copy of the files that is thrown away, and stream the output."""
        return self._command(Call("POST", "/v1/runs/{run}/workspace/commands", locals()))

    def get_git_status(self, run: str, *, task: str | None = None, worktree: str | None = None) -> GitStatus:
        """The head, the changes, and any sequence with its conflicts."""
        return self._one(GitStatus, Call("GET", "/v1/runs/{run}/git/status", locals()))

    def get_git_hunks(
        self,
        run: str,
        *,
        action: Literal["stage", "unstage", "revert"] | None = None,
        paths: list[str] | None = None,
        context: int | None = None,
        skip: int | None = None,
        task: str | None = None,
        worktree: str | None = None,
    ) -> GitHunks:
        """The hunks, with their ids."""
        return self._one(GitHunks, Call("GET", "/v1/runs/{run}/git/hunks", locals()))

    def git_look(self, run: str, body: dict[str, Any], *, task: str | None = None) -> GitResult:
        """Any operation that only looks."""
        return self._one(GitResult, Call("POST", "/v1/runs/{run}/git/look", locals()))

    def git_preview(self, run: str, body: dict[str, Any], *, task: str | None = None) -> GitPreview:
        """What an operation would do. Nothing is changed."""
        return self._one(GitPreview, Call("POST", "/v1/runs/{run}/git/preview", locals()))

    def git_execute(
        self, run: str, preview: str, body: dict[str, Any], *, task: str | None = None, key: str | None = None
    ) -> GitReceipt:
        """Carry out an operation, if it is still as its preview showed."""
        return self._one(GitReceipt, Call("POST", "/v1/runs/{run}/git/execute", locals()))

    def list_git_receipts(
        self, run: str, *, page_size: int | None = None, cursor: str | None = None
    ) -> Iterator[GitRecord]:
        """Of the agents' operations and people's, oldest first."""
        return self._all(Page[GitRecord], Call("GET", "/v1/runs/{run}/git/receipts", locals()))

    def list_sandboxes(self, *, page_size: int | None = None, cursor: str | None = None) -> Iterator[Sandbox]:
        """The containers of the caller's runs on this server's machine, the newest first."""
        return self._all(Page[Sandbox], Call("GET", "/v1/sandboxes", locals()))

    def get_sandbox(self, id: str) -> SandboxEvidence:
        """One container, with its timeline, its output and the files that it wrote."""
        return self._one(SandboxEvidence, Call("GET", "/v1/sandboxes/{id}", locals()))

    def stop_sandbox(self, id: str, body: Order | None = None, *, key: str | None = None) -> Sandbox:
        """Kill its command. Its run is told so, and goes on."""
        return self._one(Sandbox, Call("POST", "/v1/sandboxes/{id}/stop", locals()))

    def preserve_sandbox(self, id: str, body: Order | None = None, *, key: str | None = None) -> Sandbox:
        """Keep its evidence and its container until it is reclaimed."""
        return self._one(Sandbox, Call("POST", "/v1/sandboxes/{id}/preserve", locals()))

    def reclaim_sandbox(self, id: str, body: Order | None = None, *, key: str | None = None) -> Sandbox:
        """Remove its container, and end its preservation. One that a runner uses gives 409."""
        return self._one(Sandbox, Call("POST", "/v1/sandboxes/{id}/reclaim", locals()))

    def list_kinds(self, *, page_size: int | None = None, cursor: str | None = None) -> Iterator[Kind]:
        """The kinds of specs."""
        return self._all(Page[Kind], Call("GET", "/v1/kinds", locals()))

    def get_kind_schema(self, kind: str) -> JsonSchema:
        """A kind's JSON Schema."""
        return self._one(JsonSchema, Call("GET", "/v1/kinds/{kind}/schema", locals()))

    def list_specs(
        self, *, kind: str | None = None, page_size: int | None = None, cursor: str | None = None
    ) -> Iterator[Spec]:
        """The merged specs that the caller may see, by kind and name."""
        return self._all(Page[Spec], Call("GET", "/v1/specs", locals()))

    def propose_specs(self, body: Proposal, *, key: str | None = None) -> Proposed:
        """Write several specs in one commit."""
        return self._one(Proposed, Call("POST", "/v1/specs", locals()))

    def validate_specs(self, body: Draft) -> Validation:
        """Check specs among the merged ones, and write nothing."""
        return self._one(Validation, Call("POST", "/v1/specs/validate", locals()))

    def get_spec(self, kind: str, name: str) -> SpecDetail:
        """One merged spec."""
        return self._one(SpecDetail, Call("GET", "/v1/specs/{kind}/{name}", locals()))

    def put_spec(self, kind: str, name: str, body: SpecChange, *, key: str | None = None) -> Proposed:
        """Add or replace a spec, by a commit or a pull request."""
        return self._one(Proposed, Call("PUT", "/v1/specs/{kind}/{name}", locals()))

    def delete_spec(
        self,
        kind: str,
        name: str,
        *,
        digest: str | None = None,
        message: str | None = None,
        review: bool | None = None,
        key: str | None = None,
    ) -> Proposed:
        """Remove a spec, by a commit or a pull request."""
        return self._one(Proposed, Call("DELETE", "/v1/specs/{kind}/{name}", locals()))

    def get_persona(self, name: str) -> Persona:
        """The files that say who an agent is."""
        return self._one(Persona, Call("GET", "/v1/agents/{name}/persona", locals()))

    def change_persona(self, name: str, body: FilesChange, *, key: str | None = None) -> Proposed:
        """Write or remove some of its files."""
        return self._one(Proposed, Call("PATCH", "/v1/agents/{name}/persona", locals()))

    def list_skills(self, *, page_size: int | None = None, cursor: str | None = None) -> Iterator[Skill]:
        """The skills that load."""
        return self._all(Page[Skill], Call("GET", "/v1/skills", locals()))

    def get_skill(self, name: str) -> SkillDetail:
        """One skill, with its text."""
        return self._one(SkillDetail, Call("GET", "/v1/skills/{name}", locals()))

    def change_skill(self, name: str, body: FilesChange, *, key: str | None = None) -> Proposed:
        """Add a skill, or write or remove some of its files."""
        return self._one(Proposed, Call("PATCH", "/v1/skills/{name}", locals()))

    def delete_skill(
        self, name: str, *, message: str | None = None, review: bool | None = None, key: str | None = None
    ) -> Proposed:
        """Remove a skill with all its files."""
        return self._one(Proposed, Call("DELETE", "/v1/skills/{name}", locals()))

    def list_templates(
        self, *, page_size: int | None = None, cursor: str | None = None
    ) -> Iterator[Template]:
        """The team templates, with those that ship. A Team uses one by its `template`."""
        return self._all(Page[Template], Call("GET", "/v1/templates", locals()))

    def export_team(self, name: str, *, format: Literal["yaml", "zip"] | None = None) -> Package:
        """A team with all that it uses."""
        return self._one(Package, Call("GET", "/v1/teams/{name}/export", locals()))

    def preview_import(self, body: Import) -> ImportPreview:
        """What an exported team would add, run and send."""
        return self._one(ImportPreview, Call("POST", "/v1/imports/preview", locals()))

    def import_team(self, body: Import, *, key: str | None = None) -> Proposed:
        """Add an exported team, by a commit or a pull request."""
        return self._one(Proposed, Call("POST", "/v1/imports", locals()))

    def list_models(self, *, page_size: int | None = None, cursor: str | None = None) -> Iterator[Model]:
        """The models that merged specs name."""
        return self._all(Page[Model], Call("GET", "/v1/models", locals()))

    def test_provider(self, name: str, *, model: str | None = None, key: str | None = None) -> ConnectionTest:
        """Send one of its models the smallest real request."""
        return self._one(ConnectionTest, Call("POST", "/v1/providers/{name}/test", locals()))

    def test_agent(self, name: str, *, key: str | None = None) -> ConnectionTest:
        """Try its model, or greet it if it is remote."""
        return self._one(ConnectionTest, Call("POST", "/v1/agents/{name}/test", locals()))

    def list_schedules(
        self, *, page_size: int | None = None, cursor: str | None = None
    ) -> Iterator[Schedule]:
        """Those whose missions the token names."""
        return self._all(Page[Schedule], Call("GET", "/v1/schedules", locals()))

    def get_schedule(self, name: str, *, slots: int | None = None) -> Schedule:
        """One Schedule, with that many of its coming slots."""
        return self._one(Schedule, Call("GET", "/v1/schedules/{name}", locals()))

    def run_schedule(self, name: str, *, key: str | None = None) -> Triggered:
        """Run it now. Its next slot comes as it would have."""
        return self._one(Triggered, Call("POST", "/v1/schedules/{name}/run", locals()))

    def list_channels(self, *, page_size: int | None = None, cursor: str | None = None) -> Iterator[Channel]:
        """How each stands. Secrets are only named."""
        return self._all(Page[Channel], Call("GET", "/v1/channels", locals()))

    def get_channel(self, name: str) -> ChannelDetail:
        """One Channel, with the latest messages that it ignored."""
        return self._one(ChannelDetail, Call("GET", "/v1/channels/{name}", locals()))

    def list_deliveries(
        self, name: str, *, page_size: int | None = None, cursor: str | None = None
    ) -> Iterator[Delivery]:
        """Its unfinished messages: uncertain, failed and then pending, the oldest first."""
        return self._all(Page[Delivery], Call("GET", "/v1/channels/{name}/deliveries", locals()))

    def test_channel(self, name: str, *, key: str | None = None) -> ChannelTest:
        """Send one real message from this server, and open its mailbox if it has one."""
        return self._one(ChannelTest, Call("POST", "/v1/channels/{name}/test", locals()))

    def retry_deliveries(self, name: str, body: Retry | None = None, *, key: str | None = None) -> Mended:
        """Queue messages again, and end the back-off."""
        return self._one(Mended, Call("POST", "/v1/channels/{name}/retry", locals()))

    def resume_channel(self, name: str, *, key: str | None = None) -> Mended:
        """End a pause or a back-off."""
        return self._one(Mended, Call("POST", "/v1/channels/{name}/resume", locals()))

    def resolve_deliveries(self, name: str, body: Resolution, *, key: str | None = None) -> Mended:
        """Mark messages as sent or cancelled, without sending them."""
        return self._one(Mended, Call("POST", "/v1/channels/{name}/resolve", locals()))

    def reset_channel_cursor(self, name: str, *, key: str | None = None) -> Mended:
        """Skip all mail that has not been read, up to the next poll."""
        return self._one(Mended, Call("DELETE", "/v1/channels/{name}/cursor", locals()))

    def list_cards(
        self,
        *,
        kind: Literal["memory", "lesson", "pitfall"] | None = None,
        namespace: str | None = None,
        unreviewed: bool | None = None,
        page_size: int | None = None,
        cursor: str | None = None,
    ) -> Iterator[Card]:
        """Memories, lessons and pitfalls, newest first."""
        return self._all(Page[Card], Call("GET", "/v1/knowledge", locals()))

    def search_cards(
        self,
        query: str,
        *,
        kind: Literal["memory", "lesson", "pitfall"] | None = None,
        namespace: str | None = None,
        limit: int | None = None,
    ) -> Iterator[Card]:
        """Best first."""
        return self._all(Page[Card], Call("GET", "/v1/knowledge/search", locals()))

    def get_card(self, id: str) -> Card:
        """One card."""
        return self._one(Card, Call("GET", "/v1/knowledge/{id}", locals()))

    def forget_card(self, id: str, *, key: str | None = None) -> Accepted:
        """Remove it. Its run's journal keeps the text."""
        return self._one(Accepted, Call("DELETE", "/v1/knowledge/{id}", locals()))

    def approve_card(self, id: str, *, key: str | None = None) -> Accepted:
        """Let other runs see what an event's run wrote. For a caller's run, it takes an admin."""
        return self._one(Accepted, Call("POST", "/v1/knowledge/{id}/approve", locals()))

    def get_costs(
        self,
        *,
        team: list[str] | None = None,
        mission: list[str] | None = None,
        label: list[str] | None = None,
        since: str | None = None,
        until: str | None = None,
        by: list[str] | None = None,
    ) -> Costs:
        """What was spent, in groups and in all."""
        return self._one(Costs, Call("GET", "/v1/costs", locals()))

    def list_budgets(self, *, page_size: int | None = None, cursor: str | None = None) -> Iterator[Budget]:
        """What is left of each budget in force."""
        return self._all(Page[Budget], Call("GET", "/v1/costs/budgets", locals()))

    def list_pending_costs(
        self, *, page_size: int | None = None, cursor: str | None = None
    ) -> Iterator[PendingCost]:
        """The calls that were booked at their worst case. An id is RUN:SEQ."""
        return self._all(Page[PendingCost], Call("GET", "/v1/costs/pending", locals()))

    def resolve_cost(self, run: str, seq: int, body: Bill, *, key: str | None = None) -> Accepted:
        """Replace an estimate with what was billed."""
        return self._one(Accepted, Call("POST", "/v1/runs/{run}/costs/{seq}/resolve", locals()))

    def estimate_cost(self, mission: str) -> Estimate:
        """What a run of a mission will cost, by similar runs."""
        return self._one(Estimate, Call("GET", "/v1/costs/estimate", locals()))

    def get_timeline(self, run: str) -> Timeline:
        """Who did what and when."""
        return self._one(Timeline, Call("GET", "/v1/runs/{run}/timeline", locals()))

    def get_report(self, run: str) -> Report:
        """The page of `runner report`, for one run."""
        return self._one(Report, Call("GET", "/v1/runs/{run}/report", locals()))

    def get_quality(
        self,
        *,
        team: list[str] | None = None,
        mission: list[str] | None = None,
        label: list[str] | None = None,
        since: str | None = None,
        until: str | None = None,
        by: list[str] | None = None,
        min_runs: int | None = None,
        min_success: float | None = None,
        min_first_review: float | None = None,
        max_rounds: float | None = None,
        min_merged: float | None = None,
        max_reverted: float | None = None,
        max_false_claims: float | None = None,
        max_risks: int | None = None,
    ) -> Quality:
        """How good the results are, with a go or no-go."""
        return self._one(Quality, Call("GET", "/v1/quality", locals()))

    def list_views(self, *, page_size: int | None = None, cursor: str | None = None) -> Iterator[View]:
        """The views and their columns."""
        return self._all(Page[View], Call("GET", "/v1/sql/views", locals()))

    def run_sql(self, body: Sql) -> Table:
        """One SELECT over the runs that the caller may read."""
        return self._one(Table, Call("POST", "/v1/sql", locals()))

    def list_queries(
        self, *, page_size: int | None = None, cursor: str | None = None
    ) -> Iterator[SavedQuery]:
        """The merged Queries."""
        return self._all(Page[SavedQuery], Call("GET", "/v1/queries", locals()))

    def run_query(self, name: str, body: Values | None = None) -> Table:
        """A merged Query, over the runs that the caller may read."""
        return self._one(Table, Call("POST", "/v1/queries/{name}", locals()))

    def get_revision(self) -> Revision:
        """The revision of the specs that is applied, against the one that is desired."""
        return self._one(Revision, Call("GET", "/v1/revision", locals()))

    def get_operations(self) -> Operations:
        """How the server, its reconciler and the unfinished runs stand."""
        return self._one(Operations, Call("GET", "/v1/operations", locals()))

    def reconcile(self) -> Woken:
        """Make a pass now. It takes a server that was started with `--reconcile`."""
        return self._one(Woken, Call("POST", "/v1/reconcile", locals()))
