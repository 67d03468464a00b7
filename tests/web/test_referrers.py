"""`status`, `why` and the front end name what links to a URL today."""

import json

from support.website import Answer, anchors, moved, text


def sitemap(*paths):
    entries = "".join(f"<url><loc>ORIGIN{path}</loc></url>" for path in paths)
    return Answer(f"<urlset>{entries}</urlset>", content_type="text/xml")


def test_broken_links_follow_the_site(machine, website, serve, command):
    def broken():
        status = json.loads(command(machine, "status", "--json").out)
        halves = [
            {link["url"].removeprefix(site.url) for link in status[half]["broken_links"] if link["via"]}
            for half in ("frontier", "index")
        ]
        assert halves[0] == halves[1]
        return halves[0]

    hidden = "<meta name=robots content=noindex>"
    site = website(
        {
            "/": "<title>Home</title>home" + anchors("/typo", "/moved", "/twice", "/kept", "/hidden"),
            "/hidden": hidden + anchors("/typo", "/secret"),
            "/moved": moved("/void"),
            "/twice": moved("/again"),
            "/again": moved("/far"),
            "/kept": moved("/end"),
            "/sitemap.xml": sitemap("/listed", "/still-listed"),
        }
    )
    machine.crawl(site.url)
    assert broken() == {"/typo", "/secret", "/void", "/far", "/end", "/listed", "/still-listed"}

    site.routes["/"] = "<title>Home</title>home" + anchors("/typo", "/kept", "/hidden")
    site.routes["/sitemap.xml"] = sitemap("/still-listed")
    said = machine.crawl(site.url, site.url + "/typo", site.url + "/mistyped-seed").stderr
    assert broken() == {"/typo", "/secret", "/end", "/still-listed"} and "4 broken links" in said
    holders = serve().page("/broken").xpath("//ul//a/@href")
    assert sorted(holders) == [site.url + path for path in ("/", "/", "/hidden", "/hidden", "/sitemap.xml")]


def test_why_names_the_links_of_today(machine, website, command):
    def why(path):
        answer = json.loads(command(machine, "why", site.url + path, "--json").out)
        return (answer["via"] or "").removeprefix(site.url), " ".join([answer["detail"], *answer["notes"]])

    site = website(
        {
            "/": "home" + anchors("/hub", "/other", "/passed-on", "/orphan"),
            "/hub": Answer("hub" + anchors("/behind"), headers={"X-Robots-Tag": "nofollow"}),
            "/other": "other" + anchors("/passed-on"),
            "/passed-on": "one",
            "/orphan": "two",
            "/robots.txt": text("User-agent: *\nDisallow: /closed"),
        }
    )
    machine.crawl(site.url)
    site.routes["/"] = "home" + anchors("/hub", "/other")
    machine.crawl(site.url)
    assert why("/behind")[0] == "/hub" and "nofollow" in why("/behind")[1] and "/behind" not in site.fetched
    assert "robots.txt disallows" in why("/closed/a")[1] and "as a seed" not in why("/closed/a")[1]
    assert "give it as a seed" in why("/unlinked")[1]
    assert why("/passed-on")[0] == "/other"
    assert why("/orphan")[0] == "" and "No crawled page links to it" in why("/orphan")[1]
