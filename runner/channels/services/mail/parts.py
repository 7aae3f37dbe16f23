"""The text and the files in a mail's MIME tree."""

import mimetypes
from collections.abc import Iterator
from email.message import Message
from typing import cast

from runner.channels.messages import Attachment
from runner.channels.services.mail.decoding import Unusable, header_text, text_of, text_of_html, unflowed

_SEALS = "application/pgp-signature", "application/pkcs7-signature", "application/x-pkcs7-signature"
_ENCRYPTED = "application/pgp-encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime"


def text_and_files(mail: Message) -> tuple[str, list[Attachment]]:
    leaves = [part for part in _leaves(mail) if part.get_content_type() not in _SEALS]
    if leaves and leaves[0].get_content_type() in _ENCRYPTED:
        raise Unusable("it is encrypted")
    text = "\n\n".join(text for part in leaves if _is_text(part) and (text := _text(part).strip()))
    return text, [Attachment(_name(part), _content(part)) for part in leaves if not _is_text(part)]


def _leaves(part: Message) -> Iterator[Message]:
    if part.get_content_maintype() != "multipart":
        yield part
    elif not part.is_multipart():
        raise Unusable("its parts have no boundaries")
    elif part.get_content_subtype() == "alternative":
        forms = [list(_leaves(each)) for each in cast(list[Message], part.get_payload())]
        chosen = min(forms, key=_rank, default=[])
        yield from (each for each in chosen if _is_text(each))
        # Apple Mail keeps the files in the HTML form.
        yield from (each for form in forms for each in form if not _is_text(each))
    else:
        for each in cast(list[Message], part.get_payload()):
            yield from _leaves(each)


def _rank(form: list[Message]) -> int:
    """Plain text is best, unless it is empty."""
    types = {each.get_content_subtype() for each in form if _is_text(each) and _content(each).strip()}
    return 1 if "html" in types else 0 if types else 2


def _is_text(part: Message) -> bool:
    is_file = part.get_content_disposition() == "attachment" or _given_name(part)
    return part.get_content_type() in ("text/plain", "text/html") and not is_file


def _content(part: Message) -> bytes:
    if part.is_multipart():  # a mail in the mail
        inner = cast(list[Message], part.get_payload())
        return b"".join(each.as_bytes(policy=part.policy.clone(max_line_length=0)) for each in inner)
    return cast(bytes, part.get_payload(decode=True))


def _text(part: Message) -> str:
    text = text_of(_content(part), _parameter(part, "charset")).replace("\r\n", "\n")
    if part.get_content_subtype() == "html":
        return text_of_html(text)
    if _parameter(part, "format").lower() == "flowed":
        return unflowed(text, _parameter(part, "delsp").lower() == "yes")
    return text


def _parameter(part: Message, name: str, header: str = "Content-Type") -> str:
    value = part.get_param(name, "", header)
    if isinstance(value, tuple):  # RFC 2231
        return text_of(value[2].encode("latin-1", "surrogateescape"), value[0])
    return header_text(value)


def _given_name(part: Message) -> str:
    return _parameter(part, "filename", "Content-Disposition") or _parameter(part, "name")


def _name(part: Message) -> str:
    return _given_name(part) or "attachment" + (mimetypes.guess_extension(part.get_content_type()) or "")
