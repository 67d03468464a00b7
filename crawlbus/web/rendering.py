"""Renders templates and reads static files. Every printed value is escaped and loses its control characters."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from crawlbus import output
from crawlbus_shared.advice import advise
from crawlbus_shared.urls import is_web_url

STATIC_TYPES = {
    "style.css": "text/css",
    "graph.css": "text/css",
    "page.js": "text/javascript",
    "session.js": "text/javascript",
    "monitor.js": "text/javascript",
    "search.js": "text/javascript",
    "layout.js": "text/javascript",
    "graph.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}


@cache
def static_file(name: str) -> str:
    return (files("crawlbus.web") / "static" / name).read_text("utf-8")


@cache
def digest_of(name: str) -> str:
    return base64.b64encode(hashlib.sha256(static_file(name).encode()).digest()).decode()


def relative_url(path: str, **parameters: object) -> str:
    """Builds a relative URL, so that a proxy may serve the front end under any path."""
    query = urlencode({name: value for name, value in parameters.items() if value not in (None, "")})
    return (path or "./") + (f"?{query}" if query else "")


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def _printable(value: object) -> object:
    return output.one_line(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("crawlbus.web"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {
        "advise": advise,
        "relative_url": relative_url,
        "inline": lambda name: Markup(static_file(name)),
        "digest_of": digest_of,
        "static": lambda name: relative_url(f"static/{name}", v=digest_of(name)[:8]),
    }
    environment.filters |= {"number": "{:,}".format, "count": output.count, "duration": output.duration}
    environment.tests["web_url"] = is_web_url
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment
