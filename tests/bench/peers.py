"""Targets and tracers for the benchmarks.

Every tracer has its own target process, with its own copy of the program and of libc, since
bpftrace puts its breakpoints in each process that maps a file. Rounds alternate between the
tracers, and the median round counts.
"""
import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
CONTRACE = BUILD / "contrace"
LIBC = "/lib/x86_64-linux-gnu/libc.so.6"
ROUNDS = 11
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


def start(cleanup, *command, **options):
    process = cleanup.enter_context(subprocess.Popen(command, **{**PIPES, **options}))
    cleanup.callback(process.kill)
    return process


class Target:
    def __init__(self, cleanup):
        self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.libc = shutil.copy(LIBC, self.folder)
        self.program = shutil.copy(BUILD / "tests/bench/call_loop", self.folder)
        self.process = start(cleanup, self.program, env={"LD_LIBRARY_PATH": self.folder})
        self.process.stdout.readline()
        self.pid = str(self.process.pid)
        self.calls = 0
        os.sched_setaffinity(self.process.pid, [max(os.sched_getaffinity(0))])

    def time(self, work, calls):
        if work == "threads":
            os.sched_setaffinity(self.process.pid, os.sched_getaffinity(0))
        self.calls += calls * (2 if work == "threads" else 1)
        print(work, calls, file=self.process.stdin, flush=True)
        return float(self.process.stdout.readline())

    def await_breakpoint(self, file, offset):
        maps = Path(f"/proc/{self.pid}/maps").read_text().splitlines()
        base = next(int(line.split("-")[0], 16) for line in maps if line.endswith(file))
        with open(f"/proc/{self.pid}/mem", "rb") as memory:
            for _ in range(30000):
                if os.pread(memory.fileno(), 1, base + offset) == b"\xcc":
                    return
                time.sleep(0.001)
        raise TimeoutError("no breakpoint came")


def median_costs(targets, work, calls, rest=0):
    """{name: ns a call}, where `calls` is {name: calls a round}."""
    rounds = []
    for _ in range(ROUNDS):
        rounds.append({})
        for name, target in targets.items():
            rounds[-1][name] = target.time(work, calls[name])
            time.sleep(rest)
    return {name: statistics.median(costs[name] for costs in rounds) for name in targets}


def start_contrace(cleanup, target, *options):
    """The tracer, and its `ready` record."""
    tracer = start(cleanup, CONTRACE, "-p", str(target.pid), *options, stderr=subprocess.DEVNULL)
    return tracer, json.loads(tracer.stdout.readline())


def start_empty_probe(cleanup, target, file, offset):
    probe = start(cleanup, BUILD / "tests/bench/empty_probe", target.pid, file, offset)
    assert probe.stdout.readline() == "ready\n"


def start_bpftrace(cleanup, target, file, entry, action, *options, kind="uprobe"):
    tracer = start(
        cleanup,
        "bpftrace",
        "-q",
        "--unsafe",
        *options,
        "-p",
        target.pid,
        "-e",
        f"{kind}:{file}:{entry} {{ {action} }}",
        stderr=subprocess.DEVNULL,
    )
    target.await_breakpoint(file, int(entry, 16))
    return tracer


def stop(process):
    process.send_signal(signal.SIGINT)
    return process.communicate()[0]


def summary_of(tracer):
    return json.loads(stop(tracer).splitlines()[-1])


def seconds(command, output="/dev/null"):
    with open(output, "wb") as sink:
        began = time.perf_counter()
        done = subprocess.run(command, stdout=sink, stderr=subprocess.PIPE)
    assert done.returncode in (0, 1), done
    return time.perf_counter() - began


def race(commands, outputs, rounds=5):
    """The median seconds of each command. They take turns."""
    times = [list(map(seconds, commands, outputs)) for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times)]


def summary_in(output):
    return json.loads(Path(output).read_bytes().rsplit(b"\n", 2)[-2])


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


def verdict(is_met):
    return "met" if is_met else "MISSED"
