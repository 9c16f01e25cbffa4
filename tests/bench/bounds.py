"""The share of checks that are exact, bounded and unknown, on servers under load."""
from servers import SERVERS, serving, trace_under_load

SECONDS = 5


def shares(result):
    checks = result.checks
    assert (checks["violated"], result.summary["lost"]) == (0, 0), result.summary
    kinds = "held", "within_bound", "unknown"
    return " | ".join(f"{100 * checks[kind] / sum(checks.values()):.1f}" for kind in kinds)


def run():
    print("| Server | `inspect`: exact | bounded | unknown | `track`: exact | bounded | unknown |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, kind in SERVERS.items():
        with serving(kind) as server:
            modes = [
                shares(trace_under_load(server, heap, SECONDS)) for heap in ("inspect", "track")
            ]
        print(f"| {name} | {' | '.join(modes)} |")
    return True
