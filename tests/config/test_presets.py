import pytest

from crawlbus.config.components import component_refs
from crawlbus.config.layers import Origin
from crawlbus.config.loading import load_config
from crawlbus.config.presets import preset_crawl, preset_feed, preset_fetch, preset_index
from crawlbus.runtime.job import plan_job
from crawlbus_fetcher.hosts import Hosts
from crawlbus_shared.errors import ConfigError

SPLIT = """
    broker.url = "${BUS}"
    fetcher = { sources = ["seeds"], storages = ["amqp", "fetch-log"] }
    indexer = { sources = ["amqp"], filters = ["size"], storages = ["index", "archive"] }
    sources.seeds = { type = "url-file", path = "urls.txt" }
    storages.archive = { type = "jsonl", path = "pages.jsonl" }
"""
SEED = ["http://localhost/"]


@pytest.fixture
def split(save):
    return load_config([save("a.toml", SPLIT)])


def with_broker(config, flag="--broker"):
    config.set(("broker", "url"), "amqp://localhost/", Origin(flag))
    return config


def wiring(config, half):
    return tuple([wire.name for wire in component_refs(config, half, kind)] for kind in ("sources", "storages"))


def test_crawl_joins_the_halves_of_a_split_configuration_and_needs_no_broker(split):
    preset_crawl(split, SEED, [])
    assert wiring(split, "fetcher") == (["seeds", "command line"], ["fetch-log", "index", "archive"])
    job = plan_job(split, ["fetcher", "indexer"])
    assert [half.name for half in job.halves] == ["fetcher"] and not job.is_service
    assert job.halves[0].filters[-1].label.startswith("filter size")


def test_fetch_to_a_file_replaces_the_broker(split):
    preset_fetch(split, [], ["more.txt"], "out.jsonl")
    assert wiring(split, "fetcher") == (["seeds", "file more.txt"], ["fetch-log", "file out.jsonl"])


@pytest.mark.parametrize("flag", ["--broker", "CRAWLBUS_BROKER"])
@pytest.mark.parametrize(("seeds", "source"), [(SEED, "command line"), ([], "url-queue")])
def test_fetch_on_a_broker_is_a_service_only_without_seeds(flag, seeds, source):
    config = with_broker(load_config(defines=["fetcher.storages=index"]), flag)
    preset_fetch(config, seeds, [], None)
    assert wiring(config, "fetcher") == ([source], ["amqp"])
    assert plan_job(config, ["fetcher"]).is_service == (not seeds)
    assert not plan_job(config, ["fetcher"], until_done=True).is_service


def test_a_file_wins_over_a_broker_in_the_environment():
    config = with_broker(load_config(), "CRAWLBUS_BROKER")
    preset_fetch(config, [], [], "a.jsonl")
    preset_index(config, ["a.jsonl"])
    assert wiring(config, "fetcher") == ([], ["file a.jsonl"])
    assert wiring(config, "indexer") == (["file a.jsonl"], ["index"])


def test_index_needs_none_of_the_fetchers_secrets_or_modules_but_still_finds_typos(save):
    def plan(more):
        config = load_config([save("a.toml", SPLIT + more)])
        preset_index(config, ["in.jsonl"])
        return plan_job(config, ["indexer"])

    job = plan("hosts.a.headers.X = '${UNSET}'\nfilters.a.type = 'absent:A'")
    assert [storage.ref.name for storage in job.halves[0].storages] == ["index", "archive"]
    with pytest.raises(ConfigError, match="Did you mean 'delay'"):
        plan("hosts.a.deley = 1")


def test_the_broker_is_opened_after_whatever_takes_a_lock():
    config = with_broker(load_config())
    preset_index(config, [])
    order = [type(part.instance).__name__ for part in plan_job(config, ["indexer"]).opening_order]
    assert order.index("IndexStorage") < order.index("Broker") < order.index("AmqpSource")


@pytest.mark.parametrize(
    "preset",
    [lambda c: preset_fetch(c, SEED, [], None), lambda c: preset_index(c, []), lambda c: preset_feed(c, ["a"])],
)
def test_preset_without_source_or_destination_names_the_flag(preset):
    with pytest.raises(ConfigError, match="--broker"):
        preset(load_config())


@pytest.mark.parametrize("seed", ["http://me:p%40s@s@localhost:81/a@b", "me:p%40s@s@localhost:81/a@b"])
def test_a_seeds_password_moves_to_its_host(seed):
    config = load_config()
    preset_fetch(config, [seed], [], "out.jsonl")
    job = plan_job(config, ["fetcher"])
    host = job.configurator.service(Hosts).get("localhost:81")
    assert (host.username, host.password) == ("me", "p@s@s")
    assert job.halves[0].sources[0].binding.instance.urls == [seed.replace("me:p%40s@s@", "")]
