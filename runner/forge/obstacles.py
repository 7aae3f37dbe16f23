"""Repository settings that would get in the runner's way."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from runner.forge.base import Obstacle
from runner.forge.client import ACTIONS_SETTING
from runner.forge.common import CommonForge, segment

STATE = "runner/state"
# A branch of each family that the runner pushes. All but the first are deleted again.
BRANCHES = {STATE: STATE, "runner/approve/*": "runner/approve/a-1", "runner/result/*": "runner/result/a-1"}
_STOP_A_PUSH = {
    *("update", "pull_request", "merge_queue", "required_deployments", "required_signatures"),
    *("required_status_checks", "workflows", "code_scanning"),
}
_LEAVE_OUT = "Leave runner/** out of that rule, or let the runner's account bypass it."


def on_github(forge: CommonForge, base: str, *, is_app: bool) -> Iterator[Obstacle]:
    repository, client, path = forge.repository, forge.client, forge.path
    # An app is shown no permissions of its own.
    may_push = is_app or repository.get("permissions", {}).get("push", True)
    yield from _general(forge, may_push=may_push, has_pulls=repository.get("has_pull_requests", True))

    def rules(branch: str) -> set[str]:
        # 403 where the plan has no rulesets, and 404 on a server from before them.
        listed = client.get(f"{path}/rules/branches/{segment(branch)}", unless=[403, 404], per_page=100)
        return {rule["type"] for rule in listed or []}

    for family, branch in BRANCHES.items():
        stopping = (
            _STOP_A_PUSH | {"creation"} | ({"deletion", "non_fast_forward"} if branch != STATE else set())
        )
        if found := sorted(rules(branch) & stopping):
            yield Obstacle(f"A ruleset covers {family}: {', '.join(found)}.", _LEAVE_OUT)
    state = client.get(f"{path}/branches/{segment(STATE)}", unless=[404])
    if state and state["protection"].get("enabled"):
        told = client.get(f"{path}/branches/{segment(STATE)}/protection", unless=[403, 404])
        if told is None:
            yield _unseen(f"how {STATE} is protected", "Check that the runner may push to it, unsigned.")
        elif {"required_pull_request_reviews", "required_status_checks", "restrictions"} & told.keys() or any(
            told.get(name, {}).get("enabled") for name in ("required_signatures", "lock_branch")
        ):
            yield Obstacle(f"Branch protection limits pushes to {STATE}.", _LEAVE_OUT)

    actions = client.get(f"{path}/actions/permissions/workflow", unless=[403, 404, 409])
    if actions is None:
        yield _unseen("whether GitHub Actions may create pull requests", ACTIONS_SETTING)
    elif not actions["can_approve_pull_request_reviews"]:
        yield Obstacle("GitHub Actions may not create pull requests.", ACTIONS_SETTING)
    protection = (client.get(f"{path}/branches/{segment(base)}", unless=[404]) or {}).get("protection", {})
    if protection.get("required_status_checks", {}).get("contexts") or "required_status_checks" in rules(
        base
    ):
        yield _checks(base, "GITHUB_TOKEN")


def on_gitea(forge: CommonForge, base: str) -> Iterator[Obstacle]:
    repository, client, path = forge.repository, forge.client, forge.path
    may_push = repository["permissions"]["push"]
    yield from _general(forge, may_push=may_push, has_pulls=repository["has_pull_requests"])
    rules = client.get(f"{path}/branch_protections", unless=[403])
    if rules is None:
        state = client.get(f"{path}/branches/{segment(STATE)}", unless=[404])
        if state and state["protected"] and not state["user_can_push"]:
            yield Obstacle(f"Branch protection keeps this token from pushing to {STATE}.", _LEAVE_OUT)
        else:
            yield _unseen(
                "the branch protection rules",
                "Check that none covers runner/**, or run this once with an admin's token.",
            )
    for family, branch in BRANCHES.items():
        # The first that matches applies. A protected branch cannot be deleted.
        if rule := next((rule for rule in rules or [] if _gitea_covers(rule["rule_name"], branch)), None):
            signed = rule["require_signed_commits"]
            if branch != STATE or signed or not rule["enable_push"]:
                also = ", and requires signed commits" if signed else ""
                yield Obstacle(
                    f"The protection rule {rule['rule_name']!r} covers {family}{also}.", _LEAVE_OUT
                )
    if any(
        rule["block_on_outdated_branch"] and _gitea_covers(rule["rule_name"], base) for rule in rules or []
    ):
        yield Obstacle(
            f"Whenever {base} moves, each open request must be updated by hand before it can be merged.",
            'Turn off "Block merge if pull request is outdated".',
        )
    if (client.get(f"{path}/branches/{segment(base)}", unless=[404]) or {}).get("enable_status_check"):
        yield _checks(base, "the Actions token")


def on_gitlab(forge: CommonForge, base: str, level: int, *, may_push: bool) -> Iterator[Obstacle]:
    project, client, path = forge.repository, forge.client, forge.path
    has_pulls = project["merge_requests_access_level"] != "disabled"
    yield from _general(forge, may_push=may_push, has_pulls=has_pulls)
    rules = client.get(f"{path}/protected_branches", unless=[403, 404], per_page=100)
    if rules is None:
        yield _unseen("the protected branches", "Check that none covers runner/*.")
    for family, branch in BRANCHES.items():
        # The most permissive applies. A protected branch cannot be deleted by a push.
        covering = [rule for rule in rules or [] if fnmatchcase(branch, rule["name"])]
        needed = [each["access_level"] or 0 for rule in covering for each in rule["push_access_levels"]]
        if covering and (branch != STATE or not any(0 < each <= level for each in needed)):
            yield Obstacle(f"The protected branch {covering[0]['name']!r} covers {family}.", _LEAVE_OUT)
    # Only paid plans have push rules.
    push_rule = client.get(f"{path}/push_rule", unless=[403, 404]) or {}
    for name in ("reject_unsigned_commits", "commit_committer_check", "member_check"):
        if push_rule.get(name):
            yield Obstacle(f"The push rule {name} refuses the runner's commits.", "Turn that push rule off.")
    if project.get("only_allow_merge_if_pipeline_succeeds"):
        yield Obstacle(
            f"Merging into {base} needs a pipeline, also for an approval.",
            "Keep a job that runs on every merge request.",
        )


def _general(forge: CommonForge, *, may_push: bool, has_pulls: bool) -> Iterator[Obstacle]:
    if forge.repository["archived"]:
        yield Obstacle("The repository is archived.", "Unarchive it.")
    if not may_push:
        yield Obstacle("The token may not push to the repository.", "Give its account write access.")
    if not has_pulls:
        yield Obstacle(
            "Pull requests are turned off.", "Turn them on, or set `forge.type` to none in Settings."
        )
    if forge.repository["default_branch"] == STATE:
        yield Obstacle(f"{STATE} is the default branch.", "Make the branch with the specs the default.")


def _unseen(what: str, suggestion: str) -> Obstacle:
    return Obstacle(f"This token cannot see {what}.", suggestion)


def _checks(base: str, token: str) -> Obstacle:
    return Obstacle(
        f"{base} requires status checks, which a pull request opened with {token} does not start by itself.",
        "In CI, set RUNNER_FORGE_TOKEN to the token of an app or a bot account.",
    )


def _gitea_covers(pattern: str, branch: str) -> bool:
    """Only `**` crosses a slash."""
    return fnmatchcase(branch, pattern) and ("**" in pattern or pattern.count("/") == branch.count("/"))
