"""A site's title and a page's date, from the crawl to the command and the front end."""

from support.command import QUICK
from support.website import Answer, anchors

TITLE = "<b>Hand</b> & book"
LISTED = "".join(f"<url><loc>ORIGIN/docs/{name}</loc><lastmod>2019-05-06</lastmod></url>" for name in ("", "a", "b"))
ROUTES = {
    "/docs/": "<title>Acme Docs</title>otter" + anchors("a", "b"),
    "/docs/sitemap.xml": Answer(f"<urlset>{LISTED}</urlset>", content_type="text/xml"),
    "/docs/a": Answer(
        "<title>Install - Acme Docs</title>otter marmot", headers={"Last-Modified": "Tue, 03 Mar 2020 10:00:00 GMT"}
    ),
    "/docs/b": "<title>Upgrade - Acme Docs</title>otter",
    "/blog/": "<title>News</title>otter",
}


def test_titles_and_dates_are_shown(machine, website, serve, command):
    site = website(ROUTES)
    toml = f'[sites.blog]\nurl = "{site.url}/blog/"\n[sites."bücher"]\nurl = "{site.url}/docs/"\ntitle = "{TITLE}"'
    machine.run("crawl", "-c", machine.save("sites.toml", toml), *QUICK)
    assert sorted(site.fetched) == ["/blog/", "/docs/", "/docs/a", "/docs/b"]
    front = serve()
    dates = {hit["url"].removeprefix(site.url): hit["modified"] for hit in front.search("otter")["hits"]}
    assert dates == {"/docs/": 1557100800, "/docs/a": 1583229600, "/docs/b": 1557100800, "/blog/": None}

    found = front.page("/", q="otter")
    menu = {option.get("value"): option.text for option in found.xpath("//select[@name='site']/option")}
    assert menu == {"": "Any site", "bücher": f"{TITLE} (3)", "blog": "blog (1)"}
    (hit,) = front.page("/", q="marmot", site="bücher").xpath("//*[@class='hits']/li")
    assert hit.find("h2").text_content() == "Install"
    assert hit.find("p").text_content() == f"{TITLE} · 2020-03-03 · {site.url}/docs/a"
    assert f"{TITLE} {site.url}/docs/ bücher 3" in front.text("/monitor")

    assert f"Install  ({TITLE}, 2020-03-03)" in command(machine, "search", "marmot").out
    assert f"{TITLE} bücher 3 {site.url}/docs/" in " ".join(command(machine, "status").out.split())
