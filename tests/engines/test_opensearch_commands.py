"""Checks OpenSearch through the command line."""

import json
import shutil
import ssl
import subprocess

import pytest
import trustme

from support.waiting import eventually
from support.website import tree

pytestmark = pytest.mark.extended

PASSWORD = "s3cr/et:p@ss"
PAGES = {
    "/fox": "The quick brown fox jumps over the lazy dog.",
    "/dog": "A lazy dog sleeps, and brown foxes run quickly.",
    "/code": "Call os.path.join in C++ or read_file. 日本語の文章",
}


def reports(pages, version=1):
    page = {"format": 1, "kind": "page", "version": version}
    lines = (page | {"url": f"http://site.test{path}", "title": path[1:], "text": text} for path, text in pages.items())
    return "".join(json.dumps(line) + "\n" for line in lines)


def index(machine, *flags, pages=PAGES, status=0):
    name = machine.save(f"reports{len(machine.jobs)}.jsonl", reports(pages))
    return machine.run("index", "--from", name, *flags, status=status)


@pytest.fixture
def flags(task):
    return ("--task", task)


def test_crawl_search_and_maintain(machine, website, opensearch, task, flags):
    site = website(tree(9))
    machine.crawl(site.url, "--engine", opensearch.url, *flags)
    assert machine.hits("token3", *flags) == ["/n3"]
    status = machine.ask("status", *flags)["index"]
    assert (status["documents"], status["engine"]) == (9, opensearch.url)
    ((first, aliases),) = opensearch.indices(task).items()
    alias = first.rpartition("-")[0]
    assert alias in aliases

    machine.run("remove", f"{site.url}/n3", *flags)
    assert opensearch.ask("GET", f"/{alias}/_count")["count"] == 8
    machine.run("reindex", *flags)
    ((second, aliases),) = opensearch.indices(task).items()
    assert second != first and alias in aliases
    machine.run("verify", *flags)

    (lost,) = opensearch.ask("GET", f"/{alias}/_search?size=1")["hits"]["hits"]
    opensearch.ask("DELETE", f"/{alias}/_doc/{lost['_id']}?refresh")
    assert lost["_source"]["url"] in machine.run("verify", *flags, status=1).stdout
    machine.run("verify", "--repair", *flags)
    assert len(machine.hits("common", *flags)) == 8

    opensearch.ask("DELETE", f"/{next(iter(opensearch.indices(task)))}")
    assert "crawlbus reindex" in machine.run("search", "common", *flags, status=1).stderr
    assert "Rebuilding" in machine.crawl(site.url, *flags).stderr
    assert len(machine.hits("common", *flags)) == 8


def test_moving_between_engines_changes_no_result_and_leaves_no_index(machine, opensearch, task, flags):
    typed = ["fox", "lazy dog", '"lazy dog" -jumps', "qu*", "title:dog OR c++", "join", "日本語", "brown zebra", "foz"]
    typed += [
        "site:site.test -fox",
        " ".join(f"aB{n}_c.d" for n in range(64)),
        "".join(map(chr, range(0x4E00, 0x5200))),
    ]
    machine.save("queries.txt", "\n".join(typed))

    def results():
        return machine.run("search", "--queries", "queries.txt", "--json", *flags).stdout

    index(machine, *flags)
    expected = results()
    assert json.loads(expected.partition("\n")[0])["total"] == 2
    machine.run("reindex", "--engine", opensearch.url, *flags)
    assert results() == expected and opensearch.indices(task)
    machine.run("reindex", "--engine", "tantivy", *flags)
    assert results() == expected and not opensearch.indices(task)


def test_tasks_replicas_and_copies_have_indices_of_their_own(machine, opensearch, task, flags):
    shouted = ("--task", task.upper())
    index(machine, "--engine", opensearch.url, *flags)
    index(machine, "--engine", opensearch.url, *shouted, pages={"/task": "fox"})
    index(machine, "--engine", opensearch.url, *flags, "--data", "replica", pages={"/replica": "fox"})
    shutil.copytree(machine.folder / "crawlbus-data", machine.folder / "copy")
    assert "is a copy" in index(machine, *flags, "--data", "copy", pages={"/copy": "fox"}).stderr
    (machine.folder / "replica").rename(machine.folder / "moved")
    machine.run("reindex", *flags, "--data", "moved")
    assert len(opensearch.indices(task)) == 4
    assert machine.hits("fox", *flags) == ["/dog", "/fox"]
    assert machine.hits("fox", *shouted) == ["/task"]
    assert machine.hits("fox", *flags, "--data", "moved") == ["/replica"]
    assert machine.hits("fox", *flags, "--data", "copy") == ["/copy", "/dog", "/fox"]
    machine.run("verify", *flags)


def test_unavailable_server_is_retried_and_is_not_damage(machine, opensearch, proxy, task, flags):
    front = proxy()
    index(machine, "--engine", front.url, *flags)
    before = opensearch.indices(task)

    def go_away(body, forward):
        front.is_away, front.on_bulk = True, lambda body, forward: forward(body)
        return None, b""

    front.on_bulk = go_away
    job = machine.start("index", "--from", machine.save("late.jsonl", reports({"/late": "fox"})), *flags)
    eventually(lambda: "Waiting for it" in job.stderr, timeout=120)
    assert machine.ask("status", *flags)["index"]["unindexed"] == 1
    assert "Cannot reach" in machine.run("search", "fox", *flags, status=1).stderr
    front.is_away = False
    job.wait()
    assert machine.hits("fox", *flags) == ["/dog", "/fox", "/late"]

    front.is_away = True
    assert "Cannot reach" in index(machine, *flags, pages={"/later": "fox"}, status=1).stderr
    for command in (["verify", "--repair"], ["reindex"]):
        assert "Cannot reach" in machine.run(*command, *flags, status=1).stderr
    front.is_away = False
    index(machine, *flags, pages={"/later": "fox"})
    assert machine.hits("fox", *flags) == ["/dog", "/fox", "/late", "/later"]
    assert opensearch.indices(task) == before
    assert not any("damaged" in job.stderr for job in machine.jobs)

    front.is_away = True
    assert next(iter(before)) in machine.run("reindex", "--engine", "whoosh", *flags).stderr
    assert len(machine.hits("fox", *flags)) == 4


def test_password_is_never_shown_or_stored(machine, proxy, flags):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    front = proxy(credentials=f"ann:{PASSWORD}", tls=tls)
    url = front.url.replace("//", f"//ann:{PASSWORD}@")
    machine.save("conf/ca.pem", authority.cert_pem.bytes())
    whole = machine.save("conf/whole.toml", f'[indexer]\nengine = "{url}"\nengine_ca_file = "ca.pem"')
    short = machine.save("conf/short.toml", f'[indexer]\nengine_password = "{PASSWORD}"')

    def note_arguments(body, forward):
        arguments.append(subprocess.check_output(["ps", "-A", "-ww", "-o", "args"], text=True))
        return forward(body)

    arguments, front.on_bulk = [], note_arguments
    index(machine, "-c", whole, *flags)
    (worker,) = (line for line in arguments[0].splitlines() if "indexing.worker" in line and flags[1] in line)
    assert "s3cr" not in worker

    assert "CRAWLBUS_ENGINE_PASSWORD" in machine.run("search", "fox", *flags, status=1).stderr
    assert machine.ask("status", *flags)["index"]["engine"] == front.url
    machine.run("config", "-c", whole)
    machine.run("reindex", "--engine", url, *flags)
    machine.run("verify", "-c", short, *flags)
    machine.run("remove", "http://site.test/dog", "-c", short, *flags)
    assert machine.hits("fox", "-c", whole, *flags) == machine.hits("fox", "-c", short, *flags) == ["/fox"]
    machine.env["CRAWLBUS_ENGINE_PASSWORD"] = PASSWORD
    machine.run("reindex", *flags)
    assert machine.hits("fox", *flags) == ["/fox"]

    stored = [path.read_bytes() for path in (machine.folder / "crawlbus-data").rglob("*") if path.is_file()]
    assert not any(b"s3cr" in content for content in stored)
    assert not any("s3cr" in job.stdout + job.stderr for job in machine.jobs)


def test_searching_by_meaning_obeys_filters_and_removals(machine, opensearch, flags):
    pytest.importorskip("onnxruntime", reason="it has no release for the newest Python")
    pages = PAGES | {"/leave": "Every employee has 28 days of paid vacation a year."}
    index(machine, "--engine", opensearch.url, "--semantic", *flags, pages=pages)

    def found(query):
        return [hit["title"] for hit in machine.ask("search", f"how long are my holidays {query}", *flags)["hits"]]

    assert found("")[0] == "leave" and found("site:other.test") == []
    machine.run("remove", "http://site.test/leave", *flags)
    assert "leave" not in found("")
