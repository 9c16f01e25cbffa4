"""The strcpy contract beside bpftrace's bare count and an empty probe; start-up and memory."""
import contextlib
import json
import statistics
import time

from peers import (
    BUILD,
    Target,
    kernel_megabytes,
    median_costs,
    peak_megabytes,
    start,
    start_bpftrace,
    start_contrace,
    stop,
    verdict,
)

PLACES = ["stack", "caller", "global", "heap", "interior"]
CALLS = {"inspect": 20000, "track": 20000, "empty": 20000, "bpftrace": 2000}


def start_counting(cleanup, target, entry):
    return start_bpftrace(cleanup, target, target.libc, entry, "@calls = count();")


def per_call(cleanup):
    targets = {name: Target(cleanup) for name in ("inspect", "track", "empty", "bpftrace")}
    tracers = {}
    for mode in ("inspect", "track"):
        tracers[mode], ready = start_contrace(cleanup, targets[mode], "strcpy", "--heap", mode)
    probe = next(probe for probe in ready["probes"] if probe["function"] == "strcpy")
    empty = start(
        cleanup,
        BUILD / "tests/bench/empty_probe",
        targets["empty"].pid,
        targets["empty"].libc,
        probe["offset"],
    )
    assert empty.stdout.readline() == "ready\n"
    bpftrace = start_counting(cleanup, targets["bpftrace"], probe["entry"])
    time.sleep(0.5)

    print("strcpy, ns a call       contrace  empty probe  bpftrace   x empty  x cheaper")
    all_met = True
    for place in PLACES:
        cost = median_costs(targets, place, CALLS)
        for mode in ("inspect", "track") if place in ("heap", "interior") else ("inspect",):
            over_empty, cheaper = cost[mode] / cost["empty"], cost["bpftrace"] / cost[mode]
            is_met = over_empty <= 1.5 and cheaper >= 8
            all_met &= is_met
            label = f"{place}, {mode}" if place in ("heap", "interior") else place
            print(
                f"  {label:<20} {cost[mode]:9.0f} {cost['empty']:12.0f} "
                f"{cost['bpftrace']:9.0f} {over_empty:9.2f} {cheaper:10.1f}  {verdict(is_met)}"
            )

    assert f"@calls: {targets['bpftrace'].calls}\n" in stop(bpftrace)
    for mode, tracer in tracers.items():
        summary = json.loads(stop(tracer).splitlines()[-1])
        passed = summary["checks"]["held"] + summary["checks"]["within_bound"]
        assert summary["calls"]["strcpy"] == passed == targets[mode].calls, summary
    return all_met, probe["entry"]


def life_cycle(attach):
    """Milliseconds to attach and to detach, and megabytes: the medians of several runs."""
    runs = []
    for _ in range(9):
        with contextlib.ExitStack() as cleanup:
            target = Target(cleanup)
            began = time.perf_counter()
            tracer = attach(cleanup, target)
            attached = time.perf_counter()
            target.time("stack", 1000)
            memory = peak_megabytes(tracer), kernel_megabytes(tracer)
            stopping = time.perf_counter()
            stop(tracer)
            runs.append(((attached - began) * 1e3, (time.perf_counter() - stopping) * 1e3, *memory))
    return [statistics.median(column) for column in zip(*runs)]


def run():
    with contextlib.ExitStack() as cleanup:
        all_met, entry = per_call(cleanup)
    print("\n                       attach ms  detach ms  peak RSS MB  BPF maps MB")
    for label, attach in {
        "contrace, strcpy": lambda cleanup, target: start_contrace(cleanup, target, "strcpy")[0],
        "contrace, family": lambda cleanup, target: start_contrace(cleanup, target)[0],
        "bpftrace, one probe": lambda cleanup, target: start_counting(cleanup, target, entry),
    }.items():
        attach_ms, detach_ms, megabytes, in_kernel = life_cycle(attach)
        is_met = attach_ms < 100 and detach_ms < 500 and megabytes < 25
        all_met &= is_met or label.startswith("bpftrace")
        print(
            f"  {label:<20} {attach_ms:9.0f} {detach_ms:10.0f} {megabytes:12.1f} "
            f"{in_kernel:12.1f}  {verdict(is_met) if label.startswith('contrace') else ''}"
        )
    return all_met
