"""Reading pages through /api/page and the Python API, and the API's description."""

import json

import jsonschema
import pytest

import crawlbus

GUIDE = """<title>Guide</title><p>Welcome.
<h2 id=vpn>VPN</h2><p>Connect to amqp://me:hunter2@queue/ first.
<h3 id="größe">Größe</h3><p>Large.
<h3>Clients</h3><p>Install WireGuard.
<h2 id=mail>Mail</h2><p>Use the webmail. <a href=/copy>copy</a> <a href=/old>old</a> <a href=/hidden>hidden</a>"""


@pytest.fixture
def guide(machine, website):
    site = website({"/": GUIDE, "/old": "<p>Retired.", "/hidden": "<meta name=robots content=noindex>Hidden."})
    machine.crawl(site.url + "/")
    machine.run("remove", site.url + "/old")
    with crawlbus.open_index(machine.folder / "crawlbus-data") as index:
        yield site.url, index


def test_pages_and_sections_are_read(guide):
    url, index = guide
    page = index.read(url)
    assert (page.url, page.title, page.section) == (url + "/", "Guide", None)
    assert "me:***@queue" in page.text and "hunter2" not in page.text
    assert [page.text[s.start :].split("\n")[0] for s in page.sections] == ["VPN", "Größe", "Clients", "Mail"]
    assert [s.url and s.url.partition("#")[2] for s in page.sections] == ["vpn", "gr%C3%B6%C3%9Fe", None, "mail"]

    vpn = index.read(url + "/#vpn")
    assert vpn.section == "VPN" and "WireGuard" in vpn.text and "Mail" not in vpn.text and "Welcome" not in vpn.text
    assert index.read(url + "/#größe").text == index.read(page.sections[1].url).text == "Größe\nLarge.\n"
    assert index.read(index.search("wireguard").hits[0].section.url).text == "Clients\nInstall WireGuard.\n"
    assert index.read(url + "/#nowhere") == page

    for other in (url + "/old", url + "/hidden", url + "/never", "file:///etc/hostname", "", "\ud800#"):
        assert index.read(other) is None


def test_api_page(library):
    page = library.get("/api/page", url="http://wiki.test/long#b").json()
    assert (page["title"], page["section"]) == ("Operations", "Backups")
    assert page["text"] == "Backups\nreplication keeps copies at amqp://me:***@queue/"
    assert "not in the index" in library.get("/api/page", 404, url="http://docs.test/lost").json()["error"]
    library.get("/api/page", 400)
    library.get("/api/page", 400, url="x" * 9000)
    allowed = library.get("/api/page", headers={"Origin": "https://docs.test"}, url="http://docs.test/")
    assert allowed.headers["Access-Control-Allow-Origin"] == "https://docs.test"


def closed(schema):
    """Returns the schema with no room for keys that it does not describe."""
    text = json.dumps(schema).replace('"properties": {', '"additionalProperties": false, "properties": {')
    return json.loads(text)


def test_answers_fit_the_openapi_description(library, serve):
    paths = library.get("/api/openapi.json").json()["paths"]
    answers = [
        library.get("/api/search", q="replication OR otter", limit=100, sections=1),
        library.get("/api/search", q="replicatoin"),
        library.get("/api/search", 400),
        library.get("/api/page", url="http://wiki.test/long"),
        library.get("/api/page", 404, url="http://wiki.test/none"),
        serve().client.post("/api/urls", json={"urls": ["http://127.0.0.1:1/"]}),
    ]
    for answer in answers:
        described = paths[answer.url.path][answer.request.method.lower()]["responses"][str(answer.status_code)]
        jsonschema.validate(answer.json(), closed(described["content"]["application/json"]["schema"]))
