"""Replay of each kind of log, small and large, beside mawk, jq and a bare JSON parser."""
import contextlib
import json
import random
import statistics
import tempfile
from collections import Counter
from pathlib import Path

from peers import BUILD, Target, race, start, start_contrace, summary_in
from rules import LABELS, LIBRARY, MAWK, replay, unanswered
from table import row, section

LARGE, SMALL = 1_000_000, 1000
PARSE_JSON = BUILD / "tests/bench/parse_json"
PULSES = "event P = row when kind == 0; event Q = row when kind == 1\n"
NO_RESPONSE = PULSES + "rule r = no_response(P, Q, 50s)"
FILTER = "event big = row when size > 9000; emit big(size)"
JQ_FILTER = "select(.size > 9000) | {size}"
STATISTICS = {
    "sum(size)": sum,
    "max(size)": max,
    "variance(size)": statistics.pvariance,
    "quantile(size, 0.5)": statistics.median_low,
    "top(size, 1)": lambda sizes: Counter(sizes).most_common(1)[0][1],
    "histogram(size)": len,
    "limit median(size)": statistics.median,
}


def write_logs(folder, count):
    """A row a second. A tenth of them are P, and a tenth Q."""
    rng = random.Random(count)
    rows = [
        {
            "time": time,
            "kind": rng.randrange(10),
            "size": rng.randrange(10000),
            "path": f"/item/{rng.getrandbits(rng.randrange(8, 64)):x}",
        }
        for time in range(count)
    ]
    csv, lines = folder / f"{count}.csv", folder / f"{count}.json"
    csv.write_text(
        "".join(",".join(map(str, r)) + "\n" for r in [rows[0], *map(dict.values, rows)])
    )
    lines.write_text("".join(json.dumps(r) + "\n" for r in rows))
    return rows, csv, lines


def line_count(path):
    return path.read_bytes().count(b"\n")


class Race:
    def __init__(self, folder):
        self.ours, self.theirs = folder / "ours", folder / "theirs"

    def __call__(self, work, command, peer, peer_command, most=None):
        ours, theirs = race([command, peer_command], [self.ours, self.theirs])
        row(work, "ms", ours * 1e3, peer, theirs * 1e3, most)


def on_csv(compare, rows, log, size):
    mawk = "mawk", [*MAWK, log]
    flags = unanswered([(r["kind"] == 0, r["kind"] == 1, 0) for r in rows], 50)
    compare(
        f"CSV, {size}, one rule", replay(NO_RESPONSE, log), *mawk, 0.8 if size == "large" else None
    )
    assert summary_in(compare.ours)["flags"] == flags
    if size == "small":
        return
    compare("The same on one core", ["taskset", "-c", "0", *replay(NO_RESPONSE, log)], *mawk)
    rules = [rule.format(T=1000, half=500) for rule in (LIBRARY * 2)[:20]]
    text = LABELS + "\n".join(f"rule r{i} = {rule}" for i, rule in enumerate(rules))
    compare("CSV, large, 20 rules", replay(text, log), *mawk, 4)
    monitors = summary_in(compare.ours)["monitors"]
    assert [monitors[f"r{i}"] for i in range(3)] == [monitors[f"r{i}"] for i in range(17, 20)]
    formula = PULSES + "mon m = Always(P implies not next P)"
    compare("CSV, large, a temporal monitor", replay(formula, log), *mawk)
    pairs = sum(a["kind"] == b["kind"] == 0 for a, b in zip(rows, rows[1:]))
    assert summary_in(compare.ours)["violations"] == pairs
    for form in ("json", "text"):
        printing = "mawk", ["mawk", "-F,", "NR > 1 && $3 > 9000 { print $1, $3 }", log]
        compare(f"CSV, large, a tenth as {form}", [*replay(FILTER, log), f"--{form}"], *printing)
        assert 0 < line_count(compare.ours) - line_count(compare.theirs) < 4


def each_statistic(compare, rows, log):
    sizes = [r["size"] for r in rows]
    for name, oracle in STATISTICS.items():
        compare(f"CSV, large, `{name}`", replay(f"stat s = {name}", log), "mawk", [*MAWK, log])
        found = json.loads(compare.ours.read_text().splitlines()[0])["value"]
        found = sum(part["count"] for part in found) if isinstance(found, list) else found
        assert abs(found / oracle(sizes) - 1) < (0.05 if "limit" in name else 1e-9), name


def on_json(compare, name, command, log, jq_filter, is_large):
    compare(
        f"{name}, a filter", command, "jq", ["jq", "-c", jq_filter, log], 0.25 if is_large else None
    )
    assert line_count(compare.ours) - 1 == line_count(compare.theirs) > 0
    if is_large:
        compare("The same", command, "a jansson loop", [PARSE_JSON, log], 0.5)
        assert int(compare.theirs.read_text()) == line_count(log)


def on_recording(compare, folder, count, size):
    log = folder / "recording"
    text = "event big = call starts_with_push(size_t n) when n > 900; emit big(n)"
    every = "event any = call starts_with_push(size_t n); stat s = fold(0, any.n) on any"
    with contextlib.ExitStack() as cleanup:
        target = Target(cleanup)
        tracer, _ = start_contrace(cleanup, target, "-e", f"{text}; {every}", "--record", log)
        start(cleanup, "wc", "-l", stdin=tracer.stdout)
        target.time("push", count)
        tracer.terminate()
        assert tracer.wait() == 0
    jq_filter = 'select(.events.big.is) | {n: .events.big["0"]}'
    on_json(compare, f"A recording, {size}", replay(text, log), log, jq_filter, size == "large")


def run():
    section(f"Logs of {LARGE:,} and of {SMALL:,} rows")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        compare = Race(folder)
        for count, size in (LARGE, "large"), (SMALL, "small"):
            rows, csv, lines = write_logs(folder, count)
            on_csv(compare, rows, csv, size)
            if size == "large":
                each_statistic(compare, rows, csv)
            command = replay(FILTER, lines)
            on_json(compare, f"JSON lines, {size}", command, lines, JQ_FILTER, size == "large")
            on_recording(compare, folder, count, size)
