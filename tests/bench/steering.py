"""What an idle steering point costs, the delay from an alarm to its action, and a skipped call."""
import contextlib
import json
import os
import statistics
import tempfile

from peers import Target, median_costs, start_contrace, start_empty_probe, stop, summary_of
from table import row, section

ALARM = """event asked = call starts_with_mov(unsigned long n)
    alarm wanted = asked { invoke change(asked.n) }
    action change(unsigned long n) """
ACTIONS = {
    "set, before call": "before call starts_with_push { set setting = n }",
    "call, before call": "before call starts_with_push { call change_setting(n) }",
    "set, before write": "before write watched { set setting = n }",
    "set, threaded": "{ set setting = n }",
    "call, threaded": "{ call change_setting(n) }",
}
INVOCATIONS = 100


def idle_points(cleanup):
    targets = {name: Target(cleanup) for name in ("call", "write", "empty", "untraced")}
    _, ready = start_contrace(cleanup, targets["call"], "-e", ALARM + ACTIONS["set, before call"])
    start_contrace(cleanup, targets["write"], "-e", ALARM + ACTIONS["set, before write"])
    (offset,) = [p["offset"] for p in ready["probes"] if p["function"] == "starts_with_push"]
    start_empty_probe(cleanup, targets["empty"], targets["empty"].program, offset)
    for name, work, floor, count in (
        ("call", "push", "empty", 40000),
        ("write", "write", "untraced", 20000000),
    ):
        pair = {key: targets[key] for key in (name, floor)}
        cost = median_costs(pair, work, dict.fromkeys(pair, count))
        peer = "empty probe" if floor == "empty" else floor
        row(f"An idle `before {name}`", "ns", cost[name], peer, cost[floor], 1.05)


def delay(cleanup, action, work):
    target = Target(cleanup)
    tracer, _ = start_contrace(cleanup, target, "-e", ALARM + action)
    os.sched_setaffinity(target.process.pid, os.sched_getaffinity(0))
    target.time(work, INVOCATIONS)
    records = [json.loads(line) for line in stop(tracer).splitlines()]
    assert records[-1]["actions"] == {"applied": INVOCATIONS}, records[-1]
    return statistics.median(r["delay"] * 1e6 for r in records if r["type"] == "action")


def responses(cleanup):
    folder = cleanup.enter_context(tempfile.TemporaryDirectory())
    counts = {"log": 1000, "skip": 1000, "core": 5}
    targets = {name: Target(cleanup) for name in counts}
    text = "contract strcpy { pre strlen(src) < 2; on skip return dst }"
    options = ["-e", text, "--core-dir", folder, "--max-cores", "1000"]
    tracers = {
        name: start_contrace(cleanup, targets[name], *options, "--on-violation", name)[0]
        for name in counts
    }
    cost = median_costs(targets, "stack", counts)
    for name in ("skip", "core"):
        assert summary_of(tracers[name])["responses"] == {name: {"applied": targets[name].calls}}
        row(f"A violation with `{name}`", "µs", cost[name] / 1e3, "`log`", cost["log"] / 1e3)


def run():
    section("Responses and steering")
    for part in (idle_points, responses):
        with contextlib.ExitStack() as cleanup:
            part(cleanup)
    cases = [(label, action, "steer") for label, action in ACTIONS.items()]
    cases.append(("call, threaded, in a sleeping target", ACTIONS["call, threaded"], "asleep"))
    for label, *case in cases:
        with contextlib.ExitStack() as cleanup:
            row(f"Alarm to applied: {label}", "µs", delay(cleanup, *case), "the limit", 1000, 1)
