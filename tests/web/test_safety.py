import pytest

from crawlbus.web.auth import AccessPolicy
from crawlbus.web.settings import ServeSettings

TOKEN = "0123456789abcdef"
GUARDED = (
    "/monitor",
    "/searches",
    "/broken",
    "/why",
    "/add",
    "/tree",
    "/graph",
    "/graph?format=json",
    "/metrics",
    "/healthz",
)
MARKUP = '"><font>\x1b</textarea></title><blink>'


@pytest.mark.parametrize(
    ("path", "status", "parameters"),
    [
        ("/", 200, {"q": f"marmot OR {MARKUP}"}),
        ("/tree", 200, {"q": f"marmot OR {MARKUP}"}),
        ("/why", 400, {"url": MARKUP}),
        ("/why", 200, {"url": "http://docs.test/lost"}),
        *((path, 200, {}) for path in ("/monitor", "/broken", "/tree", "/graph")),
    ],
)
def test_text_stays_text_and_only_web_urls_are_links(library, path, status, parameters):
    page = library.page(path, status, **parameters)
    assert not page.xpath("//blink | //marquee | //font | //script[not(@src or @type='application/json')]")
    assert "<blink>" in page.text_content() + "".join(page.xpath("//@value")) or path == "/graph"
    assert "\x1b" not in page.text_content()
    assert not [link for link in page.xpath("//@href") if "script:" in link]
    assert all(source.startswith(("static/", "opensearch.xml")) for source in page.xpath("//@src | //link/@href"))


@pytest.mark.parametrize(
    ("path", "status"), [("/", 200), ("/a/b", 404), ("/static/..%2Fapp.py", 404), ("/logout", 405)]
)
def test_every_response_has_content_security_policy(library, path, status):
    policy = library.get(path, status).headers["content-security-policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.test"},
        {"Origin": "https://docs.test"},  # it may search, and no more
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "http://127.0.0.1:1", "Sec-Fetch-Site": "same-site"},
        {"Origin": "null"},
        {"Referer": "http://other.test/page"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "other.test"},
        {"Host": "localhost.other.test", "Origin": "http://localhost.other.test", "Sec-Fetch-Site": "same-origin"},
        {"X-Forwarded-For": "127.0.0.2"},
    ],
)
def test_cross_site_posts_are_refused(library, headers):
    for path in ("/add", "/api/urls"):
        assert library.client.post(path, data={"urls": library.url}, headers=headers).status_code == 403
    assert not list(library.machine.folder.rglob("frontier.sqlite"))


def test_unknown_host_header_is_refused_on_loopback(library):
    assert "--server-name" in library.get("/api/search", 403, {"Host": "other.test"}, q="otter").json()["error"]
    for name in ("localhost:9", "[::1]:9", "LOCALHOST."):
        library.get("/monitor", 200, {"Host": name})


def test_cors_covers_only_search_and_allowed_origins(library):
    def allowed(method, path, origin):
        return library.client.request(method, path, headers={"Origin": origin}).headers.get(
            "access-control-allow-origin"
        )

    for method, path in (("GET", "/api/search?q=x"), ("GET", "/api/search"), ("OPTIONS", "/api/search")):
        assert allowed(method, path, "https://docs.test") == "https://docs.test"
        assert allowed(method, path, "https://docs.test.other.test") is None
    assert (
        allowed("GET", "/monitor", "https://docs.test") is allowed("OPTIONS", "/api/urls", "https://docs.test") is None
    )


def test_public_server_without_token_offers_only_search(serve):
    front = serve("--host", "0.0.0.0")
    assert "Monitor" not in front.get("/", 200, {"Host": "search.test"}).text and front.search("x")["total"] == 0
    for path in GUARDED:
        assert "CRAWLBUS_TOKEN" in front.get(path, 403, {"Authorization": "Bearer"}).text
    assert front.client.post("/api/urls", content=front.url).status_code == 403
    assert "Only search is open" in front.job.stderr


def test_token_grants_operator_access(serve, machine):
    machine.env["CRAWLBUS_TOKEN"] = TOKEN
    front, bearer = serve("--host", "0.0.0.0"), {"Authorization": f"Bearer {TOKEN}"}
    post = front.client.post
    assert front.search("x")["total"] == 0
    for path in GUARDED:
        front.get(path, 401, {"Authorization": b"Bearer \xe9"})
        front.get(path, 200, bearer)
    assert post("/api/urls", content=front.url).status_code == 401
    assert post("/api/urls", content=front.url, headers=bearer | {"Host": "other.test"}).status_code == 403
    assert post("/api/urls", content=front.url, headers=bearer).status_code == 202

    assert front.page("/tree?q=x", 401).xpath("//input[@name='next']/@value") == ["tree?q=x"]
    assert post("/login", data={"token": "é" * 16}).status_code == 401
    assert post("/login", data={"token": TOKEN, "next": "//other.test/"}).headers["location"] == "monitor"
    signed_in = post("/login", data={"token": f"{TOKEN}\n", "next": "tree?q=x"})
    cookie = signed_in.headers["set-cookie"]
    assert signed_in.headers["location"] == "tree?q=x" and "HttpOnly" in cookie and TOKEN not in cookie
    front.get("/monitor")
    post("/logout")
    front.get("/monitor", 401)
    assert TOKEN not in front.stop().stderr


def test_server_name_makes_server_public():
    access = AccessPolicy(ServeSettings(server_name=["https://Search.test:8443/"]), "127.0.0.1")
    access.check_host({"host": "search.test"}, is_write=True)
    access.check_origin({"host": "127.0.0.1:8080", "origin": "https://search.test", "sec-fetch-site": "same-origin"})
    assert not access.is_operator({"host": "127.0.0.1:8080"})


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--port", "70000"], "--port"),
        (["--host", "127.0.0.1:80"], "the port has its own key"),
        (["--allow-origin", "docs.test"], "not an origin"),
        (["-D", "serve.token=hunter2"], "16 or more"),
        (["-D", "serve.prot=1"], "port"),
    ],
)
def test_wrong_settings_are_explained(machine, command, flags, complaint):
    said = command(machine, "serve", *flags, status=2).err
    assert complaint in said and "hunter2" not in said


def test_a_port_in_use_is_explained(library, command):
    assert "--port" in command(library.machine, "serve", "--port", library.client.base_url.port, status=1).err
