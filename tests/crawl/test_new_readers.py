"""New readers reach the stored pages that a run would not otherwise send again."""

import shutil

from support.website import anchors, tree


def table(machine, url, *lines):
    return "-c", machine.save("sites.toml", "\n".join(["[sites.people]", f'url = "{url}"', *lines]))


def restricted(reports):
    return {"/" + report["url"].split("/", 3)[3] for report in reports if report.get("readers") == ["hr"]}


def test_pages_deeper_than_the_run_goes(fetcher, machine, website):
    site = website({"/": "top" + anchors("a"), "/a": "middle" + anchors("b"), "/b": "bottom"})
    fetcher.run(*table(machine, site.url))
    fetcher.run(*table(machine, site.url, 'readers = ["hr"]'), "--depth", 0)
    assert restricted(fetcher.sent) == {"/", "/a", "/b"}
    site.visits.clear()
    fetcher.run("--depth", 0)
    assert site.fetched == ["/"]


def test_excluded_pages_that_the_removal_guard_keeps(fetcher, machine, website):
    site = website(tree(8))
    fetcher.run(*table(machine, site.url))
    fetcher.run(*table(machine, site.url, 'readers = ["hr"]', "exclude = ['/n']"), status=1)
    assert restricted(fetcher.sent) == set(fetcher.pages) == set(tree(8))


def test_a_folder_follows_the_remembered_sites_even_when_its_files_are_missing(fetcher, machine, website):
    site, paths = website({"/": "top"}), {f"/{n}.txt" for n in range(6)}
    (machine.folder / "files").mkdir()
    for path in paths:
        machine.save(f"files{path}", f"salary {path}")
    source = '[fetcher]\nsources = ["files"]\n[sources.files]\ntype = "folder"\npath = "files"\n'
    folder = "-c", machine.save("folder.toml", f'{source}base_url = "{site.url}"')
    fetcher.run(*table(machine, site.url, 'readers = ["hr"]'))
    fetcher.run(*folder)
    assert restricted(fetcher.sent) == paths
    shutil.rmtree(machine.folder / "files")
    (machine.folder / "files").mkdir()
    fetcher.run(*folder, status=1)
    assert restricted(fetcher.sent) == paths
