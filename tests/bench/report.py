"""`report` on a million rows: its time against `replay`, the page's size, and the time to open."""
import random
import statistics
import tempfile
import time
from pathlib import Path

from browser import chromium
from peers import CONTRACE, race, summary_in
from rules import LABELS, LIBRARY
from table import row, section

ROWS = 1_000_000
ROUNDS = 3
LEAK = "rule r = no_response(P, Q, 1000s) per key"
WHOLE_LIBRARY = "\n".join(
    f"rule r{i} = {rule.format(T=10, half=5)}" for i, rule in enumerate(LIBRARY)
)
# Each is a name, rules, the number of keys, and the length of a row's text.
CASES = [
    ("no_response, 100 keys", LEAK, 100, 40),
    ("no_response, a million keys", LEAK, ROWS, 40),
    ("no_response, rows of 1 kB", LEAK, 100, 1000),
    (f"{len(LIBRARY)} rules of the library", WHOLE_LIBRARY, 100, 40),
]
DRAWN = "requestAnimationFrame(() => setTimeout(arguments[0]))"


def write_log(path, keys, length):
    rng, text = random.Random(1), "x" * length
    with path.open("w") as log:
        log.write("time,kind,key,text\n")
        log.writelines(
            f"{i},{rng.randrange(4)},{rng.randrange(keys)},{text}\n" for i in range(ROWS)
        )


def time_to_open(tab, page):
    """Until the first rule's first flag has been drawn in all three views."""
    tab.get("about:blank")
    began = time.perf_counter()
    tab.get(page.as_uri() + "#0")
    tab.execute_async_script(DRAWN)
    taken = time.perf_counter() - began
    for part in ["#chart .raised", "#timeline .current", "#rows .current"]:
        assert tab.find_element("css selector", part)
    return taken


def measure(tab, folder, name, rules, keys, length):
    log, page, outputs = folder / "log.csv", folder / "audit.html", [folder / "a", folder / "b"]
    write_log(log, keys, length)
    commands = [
        [CONTRACE, *command, "-e", LABELS + rules, log]
        for command in (["replay"], ["report", "-o", page])
    ]
    replay, report = race(commands, outputs, ROUNDS)
    assert summary_in(outputs[0]) == summary_in(outputs[1])
    opening = statistics.median(time_to_open(tab, page) for _ in range(ROUNDS))
    row(name, "s", report, "`replay`", replay)
    row(
        f"… opening its page of {page.stat().st_size / 1e6:.1f} MB", "s", opening, "the limit", 2, 1
    )


def run():
    section(f"Reports on {ROWS:,} rows")
    with tempfile.TemporaryDirectory() as folder, chromium() as tab:
        for case in CASES:
            measure(tab, Path(folder), *case)
