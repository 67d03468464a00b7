"""Builds the menus that narrow the search page to a site, a language or a type of file."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from babel import Locale

from crawlbus_indexer.analysis.fields import HOST_ALONE, NO_LANGUAGE
from crawlbus_indexer.catalog.stats import Facets
from crawlbus_shared.formats import FORMAT_BY_MEDIA_TYPE

FILTER_VALUE = re.compile(rf"{HOST_ALONE}?[\w.:/@%~+*\[\]-]+")
_MAX_CHOICES = 200
_WORDING = {"site": ("Site", "Any site"), "lang": ("Language", "Any language"), "type": ("Type", "Any type")}

Choices = dict[str, dict[str, str]]  # for each filter, the label of each value


class Menu(NamedTuple):
    name: str
    label: str
    anything: str
    chosen: str
    choices: dict[str, str]


def list_choices(facets: Facets, filters: Mapping[str, str]) -> Choices:
    """Lists each filter's values. No two match the same page, save for a chosen one that is not among the others."""
    languages = Counter({code or NO_LANGUAGE: pages for code, pages in facets.languages.items()})
    hosts, titles = "".join(f".{site}: " for site in facets.sites), facets.site_titles
    choices = {
        "site": {_site_value(site, hosts, titles): titles.get(site, site) for site in _commonest(facets.sites)},
        "lang": {code: _language_name(code) for code in _commonest(languages)},
        "type": dict(map(_type_choice, _commonest(facets.types))),
    }
    for name, value in filters.items():
        choices[name].setdefault(value, _other_label(name, value, choices[name]))
    return choices


def build_menus(choices: Choices, filters: Mapping[str, str], counts: Mapping[str, Mapping[str, int]]) -> list[Menu]:
    """Orders the choices by name, those without hits last, and adds their counts if there is a query."""
    menus = []
    for name, labels in choices.items():
        hits = counts.get(name, {})
        order = sorted((not hits.get(value), label.casefold(), value) for value, label in labels.items())
        listed = {value: labels[value] + (f" ({hits[value]:,})" if hits else "") for *_, value in order}
        menus.append(Menu(name, *_WORDING[name], filters.get(name, ""), listed))
    return menus


def _commonest(pages: Counter[str]) -> list[str]:
    return [value for value, _ in pages.most_common(_MAX_CHOICES) if FILTER_VALUE.fullmatch(value)]


def _site_value(site: str, hosts: str, titles: Mapping[str, str]) -> str:
    """Asks for a host alone where its plain name could take in another choice: a subdomain, a port or a named site."""
    if site in titles:
        return site
    overlaps = titles or hosts.count(f".{site}:") > 1
    return HOST_ALONE + site if overlaps else site


def _language_name(code: str) -> str:
    return str(Locale("en").languages.get(code, code))


def _type_choice(media_type: str) -> tuple[str, str]:
    known = FORMAT_BY_MEDIA_TYPE.get(media_type)
    return (known.name, known.label) if known else (media_type, media_type)


def _other_label(name: str, value: str, labels: Mapping[str, str]) -> str:
    if name == "site":
        return f"All of {value}" if HOST_ALONE + value in labels else value.removeprefix(HOST_ALONE)
    return _language_name(value) if name == "lang" else value
