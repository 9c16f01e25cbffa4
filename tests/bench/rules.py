"""Each rule of the library beside mawk, and as its window and the number of keys grow."""
import itertools
import json
import random
import tempfile
from pathlib import Path

import rule_oracle
from peers import CONTRACE, race, summary_in
from table import row, section
from traces import Row

ROWS = 1_000_000
MANY_KEYS = 1_000_000
CHECKED = 150  # rows
MAWK = ["mawk", "-F,", "{n+=$2}"]
LABELS = "".join(f"event {name} = row when kind == {i}\n" for i, name in enumerate("PQRE"))
LIBRARY = [
    "held_throughout(P, Q, R)",
    "lapses(P, Q, R)",
    "too_close(E, {T}s)",
    "too_far(E, {T}s)",
    "follows_within(P, Q, {T}s)",
    "no_response(P, Q, {T}s)",
    "mistimed(P, Q, {half}s, {T}s)",
    "lands_in_window(P, Q, {half}s, {T}s)",
    "burst_after(Q, E, 3, {T}s)",
    "too_many_in_scope(P, Q, R, {T})",
    "too_many_between(E, Q, {T})",
    "too_few_in_scope(P, Q, R, {T})",
    "too_few_between(E, Q, {T})",
    "too_many_per_period(E, {T}, {T}s)",
    "too_few_per_period(E, {T}, {T}s)",
    "burst_before(Q, E, {half}, {T}s)",
    "too_few_before(Q, E, {half}, {T}s)",
]


def write(path, header, rows):
    path.write_text(header + "\n" + "".join(f"{i},{a},{b}\n" for i, (a, b) in enumerate(rows)))
    return path


def replay(text, log):
    return [CONTRACE, "replay", "--table-size", "2000000", "-e", text, log]


def unanswered(rows, limit):
    """The deadlines that pass, from (opens, closes, key) a second apart."""
    answer, count = {}, 0
    for i, (opens, closes, key) in reversed(list(enumerate(rows))):
        count += opens and i + limit < len(rows) and answer.get(key, 2 * len(rows)) > i + limit
        if closes:
            answer[key] = i
    return count


def write_keyed(folder, rng, keys):
    """Keys of one length, so that all such logs take as long to parse."""
    rows = [(rng.randrange(4), MANY_KEYS + rng.randrange(keys)) for _ in range(ROWS)]
    return rows, write(folder / f"{keys}.csv", "time,kind,key", rows)


def expected_points(rows):
    """Where each narrow rule flags at the start of the log, by brute force."""
    start = [Row("PQRE"[kind], time, "") for time, (kind, _) in enumerate(rows[: 2 * CHECKED])]
    found = {}
    for count in (3, 5, 10):
        found |= rule_oracle.expected(start, count, 10, 5, 10)
    return found


def check(expected, outputs):
    with open(outputs[0]) as lines:
        records = [json.loads(line) for line in itertools.islice(lines, 2 * CHECKED)]
    found = {r.get("row", f"t{r['t']:.0f}") for r in records if r["type"] == "flag"}
    early = {*range(CHECKED), *(f"t{time}" for time in range(CHECKED))}
    assert found & early == expected & early
    assert all((s["rows"], s["lost"]) == (ROWS, 0) for s in map(summary_in, outputs))


def run():
    section(f"Rules, for each of {ROWS:,} rows of CSV")
    rng = random.Random(1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (rows, few), (_, many) = (write_keyed(folder, rng, keys) for keys in (100, MANY_KEYS))
        outputs = [folder / str(i) for i in range(4)]
        expected = expected_points(rows)
        by_key = ["mawk", "-F,", "{n[$3]++}", many]
        (mawk_by_key,) = race([by_key], outputs, 3)
        for rule in LIBRARY:
            # That rule flags each key in each period, so with many keys it gets two periods.
            period = ROWS // 2 if "too_few_per_period" in rule else 100
            narrow, wide, keyed = (
                f"{LABELS}rule r = {rule.format(T=window, half=window // 2)} {per}"
                for window, per in ((10, ""), (100_000, ""), (period, "per key"))
            )
            commands = [replay(narrow, few), replay(wide, few), replay(keyed, many), [*MAWK, few]]
            costs = [seconds * 1e9 / ROWS for seconds in race(commands, outputs, 3)]
            check(expected[rule.format(T=10, half=5)], outputs[:3])
            label = f"`{rule.split('(')[0]}`"
            row(label, "ns", costs[0], "mawk", costs[3])
            row("… with a window of 100,000 rows", "ns", costs[1], "10 rows", costs[0], 2)
            row("… with a million keys", "ns", costs[2], "mawk by key", mawk_by_key * 1e9 / ROWS)
