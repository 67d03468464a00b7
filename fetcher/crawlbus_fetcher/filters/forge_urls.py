"""Tells the content of a code forge from its other views, by the URL.

The rules list what to leave out, so a page that they do not know is kept, such as one of a site on the same host.
"""

import re
from typing import NamedTuple

from crawlbus_fetcher.parsers.base import Forge

_DOCUMENT = r".*\.(?:pdf|docx?|xlsx?|pptx?|od[pst]|rtf|epub)$"  # a forge shows these only as a download
_COMMIT = r"[0-9a-f]{40}(?:[0-9a-f]{24})?(?:[/.]|$)"
_GITLAB_VIEWS = (
    "activity|analytics|archive|artifacts|blame|boards|branches|commits?|compare|edit|environments|find_file|forks"
    "|graphs|group_members|jobs|labels|merge_requests|milestones|network|new|packages|pipeline_schedules|pipelines"
    "|project_members|refs|releases|settings|starrers|tags|value_stream_analytics"
)
_GITLAB_TOOL = (
    rf"/-/(?:(?:{_GITLAB_VIEWS})(?:/|$)|raw/(?!{_DOCUMENT})|ide/|(?:blob|tree)/{_COMMIT}|issues/new$"
    r"|wikis/(?:new$|git_access$|.+/(?:edit|history|diff)$))"
)
# No other kind of site has these, so they hold even before the host is recognised.
_UNMISTAKABLE = re.compile(
    rf"^(?:/[^/]+){{2,}}(?:/(?:(?:src|raw|blame|commits|media)/commit|-/(?:blob|tree|raw))/{_COMMIT}"
    r"|/(?:blame|commits|rss)/(?:branch|tag)/"
    r"|/-/(?:archive|blame|commits?|compare|edit|find_file|graphs|merge_requests|network|new|pipelines|settings)/)"
)
_LATER_PAGE = re.compile(r"&page=(?![01]?&)")
_NEUTRAL_PARAMETER = re.compile(
    r"\w*=?|state=(?:open|opened|closed)|type=all|page=1|(?:milestone|project|assignee|poster)=0|archived=false"
    r"|q=(?:(?:is|state)(?::|%3a)(?:issue|open|closed)(?:\+|%20)?)+"
    r"|ref_type=heads|action=_pages|tab=repositories"
)


class _Routes(NamedTuple):
    """Describes one forge's paths, from the root of the forge."""

    tool: re.Pattern[str]
    file: re.Pattern[str]  # its groups are the repository, and the branch up to its first slash
    content: re.Pattern[str]  # where a query only gives another view of the same


_ROUTES = {
    "gitea": _Routes(
        re.compile(
            r"^/(?:-|admin|api|issues|milestones|notifications|org|pulls|repo|user|explore/(?:code|users))(?:/|$)"
            r"|^/assets/licenses\.txt$|^/[^/]+/-/|^(?:/[^/]+){1,3}\.(?:rss|atom)$"
            r"|^/[^/]+/[^/]+/(?:(?:_(?:new|edit|delete|upload|diffpatch|cherrypick)|actions|activity|archive|blame"
            r"|branches|commits?|compare|find|forks?|graph|labels|milestones?|packages|projects|pulls|releases|search"
            r"|settings|stars|tags|watchers|src/(?:commit|tag)|issues/new|wiki/commit)(?:/|$)|src/?$"
            rf"|(?:raw|media)/(?!branch/{_DOCUMENT}))"
        ),
        re.compile(r"(/[^/]+/[^/]+)/(?:src|raw|media)/branch/([^/]+)"),
        re.compile(r"^(?:/[^/]+){1,2}/?$|^/[^/]+/[^/]+/(?:src|issues|wiki)(?:/|$)"),
    ),
    "gitlab": _Routes(
        re.compile(rf"^/(?:-|admin|api|dashboard|help|search|users)(?:/|$)|{_GITLAB_TOOL}|^(?!.*/-/.*/).*\.atom$"),
        re.compile(r"(/.+?)/-/(?:blob|tree|raw)/([^/]+)"),
        re.compile(r"/-/(?:blob|tree|issues|wikis)(?:/|$)"),
    ),
    "github": _Routes(
        re.compile(
            r"^/(?:dashboard|issues|join|login|new|notifications|pulls|search|settings|stafftools|stars|users)(?:/|$)"
            r"|^/orgs/[^/]+/(?:packages|people|projects|teams)|^(?:/[^/]+){1,3}\.atom$"
            r"|^/(?!pages/)[^/]+/[^/]+/(?:(?:actions|activity|archive|blame|branches|commits?|community|compare|delete"
            r"|deployments|edit|find|forks?|graphs|labels|milestones?|network|new|packages|projects|pulls?|pulse"
            r"|releases|search|security|settings|stargazers|tags|upload|watchers|issues/new)(?:/|$)"
            rf"|raw/(?!{_DOCUMENT})|(?:blob|tree|raw)/{_COMMIT}"
            rf"|wiki/(?:.+/)?(?:_(?:new|edit|history|compare)(?:/|$)|{_COMMIT}))"
        ),
        re.compile(r"(/(?!pages/)[^/]+/[^/]+)/(?:blob|tree|raw)/(?:refs/heads/)?([^/]+)"),
        re.compile(r"^/(?!pages/)[^/]+(?:/[^/]+)?/?$|^/(?!pages/)[^/]+/[^/]+/(?:blob|tree|issues|wiki)(?:/|$)"),
    ),
}


def is_tool(forge: Forge | None, path: str, query: str) -> bool:
    """Tells whether a URL is a history, a form or another view. Its lower-case query has & at both ends."""
    if forge is None or not path.startswith(f"{forge.root.lower()}/"):
        return bool(_UNMISTAKABLE.search(path))
    routes, path = _ROUTES[forge.software], path[len(forge.root) :]
    if routes.tool.search(path) or (not routes.file.match(path) and _UNMISTAKABLE.search(path)):
        return True
    if not routes.content.search(path) or _LATER_PAGE.search(query):  # only a list that passed leads to its later pages
        return False
    return not all(map(_NEUTRAL_PARAMETER.fullmatch, query.split("&")))


def has_content(forge: Forge, path: str) -> bool:
    """Tells whether a lower-case path is that of a repository, a file, an issue, a wiki page or a list of them."""
    root = forge.root.lower()
    return path.startswith(f"{root}/") and bool(_ROUTES[forge.software].content.search(path.removeprefix(root)))


def repository_and_branch(forge: Forge, path: str) -> tuple[str, str] | None:
    """Splits the path of a file or folder. Of a branch's name, only the part before a slash can be told."""
    found = _ROUTES[forge.software].file.match(path, len(forge.root)) if path.startswith(forge.root) else None
    return (forge.root + found[1], found[2]) if found else None
