"""Sites with readers, from the configuration to each route."""

import base64
import hashlib
import json
import os
import re
from pathlib import Path

import httpx
import pytest

from crawlbus import Page
from crawlbus_shared.errors import BadMessageError
from crawlbus_shared.serialization import decode_report, encode_report
from support.command import QUICK
from support.server_process import ServerProcess
from support.waiting import accepts_connections, unused_port

PROXY = ("-D", "serve.groups_header=X-Groups", "-D")
FILTER = """
import crawlbus

class Rebuild:
    def __call__(self, page: crawlbus.Page):
        return crawlbus.Page(url=page.url, version=page.version, title=page.title, text=page.text, site=page.site)
"""


def seen_by(front, url, groups):
    """Returns the routes that show anything of the page about severance."""
    headers = {"X-Groups": groups.encode(), "Accept": "application/json, text/event-stream"}

    def tool(name, **arguments):
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        return front.client.post("/mcp", json=call, headers=headers)

    answers = {
        "page": front.client.get("/", params={"q": "policy"}, headers=headers),
        "menu": front.client.get("/", params={"q": "otter"}, headers=headers),
        "suggestion": front.client.get("/api/search", params={"q": "severanse"}, headers=headers),
        "read": front.client.get("/api/page", params={"url": url}, headers=headers),
        "mcp search": tool("search", query="policy"),
        "mcp read": tool("read", url=url),
    }
    assert all("private" in answer.headers["Cache-Control"] for answer in answers.values())
    return [name for name, answer in answers.items() if "severance" in answer.text.lower()]


def test_readers_reach_unchanged_pages_and_hold_on_every_route(machine, website, serve):
    handbook, people = website({"/": "otter policy"}), website({"/": "<title>Severance</title>severance policy"})
    sites = f'[fetcher]\nfilters = ["own:Rebuild"]\n[sites.handbook]\nurl = "{handbook.url}"\n'
    sites += f'[sites.people]\nurl = "{people.url}"\ntitle = "Severance"\n'
    machine.save("own.py", FILTER)
    machine.run("crawl", "-c", machine.save("sites.toml", sites), *QUICK)
    plain, proxied = serve(), serve(*PROXY, 'serve.trusted_proxies=["127.0.0.0/8"]')
    assert plain.search("policy")["total"] == 2

    machine.run("crawl", "-c", machine.save("sites.toml", sites + 'readers = ["hr", "Büro"]'), *QUICK)
    everywhere = ["page", "menu", "suggestion", "read", "mcp search", "mcp read"]
    assert seen_by(proxied, people.url, "staff, Büro") == everywhere
    assert seen_by(proxied, people.url, "staff,hrx,HR") == seen_by(plain, people.url, "hr") == []
    assert "X-Groups" in proxied.get("/api/search", q="policy").headers["Vary"]
    assert "Severance" in plain.text("/tree", q="policy") and len(machine.hits("policy")) == 2
    assert proxied.client.get("/tree", headers={"X-Groups": "staff"}).status_code == 403
    assert "may pass for the operator" in proxied.job.stderr
    elsewhere = serve(*PROXY, 'serve.trusted_proxies=["192.0.2.1"]')
    assert elsewhere.get("/api/search", headers={"X-Groups": "hr"}, q="policy").json()["total"] == 1


@pytest.mark.extended
def test_the_guide_with_a_real_oauth2_proxy(machine, website, serve, cleanup):
    """The proxy's own password file stands in for an identity provider."""
    handbook, people = website({"/": "open policy"}), website({"/": "severance policy"})
    guide = (Path(__file__).parents[2] / "docs/guides/permissions.md").read_text()
    guide = guide.replace("https://wiki.example.org", handbook.url).replace("https://people.example.org", people.url)
    for content, name in re.findall(r"```toml\n(# (\S+)\n.*?)```", guide, re.DOTALL):
        machine.save(name, content)
    machine.run("crawl", "-c", "crawlbus.toml", *QUICK)
    front = serve("-c", "crawlbus.toml")
    machine.save("users", "reader:{SHA}" + base64.b64encode(hashlib.sha1(b"secret").digest()).decode())
    for group, total in ("hr", 2), ("staff", 1):
        port = unused_port()
        command = [os.environ["OAUTH2_PROXY"], "--config=oauth2_proxy.cfg", f"--http-address=127.0.0.1:{port}"]
        command += [f"--upstream={front.url}/", "--htpasswd-file=users", f"--htpasswd-user-group={group}"]
        command += ["--client-secret=x", f"--cookie-secret={'x' * 32}", "--skip-oidc-discovery"]
        command += [f"--{name}-url={handbook.url}/none" for name in ("oidc-issuer", "login", "redeem", "oidc-jwks")]
        cleanup.callback(ServerProcess(command, machine.folder, lambda port=port: accepts_connections(port)).kill)
        headers = {"Host": "search.example.org", "X-Forwarded-Groups": "hr"}
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, trust_env=False, timeout=60) as client:
            assert client.get("/api/search?q=policy").status_code == 403
            assert client.get("/api/search?q=policy", auth=("reader", "secret")).json()["total"] == total


def test_only_a_restricted_page_is_a_report_of_format_2():
    pages = [Page(url="http://a/", version=1, title="", text="", readers=readers) for readers in ([], ["hr"])]
    assert [json.loads(encode_report(page))["format"] for page in pages] == [1, 2]
    assert [decode_report(encode_report(page)) for page in pages] == pages
    odd = b'{"format": %d, "kind": "page", "url": "http://a/", "version": 1, "title": "", "text": "", "readers": 5}'
    assert decode_report(odd % 1) == pages[0]
    with pytest.raises(BadMessageError, match="readers"):
        decode_report(odd % 2)


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ('[sites.a]\nurl = "http://a.test/"\nreaders = []', "name a group"),
        ('[sites.a]\nurl = "http://a.test/"\nreaders = ["hr, it"]', "no comma"),
        ('[serve]\ngroups_header = "X-Groups"', "trusted_proxies"),
        ('[serve]\ntrusted_proxies = ["proxy"]', "not an IP address"),
    ],
)
def test_unclear_settings_are_refused(machine, command, table, problem):
    assert problem in command(machine, "config", "-c", machine.save("a.toml", table), status=2).err
