"""Rules over hidden state, beside the same rules over a column that shows the state."""
import json
import random
import statistics
import subprocess
import tempfile
from pathlib import Path

from peers import BUILD, CONTRACE, race, summary_in
from rules import MAWK, ROWS
from table import row, section

EXAMPLES = BUILD.parent / "examples/hidden"
MODEL = "model mood { label state; observe amount cut 100, 500 }\n"
MOVES = {"B": [0.96, 0.03, 0.01], "T": [0.1, 0.85, 0.05], "S": [0.15, 0.05, 0.8]}
SIZES = {"B": 4, "T": 5, "S": 6.3}
CASES = [
    # The condition, the window in rows, and the rows.
    ('amount > 500 and {} == "S"', 10, ROWS),
    ('amount > 500 and {} == "S"', 100, ROWS),
    ('{} == "S"', 2, ROWS),
    ('{} == "S"', 10, ROWS),
    ('{} == "S"', 100, ROWS // 10),
    ('{} == "S"', 1000, ROWS // 10),
]


def write_log(path, count):
    rng, state, rows = random.Random(1), "B", []
    for time in range(count):
        rows.append((time, round(rng.lognormvariate(SIZES[state], 0.7)), state))
        (state,) = rng.choices(list(MOVES), MOVES[state])
    path.write_text("time,amount,state\n" + "".join("%d,%d,%s\n" % row for row in rows))
    return rows


def contrace(*arguments):
    return [CONTRACE, *arguments]


def rule(condition, name, window):
    return f"event e = row when {condition.format(name)}; rule r = too_close(e, {window}s)"


def compare(folder, log, rows, condition, window):
    """Nanoseconds a row, without and with hidden state."""
    plain = contrace("replay", "-e", rule(condition, "state", window), log)
    hidden = contrace(
        "replay", "-e", MODEL + rule(condition, "mood", window), "--model", folder / "m", log
    )
    outputs = folder / "plain", folder / "hidden"
    costs = race([plain, hidden], outputs, 3)
    certain, likely = map(summary_in, outputs)
    times = [
        t for t, size, state in rows if state == "S" and (size > 500 or "500" not in condition)
    ]
    assert certain["flags"] == sum(b - a < window for a, b in zip(times, times[1:]))
    assert 0.5 < likely["flags"] / certain["flags"] < 1.5 and not likely["lost"]
    return [seconds / len(rows) * 1e9 for seconds in costs]


def on_logs(folder):
    logs = {count: folder / f"{count}.csv" for count in (ROWS, ROWS // 10)}
    rows = {count: write_log(path, count) for count, path in logs.items()}
    for name, flags in (("Baum-Welch", ["--states", "3"]), ("counting", [])):
        learn = contrace("learn", "-e", MODEL, "-o", folder / "m", *flags, logs[ROWS])
        ours, mawk = race([learn, [*MAWK, logs[ROWS]]], [folder / "learnt", "/dev/null"], 3)
        assert json.loads((folder / "learnt").read_text().splitlines()[0])["rows"] == ROWS
        row(f"`learn` by {name}, for each row", "ns", ours * 1e9 / ROWS, "mawk", mawk * 1e9 / ROWS)
    for condition, window, count in CASES:
        plain, hidden = compare(folder, logs[count], rows[count], condition, window)
        work = f"`too_close` on `{condition.format('mood')}`, window of {window} rows"
        row(work, "ns", hidden, "the state in a column", plain, 4)


def intrusion_detector(folder):
    server = ["--", BUILD / "examples/hidden/server", "10000"]
    detector = ["-f", EXAMPLES / "intrusion.contract", "-o", folder / "records"]

    def output(command):
        return subprocess.run(command, check=True, capture_output=True).stdout

    output(contrace(*detector, "--record", folder / "usual", *server))
    output(contrace("learn", *detector[:2], "-o", folder / "habit", folder / "usual"))
    watched = contrace(*detector, "--model", folder / "habit", *server)
    rounds = [(int(output(server[1:])), int(output(watched))) for _ in range(11)]
    alone, traced = map(statistics.median, zip(*rounds))
    work = "A request to the example server, under the intrusion detector"
    row(work, "µs", 1e6 / traced, "untraced", 1e6 / alone)


def run():
    section("Hidden state")
    with tempfile.TemporaryDirectory() as folder:
        on_logs(Path(folder))
        intrusion_detector(Path(folder))
