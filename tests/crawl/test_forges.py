"""Forges and wikis: their content is crawled, and their forms and other views are not."""

import re

import pytest

from crawlbus_fetcher.filters.dead_ends import DeadEnds
from crawlbus_fetcher.parsers.base import Forge
from crawlbus_shared.items import Link
from crawlbus_shared.pipeline import Drop
from support import gitea
from support.dokuwiki import DokuWiki
from support.website import anchors

SHA = "3f786850e387550fdab836ed7e6dc881de23001b"
HEADS = {
    "gitea": '<meta name="keywords" content="go,git,self-hosted,gitea">',
    "gitlab": '<meta content="GitLab" property="og:site_name">',
    "github": '<meta name="octolytics-dimension-repository_nwo" content="t/b">',
}
# Paths below a repository. GitLab's and GitHub's are written from their public routes.
CONTENT = {
    "gitea": """src/branch/main/a.md src/branch/main/settings/login.php src/branch/main/commit raw/branch/main/a.pdf
        issues issues/1 issues?q=&type=all&sort=&state=closed&labels= issues?state=closed&page=2 wiki/Home
        wiki/settings wiki?action=_pages""",
    "gitlab": """-/blob/main/a.md -/blob/main/a.md?ref_type=heads -/tree/main/settings -/raw/main/a.pdf -/issues
        -/issues/1 -/issues?state=closed -/wikis/home -/wikis/pages""",
    "github": "blob/main/a.md tree/main/commit raw/main/a.pdf issues issues/1 issues?page=2 wiki wiki/Home",
}
TOOLS = {
    "gitea": f"""src/commit/{SHA}/a.md src/branch/old/a.md src/tag/v1 raw/branch/main/a.md blame/branch/main/a.md
        commit/{SHA} commits/branch/main _edit/main/a.md _delete/main/a.md _new/main/ settings archive/main.zip
        issues/new issues?labels=3 wiki/Home?action=_edit src/branch/main/a.md?display=source pulls activity""",
    "gitlab": f"""-/blob/{SHA}/a.md -/blob/old/a.md -/raw/main/a.md -/blame/main/a.md -/commit/{SHA} -/edit/main/a.md
        -/settings/ci_cd -/archive/main/b.zip -/issues/new -/issues?label_name=x -/wikis/home/edit -/pipelines
        -/blob/main/a.md?plain=1""",
    "github": f"""blob/{SHA}/a.md blob/old/a.md raw/main/a.md blame/main/a.md commit/{SHA} edit/main/a.md
        delete/main/a.md settings archive/refs/heads/main.zip issues/new wiki/Home/_edit wiki/Home/{SHA} pulls""",
}


def is_dropped(path, forge=None):
    dead_ends = DeadEnds()
    if forge:
        dead_ends.forges.hosts["example.org"] = forge
    return isinstance(dead_ends(Link(f"https://example.org{path}", "https://example.org/", 1)), Drop)


@pytest.mark.parametrize("software", HEADS)
def test_only_content_is_fetched(fetcher, website, software):
    content, tools = ([f"/t/b/{path}" for path in paths[software].split()] for paths in (CONTENT, TOOLS))
    front = f"{HEADS[software]}<body>book{anchors(*content, *tools)}"
    site = website({"/t/b/": front}, fallback=lambda visit: f"page {visit.path}")
    fetcher.run(f"{site.url}/t/b/")
    assert set(site.fetched) == {"/t/b/", *content}


def test_refresh_remembers_the_forge(fetcher, website):
    front = HEADS["gitea"] + anchors("src/branch/main/a.md", "src/branch/main/b.md", "src/branch/old/a.md", "settings")
    site = website({"/t/b/": front}, fallback=lambda visit: f"page {visit.path}")
    fetcher.run(f"{site.url}/t/b/")
    first = sorted(site.fetched)
    site.routes["/t/b/"] = anchors("src/branch/main/a.md", "src/branch/old/c.md", "settings")
    site.visits.clear()
    fetcher.run()
    assert sorted(site.fetched) == first == ["/t/b/", "/t/b/src/branch/main/a.md", "/t/b/src/branch/main/b.md"]


@pytest.mark.parametrize(
    "path",
    [
        *("/settings/", "/docs/app/settings/", "/docs/git/commit/", f"/blog/2020/commit/{SHA}", "/a/b/archive/1.html"),
        *("/docs/cli/blame/", "/a/b/edit/main/x", "/board?idx=7", "/people?do=profile&user=7", "/web/news/-/settings"),
        *("/doku.php?id=team:rota", "/doku.php?id=a&do=show", "/lib/exe/fetch.php?media=a.pdf"),
    ],
)
def test_ordinary_pages_pass(path):
    assert not is_dropped(path)


@pytest.mark.parametrize(
    "path",
    [
        *(f"/t/b/src/commit/{SHA}/a.md", f"/group/sub/b/-/blob/{SHA}/a.md", "/t/b/-/edit/main/a.md"),
        *("/doku.php?id=start&do=index", "/w/doku.php?id=a&idx=team", "/doku.php/a?do=profile&sectok=1f"),
        *("/team:rota?do=index", "/start?do=profile&sectok=", "/doku.php?id=a&do=admin", "/doku.php?id=a&rev=17"),
    ],
)
def test_unmistakable_tools_need_no_recognition(path):
    assert is_dropped(path)


def test_forge_under_a_path_leaves_its_neighbours_alone():
    forge = Forge("gitea", "/git")
    assert is_dropped("/git/t/b/settings", forge)
    assert not is_dropped("/git/t/b/issues/1", forge)
    assert not is_dropped("/docs/app/settings", forge)


@pytest.mark.extended
def test_gitea(machine, cleanup):
    cleanup.callback((server := gitea.Gitea()).close)
    names = ["README.md", "a.md", "docs/b.md", "docs/deep/c.txt", "settings/login.php", "commit/d.py"]
    files = {name: f"heron{number} wades" for number, name in enumerate(names)}
    issues, wiki = {"Leak": "plover", "Draught": "curlew"}, {"Home": "dunlin", "Unlinked": "godwit"}
    url = server.add_repository("book", files, issues, wiki, branch="trunk")
    server.post("/repos/team/book/branches", new_branch_name="old")
    server.post("/repos/team/book/issues", title="Done", body=f"avocet {url}/src/branch/old/a.md", closed=True)
    # Signed in, it sees the forms to edit and delete, and the settings.
    machine.crawl(server.url.replace("//", f"//{gitea.USER}:{gitea.PASSWORD}@") + "/team/book")

    assert 10 < len(server.fetched) < 40
    tool = re.compile(r"/book/(_|settings|commit|blame|raw|archive|src/commit|src/branch/old|issues/new)|action=_[enr]")
    assert not [path for path in server.fetched if tool.search(path)]
    for number, name in list(enumerate(names))[1:]:
        assert machine.hits(f"heron{number}") == [f"/team/book/src/branch/trunk/{name}"]
    for word, path in {"plover": "issues/1", "avocet": "issues/3", "godwit": "wiki/Unlinked"}.items():
        assert machine.hits(word) == [f"/team/book/{path}"]
    assert machine.hits("heron0") and machine.hits("dunlin")

    before = len(server.fetched)
    machine.crawl(server.url, "--task", "whole")
    assert len(server.fetched) - before < 50
    assert machine.hits("heron1", "--task", "whole") == ["/team/book/src/branch/trunk/a.md"]


@pytest.mark.extended
def test_dokuwiki(machine, cleanup):
    cleanup.callback((wiki := DokuWiki()).close)
    wiki.save("start", "====== Start ======\nSee [[team:rota]] and [[settings]].")
    wiki.save("team:rota", "====== Rota ======\nplover", days_ago=1)
    wiki.save("settings", "====== Settings ======\ncurlew")
    config = machine.save("c.toml", f'[hosts."{wiki.host}"]\ndisregard = ["noindex", "nofollow"]')
    machine.crawl(f"{wiki.url}/doku.php", "-c", config)

    assert not [path for path in wiki.fetched if re.search("do=|idx=", path)]
    assert machine.hits("plover OR curlew") == ["/doku.php?id=settings", "/doku.php?id=team:rota"]
