"""`inspect URL`."""

import base64
import json
from pathlib import Path

import pytest

from support import dokuwiki
from support.command import QUICK
from support.waiting import eventually
from support.website import Answer, anchors, moved, text

PAGE = "<title>Tides</title><div id=x><h1 id=top>High water</h1>plover</div><p>clutter" + anchors("b", "/logout", "/c")


def refusals(report):
    return {rule["rule"]: rule["detail"] for rule in report["rules"] if not rule["passes"]}


def test_redirects_credentials_and_selectors(cli, website):
    def guarded(visit):
        is_known = visit.headers["Authorization"] == f"Basic {base64.b64encode(b'ann:s3cret').decode()}"
        return PAGE if is_known else Answer(status=401)

    site = website({"/old": moved("/d/a"), "/d/a": guarded})
    assert "give credentials" in cli("inspect", f"{site.url}/d/a", *QUICK, status=1).stderr
    Path("c.toml").write_text(
        '[fetcher]\nstorages = ["jsonl"]\n[storages.jsonl]\npath = "out.jsonl"\n'
        f'[hosts."{site.host}"]\nusername = "ann"\npassword = "s3cret"\ncontent = "#x"\nignore = ".typo"'
    )
    shown = "".join(cli("inspect", f"{site.url}/old", "-c", "c.toml", *QUICK))
    for part in (
        f"redirects to {site.url}/d/a",
        "#x matches 1 element",
        ".typo matches nothing",
        "High water  #top",
        "\n  plover\n",
        f"{site.url}/d/b  next\n",
        f"{site.url}/c  next  [not followed: scope]",
    ):
        assert part in shown
    assert "clutter" not in shown and "s3cret" not in shown
    report = cli.ask("inspect", site.url.replace("//", "//ann:s3cret@") + "/old", *QUICK)
    assert (report["kind"], report["url"], report["title"]) == ("page", f"{site.url}/d/a", "Tides")
    assert report["redirects"] == [{"url": f"{site.url}/old", "status": 301, "target": f"{site.url}/d/a"}]
    assert set(site.fetched) == {"/old", "/d/a"}
    assert [path.name for path in Path().iterdir()] == ["c.toml"]


@pytest.mark.parametrize("typed", ["page.html", "file:///tmp/page.html", "no url"])
def test_only_a_web_address_is_taken(cli, typed):
    assert "is not a web address" in cli("inspect", typed, status=2).stderr


def test_a_page_that_is_kept_out_is_still_shown(cli, website):
    site = website({"/": '<meta name=robots content="none">plover' + anchors("/b")})
    report = cli.ask("inspect", site.url, *QUICK)
    assert (report["kind"], report["reason"]) == ("gone", "noindex")
    assert "plover" in report["text"]
    assert set(refusals(report)) == {"noindex", "nofollow"}
    Path("c.toml").write_text(f'[hosts."{site.host}"]\ndisregard = ["noindex", "nofollow"]')
    assert refusals(cli.ask("inspect", site.url, "-c", "c.toml", *QUICK)) == {}


def test_what_a_crawl_may_not_request_is_not_requested(cli, website):
    other = website({"/": "elsewhere"})
    routes = {"/robots.txt": text("User-agent: *\nDisallow: /no"), "/away": moved(other.url), "/loop": moved("/loop")}
    site = website(routes)
    for path, cause in {"/no": "robots.txt", "/draft": "'draft'", "/away": "--allow-host", "/loop": "loop"}.items():
        result = cli("inspect", site.url + path, "--exclude", "draft", "--json", *QUICK, status=1)
        assert cause in result.stderr and cause in json.loads(result.stdout)["detail"]
    assert (set(site.fetched), other.visits) == ({"/away", "/loop"}, [])


def test_beside_a_service_with_what_the_task_remembers(cli, machine, website):
    site = website({"/d/": PAGE, "/d/b": PAGE + "more", "/c": "outside"})
    config = machine.save("c.toml", f'[sites.tides]\nurl = "{site.url}/d/"\nevery = "1d"\ncontent = "#x"\ndepth = 0')
    service = machine.start("crawl", "-c", config, *QUICK, "--log-format", "json")
    eventually(lambda: "The crawl is done" in service.stderr, 60)
    data = ("--data", machine.folder / "crawlbus-data")

    cli("remove", f"{site.url}/d/b", *data)
    report = cli.ask("inspect", f"{site.url}/d/b", *data, *QUICK)
    assert report["text"] == "High water\nplover"
    assert set(refusals(report)) == {"depth", "remove"}
    (detail,) = refusals(cli.ask("inspect", f"{site.url}/c", *data, *QUICK)).values()
    assert "--include" in detail
    assert cli.ask("search", "outside", *data)["total"] == 0


@pytest.mark.extended
def test_scripted_page_is_drawn(cli, website):
    site = website({"/": "<div id=app></div><script>app.textContent = 'plo' + 'ver wades'</script>"})
    shown = cli("inspect", site.url, "--render", "always", *QUICK).stdout
    assert "drawn in a browser" in shown and "plover wades" in shown


@pytest.mark.extended
def test_sign_in_to_a_real_wiki(cli, cleanup):
    cleanup.callback((wiki := dokuwiki.DokuWiki(private=True)).close)
    wiki.save("rota", "====== Rota ======\nplover")
    url = f"{wiki.url}/doku.php?id=rota"
    assert "sign-in" in cli("inspect", url, *QUICK, status=1).stderr
    table = f'[hosts."{wiki.host}"]\nlogin = "{wiki.url}/doku.php?do=login"\nusername = "{dokuwiki.USER}"\n'
    Path("wrong.toml").write_text(f'{table}password = "n0t-this"')
    Path("right.toml").write_text(f'{table}password = "{dokuwiki.PASSWORD}"')
    refused = "".join(cli("inspect", url, "-c", "wrong.toml", *QUICK, status=1))
    assert "sign" in refused.rpartition("error:")[2] and "n0t-this" not in refused
    assert "plover" in cli.ask("inspect", url, "-c", "right.toml", *QUICK)["text"]
