"""A page that keeps ending the index worker costs that page alone."""

import json

# Python runs this file at start-up. It ends the worker on one page, as the kernel does when memory runs out.
FAULT = """
import os, sys

if "crawlbus_indexer.indexing.worker" in sys.orig_argv:
    from crawlbus_indexer.indexing import documents

    prepare = documents.prepare
    documents.prepare = lambda page, *more: os.kill(os.getpid(), 9) if "/huge" in page.url else prepare(page, *more)
"""


def test_page_is_left_out_by_name_until_a_reindex_succeeds(machine):
    paths = [f"/{number}" for number in range(6)]
    reports = [
        {
            "format": 1,
            "kind": "page",
            "url": f"http://docs.example{path}",
            "version": 1,
            "title": "",
            "text": f"vole {path}",
        }
        for path in [*paths[:3], "/huge", *paths[3:]]
    ]
    fault = machine.save("sitecustomize.py", FAULT)
    job = machine.run(
        "index", "--from", machine.save("in.jsonl", "".join(json.dumps(it) + "\n" for it in reports)), status=1
    )
    assert "http://docs.example/huge is not in the index" in job.stderr
    assert machine.hits("vole") == paths
    assert "index worker" in machine.run("why", "http://docs.example/huge", status=None).stdout
    assert "/huge" in machine.run("verify", status=1).stdout
    (machine.folder / fault).unlink()
    machine.run("reindex")
    assert machine.hits("vole") == [*paths, "/huge"]
