"""The crawlers that rendering.py compares crawlbus with: loop|crawlee URL BROWSER TABS OUTPUT.

Both are told which element to wait for, which is the quickest way that misses nothing. crawlbus has to find that out.
"""

import asyncio
import json
import os
import sys
from pathlib import Path

_CONTENT = "main h1"


async def read(page) -> dict[str, str]:
    await page.wait_for_selector(_CONTENT)
    return {"url": page.url, "title": await page.title(), "text": await page.inner_text("body")}


async def loop(url: str, browser: str, tabs: int) -> list[dict[str, str]]:
    """Reuses a few tabs, which share the browser's cache."""
    from playwright.async_api import async_playwright

    queue, seen, pages = asyncio.Queue[str](), {url}, []
    queue.put_nowait(url)

    async def work(context) -> None:
        page = await context.new_page()
        while True:
            await page.goto(await queue.get())
            pages.append(await read(page))
            for link in set(await page.evaluate("Array.from(document.links, a => a.href)")) - seen:
                seen.add(link)
                queue.put_nowait(link)
            queue.task_done()

    async with async_playwright() as playwright, asyncio.TaskGroup() as tasks:
        context = await (await playwright.chromium.launch(executable_path=browser)).new_context()
        workers = [tasks.create_task(work(context)) for _ in range(tabs)]
        await queue.join()
        for worker in workers:
            worker.cancel()
    return pages


async def crawlee(url: str, browser: str, tabs: int) -> list[dict[str, str]]:
    from crawlee import ConcurrencySettings
    from crawlee.crawlers import PlaywrightCrawler
    from crawlee.storage_clients import MemoryStorageClient

    pages = []
    crawler = PlaywrightCrawler(
        browser_launch_options={"executable_path": browser, "chromium_sandbox": os.geteuid() != 0},
        concurrency_settings=ConcurrencySettings(min_concurrency=tabs, desired_concurrency=tabs, max_concurrency=tabs),
        storage_client=MemoryStorageClient(),
    )

    @crawler.router.default_handler
    async def handle(context) -> None:
        pages.append(await read(context.page))
        await context.enqueue_links()

    await crawler.run([url])
    return pages


if __name__ == "__main__":
    name, url, browser, tabs, output = sys.argv[1:]
    found = asyncio.run({"loop": loop, "crawlee": crawlee}[name](url, browser, int(tabs)))
    Path(output).write_text("".join(json.dumps(page) + "\n" for page in found))
