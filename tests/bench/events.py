"""Live statistics, printed events and monitors, beside bpftrace's nearest or an empty probe."""
import contextlib
import json
import time

from peers import (
    CONTRACE,
    Target,
    kernel_megabytes,
    median_costs,
    start,
    start_bpftrace,
    start_contrace,
    start_empty_probe,
    stop,
)
from table import row, section

# Ours, and bpftrace's. The values run from 0 to 999.
STATISTICS = {
    "count(e)": "@s = count()",
    "count(e) per n": "@s[arg0] = count()",
    "sum(e.n)": "@s = sum(arg0)",
    "min(e.n)": "@s = min(arg0)",
    "max(e.n)": "@s = max(arg0)",
    "mean(e.n)": "@s = avg(arg0)",
    "variance(e.n)": "@s = stats(arg0)",
    "histogram(e.n)": "@s = hist(arg0)",
    "mode(e.n)": "@s[arg0] = count()",
    "quantile(e.n, 0.5)": "@s[arg0] = count()",
    "top(e.n, 5)": "@s[arg0] = count()",
    "limit mode(e.n)": "@s[arg0] = count()",
    "limit median(e.n, 0, 999)": "@s[arg0] = count()",
}
MONITORS = {
    "A rule": "event a = call {0} when n < 500; event b = call {0} when n >= 500\n"
    "rule r = no_response(a, b, 10s)",
    "A temporal contract": "contract {0} {{ pre Always(n == 1 implies Sometime(n == 2)) }}",
    "A fold": "event e = call {0}; stat s = fold(0, s + e.n) on e",
}
MALLOC = "event alloc = call malloc(size_t n); emit alloc"


def expected_values(calls):
    """What call_loop passes."""
    state, values = 1, []
    for _ in range(calls):
        state = (state * 6364136223846793005 + 1442695040888963407) % 2**64
        values.append((state >> 32) % 1000)
    return values


def check(name, records, values):
    found = [record["value"] for record in records if record["type"] == "stat"]
    mean = sum(values) / len(values)
    is_right = {
        "count": lambda: sum(found) == len(values),
        "sum": lambda: found == [sum(values)],
        "min": lambda: found == [min(values)],
        "max": lambda: found == [max(values)],
        "mean": lambda: abs(found[0] - mean) < 1e-6,
        "variance": lambda: abs(found[0] - sum(v * v for v in values) / len(values) + mean**2)
        < 1,
        "histogram": lambda: sum(bucket["count"] for bucket in found[0]) == len(values),
        "mode": lambda: found[0] is None or values.count(found[0]) > len(values) / 1000,
        "quantile": lambda: found == [sorted(values)[(len(values) - 1) // 2]],
        "top": lambda: all(values.count(top["value"]) == top["count"] for top in found[0]),
        "limit mode": lambda: 0 <= found[0] < 1000,
        "limit median": lambda: 400 < found[0] < 600,
    }
    assert is_right[name.split("(")[0]]() and not records[-1]["lost"], (name, found[:5])


def statistic(cleanup, name, entry):
    targets = {"contrace": Target(cleanup), "bpftrace": Target(cleanup)}
    text = f"event e = call starts_with_{entry}(size_t n); stat s = {name}"
    tracer, ready = start_contrace(cleanup, targets["contrace"], "-e", text)
    other, address = targets["bpftrace"], ready["probes"][0]["entry"]
    start_bpftrace(cleanup, other, other.program, address, STATISTICS[name])
    time.sleep(0.2)
    cost = median_costs(
        targets, entry, {"contrace": 20000, "bpftrace": 20000 if entry == "push" else 4000}
    )
    records = [json.loads(line) for line in stop(tracer).splitlines()]
    check(name, records, expected_values(targets["contrace"].calls))
    most = 1 if entry == "push" else None
    row(f"`{name}`, at a {entry}", "ns", cost["contrace"], "bpftrace", cost["bpftrace"], most)


def monitor(cleanup, name):
    targets = {"contrace": Target(cleanup), "empty": Target(cleanup)}
    text = MONITORS[name].format("starts_with_push(size_t n)")
    tracer, ready = start_contrace(cleanup, targets["contrace"], "-e", text)
    empty = targets["empty"]
    start_empty_probe(cleanup, empty, empty.program, ready["probes"][0]["offset"])
    cost = median_costs(targets, "push", dict.fromkeys(targets, 20000))
    summary = json.loads(stop(tracer).splitlines()[-1])
    assert (summary["rows"], summary["lost"]) == (targets["contrace"].calls, 0), summary
    row(name, "ns", cost["contrace"], "empty probe", cost["empty"])


def start_printing(cleanup, target, form):
    """The tracer, and a reader that counts the events in the pipe."""
    tracer = start(cleanup, CONTRACE, "-p", target.pid, "-e", MALLOC, form)
    tracer.stdout.readline()
    return tracer, start(cleanup, "grep", "-cE", '"event"|alloc .*n=', stdin=tracer.stdout)


def printed_events(tracer, reader):
    tracer.terminate()
    assert tracer.wait() in (0, 3)
    return int(reader.stdout.read())


def printing(cleanup, form):
    targets = {"contrace": Target(cleanup), "bpftrace": Target(cleanup)}
    other = targets["bpftrace"]
    finder, ready = start_contrace(cleanup, other, "-e", MALLOC)
    stop(finder)
    tracer, reader = start_printing(cleanup, targets["contrace"], f"--{form}")
    action = 'printf("%d %d %d\\n", pid, tid, arg0);'
    entry = ready["probes"][0]["entry"]
    peer = start_bpftrace(cleanup, other, other.libc, entry, action, "-f", form)
    start(cleanup, "wc", "-l", stdin=peer.stdout)
    time.sleep(0.5)
    cost = median_costs(targets, "malloc", {"contrace": 50000, "bpftrace": 20000}, rest=0.05)
    assert printed_events(tracer, reader) == targets["contrace"].calls
    row(f"Each malloc as {form}", "ns", cost["contrace"], "bpftrace", cost["bpftrace"], 0.5)
    return cost["bpftrace"]


def flood(cleanup, peer_cost):
    target, calls = Target(cleanup), 10_000_000
    tracer, reader = start_printing(cleanup, target, "--json")
    cost = target.time("malloc", calls)
    assert printed_events(tracer, reader) == calls
    row("Ten million of those without a pause, none lost", "ns", cost, "bpftrace", peer_cost)


def monitor_memory(cleanup, work):
    target = Target(cleanup)
    text = "event e = call starts_with_push(size_t n)"
    text += "; stat a = limit mode(e.n); stat b = limit median(e.n)"
    tracer, _ = start_contrace(cleanup, target, "-e", text)
    target.time(work, 1_000_000)
    memory = kernel_megabytes(tracer)
    assert [json.loads(line)["estimate"] for line in stop(tracer).splitlines()[:2]] == [True, True]
    return memory


def limit_memory(cleanup):
    many, few = (monitor_memory(cleanup, work) for work in ("many", "few"))
    row("Kernel memory, limit monitors on 2^32 letters", "MB", many, "16 letters", few, 1)


def budget(cleanup):
    target, calls = Target(cleanup), 500_000_000
    plain_cost = target.time("malloc", calls)
    text = "event e = call malloc; stat n = count(e)"
    tracer, _ = start_contrace(cleanup, target, "-e", text, "--budget", "20%")
    traced_cost = target.time("malloc", calls)
    assert json.loads(stop(tracer).splitlines()[-1])["losses"]["budget"] > 0
    row("A loop of mallocs under `--budget 20%`", "ns", traced_cost, "untraced", plain_cost)


def alone(part, *arguments):
    with contextlib.ExitStack() as cleanup:
        return part(cleanup, *arguments)


def run():
    section("Events, statistics and monitors, for each call")
    for name in STATISTICS:
        alone(statistic, name, "push")
    alone(statistic, "count(e)", "mov")
    for name in MONITORS:
        alone(monitor, name)
    alone(printing, "text")
    alone(flood, alone(printing, "json"))
    alone(limit_memory)
    alone(budget)
