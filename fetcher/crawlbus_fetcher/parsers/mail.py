"""Parses saved mail and MHTML archives."""

from collections.abc import Iterator
from email import message_from_bytes
from email.errors import CloseBoundaryNotFoundDefect
from email.message import Message
from email.policy import default

from crawlbus_fetcher.parsers.base import Job, ParseError
from crawlbus_fetcher.parsers.builder import Embedded, PageBuilder
from crawlbus_fetcher.parsers.dates import parse_time, plausible
from crawlbus_fetcher.parsers.robots_meta import Directives
from crawlbus_shared.items import Page

_SHOWN_HEADERS = ("subject", "from", "to", "cc")
_WITHOUT_PROSE = ("text/css", "application/pgp-signature", "application/pkcs7-signature")
_ENCRYPTED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")


def parse(job: Job, directives: Directives) -> Page:
    """Read a mail's subject, its people and its body, and each attachment as a section."""
    message = message_from_bytes(job.body.content.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=default)
    if message.get_content_type() in _ENCRYPTED:
        raise ParseError("unsupported", "The mail is encrypted, or is wrapped in its signature.")
    if not message.keys():
        raise ParseError("failed", "The mail is damaged: it has no headers.")
    builder, attachments, titles = PageBuilder(job), [], []
    _add_headers(builder, message)
    for part in _parts(message):
        if part.get_content_maintype() == "message" and part.is_multipart():
            for forwarded in part.walk():
                _add_headers(builder, forwarded)
        elif part.get_content_maintype() == "image" and part.get_content_disposition() != "attachment":
            builder.images += 1
        elif part.get_content_type() not in _WITHOUT_PROSE:
            file = _file(part)
            if file.name or part.get_content_maintype() != "text":
                attachments.append(file)
                builder.add(file.name)
            elif page := builder.read_embedded(file, "its body"):
                titles.append(page.title)
                if page.content_type == "text/plain":
                    builder.add_lines(page.text)
                else:
                    builder.add_page(page)
    builder.attach(attachments, "the attachment")
    if any(isinstance(defect, CloseBoundaryNotFoundDefect) for defect in message.defects):
        builder.unread.append("its end, which is cut off")
    # Confluence and Word give every archive the same subject, and its real title in the HTML.
    page = builder.build(message.get("subject", "") if "from" in message else "", *titles)
    page.modified = plausible(parse_time(message.get("date", "")))
    return page


def _add_headers(builder: PageBuilder, message: Message) -> None:
    for name in _SHOWN_HEADERS:
        builder.add(" ".join(map(str, message.get_all(name, []))))


def _parts(part: Message) -> Iterator[Message]:
    """Yield the parts that a mail program shows, and each forwarded mail before its own parts."""
    children = [child for child in part.get_payload() if isinstance(child, Message)] if part.is_multipart() else []
    if part.get_content_type() == "multipart/alternative":
        children = [child for child in children if child.get_content_type() != "text/calendar"][-1:]
    if not children or part.get_content_maintype() == "message":
        yield part
    for child in children:
        yield from _parts(child)


def _file(part: Message) -> Embedded:
    content, charset = part.get_payload(decode=True), part.get_content_charset()
    media_type = "text/plain" if part.get_content_maintype() == "multipart" else part.get_content_type()
    content_type = f"{media_type}; charset={charset}" if charset else media_type
    return Embedded(part.get_filename(""), content if isinstance(content, bytes) else b"", content_type)
