"""Slow searches hold up no others, have a deadline, and are dropped when their client has gone."""

import asyncio
import json
import os
import random
import signal
import socket
import time
from pathlib import Path
from urllib.parse import urlencode

import pytest

from crawlbus_indexer.search.places import Places
from support.waiting import eventually

SLOW = " OR ".join(f'"{"0 " * zeros}1 1"' for zeros in range(54, 58))
SLOW_REQUEST = f"GET /api/search?{urlencode({'q': SLOW})} HTTP/1.1\r\nHost: localhost\r\n\r\n"


@pytest.fixture
def table(machine, request):
    """Indexes tables of zeros and ones, in each of which SLOW takes some seconds."""
    texts = (" ".join(random.Random(n + 1).choices("0001", k=900_000)) for n in range(getattr(request, "param", 1)))
    pages = [{"url": f"http://a.test/table{n}", "text": text} for n, text in enumerate(texts)]
    pages.append({"url": "http://a.test/", "text": "otter"})
    reports = (json.dumps({"format": 1, "kind": "page", "version": 1, "title": ""} | page) for page in pages)
    machine.run("index", "--from", machine.save("pages.jsonl", "\n".join(reports)))


def workers(front):
    """Returns the state of each search process by its id: R while it runs."""
    pid, states = front.job.process.pid, {}
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        try:
            states[int(child)] = Path(f"/proc/{child}/stat").read_text().rpartition(") ")[2][0]
        except OSError:
            continue
    return states


def busy_workers(front):
    return {pid for pid, state in workers(front).items() if state == "R"}


def is_gone(pid):
    return not (stat := Path(f"/proc/{pid}/stat")).exists() or ") Z" in stat.read_text()


def wait_until_busy(pid):
    """Waits until a process has used another half second of CPU time."""

    def ticks():
        return int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[11])

    enough = ticks() + os.sysconf("SC_CLK_TCK") / 2
    eventually(lambda: ticks() > enough, 60)


def ask_slowly(front, request=SLOW_REQUEST):
    client = socket.create_connection(("127.0.0.1", int(front.url.rpartition(":")[2])))
    client.sendall(request.encode())
    client.setblocking(False)
    return client


def test_slow_searches_hold_up_no_others_and_end_with_their_clients(table, serve):
    front = serve("-D", "serve.workers=1", "-D", "serve.search_timeout=600")
    clients = [ask_slowly(front) for _ in range(5)]
    front.get("/healthz")
    assert front.search("otter")["total"] == 1
    for client in clients:
        with pytest.raises(BlockingIOError):
            client.recv(1)
    busy = busy_workers(front)
    assert busy
    for client in clients:
        client.close()
    eventually(lambda: busy - set(workers(front)) and "R" not in workers(front).values(), 30)
    assert front.search("otter")["total"] == 1
    assert "failed" not in front.stop().stderr


@pytest.mark.parametrize("table", [4], indirect=True)
def test_a_search_beside_three_slow_ones_goes_on_until_its_place_is_wanted(table, serve, cleanup):
    front = serve("-D", "serve.workers=1", "-D", "serve.search_timeout=600")
    for _ in range(4):
        cleanup.enter_context(ask_slowly(front))
    eventually(lambda: len(busy_workers(front)) == 4, 60)
    started = set(workers(front))
    time.sleep(4)
    assert set(workers(front)) == started
    assert front.search("otter")["total"] == 1
    assert len(started - set(workers(front))) == 1


@pytest.mark.parametrize("version", ["", "MCP-Protocol-Version: 2025-06-18\r\n"], ids=["no version", "2025"])
def test_an_assistants_search_ends_with_its_client(table, serve, version):
    front = serve("-D", "serve.search_timeout=600")
    front.search("otter")
    (worker,) = workers(front)
    call = {"name": "search", "arguments": {"query": SLOW}}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
    head = f"POST /mcp HTTP/1.1\r\nHost: localhost\r\n{version}Content-Length: {len(body)}\r\n"
    head += "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
    with ask_slowly(front, f"{head}\r\n{body}"):
        wait_until_busy(worker)
    eventually(lambda: is_gone(worker), 30)
    assert "failed" not in front.stop().stderr


@pytest.mark.parametrize(("is_congested", "expected"), [(False, [2, 3, 4]), (True, [3, 2, 0])])
def test_newest_search_goes_first_behind_slow_ones_and_cancelling_loses_no_place(is_congested, expected):
    async def search(places, number):
        await places.acquire()
        served.append(number)
        places.release()

    async def burst():
        places = Places(1, lambda: is_congested)
        await places.acquire()
        searches = [asyncio.create_task(search(places, number)) for number in range(5)]
        await asyncio.sleep(0)
        searches[1].cancel()
        places.release()
        searches[4 if is_congested else 0].cancel()  # just as its turn comes
        await asyncio.wait_for(asyncio.gather(*searches, return_exceptions=True), 30)
        await asyncio.wait_for(places.acquire(), 30)

    served = []
    asyncio.run(burst())
    assert served == expected


def test_oldest_search_is_not_passed_over_for_ever():
    async def search(places, name):
        await places.acquire()
        served.append(name)

    async def stream():
        places = Places(1, lambda: True)
        await places.acquire()
        searches = []
        for name in ["oldest", *["newer"] * 10]:
            searches.append(asyncio.create_task(search(places, name)))
            await asyncio.sleep(0)
            if name == "newer":
                places.release()

    served = []
    asyncio.run(stream())
    assert "oldest" in served[1:]


def test_a_search_past_its_deadline_is_stopped(table, serve):
    front = serve("-D", "serve.search_timeout=0.5")
    answer = front.get("/api/search", 503, headers={"X-Forwarded-For": "192.0.2.1"}, q=SLOW)
    assert "over 0.5 seconds" in answer.json()["error"]
    eventually(lambda: "R" not in workers(front).values(), 30)


def test_a_killed_worker_is_replaced_and_none_outlives_the_server(serve):
    front = serve()
    front.search("otter")
    os.kill(*workers(front), signal.SIGKILL)
    eventually(lambda: not workers(front), 30)
    front.search("otter")
    (worker,) = workers(front)
    front.job.process.kill()
    eventually(lambda: is_gone(worker), 30)


@pytest.mark.parametrize("table", [4], indirect=True)
def test_a_busy_worker_dies_with_the_server(table, serve, cleanup):
    front = serve("-D", "serve.search_timeout=600")
    front.search("otter")
    cleanup.enter_context(ask_slowly(front))
    (worker,) = workers(front)
    wait_until_busy(worker)
    front.job.process.kill()
    eventually(lambda: is_gone(worker), 5)
