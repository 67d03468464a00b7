"""An assistant's view, through the SDK's own client."""

import asyncio
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from mcp import Client, MCPError, StdioServerParameters

from support.command import EXECUTABLE

STEPS = "".join(f"<p>Step {n} of the tunnel has its own line." for n in range(12))
HANDBOOK = {
    "/": "<title>Handbook</title><a href=/vpn>VPN</a> <a href=/long>Long</a>",
    "/vpn": f"<title>VPN setup</title><h2 id=a>Accounts</h2><p>Ask the desk.<h2 id=b>Clients</h2>{STEPS}"
    "<p>Install WireGuard.<p>Then open amqp://me:hunter2@queue/.<h2 id=c>Help</h2><p>Call us.",
    "/long": "<title>Long</title>" + "".join(f"<h2 id=s{n}>Part {n}</h2><p>{'word ' * 900}" for n in range(10)),
}


def as_assistant(server, conversation):
    """Runs a conversation in a thread of its own, since the browser tests keep an event loop in this one."""

    async def run():
        async with Client(server) as client:

            async def call(tool, is_error=False, **arguments):
                result = await client.call_tool(tool, arguments)
                assert result.is_error == is_error, result.content
                return result.content[0].text

            await conversation(client, call)

    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, run()).result()


def test_search_and_read_on_the_standard_streams(machine, website):
    site = website(HANDBOOK)
    machine.crawl(site.url + "/")
    site.visits.clear()

    async def conversation(client, call):
        tools = (await client.list_tools()).tools
        assert {tool.name: tool.annotations.read_only_hint for tool in tools} == {"search": True, "read": True}

        found = await call("search", query="how do I install wireguard?")
        assert f"URL: {site.url}/vpn#b" in found and "Step 3 of" in found and "me:***@queue" in found
        assert "Ask the desk" not in found and "Call us" not in found
        assert "No page matches" in await call("search", query="wireguard", site="elsewhere.test")
        assert "Did you mean: WireGuard" in await call("search", query="wiregaurd")
        await call("search", is_error=True, query="x", limit=0)
        await call("search", is_error=True, query="x" * 501)

        section = await call("read", url=site.url + "/vpn#b")
        assert "Install WireGuard" in section and "Ask the desk" not in section
        pages = [await call("read", url=site.url + "/long", page=number) for number in (1, 2, 3)]
        assert "Page 1 of 3. For more, read page=2." in pages[0] and f"Part 9: {site.url}/long#s9" in pages[0]
        assert sum(len(re.findall(r"\bword\b", page)) for page in pages) == 9000
        assert "last page" in await call("read", is_error=True, url=site.url + "/long", page=4)
        assert "not in the index" in await call("read", is_error=True, url=site.url + "/never")

    arguments = ["mcp", "--data", str(machine.folder / "crawlbus-data")]
    as_assistant(StdioServerParameters(command=str(EXECUTABLE), args=arguments, env=machine.env), conversation)
    assert not site.visits


def test_search_and_read_over_http(library):
    async def conversation(client, call):
        assert "URL: http://wiki.test/long#b" in await call("search", query="replication")
        assert "otter paper" in await call("read", url="http://wiki.test/a.pdf")

    as_assistant(library.url + "/mcp", conversation)


def test_listening_for_changes_is_neither_offered_nor_left_unanswered(library):
    async def conversation(client, call):
        with pytest.raises(MCPError, match="Method not found"):
            async with asyncio.timeout(30), client.listen(tools_list_changed=True):
                pass
        assert not client.server_capabilities.tools.list_changed
        assert "otter paper" in await call("read", url="http://wiki.test/a.pdf")

    as_assistant(library.url + "/mcp", conversation)


def test_http_keeps_the_rules_of_the_other_routes(library):
    message = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}

    def post(content=message, **more):
        return library.client.post("/mcp", content=content, headers=headers | more)

    assert len(post().json()["result"]["tools"]) == 2 and "private" in post().headers["Cache-Control"]
    assert post(Origin="https://elsewhere.test").status_code == post(Host="elsewhere.test").status_code == 403
    assert post("{").status_code == 400
    assert post(" " * 100_000).status_code == 413
    assert library.client.get("/mcp").status_code == 405


def test_a_folder_with_no_index_is_refused(machine):
    assert "has no index" in machine.run("mcp", status=1).stderr
