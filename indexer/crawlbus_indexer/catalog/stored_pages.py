"""Reads stored pages back as reports, so that filters can be tried on them."""

from crawlbus_indexer.catalog.catalog import Catalog
from crawlbus_indexer.catalog.models import key_of, unpack_content, unpack_links
from crawlbus_shared.items import Outlink, Page, SiteLabel


def read_page(catalog: Catalog, url: str) -> Page | None:
    """Returns what is stored of a page, which lacks its size and its canonical link."""
    query = """
        SELECT content, bodies.links, images, modified, version, via, depth
        FROM pages JOIN bodies ON id = body JOIN urls USING (key) WHERE key = ?
    """
    with catalog.reading() as db:
        if (row := db.execute(query, (key_of(url),)).fetchone()) is None:
            return None
    packed, links, images, modified, version, via, depth = row
    content = unpack_content(packed)
    return Page(
        url=url,
        version=version,
        via=via,
        depth=depth,
        title=content.title,
        text=content.text,
        description=content.description,
        language=content.language,
        content_type=content.content_type,
        images=images,
        sections=content.sections,
        links=[Outlink(*link) for link in unpack_links(links)],
        fields=content.fields,
        file_name=content.file_name,
        modified=modified,
        site=SiteLabel(content.site) if content.site else None,
    )


def filtered_urls(catalog: Catalog) -> set[str]:
    """Returns the URLs that a filter has kept out."""
    with catalog.reading() as db:
        return {url for (url,) in db.execute("SELECT url FROM urls WHERE reason = 'filtered'")}
