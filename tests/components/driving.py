"""Drives components without the command."""

import contextlib
import resource

import uvloop

from crawlbus_shared.items import Page, Response
from crawlbus_shared.pipeline import Batch

run = uvloop.run


@contextlib.asynccontextmanager
async def opened(*components):
    """Opens them in order, and gives the last."""
    async with contextlib.AsyncExitStack() as stack:
        for component in components:
            if hasattr(component, "open"):
                await component.open()
            if hasattr(component, "close"):
                stack.push_async_callback(component.close)
        yield components[-1]


async def read_all(source):
    items = []
    while (batch := await source.read()) is not None:
        items += batch.items
        if hasattr(source, "acknowledge"):
            await source.acknowledge()
    return items


async def drain(*components):
    async with opened(*components) as source:
        return await read_all(source)


async def store(storage, *batches):
    async with opened(storage):
        for items in batches:
            await storage.store(Batch(items))
    return storage


def page(path, version=1, body=None, content_type="text/html", **more):
    """A page report, with the response that it might have been parsed from."""
    url = path if "://" in path else f"https://example.org{path}"
    body = f"<title>Title</title><p>words of version {version}".encode() if body is None else body
    response = Response(200, [("Content-Type", content_type)], body)
    fields = {"title": "Title", "text": "words", "content_type": content_type, "response": response}
    return Page(url=url, version=version, **fields | more)


@contextlib.contextmanager
def disk_full_at(size):
    """The system lets no file of this process grow past the size."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
