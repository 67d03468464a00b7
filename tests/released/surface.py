"""Describes what programs rely on in the installed version: the Python API, the command line and the web routes."""

import inspect
import json
import re
from concurrent.futures import ThreadPoolExecutor

import httpx

import crawlbus
from released.sites import MANUAL
from support.waiting import eventually

_MADE_BY_CRAWLBUS = {"Hit", "Hosts", "Index", "Logs", "Results", "Workspace"}  # programs only receive these
_ROUTES = ("/?q=otters", "/monitor", "/broken", f"/why?url={MANUAL}/a", "/add", "/tree?q=otters", "/graph", "/metrics")
_JSON_ROUTES = ("/api/search?q=otters&site=manual.test&type=html&limit=1&offset=0", "/api/search?limit=x", "/healthz")
_JSON_COMMANDS = ("search otters --json", "status --json", f"why {MANUAL}/gone --json", "graph --format json")


def python_api():
    """The members of each public name, and the parameters of all that a program may call."""
    members, calls = {}, {}
    for name in crawlbus.__all__:
        thing, members[name] = getattr(crawlbus, name), []
        if callable(thing) and name not in _MADE_BY_CRAWLBUS:
            calls[name] = _parameters(thing)
        if inspect.isclass(thing):
            names = {*dir(thing), *getattr(thing, "__dataclass_fields__", ())} - set(dir(Exception))
            members[name] = sorted(n for n in names if not n.startswith("_") or n in ("__enter__", "__exit__"))
            methods = [n for n in members[name] if inspect.isroutine(getattr(thing, n, None)) and n[0] != "_"]
            calls |= {f"{name}.{method}": _parameters(getattr(thing, method)) for method in methods}
    return {"members": members, "calls": calls}


def _parameters(function):
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:  # inherited from a built-in
        found = ()
    found = [p for p in found if p.name != "self" and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return {
        "positional": [p.name for p in found if p.kind != p.KEYWORD_ONLY],
        "named": [p.name for p in found if p.kind != p.POSITIONAL_ONLY],
        "required": [p.name for p in found if p.default is p.empty],
    }


def commands(machine):
    return re.findall(r"(?m)^  ([a-z-]+)  ", machine.run("--help").stdout)


def flags(machine, names):
    with ThreadPoolExecutor(2) as pool:
        helps = pool.map(lambda name: type(machine)(machine.folder / name).run(name, "--help").stdout, names)
        found = [sorted(set(re.findall(r"(?<![\w-])--?[A-Za-z][a-z-]*", text))) for text in helps]
    return dict(zip(names, found, strict=True))


def json_keys(value, prefix=""):
    """The path of every key, such as `hits.section.url`."""
    if isinstance(value, list):
        return sorted({key for item in value for key in json_keys(item, prefix)})
    if isinstance(value, dict):
        return sorted(key for k, item in value.items() for key in (prefix + k, *json_keys(item, f"{prefix}{k}.")))
    return []


def answers(machine):
    """The statuses, JSON keys and metrics for a machine that has crawled the manual."""
    found = {line: json_keys(json.loads(machine.run(*line.split()).stdout)) for line in _JSON_COMMANDS}
    job = machine.start("serve", "--port", 0)
    port = eventually(lambda: re.search(r"127\.0\.0\.1:(\d+)/", job.stderr))[1]
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client:
        responses = {route: client.get(route) for route in (*_JSON_ROUTES, *_ROUTES)}
        responses["POST /api/urls"] = client.post("/api/urls", json={"urls": [f"{MANUAL}/a"]})
    job.kill()
    for route, response in responses.items():
        media_type = response.headers["Content-Type"].partition(";")[0]
        keys = json_keys(response.json()) if media_type == "application/json" else []
        found[route] = [f"status {response.status_code}", media_type, *keys]
    found["/metrics"] += re.findall(r"(?m)^# TYPE (crawlbus_.+)", responses["/metrics"].text)
    return found


def lost(was, now):
    """What each list in `was` has that its counterpart in `now` lacks."""
    missing = {name: sorted(set(items) - set(now.get(name, ()))) for name, items in was.items()}
    return {name: items for name, items in missing.items() if items or name not in now}
