"""Serves /api/openapi.json, the description of the API."""

from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from crawlbus.web.views.base import task_of
from crawlbus.web.views.search import MAX_HITS, MAX_OFFSET
from crawlbus_indexer.search.request import MATCH_MODES, MAX_QUERY_LENGTH, MAX_URL_LENGTH
from crawlbus_shared import __version__

Schema = dict[str, Any]


def _value(kind: str | list[str], description: str, **rules: object) -> Schema:
    return {"type": kind, "description": description, **rules}


def _object(**properties: Schema) -> Schema:
    return {"type": "object", "required": list(properties), "properties": properties}


def _optional(description: str, schema: Schema) -> Schema:
    return schema | _value(["object", "null"], description)


def _list(description: str, items: Schema) -> Schema:
    return _value("array", description, items=items)


def _parameters(required: str, **schemas: Schema) -> list[Schema]:
    return [
        {"name": name, "in": "query", "required": name == required, "description": it["description"], "schema": it}
        for name, it in schemas.items()
    ]


def _json(description: str, schema: Schema) -> Schema:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


_TEXT = {"type": "string"}
_MODIFIED = _value(["integer", "null"], "When the page last changed, in Unix time.")
_ERROR = _object(error=_value("string", "What went wrong, as a sentence."))
_FAILURES = {
    "400": _json("A parameter is wrong.", _ERROR),
    "503": _json("The index is out of order, or the search passed its deadline.", _ERROR),
}
_HIGHLIGHTS = _list(
    "The start and end of each matching word in the snippet, in Unicode code points.",
    {"type": "array", "items": {"type": "integer"}},
)
_HIT = _object(
    url=_TEXT,
    title=_TEXT,
    short_title=_value("string", "The title without the name that all of the site's titles repeat."),
    snippet=_value("string", "Plain text around the match."),
    score=_value("number", "Comparable only within one query."),
    section=_optional("The part of the page that holds the match.", _object(title=_TEXT, url=_TEXT)),
    site=_optional("The page's site. The parameter `site` takes its name.", _object(name=_TEXT, title=_TEXT)),
    versions=_list("The page's other versions, newest first.", _object(version=_TEXT, url=_TEXT)),
    modified=_MODIFIED,
    highlights=_HIGHLIGHTS,
)
_HIT["properties"]["more_sections"] = _list(
    "With `sections`, up to two further parts of the page that match.",
    _object(title=_TEXT, url=_TEXT, snippet=_TEXT, highlights=_HIGHLIGHTS),
)
_RESULTS = _object(
    query=_TEXT,
    total=_value("integer", "The number of all matches."),
    partial=_value("boolean", "No page has all the words, so these have some."),
    question=_value("boolean", "The query was read as a question, so hits may lack some words."),
    suggestion=_value(["string", "null"], "The query with its spelling corrected."),
    hits=_list("The best first.", _HIT),
)
_SECTION = _object(
    title=_TEXT,
    url=_value(["string", "null"], "Null for a section with no anchor."),
    level=_value("integer", "1 to 6 for a heading, and otherwise 0."),
    start=_value("integer", "Where it starts in `text`, in Unicode code points."),
)
_DOCUMENT = _object(
    url=_TEXT,
    title=_TEXT,
    text=_TEXT,
    sections=_list("In the order of the text.", _SECTION),
    section=_value(["string", "null"], "The title of the section, if only one was read."),
    language=_TEXT,
    modified=_MODIFIED,
)
_ADDED = _object(
    added={"type": "integer"},
    skipped={"type": "integer"},
    problems=_list("Why the first skipped lines were skipped.", _TEXT),
    destination=_value("string", "Where the URLs wait.", enum=["frontier", "queue"]),
    fetcher_running={"type": ["boolean", "null"]},
    fetched_by=_value("string", "What will fetch them, as a sentence."),
)
_SEARCH = {
    "operationId": "search",
    "summary": "Search the index.",
    "parameters": _parameters(
        "q",
        q=_value("string", "Words, a question, or a query with operators.", maxLength=MAX_QUERY_LENGTH),
        limit=_value("integer", "The most hits to return.", minimum=1, maximum=MAX_HITS, default=10),
        offset=_value("integer", "How many hits to skip.", minimum=0, maximum=MAX_OFFSET, default=0),
        site=_value("string", "Only this site: its name, or a host with an optional path."),
        lang=_value("string", "Only this language, such as `en`."),
        type=_value("string", "Only this type of file, such as `pdf`."),
        match=_value("string", "With `all`, every word must match.", enum=list(MATCH_MODES), default="auto"),
        typing=_value("boolean", "The last word counts as unfinished, unless a space follows it.", default=False),
        finished=_value("boolean", "Whether the search log counts it. By default it does, unless `typing` is set."),
        all_versions=_value("boolean", "Each version of a page is a hit of its own.", default=False),
        sections=_value("boolean", "Each hit also has `more_sections`.", default=False),
    ),
    "responses": {"200": _json("The hits.", _RESULTS), **_FAILURES},
}
_READ = {
    "operationId": "read",
    "summary": "Read an indexed page, or one section of it. Nothing is fetched.",
    "parameters": _parameters(
        "url", url=_value("string", "The URL of a hit, or of its section.", maxLength=MAX_URL_LENGTH)
    ),
    "responses": {
        "200": _json("The page or the section.", _DOCUMENT),
        "404": _json("The URL is not in the index, or the asker may not read it.", _ERROR),
        **_FAILURES,
    },
}
_ADD = {
    "operationId": "add",
    "summary": "Add URLs to the crawl. For the operator.",
    "security": [{"token": []}],
    "requestBody": {
        "required": True,
        "content": {
            "application/json": {"schema": _object(urls=_list("Each becomes a seed.", _TEXT))},
            "text/plain": {"schema": _value("string", "One URL a line.")},
        },
    },
    "responses": {"202": _json("The URLs are stored.", _ADDED), "default": _json("Nothing was added.", _ERROR)},
}


async def openapi(request: Request) -> Response:
    description = {
        "openapi": "3.1.0",
        "info": {"title": task_of(request).settings.title, "version": __version__},
        "servers": [{"url": ".."}],  # relative to this file, since a proxy may add a path
        "paths": {"/api/search": {"get": _SEARCH}, "/api/page": {"get": _READ}, "/api/urls": {"post": _ADD}},
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }
    return JSONResponse(description)
