"""Defines and validates the `[fields.NAME]` tables of the configuration."""

import re
from dataclasses import dataclass, field
from typing import Annotated

from crawlbus_shared.errors import SettingError
from crawlbus_shared.settings import setting


@dataclass
class ExtraField:
    """A further searchable field, taken from each HTML page. Set either `css` or `meta`."""

    css: Annotated[str, setting("Take the text of the elements that this CSS selector matches.")] | None = None
    meta: Annotated[str, setting("Take the content of the meta tags with this name or property.")] | None = None


@dataclass
class ExtraFields:
    tables: dict[str, ExtraField] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, extra in self.tables.items():
            if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", name):
                raise SettingError(name, "start a field's name with a letter, and use only letters, digits, _ and -")
            if bool(extra.css) == bool(extra.meta):
                raise SettingError(name, 'set either css or meta, such as css = ".byline" or meta = "author"')
            if extra.css:
                check_selector(f"{name}.css", extra.css)


def check_selector(key: str, css: str | None) -> None:
    """Raises SettingError if the setting `key` holds a CSS selector that cannot be used."""
    if css is None:
        return
    from cssselect import HTMLTranslator, SelectorError
    from lxml import etree

    try:
        etree.Element("html").xpath(HTMLTranslator().css_to_xpath(css))  # some faults show only when it runs
    except (SelectorError, etree.XPathError, ValueError) as error:
        raise SettingError(key, f"'{css}' is not a usable CSS selector: {error}") from None
