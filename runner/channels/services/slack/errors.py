"""What Slack's refusals mean for a message. An error that is not known leaves it in doubt."""

import re
from typing import TYPE_CHECKING

from runner.channels.services.adapter import MaybeSent, NotSent
from runner.channels.services.chat import fields_of
from runner.channels.services.http import require_success, retry_after

if TYPE_CHECKING:
    from httpx2 import Response

RATE_LIMIT_SECONDS = 30  # where Slack names no wait

_RATE_LIMITS = {"ratelimited", "rate_limited", "message_limit_exceeded"}
_OF_THE_MESSAGE = {
    *("msg_too_long", "msg_blocks_too_long", "no_text", "invalid_blocks", "invalid_blocks_format"),
    *("invalid_arguments", "invalid_arg_name", "invalid_array_arg", "invalid_payload"),
    *("cannot_reply_to_message", "thread_not_found", "invalid_thread_ts"),
    *("restricted_action_thread_locked", "restricted_action_non_threadable_channel"),
}
_OF_THE_CONVERSATION = {
    *("channel_not_found", "not_in_channel", "is_archived", "user_not_found", "messages_tab_disabled"),
    *("restricted_action", "restricted_action_read_only_channel", "restricted_action_thread_only_channel"),
    *("action_prohibited", "posting_to_general_channel_denied", "no_permission", "ekm_access_denied"),
}
_OF_THE_APP = {
    *("not_authed", "invalid_auth", "token_expired", "token_revoked", "account_inactive", "missing_scope"),
    *("not_allowed_token_type", "access_denied", "accesslimited", "team_access_not_granted"),
    *("enterprise_is_restricted", "two_factor_setup_required", "org_login_required", "team_added_to_org"),
    *("service_unavailable", "request_timeout", "deprecated_endpoint", "method_deprecated"),
    *("invalid_charset", "invalid_form_data", "invalid_post_type", "missing_post_type", "team_not_found"),
}
_OF_A_DEAD_WEBHOOK = {
    *("no_service", "no_service_id", "no_active_hooks", "no_team", "team_disabled", "invalid_token"),
    "channel_is_archived",
}
_ADVICE = {
    "not_in_channel": "invite the app to the conversation",
    "channel_not_found": "check `to`, and invite the app to the conversation",
    "missing_scope": "give the app chat:write, and install it again",
    **dict.fromkeys(("not_authed", "invalid_auth", "token_expired", "token_revoked"), "check `token`"),
    **dict.fromkeys(_OF_A_DEAD_WEBHOOK, "make a new webhook"),
}


def check(answer: "Response", *, is_reply: bool) -> None:
    fields = fields_of(answer)
    if not (answer.is_success and fields.get("ok") is True):
        raise _failure(answer, str(fields.get("error", "")), is_reply)


def check_webhook(answer: "Response") -> None:
    if not (answer.is_success and answer.text.strip() == "ok"):
        raise _failure(answer, answer.text.strip(), False)


def _failure(answer: "Response", error: str, is_reply: bool) -> Exception:
    why = f"Slack answered {error}" + (f"; {_ADVICE[error]}" if error in _ADVICE else "")
    if error in _RATE_LIMITS or answer.status_code == 429:
        return NotSent("Slack limits the rate", retry_after=retry_after(answer) or RATE_LIMIT_SECONDS)
    if error in _OF_THE_MESSAGE | _OF_THE_CONVERSATION | _OF_THE_APP | _OF_A_DEAD_WEBHOOK:
        # One closed conversation must not hold up what goes to the others.
        is_final = error in _OF_THE_MESSAGE or (is_reply and error in _OF_THE_CONVERSATION)
        return NotSent(why, is_final=is_final, is_gone=error in _OF_A_DEAD_WEBHOOK)
    require_success(answer)
    return MaybeSent(why if re.fullmatch("[a-z_]{1,60}", error) else "its answer was not Slack's")
