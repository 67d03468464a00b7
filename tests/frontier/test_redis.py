"""The Redis store under the faults that a network and a server add."""

import asyncio
import socket
import threading
from contextlib import closing

import pytest
import trustme

from crawlbus_fetcher.frontier import enqueue, leases, results, rounds
from crawlbus_fetcher.frontier.backends import redis as redis_store
from crawlbus_fetcher.frontier.backends.base import DataLossError, LockLostError, StoreUnavailableError, Write
from crawlbus_fetcher.frontier.backends.redis import RedisStore
from crawlbus_fetcher.frontier.enqueue import Candidate
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.models import FrontierConfig, Outcome
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_fetcher.redis_url import RedisAddress
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_shared.errors import CrawlbusError, NewerFormatError, SettingError
from crawlbus_shared.progress import Progress
from crawlbus_shared.workspace import Workspace
from support.redis import Redis, Relay
from support.waiting import eventually, unused_port


@pytest.fixture
def connect(cleanup, redis, task):
    return lambda url=redis.url, task=task: cleanup.enter_context(closing(RedisStore(url, task)))


@pytest.fixture
def own_redis(cleanup):
    return lambda *options, **more: cleanup.enter_context(closing(Redis(*options, **more)))


@pytest.fixture
def relay(cleanup, redis):
    return cleanup.enter_context(closing(Relay(redis)))


def put(store, value):
    with store.transaction() as transaction:
        transaction.commit([Write("key", value, "queue", 1, None)])


def get(store):
    with store.transaction(write=False) as transaction:
        return transaction.get(["key"]).get("key")


def with_frontier(url, task, work):
    async def run():
        frontier = Frontier(Workspace(task=task), FetcherSettings(frontier=url), Progress())
        await frontier.open()
        try:
            return await work(frontier)
        finally:
            await frontier.close()

    return asyncio.run(run())


def test_concurrent_writers_lose_no_update(connect, task, redis):
    def count():
        async def work(frontier):
            serials.extend([await frontier.apply(Transaction.next_serial) for _ in range(50)])

        with_frontier(redis.url, task, work)

    serials, threads = [], [threading.Thread(target=count) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(serials) == list(range(1, 201))


@pytest.mark.parametrize("step", ["read", "commit"])
def test_stalled_lock_holder_is_fenced_off(connect, monkeypatch, step):
    monkeypatch.setattr(redis_store, "_MIN_LOCK_MS", 100)
    silent, other = connect(), connect()
    with pytest.raises(LockLostError), silent.transaction() as transaction:
        put(other, b"other")
        transaction.get(["key"]) if step == "read" else transaction.commit([Write("key", b"late", None, 0, None)])
    assert (get(other), silent.was_committed()) == (b"other", False)


def test_uncontended_expired_lock_still_commits(connect, redis, task, monkeypatch):
    monkeypatch.setattr(redis_store, "_MIN_LOCK_MS", 10)
    store = connect()
    with store.transaction() as transaction:
        eventually(lambda: not redis.ask("EXISTS", f"crawlbus:{task}:lock"))
        transaction.commit([Write("key", b"slow", None, 0, None)])
    assert get(store) == b"slow"


@pytest.mark.parametrize("lost", ["request", "reply"])
def test_transaction_whose_commit_is_lost_counts_once(relay, task, lost):
    async def work(frontier):
        relay.lose = lost
        return [await frontier.apply(Transaction.next_serial) for _ in range(2)], frontier.data_losses

    assert with_frontier(relay.url, task, work) == ([1, 2], 0)
    assert relay.lost_request


def test_abandoned_commit_is_never_applied(connect, relay, redis):
    store = connect(relay.url)
    relay.lose = "request"
    with pytest.raises(StoreUnavailableError):
        put(store, b"late")
    assert not store.was_committed()
    with socket.create_connection((redis.host, redis.port)) as straggler:
        straggler.sendall(relay.lost_request)
        assert straggler.recv(100) == b"$-1\r\n"
    assert get(store) is None


def test_round_trips_do_not_grow_with_the_batch(relay, task):
    config = FrontierConfig()

    async def trips_for(frontier, hosts):
        seeds = [Candidate(f"http://{hosts}-{number}.test/") for number in range(hosts)]
        await frontier.apply(rounds.begin, config)
        before = relay.round_trips
        await frontier.apply(enqueue.add_candidates, config, seeds)
        entries = (await frontier.apply(leases.lease, config, hosts, 0, True)).to_fetch
        fetched = [results.Result(Outcome("noindex"), candidates=[Candidate(seeds[0].url, 1)]) for _ in entries]
        await asyncio.gather(*(frontier.apply(leases.release, lease, leases.HostDelay()) for lease in entries))
        await asyncio.gather(*(frontier.apply(results.record, config, *p) for p in zip(entries, fetched, strict=True)))
        assert len(entries) == hosts
        return relay.round_trips - before

    async def work(frontier):
        return await trips_for(frontier, 1), await trips_for(frontier, 20)

    few, many = with_frontier(relay.url, task, work)
    assert many == few <= 12


def test_large_transaction_keeps_values_and_ranks_exact(connect):
    store, keys = connect(), [f"u é{number}" for number in range(9000)]
    with store.transaction() as transaction:
        transaction.commit([Write(key, b"\0\xff", "a b", 2**52 + n, None) for n, key in enumerate(keys)])
    with store.transaction() as transaction:
        assert transaction.get(keys) == dict.fromkeys(keys, b"\0\xff")
        assert [key for key, _ in transaction.scan("a b", 2**52, 2**52 + 8998, 9000)] == keys[1:-1]


def test_tasks_share_nothing_and_clearing_leaves_no_key(connect, redis, task):
    store, other = connect(), connect(task=f"{task}.2")
    put(store, b"one")
    put(other, b"two")
    store.clear()
    assert (redis.ask("KEYS", f"crawlbus:{task}:*"), get(other)) == ([], b"two")


def test_newer_format_is_refused_and_left_alone(connect, redis, task):
    redis.ask("HSET", f"crawlbus:{task}:meta", "format", redis_store.FORMAT + 1)
    for use in (RedisStore.check, lambda store: put(store, b"x")):
        with pytest.raises(NewerFormatError, match="upgrade crawlbus"):
            use(connect())
    assert redis.ask("KEYS", f"crawlbus:{task}:*") == [f"crawlbus:{task}:meta".encode()]


@pytest.mark.parametrize("state", ["whole", "older", "empty"])
def test_restart_is_survived_and_a_loss_is_noticed_once(connect, own_redis, state):
    server = own_redis("--appendonly", "yes" if state == "whole" else "no")
    store = connect(server.url)
    put(store, b"older")
    if state == "older":
        server.ask("SAVE")
    put(store, b"whole")
    server.restart()
    with pytest.raises(StoreUnavailableError, match="Cannot reach"):
        get(store)
    assert get(store) == (None if state == "empty" else state.encode())
    for _ in range(3):  # these take the revision past the one that was seen
        put(connect(server.url), b"newcomer")
    if state != "whole":
        with pytest.raises(DataLossError):
            put(store, b"next")
    put(store, b"next")
    assert get(store) == b"next"


def test_full_redis_is_waited_for_and_nothing_is_half_written(connect, own_redis):
    server = own_redis()
    store = connect(server.url)
    with pytest.raises(StoreUnavailableError, match="maxmemory"), store.transaction() as transaction:
        server.ask("CONFIG", "SET", "maxmemory", 1)
        transaction.commit([Write("key", b"x", "queue", 1, None)])
    server.ask("CONFIG", "SET", "maxmemory", 0)
    assert (store.was_committed(), get(store)) == (False, None)


def test_a_server_that_became_a_replica_is_waited_for(connect, own_redis):
    server, primary = own_redis(), own_redis()
    store = connect(server.url)
    server.ask("REPLICAOF", "127.0.0.1", primary.port)
    with pytest.raises(StoreUnavailableError, match="refuses for now"), store.transaction():
        pass


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], []),
        (["--appendonly", "no"], ["keeps nothing on disk"]),
        (["--appendonly", "no", "--save", "60 1"], ["last snapshot"]),
        (["--appendonly", "no", "--rename-command", "CONFIG", ""], ["no append-only file"]),
        (["--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru"], ["may evict"]),
        (["--maxmemory", "1gb", "--maxmemory-policy", "volatile-lru"], []),
    ],
)
def test_risky_server_settings_are_named(connect, own_redis, options, words):
    warnings = connect(own_redis(*options).url).check()
    assert all(word in warning for word, warning in zip(words, warnings, strict=True))


def test_connection_errors_hide_the_password(connect, own_redis, redis, website):
    port = own_redis(password="right/one").port
    assert connect(f"redis://:right%2Fone@127.0.0.1:{port}/1").check() == []
    for url, words in {
        f"redis://:hunter2@127.0.0.1:{port}": "refused the user name or password",
        f"redis://me:hunter2@127.0.0.1:{port}": "refused the user name or password",
        f"redis://127.0.0.1:{port}": "wants a password",
        f"redis://:hunter2@127.0.0.1:{redis.port}": "refused the user name or password",
        f"redis://127.0.0.1:{redis.port}/99": "DB index is out of range",
        f"redis://:hunter2@127.0.0.1:{unused_port()}": "Cannot reach Redis at 127.0.0.1",
        f"redis://:hunter2@{website().host}": "is not Redis|Cannot reach",
    }.items():
        with pytest.raises((CrawlbusError, StoreUnavailableError), match=words) as caught:
            connect(url).check()
        assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "rest", ["", ":hunter2/x@h", ":12/hunter2@h", "u:12#hunter2@h", "u:1?hunter2=@h", "h:99999", "h/x", "a..b", "h?a=1"]
)
def test_malformed_url_is_refused_and_not_quoted(rest):
    with pytest.raises(SettingError, match="write it like") as caught:
        RedisAddress.parse(f"redis://{rest}")
    assert "hunter2" not in str(caught.value)


def test_tls_checks_the_authority_and_the_name(connect, own_redis, tmp_path):
    authority, port = trustme.CA(), unused_port()
    authority.cert_pem.write_to_path(trusted := tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(own := tmp_path / "server.pem")
    own_redis("--tls-port", port, "--tls-cert-file", own, "--tls-key-file", own, "--tls-auth-clients", "no")
    store = connect(f"rediss://127.0.0.1:{port}?ssl_ca_certs={trusted}")
    put(store, b"secret")
    assert get(store) == b"secret"
    for url, words in {
        f"rediss://127.0.0.1:{port}": "not trusted",
        f"rediss://localhost:{port}?ssl_ca_certs={trusted}": "not trusted",
        f"rediss://127.0.0.1:{port}?ssl_ca_certs={tmp_path}/none.pem": "no such file",
        f"redis://127.0.0.1:{port}": "if and only if it uses TLS",
    }.items():
        with pytest.raises((CrawlbusError, StoreUnavailableError), match=words):
            connect(url).check()
