"""What the benchmarks share: a web server for a folder, and the command run under a stopwatch."""

import json
import os
import platform
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

TOP = Path(__file__).resolve().parents[1]
CRAWLBUS = Path(sys.executable).with_name("crawlbus")
JDK = Path("/usr/share/doc/openjdk-17-jre-headless/api")
sys.path.append(str(TOP / "tests"))  # the tests' private servers serve here too

from support.waiting import accepts_connections, eventually, unused_port  # noqa: E402

_SAMPLE_SECONDS = 0.2
_WORKERS = {b"parsers.worker": "parsers", b"indexing.worker": "index worker", b"\0index\0": "indexer"}


class Usage(NamedTuple):
    kind: str
    ticks: int  # of CPU time
    resident_bytes: int
    mapped_bytes: int  # of those, the pages of files, which the system can drop at any time


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float  # the peak of the resident memory of all processes together
    shares: dict[str, float]  # of the CPU time, by kind of process
    output: str


def prepare() -> None:
    """Keeps to two cores, compiles the bytecode, and names the machine."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["no_proxy"] = "*"
    packages = [TOP / name for name in ("crawlbus", "fetcher", "indexer", "shared")]
    subprocess.run([sys.executable, "-m", "compileall", "-q", *packages], check=True)
    names = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
    processor = names[0].partition(": ")[2] if names else platform.machine()
    print(f"{len(os.sched_getaffinity(0))} cores of {processor}, Python {platform.python_version()}", flush=True)


@contextmanager
def serving(folder: Path) -> Iterator[str]:
    """Yields the address at which nginx serves the folder."""
    if not folder.is_dir():
        sys.exit(f"{folder} is missing. The page in docs/ on this benchmark says what to install.")
    with tempfile.TemporaryDirectory() as scratch:
        port, settings = unused_port(), Path(scratch, "nginx.conf")
        settings.write_text(
            f"daemon off; master_process off; pid {scratch}/pid; error_log {scratch}/log; events {{}}\n"
            "http { include /etc/nginx/mime.types; access_log off; sendfile on;\n"
            f'server {{ listen 127.0.0.1:{port}; root "{folder}"; }} }}\n'
        )
        with subprocess.Popen(["nginx", "-c", settings]) as nginx:
            try:
                eventually(lambda: accepts_connections(port))
                yield f"http://127.0.0.1:{port}/"
            finally:
                nginx.terminate()


def measure(*commands: Sequence[object], watch: Callable[[list[Usage]], None] | None = None) -> Cost:
    """Runs the commands side by side, until all have ended well. `watch` gets each sample of their processes."""
    with tempfile.TemporaryFile("w+") as log:
        before, started, peak = os.times(), time.perf_counter(), 0
        used: dict[int, Usage] = {}
        running = [subprocess.Popen(list(map(str, command)), stdout=log, stderr=log) for command in commands]
        try:
            while alive := [process for process in running if process.poll() is None]:
                if any(process.returncode for process in running):
                    break
                now = {pid: usage for process in alive for pid, usage in family(process.pid)}
                peak = max(peak, sum(usage.resident_bytes for usage in now.values()))
                used |= now
                if watch:
                    watch(list(now.values()))
                with suppress(subprocess.TimeoutExpired):
                    alive[0].wait(_SAMPLE_SECONDS)
        finally:
            for process in running:
                process.kill()
        log.seek(0)
        output = log.read()
        if any(process.returncode != 0 for process in running):
            sys.exit(f"One of {commands} failed:\n{output[-3000:]}")
    after = os.times()
    cpu_seconds = after.children_user + after.children_system - before.children_user - before.children_system
    shares, ticks = defaultdict[str, float](float), sum(usage.ticks for usage in used.values()) or 1
    for usage in used.values():
        shares[usage.kind] += usage.ticks / ticks
    return Cost(time.perf_counter() - started, cpu_seconds, peak / 1e6, dict(shares), output)


def check(name: str, value: float, least: float | None = None, most: float | None = None) -> bool:
    """Prints a figure beside its target, and tells whether it meets it."""
    is_met = (least is None or value >= least) and (most is None or value <= most)
    target = f"at least {least:g}" if least else f"at most {most:.3g}"
    print(f"  {name}: {value:.2f} ({target}){'' if is_met else '  MISSED'}", flush=True)
    return is_met


def query_from(text: str, chance: random.Random) -> str:
    """One to three words in a row."""
    words = re.findall(r"\w+", text)
    start = chance.randrange(len(words))
    return " ".join(words[start : start + chance.randint(1, 3)])


def ask(*arguments: object) -> Any:
    return json.loads(subprocess.check_output([CRAWLBUS, *map(str, arguments), "--json"]))


def documents(data: Path) -> int:
    return int(ask("status", "--data", data)["index"]["documents"])


def pages_in(file: Path) -> int:
    with file.open("rb") as lines:
        return sum(json.loads(line).get("kind", "page") == "page" for line in lines)


def family(pid: int) -> Iterator[tuple[int, Usage]]:
    """A process and its descendants."""
    try:
        command = Path(f"/proc/{pid}/cmdline").read_bytes()
        status = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        memory_pages = Path(f"/proc/{pid}/statm").read_text().split()[1:3]
        children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    except OSError:  # it has just ended
        return
    if command:  # a zombie has none
        kind = next((kind for module, kind in _WORKERS.items() if module in command), "main process")
        resident, mapped = (int(pages) * os.sysconf("SC_PAGESIZE") for pages in memory_pages)
        yield pid, Usage(kind, int(status[11]) + int(status[12]), resident, mapped)
    for child in children.split():
        yield from family(int(child))
