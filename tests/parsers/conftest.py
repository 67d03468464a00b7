import pytest

from crawlbus_fetcher.parsers import registry
from crawlbus_fetcher.parsers.base import Body, Document, Job
from crawlbus_fetcher.settings import Limits


def _parse(source, type="text/html", url="http://site.test/docs/page", *, limits=None, fields=None, **options):
    selectors = options.pop("content", None), options.pop("ignore", None)
    ocr = options.pop("ocr", False)
    body = Body(url, source.encode() if isinstance(source, str) else source, type, **options)
    return registry.parse(Job(body, limits or Limits(), "crawlbus", fields or {}, *selectors, ocr=ocr))


@pytest.fixture(scope="session")
def parse():
    """Parse a body as a worker does, but in this process."""
    return _parse


@pytest.fixture(scope="session")
def read():
    """Parse a body that must give a page, and return the page."""

    def page_of(*args, **options):
        parsed = _parse(*args, **options)
        assert isinstance(parsed, Document), parsed
        return parsed.page

    return page_of
