import json
import shutil
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from lxml import etree

from crawlbus.web.menus import list_choices
from crawlbus_indexer.catalog.stats import Facets
from support.command import QUICK
from support.waiting import eventually
from support.website import tree


def urls(answer):
    return sorted(hit["url"] for hit in answer["hits"])


@pytest.mark.parametrize("query", ["otter", "replicaton", "replication", "marmot", "otter nowhere", '"', "é"])
def test_the_api_gives_the_json_of_the_command(library, command, query):
    printed = command(library.machine, "search", query, "--json", "--limit", 3).out
    assert library.search(query, limit=3) == json.loads(printed)


def test_a_hit_has_marks_and_a_section_link(library):
    page = library.page("/", q="replication")
    assert page.xpath("//ol//a/@href") == ["http://wiki.test/long", "http://wiki.test/long#b"]
    assert "hunter2" not in page.text_content()
    assert library.page("/", q="fluss").xpath("//ol//mark/text()") == ["Fluss", "fluss"]


def test_paging_reaches_every_hit_once(library):
    seen, address = [], ["./?q=otter&site=docs.test"]
    while address:
        page = library.page(address[0].removeprefix("."))
        seen += page.xpath("//ol//h2/a/@href")
        address = page.xpath("//a[@rel='next']/@href")
    assert sorted(seen) == sorted(f"http://docs.test/{n}" for n in range(23))
    assert "21–25 of 25 hits" in library.text("/", q="otter", page=99)


@pytest.mark.parametrize("query", ["otter", '"otter', "OR otter", "otter) OR number1", "otter -nowhere"])
def test_no_query_escapes_its_narrowing(library, query):
    assert urls(library.search(query, lang="de")) == ["http://wiki.test/de"]
    assert urls(library.search(query, type="pdf", site="wiki.test")) == ["http://wiki.test/a.pdf"]


def test_menus_offer_what_the_index_holds(library):
    page = library.page("/", q="otter", lang="en")
    assert {menu.name: menu.value_options[1:] for menu in page.xpath("//select")} == {
        "site": ["docs.test", "wiki.test"],
        "lang": ["en", "de", "und"],
        "type": ["html", "pdf"],
    }
    assert page.xpath("//option[@selected]/@value") == ["en"] and "of 23 hits" in page.text_content()


def test_menus_name_their_choices_and_count_the_hits(library):
    assert [[option.text for option in menu[1:]] for menu in library.page("/", q="otter").xpath("//select")] == [
        ["docs.test (23)", "wiki.test (2)"],
        ["English (23)", "German (1)", "Unknown language (1)"],
        ["HTML (24)", "PDF (1)"],
    ]
    assert urls(library.search("otter", lang="und")) == ["http://wiki.test/a.pdf"]


@pytest.mark.parametrize(
    ("sites", "titles", "values"),
    [
        (["a.test", "beta.test", "a.testing"], {}, ["a.test", "beta.test", "a.testing"]),
        (["a.test", "b.a.test", "c.test", "c.test:81"], {}, ["=a.test", "b.a.test", "=c.test", "c.test:81"]),
        (["a.test", "handbook"], {"handbook": "Handbook"}, ["=a.test", "handbook"]),
    ],
)
def test_no_site_of_the_menu_includes_another(sites, titles, values):
    assert list(list_choices(Facets(1, Counter(sites), Counter(), Counter(), titles), {})["site"]) == values


def test_browsers_can_add_the_search_to_their_address_bar(library):
    (path,) = library.page("/").xpath("//link[@rel='search']/@href")
    proxied = {"X-Forwarded-Proto": "https", "X-Forwarded-Host": "a.test", "X-Forwarded-Prefix": "/find&/"}
    for headers, root in ({}, library.url), (proxied, "https://a.test/find&"):
        description = etree.fromstring(library.get(f"/{path}", headers=headers).content)
        assert description.find("{*}Url").get("template") == root + "/?q={searchTerms}"


def test_a_suggestion_keeps_the_narrowing(library):
    page = library.page("/", q="replicaton", site="wiki.test")
    assert page.xpath("//p[@class='suggestion']/a/@href") == ["./?q=replication&site=wiki.test"]
    assert library.search("replicaton", site="wiki.test")["query"] == "replicaton"


@pytest.mark.parametrize(
    "parameters",
    [
        {"q": "x" * 501},
        {"limit": 101},
        {"limit": 0},
        {"limit": "²"},
        {"offset": -1},
        {"offset": 10001},
        {"site": 'a" b'},
    ],
)
def test_limits_are_stated(library, parameters):
    assert next(iter(parameters)) in library.get("/api/search", 400, **({"q": "x"} | parameters)).json()["error"]


def test_it_follows_the_index_from_before_there_is_one(serve, machine, website):
    front = serve()
    for path in ("/", "/?q=x", "/monitor", "/tree", "/graph"):
        assert "Nothing is indexed yet" in front.text(path)
    assert front.get("/healthz").json()["status"] == "ok" and "crawlbus_documents 0" in front.get("/metrics").text
    assert not (machine.folder / "crawlbus-data").exists()

    machine.crawl(website({"/": "apple"}).url)
    assert front.search("apple")["total"] == 1
    machine.run("reindex")
    assert front.search("apple")["total"] == 1
    shutil.rmtree(machine.folder / "crawlbus-data")
    assert front.search("apple")["total"] == 0
    machine.crawl(website({"/": "pear"}).url)
    assert (front.search("apple")["total"], front.search("pear")["total"]) == (0, 1)

    (machine.folder / "crawlbus-data/FORMAT").write_text("99")
    assert "upgrade" in front.get("/healthz", 503).json()["problems"][0]
    assert "upgrade" in front.get("/api/search", 503, q="pear").json()["error"]
    assert "crawlbus-data" not in front.get("/", 503, {"X-Forwarded-For": "127.0.0.2"}, q="pear").text
    assert front.stop(signal.SIGINT).stderr.endswith("Stopped.\n")


@pytest.mark.extended
def test_fifty_clients_during_a_crawl(serve, machine, website):
    old = website(tree(50, "settled"))
    machine.crawl(old.url)
    front, endless = serve(), website(fallback=lambda visit: f'arriving {visit.path} <a href="/{visit.time}">on</a>')
    crawl = machine.start("crawl", endless.url, *QUICK, "--delay", 0.05, "-D", "filters.traps.enabled=false")
    before = eventually(lambda: front.search("arriving")["total"], 60)

    def client(number):
        own = old.url + (f"/n{number}" if number else "/")
        assert urls(front.search(f"token{number}")) == [own]
        assert front.page("/", q=f"settled token{number}").xpath("//ol//h2/a/@href") == [own]
        assert front.search("settled", limit=1)["total"] == 50
        front.get(("/monitor", "/metrics", "/healthz", "/tree")[number % 4])

    with ThreadPoolExecutor(50) as clients:
        while True:  # until the index has changed under them
            list(clients.map(client, range(50)))
            if front.search("arriving")["total"] > before:
                break
    assert crawl.process.poll() is None
    assert "error" not in front.stop().stderr
