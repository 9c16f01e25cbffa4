"""Contracts, beside an empty probe on the same instruction and bpftrace's bare count."""
import contextlib
import time

from peers import (
    Target,
    median_costs,
    start_bpftrace,
    start_contrace,
    start_empty_probe,
    stop,
    summary_of,
)
from table import row, section

CALLS = {"inspect": 20000, "track": 20000, "empty": 20000, "bpftrace": 2000}
# The work, what the table calls it, and the most that it may cost beside the empty probe.
PLACES = [
    ("stack", "on the stack", 1.4),
    ("caller", "in the caller's frame", 1.4),
    ("global", "a global", 1.4),
    ("heap", "on the heap", 1.4),
    ("interior", "inside a block", 1.4),
    ("long", "4 kB to a global", None),
    ("threads", "on the stack, in two threads", 1.2),
]


def strcpy(cleanup):
    targets = {name: Target(cleanup) for name in CALLS}
    tracers = {}
    for mode in ("inspect", "track"):
        tracers[mode], ready = start_contrace(cleanup, targets[mode], "strcpy", "--heap", mode)
    probe = next(probe for probe in ready["probes"] if probe["function"] == "strcpy")
    start_empty_probe(cleanup, targets["empty"], targets["empty"].libc, probe["offset"])
    counted = targets["bpftrace"]
    bpftrace = start_bpftrace(cleanup, counted, counted.libc, probe["entry"], "@calls = count();")
    time.sleep(0.5)

    for work, label, most in PLACES:
        cost = median_costs(targets, work, CALLS)
        for mode in ("inspect", "track") if work in ("heap", "interior") else ("inspect",):
            suffix = f", `{mode}`" if work in ("heap", "interior") else ""
            row(f"strcpy, {label}{suffix}", "ns", cost[mode], "empty probe", cost["empty"], most)
        if work == "stack":
            row(f"strcpy, {label}", "ns", cost["inspect"], "bpftrace", cost["bpftrace"], 0.1)

    assert f"@calls: {counted.calls}\n" in stop(bpftrace)
    for mode, tracer in tracers.items():
        summary = summary_of(tracer)
        passed = summary["checks"]["held"] + summary["checks"]["within_bound"]
        assert summary["calls"]["strcpy"] == passed == targets[mode].calls, summary


def postcondition(cleanup):
    targets = {"contrace": Target(cleanup), "bpftrace": Target(cleanup)}
    text = "contract starts_with_mov(size_t n) -> size_t { post result == n }"
    tracer, ready = start_contrace(cleanup, targets["contrace"], "-e", text)
    counted, entry = targets["bpftrace"], ready["probes"][0]["entry"]
    peer = start_bpftrace(
        cleanup, counted, counted.program, entry, "@calls = count();", kind="uretprobe"
    )
    time.sleep(0.5)
    cost = median_costs(targets, "mov", {"contrace": 10000, "bpftrace": 2000})
    assert summary_of(tracer)["checks"]["held"] == targets["contrace"].calls
    assert f"@calls: {counted.calls}\n" in stop(peer)
    row("A postcondition", "ns", cost["contrace"], "bpftrace, returns", cost["bpftrace"])


def run():
    section("Contracts, for each call")
    for part in (strcpy, postcondition):
        with contextlib.ExitStack() as cleanup:
            part(cleanup)
