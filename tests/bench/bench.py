"""Times contrace beside bpftrace and an empty probe. Run by scripts/bench.

Every tracer has its own target process and its own copy of libc, since bpftrace puts its
breakpoints in each process that maps the file. Rounds alternate between the tracers, and the
median round counts. Each tracer's count of the calls is checked.
"""
import contextlib
import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
CONTRACE = BUILD / "contrace"
LIBC = "/lib/x86_64-linux-gnu/libc.so.6"
PLACES = ["stack", "caller", "global", "heap", "interior"]
ROUNDS = 21
CALLS = 20000
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


class Target:
    def __init__(self, cleanup):
        folder = cleanup.enter_context(tempfile.TemporaryDirectory())
        self.libc = shutil.copy(LIBC, folder)
        self.process = start(
            cleanup, BUILD / "tests/bench/copy_loop", env={"LD_LIBRARY_PATH": folder}
        )
        self.process.stdout.readline()
        self.pid = str(self.process.pid)
        self.calls = 0

    def time(self, place, calls):
        self.calls += calls
        print(place, calls, file=self.process.stdin, flush=True)
        return float(self.process.stdout.readline())


def start(cleanup, *command, **options):
    process = cleanup.enter_context(subprocess.Popen(command, **PIPES, **options))
    cleanup.callback(process.kill)
    return process


def stop(process):
    process.send_signal(signal.SIGINT)
    return process.communicate()[0]


def peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1000


def kernel_megabytes(process):
    """What the process's BPF maps and programs take, each counted once."""
    infos = [path.read_text() for path in Path(f"/proc/{process.pid}/fdinfo").iterdir()]
    sizes = {
        found[2]: int(found[1])
        for info in infos
        if (found := re.search(r"memlock:\s*(\d+)\n((?:map|prog)_id:\s*\d+)", info))
    }
    return sum(sizes.values()) / 1e6


def start_contrace(cleanup, target, *options):
    tracer = start(cleanup, CONTRACE, "-p", target.pid, *options, stderr=subprocess.DEVNULL)
    return tracer, json.loads(tracer.stdout.readline())


def start_bpftrace(cleanup, target, entry):
    # The interval probe is attached last, so its first line says that counting has begun.
    script = (
        f'interval:ms:1 {{ if (!@up) {{ @up = 1; printf("up\\n"); }} }} '
        f"uprobe:{target.libc}:{entry} {{ @calls = count(); }}"
    )
    tracer = start(
        cleanup,
        "bpftrace",
        "-q",
        "-B",
        "line",
        "--unsafe",
        "-p",
        target.pid,
        "-e",
        script,
        stderr=subprocess.DEVNULL,
    )
    while tracer.stdout.readline().strip() != "up":
        assert tracer.poll() is None, "bpftrace failed"
    return tracer


def verdict(is_met):
    return "met" if is_met else "MISSED"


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
    bpftrace = start_bpftrace(cleanup, targets["bpftrace"], probe["entry"])
    for target in targets.values():
        os.sched_setaffinity(target.process.pid, [max(os.sched_getaffinity(0))])

    print("strcpy, ns a call       contrace  empty probe  bpftrace   x empty  x cheaper")
    all_met = True
    for place in PLACES:
        rounds = [
            {
                name: target.time(place, CALLS // (10 if name == "bpftrace" else 1))
                for name, target in targets.items()
            }
            for _ in range(ROUNDS)
        ]
        cost = {name: statistics.median(round[name] for round in rounds) for name in targets}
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


def main():
    with contextlib.ExitStack() as cleanup:
        all_met, entry = per_call(cleanup)
    print("\n                       attach ms  detach ms  peak RSS MB  BPF maps MB")
    for label, attach in {
        "contrace, strcpy": lambda cleanup, target: start_contrace(cleanup, target, "strcpy")[0],
        "contrace, family": lambda cleanup, target: start_contrace(cleanup, target)[0],
        "bpftrace, one probe": lambda cleanup, target: start_bpftrace(cleanup, target, entry),
    }.items():
        attach_ms, detach_ms, megabytes, in_kernel = life_cycle(attach)
        is_met = attach_ms < 100 and detach_ms < 500 and megabytes < 25
        all_met &= is_met or label.startswith("bpftrace")
        print(
            f"  {label:<20} {attach_ms:9.0f} {detach_ms:10.0f} {megabytes:12.1f} "
            f"{in_kernel:12.1f}  {verdict(is_met) if label.startswith('contrace') else ''}"
        )
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
