"""docsify, Swagger UI and Redoc, from npm."""

import json

import pytest

from support.scripted import files, from_npm

pytestmark = pytest.mark.extended

OPERATION = {"summary": "Cancel a parcel before pickup", "responses": {"204": {"description": "done"}}}
SPEC = {"openapi": "3.0.0", "info": {"title": "Parcels", "version": "1"}, "paths": {"/p": {"delete": OPERATION}}}


def test_docsify(machine, website):
    contents = {
        "index.html": """<!doctype html><title>Docs</title><div id="app"></div>
            <script>$docsify = {loadSidebar: true, subMaxLevel: 2, alias: {"/.*/_sidebar.md": "/_sidebar.md"}}</script>
            <script src="docsify.js"></script>""",
        "docsify.js": from_npm("docsify", "4.13.1", "lib/docsify.min.js"),
        "README.md": "# Handbook\n\nWelcome aboard. See [trains](travel.md#trains).\n\n## Keys\n\nAsk the porter.",
        "travel.md": "# Travel\n\nBook early.\n\n## Trains\n\nKeep the sleeper receipt. [Old](gone.md)",
        "it/laptops.md": "# Laptops\n\nAsk for a loaner at the desk.",
        "_sidebar.md": "* [Home](/)\n* [Travel](travel.md)\n* [Laptops](it/laptops.md)",
    }
    site = website(fallback=files(contents))
    machine.run("crawl", site.url, "--delay", 0, timeout=280)
    hits = [hit for word in ("porter", "sleeper", "loaner") for hit in machine.ask("search", word)["hits"]]
    assert [hit["url"].removeprefix(site.url) for hit in hits] == ["/", "/#/travel", "/#/it/laptops"]
    assert [hit["section"]["url"].removeprefix(site.url) for hit in hits[:2]] == ["/#/?id=keys", "/#/travel?id=trains"]
    assert machine.ask("why", site.url + "/#/gone")["reason"] == "not-found"
    assert machine.ask("status")["index"]["documents"] == 3


@pytest.mark.parametrize(
    ("markup", "library"),
    [
        (
            '<div id="ui"></div><script src="ui.js"></script><script>'
            'SwaggerUIBundle({url: "spec.json", dom_id: "#ui", deepLinking: true, validatorUrl: null})</script>',
            ("swagger-ui-dist", "5", "swagger-ui-bundle.js"),
        ),
        (
            '<redoc spec-url="spec.json"></redoc><script src="ui.js"></script>',
            ("redoc", "2", "bundles/redoc.standalone.js"),
        ),
    ],
    ids=["swagger-ui", "redoc"],
)
def test_api_reference_is_one_page(machine, website, markup, library):
    contents = {"index.html": f"<!doctype html>{markup}", "ui.js": from_npm(*library), "spec.json": json.dumps(SPEC)}
    site = website(fallback=files(contents))
    machine.run("crawl", site.url, "--delay", 0, "--exclude", r"spec\.json", timeout=280)
    assert machine.hits("cancel parcel pickup") == ["/"] and site.fetched.count("/") == 1
