from support.website import Answer, anchors, moved, text


def urlset(*paths, **dated):
    entries = [f"<loc>ORIGIN{path}</loc>" for path in paths]
    entries += [f"<loc>ORIGIN/{name}</loc><lastmod>{date}</lastmod>" for name, date in dated.items()]
    return Answer(f"<urlset>{''.join(f'<url>{entry}</url>' for entry in entries)}</urlset>", content_type="text/xml")


def index_of(*paths):
    entries = "".join(f"<sitemap><loc>ORIGIN{path}</loc></sitemap>" for path in paths)
    return Answer(f"<sitemapindex>{entries}</sitemapindex>", content_type="text/xml")


def test_sitemaps_from_robots_txt_the_root_and_the_seeds_folder(fetcher, website):
    elsewhere = website()
    site = website(
        {
            "/robots.txt": text(f"Sitemap: /all.xml\nSitemap: {elsewhere.url}/map.xml"),
            "/all.xml": index_of("/all.xml", "/moved.xml"),
            "/moved.xml": moved("/part.xml"),
            "/part.xml": urlset("/d/a", "/outside"),
            "/sitemap.xml": urlset("/d/b"),
            "/d/sitemap.xml": urlset("/d/c"),
        },
        lambda visit: visit.path,
    )
    fetcher.run(site.url + "/d/")
    assert (sorted(fetcher.newest()), elsewhere.visits) == (["/d/", "/d/a", "/d/b", "/d/c"], [])


def test_sitemap_as_seed(fetcher, website):
    site = website({"/maps/all.xml": index_of("/maps/one.xml"), "/maps/one.xml": urlset("/a/x", "/b/y")}, "page")
    for _ in range(2):
        fetcher.run(site.url + "/maps/all.xml")
        assert sorted(fetcher.pages) == ["/a/x", "/b/y"]


def test_catch_all_page_is_not_a_sitemap(fetcher, website):
    site = website({"/sitemap.xml": moved("/d/"), "/d/sitemap.xml": "not found, sorry", "/d/": "home"})
    fetcher.run(site.url + "/d/")
    assert list(fetcher.newest()) == list(fetcher.pages) == ["/d/"]


def test_unchanged_lastmod_skips_the_request(fetcher, website):
    dates = {"still": "2020-01-01", "edited": "2020-01-01", "future": "2999-01-01", "unlisted": "2020-01-01"}
    site = website({"/": anchors("/still"), "/sitemap.xml": urlset(**dates)}, lambda visit: visit.path)
    fetcher.run(site.url)
    site.routes["/sitemap.xml"] = urlset("/new", still="2020-01-01", edited="2020-06-01", future="2999-01-01")
    site.visits.clear()
    job = fetcher.run(site.url)
    assert sorted(site.fetched) == ["/", "/edited", "/future", "/new", "/unlisted"]
    assert "1 new" in job.stderr and "5 unchanged" in job.stderr
