"""Statistics and printed events beside bpftrace's; the limit monitors' memory; the budget."""
import contextlib
import json
import time

from peers import (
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

STATISTICS = {"count": ("count(e)", "count()"), "histogram": ("histogram(e.n)", "hist(arg0)")}
MALLOC = "event alloc = call malloc(size_t n); emit alloc"


def total(value):
    return value if isinstance(value, int) else sum(row["count"] for row in value)


def statistic_costs(cleanup, name, entry):
    ours, theirs = STATISTICS[name]
    targets = {"contrace": Target(cleanup), "bpftrace": Target(cleanup)}
    text = f"event e = call starts_with_{entry}(size_t n); stat s = {ours}"
    tracer, ready = start_contrace(cleanup, targets["contrace"], "-e", text)
    peer = start_bpftrace(
        cleanup,
        targets["bpftrace"],
        targets["bpftrace"].program,
        ready["probes"][0]["entry"],
        f"@s = {theirs};",
        "-f",
        "json",
    )
    time.sleep(0.5)
    cost = median_costs(
        targets, entry, {"contrace": 40000, "bpftrace": 40000 if entry == "push" else 4000}
    )
    assert total(json.loads(stop(tracer).splitlines()[0])["value"]) == targets["contrace"].calls
    assert total(json.loads(stop(peer).strip())["data"]["@s"]) == targets["bpftrace"].calls
    return cost


def kernel_statistics():
    print("\nns a call               contrace  bpftrace     ratio")
    all_met = True
    for entry, limit in (("push", 1.1), ("mov", 1 / 8)):
        for name in STATISTICS:
            with contextlib.ExitStack() as cleanup:
                cost = statistic_costs(cleanup, name, entry)
            ratio = cost["contrace"] / cost["bpftrace"]
            all_met &= ratio <= limit
            print(
                f"  {name + ', at a ' + entry:<20} {cost['contrace']:9.0f} {cost['bpftrace']:9.0f} "
                f"{ratio:9.2f}  {verdict(ratio <= limit)}"
            )
    return all_met


def start_printing(cleanup, target):
    """The tracer, malloc's entry, and a reader that counts the events in the pipe."""
    tracer, ready = start_contrace(cleanup, target, "-e", MALLOC)
    return tracer, ready["probes"][0]["entry"], start(cleanup, "wc", "-l", stdin=tracer.stdout)


def printed_events(tracer, reader):
    tracer.terminate()
    assert tracer.wait() in (0, 3)
    return int(reader.stdout.read()) - 1


def printing(cleanup):
    targets = {"contrace": Target(cleanup), "bpftrace": Target(cleanup)}
    tracer, entry, reader = start_printing(cleanup, targets["contrace"])
    peer = start_bpftrace(
        cleanup,
        targets["bpftrace"],
        targets["bpftrace"].libc,
        entry,
        'printf("%d %d %d\\n", pid, tid, arg0);',
        "-f",
        "json",
    )
    peer_reader = start(cleanup, "grep", "-c", '"printf"', stdin=peer.stdout)
    time.sleep(0.5)
    cost = median_costs(targets, "malloc", {"contrace": 50000, "bpftrace": 50000}, rest=0.05)
    assert printed_events(tracer, reader) == targets["contrace"].calls
    peer.terminate()
    peer_share = int(peer_reader.stdout.read()) / targets["bpftrace"].calls

    ratio = cost["contrace"] / cost["bpftrace"]
    print(
        f"  {'each malloc as JSON':<20} {cost['contrace']:9.0f} {cost['bpftrace']:9.0f} "
        f"{ratio:9.2f}  "
        f"{verdict(ratio <= 0.5)} (bpftrace printed {peer_share:.0%})"
    )
    return ratio <= 0.5


def flood(cleanup):
    target, calls = Target(cleanup), 10_000_000
    tracer, _, reader = start_printing(cleanup, target)
    rate = 1e3 / target.time("malloc", calls)
    lost = calls - printed_events(tracer, reader)
    print(
        f"\n{calls:,} rows into a pipe: {rate:.2f} million a second, "
        f"{lost} lost  {verdict(rate >= 1 and not lost)}"
    )
    return rate >= 1 and not lost


def monitor_memory(cleanup, work):
    target = Target(cleanup)
    text = "event e = call starts_with_push(size_t n)"
    text += "; stat a = limit mode(e.n); stat b = limit median(e.n)"
    tracer, _ = start_contrace(cleanup, target, "-e", text)
    target.time(work, 2_000_000)
    memory = kernel_megabytes(tracer), peak_megabytes(tracer)
    assert [json.loads(line)["estimate"] for line in stop(tracer).splitlines()[:2]] == [True, True]
    return memory


def limit_memory(cleanup):
    few, many = monitor_memory(cleanup, "few"), monitor_memory(cleanup, "many")
    is_met = few[0] == many[0] and abs(few[1] - many[1]) < 1
    print(
        f"Limit monitors, 16 and 2^32 letters: {few[0] * 1e6:.0f} and {many[0] * 1e6:.0f} "
        "bytes in the kernel, "
        f"{few[1]:.1f} and {many[1]:.1f} MB resident  {verdict(is_met)}"
    )
    return is_met


def budget(cleanup):
    target, calls = Target(cleanup), 1_000_000_000
    plain_cost = target.time("malloc", calls)
    text = "event e = call malloc; stat n = count(e)"
    tracer, _ = start_contrace(cleanup, target, "-e", text, "--budget", "20%")
    traced_cost = target.time("malloc", calls)
    assert json.loads(stop(tracer).splitlines()[-1])["losses"]["budget"] > 0
    share = 1 - plain_cost / traced_cost
    print(f"A loop of mallocs under --budget 20% loses {share:.0%} of its time")
    return True


def run():
    all_met = kernel_statistics()
    for benchmark in (printing, flood, limit_memory, budget):
        with contextlib.ExitStack() as cleanup:
            all_met &= benchmark(cleanup)
    return all_met
