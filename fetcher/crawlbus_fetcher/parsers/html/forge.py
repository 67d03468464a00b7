"""Recognises the pages of Gitea, Forgejo, GitLab and GitHub by what their templates put into the head."""

import re
from collections.abc import Mapping, Sequence

from crawlbus_fetcher.parsers.base import Forge

_GITEA_KEYWORDS = ("go,git,self-hosted,gitea", "git,forge,forgejo")  # the defaults, which an owner can change
# A look back stands for a leading \b, since `re` finds a pattern that starts with a word several times faster.
_GITEA_ROOT = re.compile(r"appSubUrl(?<!\wappSubUrl): '([^']{0,200})',")
_GITLAB_ROOT = re.compile(r'gon(?<!\wgon)\.relative_url_root="([^"]{0,200})"')
_GITHUB_METAS = ("github-keyboard-shortcuts", "octolytics-dimension-repository_nwo")
_GITHUB_NAMES = ("GitHub", "GitHub Enterprise")
_MAX_HEAD_LENGTH = 100_000


def detect_forge(html: str, metas: Mapping[str, Sequence[str]]) -> Forge | None:
    """Returns the forge that made this page, if any. `metas` holds its meta tags by name."""
    site_name, keywords = (metas.get(name, [""])[0] for name in ("og:site_name", "keywords"))
    if site_name in _GITHUB_NAMES or any(name in metas for name in _GITHUB_METAS):
        return Forge("github")
    if not site_name and not keywords:  # most pages, at no cost
        return None
    head = html[: max(html.find("<body", 0, _MAX_HEAD_LENGTH), 0)]
    if (root := _GITEA_ROOT.search(head)) or keywords in _GITEA_KEYWORDS:
        return Forge("gitea", _unescape(root))
    if (root := _GITLAB_ROOT.search(head)) or site_name == "GitLab":
        return Forge("gitlab", _unescape(root))
    return None


def _unescape(root: re.Match[str] | None) -> str:
    return root[1].replace("\\/", "/") if root else ""
