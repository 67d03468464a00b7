import asyncio
import os
import signal
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest

from crawlbus_fetcher.fields import ExtraField, ExtraFields
from crawlbus_fetcher.hosts import Hosts, HostSettings
from crawlbus_fetcher.parsers.base import Body
from crawlbus_fetcher.parsers.pool import ParserPool
from crawlbus_fetcher.settings import FetcherSettings, Limits
from crawlbus_fetcher.sites import Sites
from crawlbus_shared.errors import CrawlbusError
from support.waiting import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds the workers in /proc")

# libxml2 looks through all the open elements for each stray end tag, so this takes minutes.
SLOW_PAGE = "<b>" * 1_400_000 + "</i>" * 1_400_000  # as slow as a page within the size limit gets


@asynccontextmanager
async def parsers(hosts=None, fields=None, user_agent="crawlbus", **limits):
    settings = FetcherSettings(user_agent=user_agent)
    pool = ParserPool(Sites(settings, Hosts(hosts), Limits(**limits), ExtraFields(fields or {})))
    try:
        yield pool
    finally:
        await pool.close()


def body(html, host="site.test"):
    return Body(f"http://{host}/", html.encode(), "text/html")


async def texts(pool, count):
    documents = await asyncio.gather(*(pool.parse(body(f"<p>{number}")) for number in range(count)))
    return [int(document.page.text) for document in documents]


def workers_of(parent):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_child = f"\nPPid:\t{parent}\n" in (process / "status").read_text()
            if is_child and b"parsers.worker" in (process / "cmdline").read_bytes():
                found.append(int(process.name))
    return found


def is_running(pid):
    with suppress(OSError):
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    return False


def signal_workers(number):
    for pid in workers_of(os.getpid()):
        with suppress(ProcessLookupError):
            os.kill(pid, number)


@pytest.fixture(params=["asyncio", "uvloop"])
def run(request):
    return pytest.importorskip(request.param).run


def test_workers_start_on_first_use_outlive_signals_and_end_on_close(run):
    async def scenario():
        async with parsers() as pool:
            assert not workers_of(os.getpid())
            assert await texts(pool, 200) == list(range(200))
            for number in (signal.SIGINT, signal.SIGKILL):
                pending = asyncio.create_task(texts(pool, 200))
                await asyncio.sleep(0.002)
                signal_workers(number)
                assert await pending == list(range(200))
        assert not workers_of(os.getpid())

    run(scenario())


def test_settings_reach_the_workers():
    html = '<meta name="mybot" content="noindex"><p>one<p class="b">two'
    hosts, fields = {"wiki.test": HostSettings(content=".b")}, {"bee": ExtraField(css=".b")}

    async def scenario():
        async with parsers(hosts, fields, user_agent="MyBot/1.0 (+about)") as pool:
            return [await pool.parse(body(html, host)) for host in ("wiki.test", "site.test")]

    wiki, other = asyncio.run(scenario())
    assert (wiki.page.text, other.page.text, other.page.fields) == ("two", "one\ntwo", {"bee": "two"})
    assert "mybot" in other.noindex


def test_parser_exception_is_logged_with_its_traceback(caplog):
    async def scenario():
        async with parsers() as pool:
            return await pool.parse(Body("http://site.test/a.pdf", b"%PDF-1.7 damaged"))

    with caplog.at_level("DEBUG", "crawlbus_fetcher.parsers"):
        assert "Traceback" not in asyncio.run(scenario()).detail
    (record,) = caplog.records
    assert record.levelname == "DEBUG"
    assert all(part in record.message for part in ("http://site.test/a.pdf", "Traceback", "PdfiumError"))


def test_timeout_fails_only_the_slow_file():
    async def scenario():
        async with parsers(parse_seconds=1) as pool:
            return await asyncio.gather(pool.parse(body(SLOW_PAGE)), pool.parse(body(SLOW_PAGE)), texts(pool, 20))

    *hung, others = asyncio.run(scenario())
    assert all(result.reason == "failed" and "limits.parse_seconds" in result.detail for result in hung)
    assert others == list(range(20))  # their wait did not count against them


def test_repeated_crash_fails_only_that_file():
    async def scenario():
        async with parsers(parse_seconds=200) as pool:
            pending = asyncio.create_task(pool.parse(body(SLOW_PAGE)))
            pause = 0.5
            while not (await asyncio.wait([pending], timeout=pause))[0]:
                signal_workers(signal.SIGSEGV)
                pause *= 1.3  # so that workers get to start, even on a loaded machine
            return pending.result(), await texts(pool, 3)

    result, others = asyncio.run(scenario())
    assert (result.reason, "crashing" in result.detail, others) == ("failed", True, [0, 1, 2])


def test_cancelled_calls_do_not_mix_up_the_answers(run):
    async def scenario():
        async with parsers() as pool:
            await texts(pool, 1)
            cancelled = [asyncio.create_task(pool.parse(body("<p>-1"))) for _ in range(50)]
            await asyncio.sleep(0)
            for task in cancelled:
                task.cancel()
            assert await texts(pool, 20) == list(range(20))
            busy = asyncio.create_task(pool.parse(body(SLOW_PAGE)))
            await asyncio.sleep(0.05)
        await asyncio.wait([busy])
        assert busy.cancelled() and not workers_of(os.getpid())

    run(scenario())


def test_worker_that_cannot_start_raises(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "removed-python"))

    async def scenario():
        async with parsers() as pool:
            await texts(pool, 1)

    with pytest.raises(CrawlbusError, match="Cannot start a parser process"):
        asyncio.run(scenario())


def test_a_busy_worker_dies_with_its_parent(cleanup):
    script = """if True:
        import asyncio
        from crawlbus_fetcher.parsers import pool

        async def main():
            limits = pool.Limits(parse_seconds=200)
            parsers = pool.ParserPool(pool.Sites(limits=limits))
            await parsers.parse(pool.Body("http://site.test/", b""))
            asyncio.get_running_loop().call_later(0.3, lambda: print(flush=True))
            await parsers.parse(pool.Body("http://site.test/", b"<b>" * 300_000 + b"</i>" * 300_000))

        asyncio.run(main())
    """
    parent = cleanup.enter_context(subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE))
    cleanup.callback(parent.kill)
    parent.stdout.readline()
    (worker,) = workers_of(parent.pid)
    parent.kill()
    eventually(lambda: not is_running(worker))


def test_workers_run_at_a_lower_priority():
    async def scenario():
        async with parsers() as pool:
            await texts(pool, 1)
            return [os.getpriority(os.PRIO_PROCESS, pid) for pid in workers_of(os.getpid())]

    assert asyncio.run(scenario()) == [min(os.nice(0) + 4, 19)]


@pytest.mark.skipif(not Path("/proc/self/autogroup").exists(), reason="this kernel does not schedule by session")
def test_sessions_of_workers_get_a_lower_priority():
    def priorities():
        return {Path(f"/proc/{pid}/autogroup").read_text().split()[-1] for pid in workers_of(os.getpid())}

    async def scenario():
        async with parsers() as pool, asyncio.timeout(30):
            while priorities() != {"4"}:
                await texts(pool, 20)

    own = Path("/proc/self/autogroup").read_text()
    asyncio.run(scenario())
    assert Path("/proc/self/autogroup").read_text() == own
