"""The peer: Scrapy, tuned, into a JSON Lines file or a Whoosh index. It takes each page's title and whole text.

usage: peer.py URL FILE.jsonl|FOLDER
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scrapy import Request, Spider
from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse, Response
from whoosh.analysis import StemmingAnalyzer
from whoosh.fields import ID, TEXT, Schema
from whoosh.index import create_in


class Manual(Spider):
    name = "manual"

    def __init__(self, seed: str) -> None:
        super().__init__(start_urls=[seed])
        self._scope, self._known = seed[: seed.rindex("/") + 1], {seed}

    def parse(self, response: Response) -> Iterator[Any]:
        if isinstance(response, HtmlResponse):
            tree = response.selector.root
            # Scrapy's own duplicate filter needs a Request for every link, which is far slower than a set.
            written = {href.split("#", 1)[0] for href in tree.xpath("//a/@href")}
            fresh = {url for url in map(response.urljoin, written) if url.startswith(self._scope)} - self._known
            self._known |= fresh
            yield from (Request(url, dont_filter=True) for url in fresh)
            yield {"url": response.url, "title": tree.findtext(".//title", ""), "text": tree.text_content()}


def crawl(seed: str, target: Path) -> None:
    settings: dict[str, Any] = {
        "CONCURRENT_REQUESTS_PER_DOMAIN": 16,
        "DOWNLOAD_DELAY": 0,
        "LOG_LEVEL": "ERROR",
        "REMOTE_CONTROL_ENABLED": False,
        "ROBOTSTXT_OBEY": True,
        "TELNETCONSOLE_ENABLED": False,
    }
    writer = None
    if target.suffix == ".jsonl":
        settings["FEEDS"] = {str(target): {"format": "jsonlines"}}
    else:
        # Whoosh's own advice for batches: an unbounded stem cache, a large pool, and a single commit.
        words = StemmingAnalyzer(cachesize=-1)
        schema = Schema(url=ID(stored=True), title=TEXT(words, stored=True), text=TEXT(words, stored=True))
        target.mkdir()
        writer = create_in(str(target), schema).writer(limitmb=512)

        class IntoWhoosh:
            def process_item(self, item: dict[str, str]) -> dict[str, str]:
                writer.add_document(**item)
                return item

        settings["ITEM_PIPELINES"] = {IntoWhoosh: 100}
    process = CrawlerProcess(settings)
    process.crawl(Manual, seed)
    process.start()
    if writer is not None:
        writer.commit()


if __name__ == "__main__":
    crawl(sys.argv[1], Path(sys.argv[2]))
