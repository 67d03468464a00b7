import asyncio
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import crawlbus
from crawlbus_indexer import maintenance
from crawlbus_indexer.settings import IndexerSettings
from crawlbus_indexer.storage import IndexStorage
from crawlbus_shared.progress import Progress
from indexer.corpus import Corpus, names, page, url_of
from support.waiting import eventually


def test_typed_hits(make_corpus):
    corpus = make_corpus().add(page("a", "red fox", "Foxes"))
    with crawlbus.open_index(str(corpus.workspace.data)) as index:
        results = index.search("fox")
        for wrong in ({"limit": -1}, {"limit": 10_001}, {"offset": -1}):
            with pytest.raises(ValueError, match="limit"):
                index.search("fox", **wrong)
    (hit,) = results.hits
    assert isinstance(results, crawlbus.Results) and isinstance(hit, crawlbus.Hit)
    assert (hit.url, hit.title, hit.snippet, hit.highlights) == (url_of("a"), "Foxes", "red fox", [(4, 7)])
    with pytest.raises(ValueError, match="closed"):
        index.search("fox")


def test_synonyms_and_weights_as_arguments(make_corpus):
    data = make_corpus().add(page("a", "one", "Fox"), page("b", "fox two")).workspace.data
    with crawlbus.open_index(data, synonyms=[["fox", "vixen"]], weights={"title": 20}) as index:
        assert names(index.search("vixen")) == ["a", "b"]
    with pytest.raises(crawlbus.CrawlbusError, match="title"):
        crawlbus.open_index(data, weights={"title": -1})
    with pytest.raises(crawlbus.CrawlbusError, match="each group"):
        crawlbus.open_index(data, synonyms=["fox", "vixen"])


def test_no_index(tmp_path):
    with pytest.raises(crawlbus.CrawlbusError, match="crawlbus crawl"):
        crawlbus.open_index(tmp_path / "nothing")
    assert not list(tmp_path.iterdir())


def test_threads_search_through_commits_and_swaps(corpus):
    corpus.add(*(page(f"p{number}", f"fox {number}") for number in range(5)))
    done = threading.Event()

    def keep_searching():
        seen = set()
        while not done.wait(0.002) or not seen:
            results = corpus.search("fox")
            seen.add((results.total, len(set(names(results)))))
        return seen

    with ThreadPoolExecutor(4) as pool:
        searches = [pool.submit(keep_searching) for _ in range(4)]
        try:
            for turn, engine in enumerate(["tantivy", "whoosh"] * 2):
                maintenance.reindex(corpus.workspace, IndexerSettings(engine), Progress())
                corpus.engine = engine
                corpus.add(page("p0", f"fox, turn {turn}"))
        finally:
            done.set()
    assert [search.result() for search in searches] == [{(5, 5)}] * 4
    assert len(list(corpus.workspace.folder.glob("index-*"))) == 1


def test_open_index_follows_recreated_data_folder(make_corpus):
    corpus = make_corpus().add(page("a", "fox"))
    assert names(corpus.search("fox")) == ["a"]
    shutil.rmtree(corpus.workspace.data)
    with pytest.raises(crawlbus.CrawlbusError, match="no index"):
        corpus.search("fox")
    with closing(Corpus(corpus.workspace.data, "whoosh")) as anew:
        anew.add(page("b", "fox"))
        assert names(corpus.search("fox")) == ["b"]


def test_running_indexer_applies_pages_and_removals_without_end_marker(corpus):
    async def run():
        storage = IndexStorage(corpus.workspace, IndexerSettings(corpus.engine), Progress())
        await storage.open()
        try:
            await storage.store(crawlbus.Batch([page("a", "fox")]))
            await asyncio.to_thread(eventually, lambda: corpus.find("fox"))
            await asyncio.to_thread(maintenance.remove, corpus.workspace, [url_of("a")])
            assert corpus.find("fox") == []
            await asyncio.to_thread(maintenance.remove, corpus.workspace, [url_of("a")], True)
            await asyncio.to_thread(eventually, lambda: corpus.find("fox"))
        finally:
            await storage.close()

    asyncio.run(run())
