"""Rules on logs: against mawk, and as windows and the number of keys grow."""
import json
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from peers import BUILD

ROWS = 2_000_000
MANY_KEYS = 1_000_000
ROUNDS = 9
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


def seconds(command, output):
    with open(output, "wb") as sink:
        began = time.perf_counter()
        status = subprocess.run(command, stdout=sink).returncode
    assert status in (0, 1), command
    return time.perf_counter() - began


def replay(text, log):
    return [BUILD / "contrace", "replay", "--table-size", "2000000", "-e", text, log]


def unanswered(rows, limit):
    """The deadlines that pass, from (opens, closes, key) a second apart."""
    answer, count = {}, 0
    for i, (opens, closes, key) in reversed(list(enumerate(rows))):
        count += opens and i + limit < len(rows) and answer.get(key, 2 * len(rows)) > i + limit
        if closes:
            answer[key] = i
    return count


def race(name, text, log, flags):
    output = log.with_suffix(".out")
    rounds = [
        (seconds([*MAWK, log], output), seconds(replay(text, log), output)) for _ in range(ROUNDS)
    ]
    assert json.loads(output.read_text().splitlines()[-1])["flags"] == flags
    peer, ours = map(statistics.median, zip(*rounds))
    print(f"{name}: {ours * 1000:.0f} ms, mawk {peer * 1000:.0f} ms, ratio {ours / peer:.2f}")
    return ours / peer


def against_mawk(folder, rng):
    pulses = [(int(rng.random() < 0.1), int(rng.random() < 0.1)) for _ in range(ROWS)]
    ratio = race(
        "no_response, a tenth of the rows P and a tenth Q",
        "event P = row when p == 1; event Q = row when q == 1; rule r = no_response(P, Q, 50s)",
        write(folder / "pulses.csv", "time,p,q", pulses),
        unanswered([(p, q, 0) for p, q in pulses], 50),
    )
    calls = [(rng.randrange(2), rng.randrange(100)) for _ in range(ROWS)]
    race(
        "no_response per key, every row P or Q, 100 keys",
        LABELS + "rule r = no_response(P, Q, 1000s) per key",
        write(folder / "calls.csv", "time,kind,key", calls),
        unanswered([(kind == 0, kind == 1, key) for kind, key in calls], 1000),
    )
    return ratio <= 0.8


def growth(folder, rng):
    def log(keys):
        """Keys of one length, so that both logs take as long to parse."""
        rows = ((rng.randrange(4), MANY_KEYS + rng.randrange(keys)) for _ in range(ROWS))
        return write(folder / f"{keys}.csv", "time,kind,key", rows)

    def cost(rule, window, path, per):
        text = f"{LABELS}rule r = {rule.format(T=window, half=window // 2)} {per}"
        return min(seconds(replay(text, path), "/dev/null") for _ in range(3)) / ROWS * 1e9

    few, many, is_flat = log(10), log(MANY_KEYS), True
    print(f"{'ns a row':22}{'window 10':>12}{'100,000':>10}{'10 keys':>10}{'a million':>10}")
    for rule in LIBRARY:
        narrow, wide = (cost(rule, window, few, "") for window in (10, 100_000))
        # That rule flags each key in each period. These periods give both logs about 650,000 flags.
        windows = (30, ROWS // 2) if "too_few_per_period" in rule else (100, 100)
        small, large = (cost(rule, *case, "per key") for case in zip(windows, (few, many)))
        print(f"{rule.split('(')[0]:22}{narrow:12.0f}{wide:10.0f}{small:10.0f}{large:10.0f}")
        is_flat &= wide < 2 * narrow and large < 2 * small
    small, large = (
        seconds(["mawk", "-F,", "{n[$3]++}", path], "/dev/null") for path in (few, many)
    )
    print(f"{'mawk, counting by key':44}{small / ROWS * 1e9:10.0f}{large / ROWS * 1e9:10.0f}")
    return is_flat


def run():
    rng = random.Random(1)
    with tempfile.TemporaryDirectory() as folder:
        return all([against_mawk(Path(folder), rng), growth(Path(folder), rng)])
