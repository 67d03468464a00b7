import json
import signal
import socket
import threading
from uuid import uuid4

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from crawlbus.web.plot import plot_rate
from support.command import QUICK
from support.waiting import accepts_connections, eventually, unused_port
from support.website import Answer, anchors, moved

TOKEN = "0123456789abcdef"
CLIENT = httpx.Client(trust_env=False, timeout=60)


def fetch(port, path, **headers):
    return CLIENT.get(f"http://127.0.0.1:{port}{path}", headers=headers)


def samples(response):
    found = [sample for family in text_string_to_metric_families(response.text) for sample in family.samples]
    assert all(sample.name.startswith("crawlbus_") for sample in found)
    return {
        " ".join([sample.name.removeprefix("crawlbus_"), *sample.labels.values()]): sample.value for sample in found
    }


def test_watching_a_crawl(serve, machine, website):
    site = website(
        {
            "/": "<title>Home</title>home" + anchors("/a", "/b", "/gone"),
            "/a": "<title>Alpha</title>alpha" + anchors("/old"),
            "/b": "<title>Beta</title>beta",
            "/old": moved("/gone"),
        }
    )
    busy, port = website({"/": Answer("later", 429, headers={"Retry-After": "250"})}), unused_port()
    crawl = machine.start("crawl", site.url, busy.url, *QUICK, "--metrics-port", port, "--log-format", "json")
    front = serve()
    eventually(lambda: accepts_connections(port), 60)
    wanted = {"pages_total": 3, "documents": 3, "skipped_total not-found": 1, "skipped_total redirect": 1}
    eventually(lambda: wanted.items() <= samples(fetch(port, "/metrics")).items(), 60)
    assert fetch(port, "/healthz").json() == {"status": "ok", "problems": []}
    assert fetch(port, "/metrics", Host="other.test").status_code == 403 and fetch(port, "/").status_code == 404

    wanted = {"documents": 3, "urls not-found": 1, "hosts_backing_off": 1}
    eventually(lambda: wanted.items() <= samples(front.get("/metrics")).items())
    eventually(lambda: "Done5 " in front.text("/monitor"))
    monitor = front.text("/monitor")
    assert "Crawling" in monitor and f"{busy.host} Backing off" in monitor and f"{site.url}/gone" in monitor
    assert front.page("/monitor", span=900).xpath("//svg/rect")
    assert front.page("/broken").xpath("//ul//a/text()") == ["Home", "Alpha"]
    assert "not-found:" in front.text("/why", url=f"{site.host}/gone")

    crawl.process.send_signal(signal.SIGTERM)
    lines = [json.loads(line) for line in crawl.wait(128 + signal.SIGTERM).stderr.splitlines()]
    assert all(line.keys() >= {"time", "level", "logger", "message"} for line in lines)
    assert any(line["message"].startswith("Fetched 3 pages") for line in lines)
    eventually(lambda: "Unfinished, and not running" in front.text("/monitor"))


def test_the_monitor_says_why_urls_failed(serve, machine, library):
    causes = ["the server answered 500", "<blink>refused", "the server answered 500"]
    reports = (
        {"format": 1, "kind": "failed", "url": f"http://docs.test/{number}", "version": number, "detail": cause}
        for number, cause in enumerate(causes, 1)
    )
    machine.run("index", "--from", machine.save("failed.jsonl", "\n".join(map(json.dumps, reports))))
    rows = serve().page("/monitor").xpath("//*[@id='failures'][not(@hidden)]//li")
    assert [" ".join(row.text_content().split()) for row in rows] == [
        "the server answered 500 2 URLs last at http://docs.test/3",
        "<blink>refused 1 URL last at http://docs.test/2",
    ]
    assert library.page("/monitor").xpath("//*[@id='failures'][@hidden]")


def test_an_indexer_without_its_broker_is_not_healthy(machine):
    machine.env["CRAWLBUS_TOKEN"] = TOKEN
    port, bearer = unused_port(), f"Bearer {TOKEN}"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        broker = f"amqp://me:hunter2@127.0.0.1:{closed.getsockname()[1]}/"
        job = machine.start("index", "--broker", broker, "--metrics-port", port, "--metrics-host", "0.0.0.0")
        eventually(lambda: accepts_connections(port), 60)
        assert fetch(port, "/metrics").status_code == 401
        eventually(lambda: fetch(port, "/healthz", Authorization=bearer).status_code == 503)
        (problem,) = fetch(port, "/healthz", Authorization=bearer).json()["problems"]
        assert "broker" in problem and "hunter2" not in problem
        assert samples(fetch(port, "/metrics", Authorization=bearer))["waiting"] == 1
        job.process.terminate()
        job.wait(0)


@pytest.mark.extended
def test_an_indexer_that_stands_by_is_healthy(machines, rabbit):
    ports, flags = [unused_port(), unused_port()], ("--broker", rabbit.url, "--task", f"t{uuid4().hex}")
    jobs = [machines(str(port)).start("index", *flags, "--metrics-port", port) for port in ports]
    eventually(lambda: any("stands by" in job.stderr for job in jobs), 60)
    assert [fetch(port, "/healthz").status_code for port in ports] == [200, 200]


def test_unavailable_metrics_port_stops_job(machine, command):
    index = ("index", "--from", machine.save("none.jsonl", ""), "--metrics-port")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--metrics-port" in command(machine, *index, taken.getsockname()[1], status=1).err
    assert "CRAWLBUS_TOKEN" in command(machine, *index, unused_port(), "--metrics-host", "0.0.0.0", status=2).err


def test_json_logs_hold_mistakes_and_odd_text_in_one_line(machine, command):
    key = 'a\x1b"\u2028b'
    settings = machine.save("logs.toml", '[monitor]\nlog_format = "json"')
    for flags in (
        ["--log-format", "json", "-c", f"{key}.toml"],
        ["-c", settings, "--from", "x", "-D", f"serve.server_name={key}\n:"],
    ):
        (line,) = command(machine, "index", *flags, status=2).err.splitlines()
        assert line.isprintable() and json.loads(line)["level"] == "error" and key in json.loads(line)["message"]
    assert command(machine, "tree", "-c", settings, status=1).err.startswith("error: ")


def test_the_plot_shows_rates_and_falls_back_to_the_last_activity():
    fetches = [(1000, 4), (1001, 2), (1010, 10)]
    live, later = plot_rate(fetches, 120, now=1012.5), plot_rate(fetches, 120, now=5010)
    assert (live.rates[-7:], live.top, live.current, live.ends_ago) == ([3, 0, 0, 0, 0, 5, 0], 6, 1, 0)
    assert (later.rates[-6:], later.current, later.ends_ago) == ([3, 0, 0, 0, 0, 5], 0, 4000)


@pytest.mark.extended
def test_a_silent_host_is_named_everywhere_and_a_failed_crawl_is_not_green(serve, machine, website, command):
    over = threading.Event()
    site, port = website({"/": lambda _: over.wait(300) and Answer("no", 403)}), unused_port()
    crawl = machine.start("crawl", site.url, "--metrics-port", port, "-D", "fetcher.timeout=300")
    front = serve()
    try:
        eventually(lambda: f"{site.host} has sent no answer" in crawl.stderr, 120)
        assert f"{site.host} has sent no answer" in command(machine, "status").out
        eventually(lambda: "Waiting for 1 silent host" in front.text("/monitor"))
        assert site.host in front.text("/monitor") and not front.page("/monitor").xpath(
            "//*[@id='state']/*[@class='badge good']"
        )
        for metrics in (fetch(port, "/metrics"), front.get("/metrics")):
            assert samples(metrics)[f"host_silent_seconds {site.host}"] >= 15
    finally:
        over.set()
    crawl.wait(1)
    eventually(lambda: front.page("/monitor").xpath("//*[@id='state']/*[@class='badge bad']/text()") == ["Failed"])
    assert "answered 403" in front.text("/monitor")
    assert {"crawl_failed": 1, "hosts_silent": 0}.items() <= samples(front.get("/metrics")).items()
