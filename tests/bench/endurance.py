"""Long runs: a soak on nginx, and many attaches to one process."""
import io
import json
import os
import re
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from leftovers import attach_and_detach, descriptors
from peers import kernel_megabytes, verdict
from servers import Nginx, serving
from support import TIMEOUT, eventually, tracing

JOB = """event copied = call memcpy(void *to, const void *from, size_t n); emit copied(n)
    event replied = call writev; stat replies = count(replied); stat usual = median(copied.n)"""
CONTRACTS = ["memcpy", "memmove", "strcpy", "recv"]
FOOTPRINT = "{} requests; {:.1f} MB resident, {:.1f} MB in the kernel, {} descriptors"
PERIODS = 10
PAUSE_MS = 10  # of each of four connections, between requests


def footprint(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    resident = int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1000
    return resident, kernel_megabytes(process), descriptors(process.pid)


def read_records(stream, is_stalled):
    """Gives the count of each type, and the latest of each name or type."""
    counts, latest = Counter(), {}
    for line in io.BufferedReader(stream):
        record = json.loads(line)
        counts[record["type"]] += 1
        latest[record.get("name", record["type"])] = record
        while is_stalled():
            time.sleep(0.01)
    return counts, latest


def children(pid):
    return set(Path(f"/proc/{pid}/task/{pid}/children").read_text().split())


def run_period(server, seconds):
    """nginx replaces its workers, and then serves."""
    old = children(server.pid)
    os.kill(server.pid, signal.SIGHUP)
    eventually(lambda: not old & children(server.pid))
    script = server.folder / "pace.lua"
    script.write_text(f"function delay() return {PAUSE_MS} end")
    requests = server.load(seconds, "--script", script)
    time.sleep(0.5)
    return requests


def soak(seconds=600):
    """The reader stalls for the first half of the second period, and of the sixth."""
    length, stalled_until, footprints = max(seconds // PERIODS - 1, 1), 0, []
    arguments = [*CONTRACTS, "-e", JOB, "--heap", "track", "--every", "1s"]
    with serving(Nginx) as server, ThreadPoolExecutor(1) as pool:
        with tracing("-p", server.pid, *arguments) as tracer:
            reader = pool.submit(
                read_records, tracer.process.stdout, lambda: time.monotonic() < stalled_until
            )
            for period in range(PERIODS):
                if period in (1, 5):
                    stalled_until = time.monotonic() + length / 2
                requests = run_period(server, length)
                footprints.append(footprint(tracer.process))
                print(FOOTPRINT.format(requests, *footprints[-1]))
            tracer.process.send_signal(signal.SIGINT)
            counts, latest = reader.result(TIMEOUT)
        logged = len((server.folder / "access.log").read_text().splitlines())

    summary = latest["summary"]
    called, lost = summary["calls"]["memcpy"], summary["lost"]
    is_flat = all(last <= 1.05 * early for early, last in zip(footprints[2], footprints[-1]))
    is_whole = counts["event"] + lost == called and latest["replies"]["value"] == logged
    print(f"from the third period to the last, under 5% more: {verdict(is_flat)}")
    print(
        f"{counts['event']} printed + {lost} lost = {called} called; {latest['replies']['value']} "
        f"replies counted, {logged} in nginx's log: {verdict(is_whole)}"
    )
    print(f"checks: {summary['checks']}: {verdict(not summary['violations'])}")
    return is_flat and is_whole and not summary["violations"]


def cycles(count=1000):
    began = time.monotonic()
    objects = attach_and_detach(count)
    print(
        f"{count} attaches in {time.monotonic() - began:.0f} s left the target as it was, "
        f"and none of their {objects} maps, programs and links"
    )
    return True
