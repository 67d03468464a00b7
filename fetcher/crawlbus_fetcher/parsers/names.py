"""Finds a file's name, and chooses a title that says something."""

import re
from email.message import Message
from email.policy import default
from email.utils import collapse_rfc2231_value
from urllib.parse import unquote, urlsplit

from crawlbus_fetcher.parsers.base import Body
from crawlbus_fetcher.parsers.links import MAX_LINK_TEXT_LENGTH
from crawlbus_fetcher.parsers.text import clean_line, fallback_title, file_name
from crawlbus_shared.items import Outlink

# What programs and their templates write when the author gave no title, in the languages that they most often speak.
_DEFAULT_TITLE = re.compile(
    r"""(?:(?:ms|microsoft)\ )?(?:office\ )?(?:
        (?:untitled|unnamed|new|blank)(?:[ _-](?:document|presentation|spreadsheet|notebook|slide|page|book))?
        | (?:powerpoint|word|excel)[ -](?:presentation|präsentation|presentatie|document|dokument|worksheet
            |プレゼンテーション|演示文稿|簡報|프레젠테이션)
        | (?:présentation|presentación|presentazione|apresentação|prezentacja|prezentace|презентация)
            (?:\ standard)?(?:\ (?:de|di|do|programu|aplikace))?(?:\ powerpoint)?
        | (?:slide|folie|diapositive|diapositiva|dia|slajd|слайд|スライド|幻灯片
            |sheet|tabelle|feuil|feuille|hoja|foglio|blad|planilha|arkusz|лист|mappe|classeur|book|page)\ ?\d+
        | presentation | präsentation | document | dokument | documento | workbook | title | titel | default | unknown
        | no\ (?:slide\ )?title | none | unbenannt | ohne\ titel | sans\ (?:titre|nom) | sin\ título | senza\ titolo
        | sem\ título | naamloos | без\ названия | 無題 | 无标题 | (?:document|presentation)\ title
        | click\ to\ (?:add|edit)\ .*
    )[ _-]?\d{0,3}
    | \((?:anonymous|unspecified|no\ subject)\) | microsoft\ \w+\ -\ .*
    | .*\.(?:docx?|dotx?|dvi|indd|od[tsp]|pdf|pptx?|rtf|tex|xlsx?)""",
    re.I | re.X,
)


def name_of(body: Body) -> str:
    """Return the name that a browser would save a body under."""
    return (body.disposition and _disposition_name(body.disposition)) or file_name(body.url)


def _disposition_name(header: str) -> str:
    message = Message()
    message["content-disposition"] = header
    names = [value for key, value in message.get_params([], "content-disposition") if key.lower() == "filename"]
    name = collapse_rfc2231_value(names[-1]) if names else ""  # `filename*` comes last, and wins
    name = unquote(default.header_factory("name", name))  # servers also encode names as mail and URLs do
    return clean_line(re.split(r"[/\\]", name)[-1])


def is_default_title(title: str) -> bool:
    """Tell whether a title is a program's default, such as "PowerPoint Presentation" or "Slide 1"."""
    return bool(_DEFAULT_TITLE.fullmatch(title))


def listing_title(url: str, links: list[Outlink]) -> str:
    """Return the usual title of a directory listing if each link is a file in the folder, under its own name."""
    folder = unquote(url)
    is_listing = folder.endswith("/") and links and all(_is_entry(link, folder) for link in links)
    return clean_line(f"Index of {unquote(urlsplit(url).path)}") if is_listing else ""


def _is_entry(link: Outlink, folder: str) -> bool:
    name = clean_line(unquote(link.url).removeprefix(folder), MAX_LINK_TEXT_LENGTH)
    return link.text in (name, "..", "../")


def choose_title(body: Body, *candidates: str, text: str = "") -> str:
    """Return the first candidate that is a real title, or else the text's first line, or else the file's name."""
    lines = "\n".join(line for line in text[:2000].split("\n") if not is_default_title(line))
    titles = (title for title in map(clean_line, candidates) if title and not is_default_title(title))
    return next(titles, "") or fallback_title(lines, "") or name_of(body)
