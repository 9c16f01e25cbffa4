"""Kernel probes beside bpftrace's, what they cost others, and what following costs."""
import contextlib
import json
import statistics
import subprocess
import time

from peers import CONTRACE, Target, start, start_contrace, stop
from table import row, section

CALLS = 200_000
POINTS = {
    "getppid": ("syscall:getppid", "syscalls:sys_enter_getppid"),
    "rename": ("tracepoint:task:task_rename", "task:task_rename"),
}
# bpftrace needs tracefs to be mounted, so it gets a mount namespace of its own.
WITH_TRACEFS = [
    "unshare",
    "-m",
    "sh",
    "-c",
    'mount -t tracefs t /sys/kernel/tracing; mount -t debugfs d /sys/kernel/debug; exec "$@"',
    "sh",
]


def costs(targets, work):
    return [statistics.median(target.time(work, CALLS) for _ in range(5)) for target in targets]


def under_contrace(cleanup, targets, work):
    text = f"event e = call {POINTS[work][0]}; stat n = count(e)"
    tracer, _ = start_contrace(cleanup, targets[0], "-e", text)
    found = costs(targets, work)
    assert json.loads(stop(tracer).splitlines()[0])["value"] == 5 * CALLS
    return found


def under_bpftrace(cleanup, targets, work):
    text = f"tracepoint:{POINTS[work][1]} /pid == {targets[0].pid}/ {{ @n = count(); }}"
    tracer = start(
        cleanup,
        *WITH_TRACEFS,
        "bpftrace",
        "-q",
        "-f",
        "json",
        "-e",
        text,
        stderr=subprocess.DEVNULL,
    )
    time.sleep(1.5)
    found = costs(targets, work)
    assert json.loads(stop(tracer).strip())["data"]["@n"] == 5 * CALLS
    return found


def race(cleanup, work):
    """The tracers take turns, since each sees every process's hits."""
    targets = Target(cleanup), Target(cleanup)
    rounds = [
        [
            *under_contrace(cleanup, targets, work),
            *under_bpftrace(cleanup, targets, work),
        ]
        for _ in range(5)
    ]
    ours, our_other, theirs, their_other = map(statistics.median, zip(*rounds))
    row(f"Counting `{POINTS[work][0]}`", "ns", ours, "bpftrace", theirs, 1)
    row("The same call in a process that is not traced", "ns", our_other, "bpftrace", their_other)


def outsiders(cleanup):
    target, other = Target(cleanup), Target(cleanup)
    # The same files as the target's, so that a breakpoint in them would show.
    other.process = start(cleanup, target.program, env={"LD_LIBRARY_PATH": target.folder})
    other.process.stdout.readline()
    for work, text in ("stack", "strcpy"), ("getppid", "syscall:reboot"):
        (alone,) = costs([other], work)
        tracer, _ = start_contrace(cleanup, target, "-e", f"event e = call {text}")
        (beside,) = costs([other], work)
        stop(tracer)
        name = "strcpy" if work == "stack" else work
        row(f"Another process's {name}, while `{text}` is traced", "ns", beside, "untraced", alone)


def following():
    def seconds(script, *tracer):
        timed = f"""began=$EPOCHREALTIME; for i in {{1..300}}; do {script}; done
            echo $began $EPOCHREALTIME"""
        output = subprocess.run(
            [*tracer, "bash", "-c", timed], capture_output=True, check=True
        ).stdout
        began, ended = map(float, output.split())
        return (ended - began) / 300

    tracer = [CONTRACE, "-o", "/dev/null", "--heap", "inspect", "strcpy", "--"]
    for name, script in ("fork", "(:)"), ("fork and exec", "/bin/true"):
        alone, traced = (
            statistics.median(seconds(script, *words) for _ in range(3)) for words in ([], tracer)
        )
        row(f"A {name} in bash, followed", "µs", traced * 1e6, "untraced", alone * 1e6)


def run():
    section("The whole system")
    with contextlib.ExitStack() as cleanup:
        for work in POINTS:
            race(cleanup, work)
        outsiders(cleanup)
    following()
