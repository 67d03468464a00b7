"""A page that takes longer than a lease is fetched once."""

import pytest

from crawlbus_fetcher.frontier import leases
from frontier.test_contract import Driver


def test_fetcher_does_not_expire_a_lease_that_it_is_working_on(store):
    fetcher = Driver(store)
    fetcher.seed("slow")
    (lease,) = fetcher.lease()
    fetcher.ahead = 10 * fetcher.config.lease_seconds
    batch = fetcher.do(lambda tx: leases.lease(tx, fetcher.config, 10, 10, held=[lease]))
    assert not batch.to_fetch
    assert fetcher.record(lease).is_accepted


SLOW_FILTER = """
import time
from crawlbus import Page

class Slow:
    def __call__(self, page: Page):
        time.sleep(25)
        return page
"""


@pytest.mark.extended
def test_other_fetcher_does_not_take_a_page_from_a_blocked_one(machines, website, redis, task):
    site, jobs = website({"/": "marmot"}), []
    for name in "ab":
        machine = machines(name)
        machine.save("slow.py", SLOW_FILTER)
        wiring = machine.save("slow.toml", '[fetcher]\nfilters = ["slow"]\n[filters.slow]\ntype = "slow:Slow"\n')
        jobs.append(
            machine.start("fetch", site.url, "-c", wiring, "--frontier", redis.url, "--task", task, "--to", "out")
        )
    for job in jobs:
        job.wait()
    assert site.fetched == ["/"]
