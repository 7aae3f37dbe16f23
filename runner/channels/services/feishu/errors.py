"""What Feishu's codes mean for a message. Its own `msg` is never quoted, as it may repeat the request."""

from typing import TYPE_CHECKING

from runner.channels.services.adapter import MaybeSent, NotSent
from runner.channels.services.chat import Json, fields_of
from runner.channels.services.http import require_success

if TYPE_CHECKING:
    from httpx2 import Response

RATE_LIMIT_SECONDS = 30  # where Feishu names no wait

_RATE_LIMITS = (99991400, 230020, 11232, 11233)
_STALE_TOKEN = (99991661, 99991663, 99991664, 99991665)
_NO_THREADS = (230071, 230072)
_OF_THE_GATEWAY = range(99991000, 99992000)  # which refuses before the message is looked at
_OF_THE_MESSAGE = {
    **dict.fromkeys((230001, 230054, 230075, 99992402), "it is not valid there"),
    **dict.fromkeys((230011, 230019, 230050, 230110, 230111), "the message that it replies to is gone"),
    **dict.fromkeys((230022, 230028), "the organisation's rules for content forbid it"),
    230025: "it is too long",
    19024: "it has none of the bot's keywords",
}
_OF_THE_CHAT = {
    230002: "add the bot to the group",
    230013: "make the app available to that person",
    **dict.fromkeys((230018, 230035, 230038, 230053), "the bot may not write there"),
    **dict.fromkeys((230029, 230034, 232009), "there is no such group or person any more"),
}
_OF_THE_APP = {
    **dict.fromkeys((10003, 10014, 10015), "check `appId`, `appSecret` and `api`"),
    230006: "turn on the app's bot, and publish a version",
    **dict.fromkeys((230027, 99991672), "give the app im:message:send_as_bot, and publish a version"),
    230036: "the organisation's key was deleted",
    9499: "the bot refused the request",
    **dict.fromkeys((19001, 19007), "check `webhook`, and that the bot is turned on"),
    19021: "check `webhookSecret`, and this machine's clock",
    19022: "add this machine to the bot's IP allowlist",
}


class StaleToken(NotSent):
    pass


class NoThreads(NotSent):
    """A plain reply is still possible."""


def checked(answer: "Response", *, is_reply: bool = False) -> Json:
    """A code that is not known leaves the message in doubt, as does 230049, "is being sent"."""
    fields = fields_of(answer)
    code = fields["code"] if isinstance(fields.get("code"), int) else -1
    if answer.is_success and code == 0:
        return fields
    why = f"Feishu answered {code}"
    if code in _RATE_LIMITS or answer.status_code == 429:
        reset = answer.headers.get("x-ogw-ratelimit-reset", "")
        wait = int(reset) if reset.isdecimal() else RATE_LIMIT_SECONDS
        raise NotSent("Feishu limits the rate", retry_after=wait)
    if code in _STALE_TOKEN:
        raise StaleToken(f"{why}: the token is no longer valid")
    if code in _NO_THREADS:
        raise NoThreads(f"{why}: no thread can start there", is_final=True)
    if meaning := (_OF_THE_MESSAGE | _OF_THE_CHAT | _OF_THE_APP).get(code):
        # One closed chat must not hold up what goes to the others.
        is_final = code in _OF_THE_MESSAGE or (is_reply and code in _OF_THE_CHAT)
        raise NotSent(f"{why}: {meaning}", is_final=is_final)
    if code in _OF_THE_GATEWAY:
        raise NotSent(why)
    if code > 0:
        raise MaybeSent(why)
    require_success(answer)
    raise MaybeSent("its answer was not Feishu's")
