"""What the hash of settings sees of credentials and of users' components."""

import pytest

from crawlbus.config.configurator import Binding
from crawlbus.config.identities import settings_identity
from crawlbus_fetcher.hosts import Hosts, HostSettings
from crawlbus_fetcher.settings_hash import SettingsHashes
from crawlbus_fetcher.sites import Sites


def hash_of(**table):
    return SettingsHashes(Sites(hosts=Hosts({"a.test": HostSettings(**table)}))).for_url("https://a.test/")


def test_hash_follows_who_asks_and_what_is_read():
    tables = [{}, {"username": "a"}, {"username": "b"}, {"headers": {"X-Key": "1"}}, {"headers": {"X-Key": "2"}}]
    assert len({hash_of(**table) for table in [*tables, {"content": "main"}]}) == 6


def test_hash_ignores_the_password_the_pace_and_the_order_of_cookies():
    one = hash_of(username="a", password="hunter2", cookies={"a": "1", "b": "2"})
    assert one == hash_of(username="a", password="other", cookies={"b": "2", "a": "1"}, delay=5)


@pytest.mark.parametrize(
    ("settings", "is_noticed"),
    [
        (lambda secret: {"api_key": secret}, True),
        (lambda secret: {"password": secret}, False),
        (lambda secret: {"url": f"https://me:{secret}@a.test/"}, False),
        (lambda secret: {"login": {"password": secret}}, False),
    ],
)
def test_component_identity_holds_no_secret(settings, is_noticed):
    one, other = (settings_identity(Binding(dict, None, settings=settings(it))) for it in ("hunter2", "swordfish"))
    assert "hunter2" not in one and (one != other) == is_noticed
