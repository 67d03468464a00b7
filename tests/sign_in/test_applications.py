"""Private wikis and a private forge, behind their own forms."""

from contextlib import closing

import pytest

from support import dokuwiki, gitea, mediawiki

pytestmark = pytest.mark.extended


def test_dokuwiki(cleanup, machine, account):
    wiki = cleanup.enter_context(closing(dokuwiki.DokuWiki(private=True)))
    wiki.save("start", "====== Start ======\nSee [[travel]] and [[it:laptops]].")
    wiki.save("travel", "====== Travel ======\nKeep the sleeper receipt.")
    wiki.save("it:laptops", "====== Laptops ======\nAsk for a loaner.")
    keys = {"login": f"{wiki.url}/doku.php?do=login", "username": dokuwiki.USER}
    machine.crawl(f"{wiki.url}/doku.php", *account(wiki, **keys, password=dokuwiki.PASSWORD))
    assert machine.hits("loaner") == ["/doku.php?id=it:laptops"]
    assert not any("logout" in path for path in wiki.fetched)

    job = machine.crawl(f"{wiki.url}/doku.php", *account(wiki, **keys, password="not-it"), status=1)
    assert "username or password was wrong" in job.stderr
    assert machine.hits("sleeper") == ["/doku.php?id=travel"]


def test_mediawiki(cleanup, machine, account):
    wiki = cleanup.enter_context(closing(mediawiki.MediaWiki()))
    wiki.save("Travel", "Keep the sleeper receipt.")
    wiki.save("Main Page", "See [[Travel]].")
    keys = {"login": f"{wiki.url}/index.php?title=Special:UserLogin", "username": mediawiki.USER}
    flags = "--depth", 1, "--exclude", "Special:"
    machine.crawl(f"{wiki.url}/", *flags, *account(wiki, **keys, password=mediawiki.PASSWORD))
    assert machine.hits("sleeper") == ["/index.php/Travel"]

    job = machine.crawl(f"{wiki.url}/", *flags, *account(wiki, **keys, password="not-it"), status=1)
    assert "Incorrect username or password" in job.stderr
    assert machine.hits("sleeper") == ["/index.php/Travel"]


def test_gitea(cleanup, machine, account):
    forge = cleanup.enter_context(closing(gitea.Gitea(private=True)))
    url = forge.add_repository("notes", {"README.md": "# Notes"}, wiki={"Travel": "sleeper receipt"}, private=True)
    keys = {"login": f"{forge.url}/user/login", "username": gitea.USER}
    machine.crawl(url, *account(forge, **keys, password=gitea.PASSWORD))
    found = machine.hits("sleeper")
    assert found and all(path.startswith("/team/notes/wiki") for path in found)

    job = machine.crawl(url, *account(forge, **keys, password="not-it"), status=1)
    assert "Username or password is incorrect" in job.stderr
    assert machine.hits("sleeper") == found
