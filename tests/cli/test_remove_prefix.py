import json

import pytest

SITE = "http://docs.test"
PATHS = ["/", "/blog", "/blog/", "/blog/a", "/blog/old/b", "/blog?page=2", "/blogger", "/old-1", "/old_2", "/x/blog/"]


@pytest.fixture
def index(machine):
    def add(*paths):
        reports = (
            {"format": 1, "kind": "page", "version": 1, "url": SITE + path, "title": "", "text": f"otter n{path}"}
            for path in paths
        )
        machine.run("index", "--from", machine.save(f"{len(machine.jobs)}.jsonl", "\n".join(map(json.dumps, reports))))

    add(*PATHS)
    return add


@pytest.mark.parametrize(
    ("prefix", "removed"),
    [
        (f"{SITE}/blog/", ["/blog", "/blog/", "/blog/a", "/blog/old/b"]),
        ("DOCS.test/blog", ["/blog", "/blog/", "/blog/a", "/blog/old/b", "/blog?page=2"]),
        (f"{SITE}/old*", ["/old-1", "/old_2"]),
        (f"{SITE}/old_", ["/old_2"]),
    ],
)
def test_prefix_covers_whole_names(machine, index, prefix, removed):
    assert f"Removed {len(removed)} page" in machine.run("remove", "--prefix", prefix).stdout
    assert machine.hits("otter") == sorted(set(PATHS) - set(removed))


def test_later_pages_stay_out_until_undone(machine, index):
    machine.run("remove", "--prefix", f"{SITE}/blog/*")
    index("/blog/new")
    assert "/blog/new" not in machine.hits("otter")
    for path in ("/blog/new", "/blog/never-seen"):
        why = machine.ask("why", SITE + path)
        assert why["reason"] == "removed"
        assert f"remove --prefix {SITE}/blog/ --undo" in why["detail"]
    machine.run("remove", "--prefix", f"{SITE}/blog/", "--undo")
    assert machine.hits("otter") == sorted([*PATHS, "/blog/new"])
    machine.run("verify")


def test_undo_leaves_other_removals(machine, index):
    machine.run("remove", "--prefix", f"{SITE}/blog/", f"{SITE}/blog/old/")
    machine.run("remove", f"{SITE}/blog/a")
    assert "--prefix" in machine.run("remove", "--undo", f"{SITE}/blog/", f"{SITE}/blog/unseen", status=1).stderr
    assert "prefix: 2 pages" in machine.run("remove", "--prefix", f"{SITE}/blog/", "--undo").stdout
    index("/blog/unseen")
    assert machine.hits("otter") == sorted({*PATHS, "/blog/unseen"} - {"/blog/a", "/blog/old/b"})


def test_wildcards_are_refused_before_any_change(machine, index):
    refused = machine.run("remove", f"{SITE}/", f"{SITE}/blog/*", status=2)
    assert f"`crawlbus remove --prefix {SITE}/blog/`" in refused.stderr
    assert "--exclude" in machine.run("remove", "--prefix", f"{SITE}/", f"{SITE}/*/old", status=2).stderr
    assert machine.hits("otter") == sorted(PATHS)
