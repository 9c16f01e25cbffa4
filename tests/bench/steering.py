"""What an idle steering point costs, the delay from an alarm to its action, and a skipped call."""
import contextlib
import json
import statistics
import tempfile

from peers import BUILD, Target, median_costs, start, start_contrace, stop, verdict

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
    empty = targets["empty"]
    probe = start(cleanup, BUILD / "tests/bench/empty_probe", empty.pid, empty.program, offset)
    assert probe.stdout.readline() == "ready\n"
    all_met = True
    print("idle point, ns a pass   contrace     floor   ratio")
    for name, work, floor, count in (
        ("call", "push", "empty", 20000),
        ("write", "write", "untraced", 2000000),
    ):
        pair = {key: targets[key] for key in (name, floor)}
        cost = median_costs(pair, work, dict.fromkeys(pair, count))
        ratio = cost[name] / cost[floor]
        all_met &= (is_met := ratio <= 1.05)
        print(
            f"  before {name:<13} {cost[name]:9.1f} {cost[floor]:9.1f} {ratio:7.2f}"
            f"  {verdict(is_met)}"
        )
    return all_met


def delays(cleanup, action):
    target = Target(cleanup)
    tracer, _ = start_contrace(cleanup, target, "-e", ALARM + action)
    target.time("steer", INVOCATIONS)
    records = [json.loads(line) for line in stop(tracer).splitlines()]
    assert records[-1]["actions"] == {"applied": INVOCATIONS}, records[-1]
    return sorted(record["delay"] * 1e6 for record in records if record["type"] == "action")


def responses(cleanup):
    """Microseconds a violating call, with each response that lets the target go on."""
    folder = cleanup.enter_context(tempfile.TemporaryDirectory())
    counts = {"log": 1000, "skip": 1000, "core": 5}
    targets = {name: Target(cleanup) for name in counts}
    text = "contract strcpy { pre strlen(src) < 2; on skip return dst }"
    options = ["-e", text, "-o", "-", "--core-dir", folder, "--max-cores", "1000"]
    tracers = {
        name: start_contrace(cleanup, targets[name], *options, "--on-violation", name)[0]
        for name in counts
    }
    cost = median_costs(targets, "stack", counts)
    for name in ("skip", "core"):
        summary = json.loads(stop(tracers[name]).splitlines()[-1])
        assert summary["responses"] == {name: {"applied": targets[name].calls}}, summary
    print("a violating call, us: " + ", ".join(f"{name} {cost[name] / 1e3:.1f}" for name in cost))


def run():
    with contextlib.ExitStack() as cleanup:
        all_met = idle_points(cleanup)
    print("\nalarm to applied, us      median      90th")
    for label, action in ACTIONS.items():
        with contextlib.ExitStack() as cleanup:
            found = delays(cleanup, action)
        all_met &= (is_met := statistics.median(found) < 1000)
        print(
            f"  {label:<20} {statistics.median(found):9.0f} {found[len(found) * 9 // 10]:9.0f}"
            f"  {verdict(is_met)}"
        )
    with contextlib.ExitStack() as cleanup:
        responses(cleanup)
    return all_met
