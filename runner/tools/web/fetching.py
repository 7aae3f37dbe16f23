"""Fetches a page from the hosts that are allowed, as text."""

import asyncio
import codecs
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from subprocess import DEVNULL, PIPE

import httpx2
from httpx2 import URL, Request, Response

from runner.core import pages
from runner.core.text import one_line, printable
from runner.sandbox.proxy import allowance
from runner.sandbox.proxy.allowance import Allowance, Target
from runner.sandbox.proxy.upstream import PORTS
from runner.spec.prose import text_in
from runner.tools.gate import Refused
from runner.tools.tool import ToolError
from runner.tools.web import wire

MAX_REDIRECTS = 5
SECONDS = 30  # to fetch a page, and again to read it
ACCEPT = {"Accept": "text/markdown, text/html;q=0.9, text/*;q=0.8, application/pdf;q=0.8, */*;q=0.1"}
_TEXT = re.compile(r"text/.*|.*[/+](json|xml|yaml|x-yaml|toml|javascript|x-sh)")
# Python has them as codecs. Punycode takes the square of the length to decode.
_NO_CHARSETS = ("punycode", "idna", "unicode-escape", "raw-unicode-escape")

HostLists = Sequence[Sequence[str]]  # each of which must allow a host


async def fetch(address: str, lists: HostLists) -> str:
    try:
        async with asyncio.timeout(SECONDS):
            answer = await _followed(URL(address.strip()), lists)
    except (httpx2.RequestError, httpx2.InvalidURL, OSError, ValueError) as error:
        raise ToolError(f"It could not be fetched: {one_line(wire.why(error), 300)}.") from error
    if not answer.is_success:
        raise ToolError(f"{answer.url} answered {answer.status_code} {answer.reason_phrase}.")
    text = await text_of(answer)
    if not text.strip():
        raise ToolError(f"{answer.url} has no text. It may need JavaScript, or be a scan.")
    if len(text) > pages.MAX_CHARS:
        text = f"{text[: pages.MAX_CHARS]}\n[The rest is left out.]"
    return f"From {answer.url}\n\n{printable(text)}"


async def _followed(url: URL, lists: HostLists) -> Response:
    for hop in range(MAX_REDIRECTS + 1):
        subject = f"It redirects to {one_line(str(url.copy_with(userinfo=b'')), 300)}. " if hop else ""
        if url.scheme not in PORTS or url.userinfo or not url.host:
            raise ToolError(f"{subject}Only a whole http:// or https:// address with no login is fetched.")
        try:
            reachable = await destinations(wire.target_of(url), lists)
        except allowance.Refused as refused:
            raise Refused(f"{subject}No policy allows {refused}, so do not seek another way.") from None
        answer = await wire.exchange(Request("GET", url, headers=wire.HEADERS | ACCEPT), reachable)
        if not answer.has_redirect_location:
            return answer
        url = url.join(answer.headers["location"])
    raise ToolError(f"It redirects more than {MAX_REDIRECTS} times.")


async def destinations(target: Target, lists: HostLists) -> list[Target]:
    """Unless every list names the host exactly, these are addresses that were found to be public."""
    found = [await Allowance(hosts).destinations(target) for hosts in dict.fromkeys(map(tuple, lists))]
    return next((each for each in found if each != [target]), [target])


async def text_of(answer: Response) -> str:
    type = answer.headers.get("content-type", "text/html").partition(";")[0].strip().lower()
    if answer.content.startswith(b"%PDF-"):
        return await _read(answer, "pdf")
    if type in ("text/html", "application/xhtml+xml"):
        return await _read(answer, "html")
    if _TEXT.fullmatch(type):
        return _decoded(answer)
    raise ToolError(f"{answer.url} is {one_line(type)}. Only HTML, PDF and text can be read.")


def _decoded(answer: Response) -> str:
    with suppress(LookupError, ValueError):
        if (charset := codecs.lookup(answer.charset_encoding or "").name) not in _NO_CHARSETS:
            return answer.content.decode(charset, "replace").removeprefix("\ufeff")
    return text_in(answer.content)


async def _read(answer: Response, kind: str) -> str:
    charset = re.sub(r"[^\w-]", "", answer.charset_encoding or "")[:40]
    reader = await asyncio.create_subprocess_exec(
        sys.executable, "-P", pages.__file__, kind, charset, stdin=PIPE, stdout=PIPE, stderr=DEVNULL
    )
    try:
        async with asyncio.timeout(SECONDS):
            text, _ = await reader.communicate(f"{answer.url}\n".encode() + answer.content)
    except TimeoutError:
        raise ToolError(f"{answer.url} is too complex to read in {SECONDS} seconds.") from None
    finally:
        if reader.returncode is None:
            reader.kill()
            await reader.wait()
    if reader.returncode:
        raise ToolError(f"{answer.url} cannot be read. It may be damaged, encrypted or too complex.")
    return text.decode()
