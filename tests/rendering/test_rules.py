"""The crawler's rules hold for the requests that a drawn page makes."""

import select
import socket

import pytest

from support.scripted import PROSE, script, shell
from support.website import Answer, anchors, moved, text

CORS = {"Access-Control-Allow-Origin": "*"}


def test_requests_pass_through_the_downloader(machine, website, cleanup):
    unnamed = website(fallback=Answer("internal", headers=CORS))
    stun = cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    stun.bind(("127.0.0.1", 0))
    api = website({"/data": lambda visit: Answer(f"api {visit.headers['X-Key']}", headers=CORS)})
    markup = f"""<img src=/photo.png><video src=/film.mp4></video><iframe srcdoc=x></iframe>
        <style>@font-face {{ font-family: f; src: url(/font.woff) }} * {{ font-family: f }}</style>
        <link rel=preconnect href={unnamed.url}><script src={unnamed.url}/lib.js></script>"""
    source = f"""
        const ice = [{{urls: "stun:127.0.0.1:{stun.getsockname()[1]}"}}];
        try {{
            const peer = new frames[0].RTCPeerConnection({{iceServers: ice}});
            peer.createDataChannel("a"); peer.setLocalDescription();
        }} catch {{}}
        new WebSocket("ws://{unnamed.host}/socket"); navigator.sendBeacon("/beacon");
        navigator.serviceWorker.register("/worker.js");
        new Worker(URL.createObjectURL(new Blob(['new WebSocket("ws://{unnamed.host}/a"); fetch("{unnamed.url}/b")'])));
        const get = (...args) => fetch(...args).then(r => r.text(), () => "refused");
        Promise.all([get("/own"), get("/to-api"), get("{unnamed.url}/direct"), get("/to-unnamed"), get("/private/a"),
            get("/own", {{method: "DELETE"}}), get("/large"), get("/loop")]).then(all => show(all.join(" ")))"""
    site = website(
        {
            "/robots.txt": text("User-agent: *\nDisallow: /private/"),
            "/": Answer(markup + shell(source), headers={"Set-Cookie": "session=1"}),
            "/own": lambda visit: text(f"own {visit.headers['X-Token']}"),
            "/to-api": moved(api.url + "/data"),
            "/to-unnamed": moved(unnamed.url + "/hop"),
            "/large": text("x" * 20000),
            "/loop": moved("/loop", 302),
        }
    )
    hosts = f'[hosts."{site.host}"]\nheaders.X-Token = "puffin"\n[hosts."{api.host}"]\nheaders.X-Key = "dunlin"\n'
    machine.crawl(site.url, "-c", machine.save("hosts.toml", hosts + "[limits]\npage_bytes = 10000\nredirects = 3"))
    assert machine.hits(f'"own puffin api dunlin {"refused " * 6}"') == ["/"]
    assert sorted(site.fetched) == ["/", "/large", *["/loop"] * 4, "/own", "/to-api", "/to-unnamed"]
    assert not unnamed.visits and not select.select([stun], [], [], 0)[0]
    assert [(visit.headers["X-Token"], visit.headers["Cookie"]) for visit in api.visits] == [(None, None)]


@pytest.mark.extended
def test_other_hosts_are_reached_through_the_proxy_with_no_credentials(machine, website):
    page = '<div id="root"></div><script src="http://cdn.test/lib.js"></script>'
    proxy = website({"http://docs.test/": page, "http://cdn.test/lib.js": script("root.textContent = 'puffin'")})
    settings = f'[http]\nproxy = "{proxy.url}"\n[hosts."docs.test"]\nusername = "me"\npassword = "secret"'
    machine.crawl("http://docs.test/", "-c", machine.save("proxy.toml", settings))
    assert machine.hits("puffin") == ["/"]
    assert [visit.headers["Authorization"] for visit in proxy.visits if "cdn" in visit.path] == [None]


@pytest.mark.extended
def test_empty_page_names_the_request_that_was_refused(machine, website):
    page = shell("fetch('/api/a?token=hush').then(r => r.text()).then(show)")
    site = website({"/robots.txt": text("User-agent: *\nDisallow: /api/"), "/": PROSE + anchors("/a"), "/a": page})
    machine.crawl(site.url)
    assert machine.ask("why", site.url + "/a")["detail"].endswith("/api/a: robots.txt disallows it")


@pytest.mark.extended
def test_page_that_draws_only_an_error_is_warned_of(machine, website):
    page = shell(f"fetch('{website().url}/data').catch(() => show('Network error'))")
    errors = machine.crawl(website({"/": page}).url).stderr
    assert "may be incomplete" in errors and "/data" in errors


@pytest.mark.extended
def test_site_that_draws_nothing_fails_the_run(machine, website):
    site = website({"/": shell("new WebSocket('ws://' + location.host).onmessage = event => show(event.data)")})
    assert "drew no text" in machine.crawl(site.url, status=1).stderr
