"""Builds a catalog and its index in the test's own process."""

from itertools import count

from crawlbus import Page, Workspace
from crawlbus_indexer.catalog import writer
from crawlbus_indexer.catalog.catalog import Catalog
from crawlbus_indexer.indexing.updater import IndexUpdater
from crawlbus_indexer.search.index import Index
from crawlbus_indexer.settings import SearchSettings

SITE = "http://docs.example/"
ENGINES = ["whoosh", "tantivy"]
_versions = count(1)


def url_of(name):
    return name if "://" in name else SITE + name


def page(name, text, title="", version=None, canonical=None, **more):
    version = next(_versions) if version is None else version
    canonical = None if canonical is None else url_of(canonical)
    return Page(url=url_of(name), version=version, title=title, text=text, canonical=canonical, **more)


def names(results):
    return [hit.url.removeprefix(SITE) for hit in results.hits]


class Corpus:
    def __init__(self, folder, engine):
        self.workspace, self.engine = Workspace(folder), engine
        self.workspace.create()
        self.catalog = Catalog(self.workspace, create=True)
        self.index = Index(self.workspace)
        self.search = self.index.search

    def add(self, *reports):
        writer.record(self.catalog, reports)
        with IndexUpdater(self.workspace, self.catalog) as updater:
            updater.open(self.engine)
            updater.catch_up()
        return self

    def ranked(self, query, **settings):
        with Index(self.workspace, SearchSettings(**settings)) as index:
            results = index.search(query, limit=1000)
        assert results.total == len(results.hits)
        return [] if results.partial else names(results)

    def find(self, query, **settings):
        return sorted(self.ranked(query, **settings))

    def everything(self):
        return self.find("type:html")

    def close(self):
        self.index.close()
        self.catalog.close()
