"""Slow searches hold up no others, have a deadline, and are dropped when their client has gone."""

import asyncio
import json
import os
import random
import signal
import socket
from pathlib import Path
from urllib.parse import urlencode

import pytest

from crawlbus_indexer.search.places import Places
from support.waiting import eventually

SLOW = " OR ".join(f'"{"0 " * zeros}1 1"' for zeros in range(54, 58))


@pytest.fixture
def table(machine):
    text = " ".join(random.Random(1).choices("0001", k=900_000))
    pages = [{"url": "http://a.test/table", "text": text}, {"url": "http://a.test/", "text": "otter"}]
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


def ask_slowly(front):
    client = socket.create_connection(("127.0.0.1", int(front.url.rpartition(":")[2])))
    client.sendall(f"GET /api/search?{urlencode({'q': SLOW})} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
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
    busy = {pid for pid, state in workers(front).items() if state == "R"}
    assert busy
    for client in clients:
        client.close()
    eventually(lambda: busy - set(workers(front)) and "R" not in workers(front).values(), 30)
    assert front.search("otter")["total"] == 1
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
    eventually(lambda: not (stat := Path(f"/proc/{worker}/stat")).exists() or ") Z" in stat.read_text(), 30)
