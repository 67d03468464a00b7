"""Sites on their own schedules, in a service that is spread over several processes."""

import pytest

from support.command import QUICK
from support.waiting import eventually
from support.website import tree


def table(name, site, every, title=""):
    return f'[sites.{name}]\nurl = "{site.url}"\nevery = "{every}"\ntitle = "{title}"\n'


@pytest.mark.extended
def test_fetchers_share_schedules_and_a_retirement_reaches_the_indexer(fleet, machines, website, rabbit, task):
    often, seldom, old = website({"/": "larva"}), website(tree(6, "stone")), website(tree(3, "fossil"))
    indexer, common = machines("indexer"), ("--broker", rabbit.url, "--task", task)
    indexer.start("index", *common)

    def start(name, toml):
        machine = machines(name)
        config = "-c", machine.save("sites.toml", toml)
        return machine.start("fetch", *config, *common, *fleet.flags, *QUICK, "--user-agent", name)

    def titles():
        status = indexer.ask("status", "--task", task)
        return {site["title"]: site["pages"] for site in status["sites"]}

    def await_refreshes(number):
        before = len(often.fetched)
        eventually(lambda: len(often.fetched) >= before + number, 120)

    kept = table("often", often, "1s") + table("seldom", seldom, "1d", "Stones")
    first = start("first", kept + table("old", old, "1d"))
    eventually(lambda: titles() == {"often": 1, "Stones": 6, "old": 3}, 120)
    second = start("second", kept + table("old", old, "1d"))
    eventually(lambda: fleet.desk.ask("status", *fleet.flags, "--task", task)["frontier"]["fetchers"] == 2, 120)
    await_refreshes(3)
    first.process.terminate()
    first.wait()
    often.routes["/"] = "butterfly"
    eventually(lambda: indexer.hits("butterfly", "--task", task), 120)
    assert sorted(seldom.fetched) == sorted(tree(6))

    plan = fleet.desk.ask("plan", "-c", fleet.desk.save("new.toml", kept), *fleet.flags, "--task", task)
    assert ([page["site"] for page in plan["remove"]], plan["add"]) == (["old"] * 3, [])

    old.visits.clear()
    start("third", kept.replace("Stones", "Rocks"))
    eventually(lambda: titles() == {"often": 1, "Rocks": 6}, 120)
    await_refreshes(2)
    assert old.visits == [] and second.process.poll() is None

    # One request a second in all, not one by each fetcher.
    times = [visit.time for visit in often.visits if visit.path == "/"]
    assert len(times) <= times[-1] - times[0] + 4
