"""Sorts every way that a request can fail into a `ModelError` that says what to do."""

import re
import ssl
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from runner.core import clock
from runner.models.errors import Fault, ModelError
from runner.models.target import Target

_QUOTED_CHARACTERS = 500

# Gemini's per-minute limits also speak of "quota" and "billing", so those words alone prove nothing.
_SPENT = (
    r"insufficient.(quota|balance|credit)|credit balance|spend.limit|billing_(error|hard_limit|not_active)"
    r"|api usage limits|quotaid\W+\w*perday"
)
_OVERFLOW = (
    r"(prompt|input) is too long|exceeds? the context window|input token count.*exceeds"
    r"|maximum (context|prompt) length|available context size|exceed context limit|model token limit"
    r"|context_length_exceeded"
)
_BAD_KEY = r"api.key.(invalid|not valid|expired)|(invalid|incorrect).api.key"
_NO_MODEL = r"model_not_found|model not exist|not a valid model|(invalid|unknown) model"
_UNSERVED = (
    r"(unexpected|unknown|unsupported|invalid) (endpoint|route|url|path)|unsupported_api"
    r"|(not|only) support(ed)?\b.{0,30}(responses|chat.completions)"
    r"|responses api.{0,30}not (supported|enabled)|use /v1/(responses|chat)"
)
_SLOW_DOWN = "If this goes on, set the provider's `limits`, or raise the account's rate limit."
_STATUS_OF_TYPE = {"invalid_request_error": 400, "invalid_prompt": 400, "authentication_error": 401}

# By name, so that telling them apart imports no library. The SDKs' own types are no help: over aiohttp,
# they call a dropped connection a failure to connect.
_NEVER_SENT = {
    "aiohttp.ClientConnectorError",
    "aiohttp.ClientConnectionResetError",  # raised only while the request is being written
    "aiohttp.ConnectionTimeoutError",
    "httpcore2.ConnectTimeout",
    "httpcore2.ConnectError",
    "httpx2.ProxyError",
    "google.TransportError",
}
_IN_TRANSIT = {"httpx2.RequestError", "aiohttp.ClientResponseError", "builtins.ConnectionError"}


class ServerError(Exception):
    """The server answered with an error. Under status 200 it came instead of a reply, or broke one off."""

    def __init__(self, status: int, body: Any, headers: Mapping[str, str] | None = None) -> None:
        error = body.get("error", body) if isinstance(body, dict) else body
        self.details = error if isinstance(error, dict) else {}
        super().__init__(self.details.get("message") or error or "no details")
        self.status = status
        self.text = str(body).lower()
        self.headers = headers or {}

    def says(self, pattern: str) -> bool:
        return re.search(pattern, self.text) is not None

    @property
    def means_unserved(self) -> bool:
        return self.status in (404, 405, 501) or self.says(_UNSERVED)


class Garbled(Exception):
    """The server reported success and sent something that is not a reply."""


def explain(error: Exception, target: Target) -> ModelError:
    retry_after, is_rate_limit = None, False
    if isinstance(error, ServerError):
        fault, advice = _judge_answer(error, target)
        cause, detail = f"the server answered {error.status}", str(error)
        billed = error.status == 200 and not error.means_unserved
        retry_after, is_rate_limit = _retry_after(error), advice == _SLOW_DOWN
    elif isinstance(error, Garbled):
        fault, advice, billed = "passing", "If this goes on, check the provider's baseUrl and type.", True
        cause, detail = "the answer is not a reply", str(error)
    else:
        causes = list(_causes(error))
        fault, cause, advice, billed = _judge_silence(causes, target)
        detail = next((str(each) for each in reversed(causes) if str(each)), "")
        detail = "" if isinstance(error, TimeoutError) else detail
    for secret in target.provider.secrets():
        if value := secret.value.strip():
            detail = detail.replace(value, f"[{secret}]")
    detail = " ".join(detail.encode(errors="replace").decode().split())[:_QUOTED_CHARACTERS].rstrip(".")
    message = f"{target.agent.model}: {cause}{': ' if detail else ''}{detail}. {advice}"
    return ModelError(
        fault, message, retry_after=retry_after, maybe_billed=billed, is_rate_limit=is_rate_limit
    )


def _judge_answer(error: ServerError, target: Target) -> tuple[Fault, str]:
    status = error.status
    if status == 200:
        code, kind = error.details.get("code"), error.details.get("type")
        named = _STATUS_OF_TYPE.get(str(code)) or _STATUS_OF_TYPE.get(str(kind), 500)
        status = code if isinstance(code, int) and 400 <= code < 600 else named
    if status == 402 or error.says(_SPENT):
        return "lasting", "The account's credit or quota is spent: add to it, or wait until it renews."
    if status == 429 or error.says("rate.limit"):
        if error.says("request too large"):
            return (
                "lasting",
                "One request is over the account's rate limit: raise it, or lower maxOutputTokens.",
            )
        return "passing", _SLOW_DOWN
    if status == 413 or error.says(_OVERFLOW):
        return "overflow", "The conversation is too long for the model: set the agent's contextWindow."
    if status in (401, 403) or error.says(_BAD_KEY):
        if key := target.provider.key():
            return "lasting", f"Check that {key} holds a valid key that may use this model."
        return "lasting", "Give the provider an apiKey, or check the cloud's credentials."
    if status < 400 or error.means_unserved or error.says(_NO_MODEL):
        return "lasting", "Check the model's name, and the provider's baseUrl (it often ends in /v1) and api."
    if status == 407:
        return "lasting", "Check the login in HTTP_PROXY."
    if status in (408, 409, 425) or status >= 498:
        return "passing", "If this goes on, check the provider's status."
    return "rejected", "Check that the model supports the agent's options, reasoning and maxOutputTokens."


def _judge_silence(causes: list[BaseException], target: Target) -> tuple[Fault, str, str, bool]:
    """For a request without an answer: the fault, what happened, what to do, and whether it may be billed."""
    kinds = {
        f"{kind.__module__.partition('.')[0]}.{kind.__name__}"
        for cause in causes
        for kind in type(cause).__mro__
    }
    if kinds & _NEVER_SENT:
        if any(type(cause) in (ssl.SSLError, ssl.SSLCertVerificationError) for cause in causes):
            return (
                "lasting",
                "TLS failed",
                "Check the baseUrl, or name your CA's file in SSL_CERT_FILE.",
                False,
            )
        return "passing", "cannot connect", "Check that the server is up, the baseUrl and any proxy.", False
    if "builtins.TimeoutError" in kinds:
        limit = clock.format_duration(target.provider.timeout)
        return (
            "passing",
            f"no reply within {limit}",
            "If the model is slow, raise the provider's timeout.",
            True,
        )
    if "://" not in (target.provider.url() or "https://"):
        return "lasting", "cannot make the request", "Start the address with http:// or https://.", False
    if kinds & _IN_TRANSIT and "httpx2.UnsupportedProtocol" not in kinds:
        return "passing", "the connection was lost", "If this goes on, check the network and any proxy.", True
    if "builtins.ImportError" in kinds and target.provider.cloud == "bedrock":
        return "lasting", "a package is missing", "Install gitops-runner[bedrock].", False
    return "lasting", "cannot make the request", "Check the provider's spec and the environment.", False


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    # Our own errors in the chain belong to an earlier request.
    while error is not None and not isinstance(error, ModelError | ServerError):
        yield error
        error = error.__cause__ or error.__context__


def _retry_after(error: ServerError) -> float | None:
    header = error.headers.get("retry-after", "")
    for text, pattern, unit_seconds in (
        (error.headers.get("retry-after-ms", ""), r"^(\d+(?:\.\d+)?)$", 0.001),
        (header, r"^(\d+(?:\.\d+)?)$", 1),
        (error.text, r"retrydelay\W+(\d+(?:\.\d+)?)s", 1),
    ):
        if found := re.search(pattern, text):
            return float(found[1]) * unit_seconds
    with suppress(ValueError, TypeError):
        return max(0, (parsedate_to_datetime(header) - clock.now()).total_seconds())
    return None
