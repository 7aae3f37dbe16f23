"""Turns a page on stdin into text. It is a program of its own, so that a hostile page can be given up on."""

import logging
import re
import resource
import sys
from contextlib import suppress
from io import BytesIO
from urllib.parse import urljoin

MAX_CHARS = 1_000_000
MAX_MEMORY_BYTES = 2 << 30
MAX_CPU_SECONDS = 30  # in case the runner dies first
UNREAD = "head, script, style, noscript, template, svg, iframe, nav, select, [hidden]"


def of_html(content: bytes, url: str, charset: str | None, is_titled: bool) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(content, "html.parser", from_encoding=charset)
    title = " ".join(page.title.get_text().split()) if page.title and is_titled else ""
    if base := page.select_one("base[href]"):
        url = _joined(url, str(base["href"])) or url
    for tag in page.select(f"{UNREAD}, title"):
        tag.extract()
    for link in page.select("a[href]"):
        address = str(link["href"])
        link.attrs = {"href": "" if address.startswith("#") else _joined(url, address)}
    for image in page.select("img"):
        image.replace_with(str(image.get("alt", "")))
    converter = MarkdownConverter(
        heading_style="atx",
        bullets="-",
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
    )
    try:
        text = converter.convert_soup(page)
    except RecursionError:  # tags that are never closed nest without end
        text = page.get_text("\n", strip=True)
    text = re.sub(r"\n{3,}", "\n\n", text).strip()
    return f"Title: {title}\n\n{text}" if title and text else text


def of_pdf(content: bytes) -> str:
    from pypdf import PdfReader

    logging.disable()
    pages, size = [], 0
    for number, page in enumerate(PdfReader(BytesIO(content)).pages, 1):
        if text := page.extract_text().strip():
            pages.append(f"--- PDF page {number}\n{text}")
        if (size := size + len(text)) > MAX_CHARS:
            break
    return "\n\n".join(pages)


def _joined(url: str, address: str) -> str:
    with suppress(ValueError):
        if (joined := urljoin(url, address.strip())).startswith(("http://", "https://")):
            return joined
    return ""


def main(kind: str, charset: str) -> None:
    """The page's address is the first line of stdin."""
    for limit, most in (resource.RLIMIT_AS, MAX_MEMORY_BYTES), (resource.RLIMIT_CPU, MAX_CPU_SECONDS):
        with suppress(ValueError, OSError):  # macOS has no limit on memory
            resource.setrlimit(limit, (most, most))
    url, content = sys.stdin.buffer.readline().decode().strip(), sys.stdin.buffer.read()
    text = of_pdf(content) if kind == "pdf" else of_html(content, url, charset or None, kind != "mail")
    sys.stdout.buffer.write(text[: MAX_CHARS + 1].encode(errors="replace"))


if __name__ == "__main__":
    main(*sys.argv[1:])
