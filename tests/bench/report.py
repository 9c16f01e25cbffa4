"""`report` on a million rows: its time against `replay`, the page's size, and the time to open."""
import json
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from peers import BUILD, verdict
from rules import LABELS, LIBRARY, seconds

ROWS = 1_000_000
ROUNDS = 5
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


def summary_in(output):
    return json.loads(output.read_bytes().rsplit(b"\n", 2)[-2])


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
        [BUILD / "contrace", *command, "-e", LABELS + rules, log]
        for command in (["replay"], ["report", "-o", page])
    ]
    rounds = [list(map(seconds, commands, outputs)) for _ in range(ROUNDS)]
    assert summary_in(outputs[0]) == summary_in(outputs[1])
    replay, report = map(statistics.median, zip(*rounds))
    opening = statistics.median(time_to_open(tab, page) for _ in range(ROUNDS))
    print(
        f"{name:30}{summary_in(outputs[0])['flags']:10}{replay:8.2f}{report:8.2f}"
        f"{report / replay:7.1f}{page.stat().st_size / 1e6:7.1f}{opening:7.2f}"
        f"  {verdict(opening < 2)}"
    )
    return opening < 2


def run():
    sys.path.append(str(Path(__file__).parents[1]))
    from browser import chromium

    print(f"{'seconds':30}{'flags':>10}{'replay':>8}{'report':>8}{'ratio':>7}{'MB':>7}{'open':>7}")
    with tempfile.TemporaryDirectory() as folder, chromium() as tab:
        return all([measure(tab, Path(folder), *case) for case in CASES])
