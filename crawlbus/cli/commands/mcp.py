import argparse
import asyncio

from crawlbus.cli.options import add_logging, configure
from crawlbus.web.settings import ServeSettings
from crawlbus_indexer.catalog.catalog import Catalog
from crawlbus_indexer.search.pool import SearchPool
from crawlbus_indexer.settings import SearchSettings
from crawlbus_shared.extras import require_extra
from crawlbus_shared.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "An assistant starts this command in a folder of its own choice, so give --data as a full path."
    add_logging(parser)


def run(args: argparse.Namespace) -> int:
    require_extra("mcp", "mcp", "mcp")
    configurator = configure(args)
    workspace, settings = configurator.service(Workspace), configurator.service(ServeSettings)
    Catalog(workspace).close()  # a wrong folder must not look like a site with no matches
    from crawlbus.mcp.tools import asker_groups, create_server

    async def serve() -> None:
        asker_groups.set(None)  # like every command, it shows all pages
        pool = SearchPool(workspace, configurator.service(SearchSettings), settings.workers, settings.search_timeout)
        await create_server(pool, settings.title, shows_causes=True).run_stdio_async()

    asyncio.run(serve())
    return 0
