"""Time and memory at a usual size and at ten times that. Neither may grow faster than the input."""
import json
import resource
import subprocess
import tempfile
from pathlib import Path

from peers import BUILD, verdict
from shapes import SHAPES

ROUNDS = 5
# Ten times, and as much again for a state that outgrows the processor's cache.
MOST_GROWTH = 20
EVENTS = "event e = row; event never = row when x < 0\n"


def table(rows):
    return "time,x\n" + "".join(f"{i},{i}\n" for i in range(rows))


def objects(rows):
    return "".join(f'{{"time":{i},"x":{i}}}\n' for i in range(rows))


def shape(name):
    return lambda n: (SHAPES[name](n), None)


def over(text, log=table):
    return lambda n: (text, log(n))


# What grows: its usual size, and what gives the contract and the log for a size.
CASES = {
    "Checks": (100, shape("contracts")),
    "Declarations": (400, shape("charts")),
    "Nesting": (19, shape("chain")),
    "Parts of an expression": (4000, shape("wide_statistic")),
    "Transitions": (2000, shape("transitions")),
    "Actions": (3, shape("actions")),
    "Statistics, on 100,000 rows": (25, lambda n: (SHAPES["statistics"](n), table(100_000))),
    "Rows of CSV": (300_000, over("stat s = sum(x)")),
    "Rows of JSON": (100_000, over("stat s = sum(x)", objects)),
    "Bytes of a cell": (1_500_000, over("stat s = max(strlen(x))", lambda n: "x\n" + "a" * n)),
    "Bytes of a JSON string": (
        1_500_000,
        over("stat s = max(strlen(x))", lambda n: json.dumps({"x": "a" * n})),
    ),
    "Keys of a JSON object": (
        30_000,
        over("stat s = sum(x0)", lambda n: json.dumps({f"x{i}": i for i in range(n)})),
    ),
    "Distinct values": (100_000, over("stat s = median(x)")),
    "Keys": (100_000, over(EVENTS + "rule r = too_close(e, 1000h) per x")),
    "Runs": (100_000, over(EVENTS + "rule r = no_response(e, never, 1000h)")),
    "Obligations, on 10,000 rows": (
        20,
        lambda n: (
            f"max R(int k) = Always(x >= k); mon m = Always(x < {n} implies R(x))",
            table(10_000),
        ),
    ),
}


def processor_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cost(folder, text, log):
    """The least processor time in milliseconds, and the peak memory in megabytes."""
    (folder / "contract").write_text(text)
    (folder / "log").write_text(log or "")
    words = ["replay", folder / "log"] if log else ["check"]
    times = []
    for _ in range(ROUNDS):
        began = processor_seconds()
        done = subprocess.run(
            ["time", "-f%M", BUILD / "contrace", *words, "-f", folder / "contract"],
            capture_output=True,
            check=True,
        )
        times.append(processor_seconds() - began)
    last = json.loads(done.stdout.splitlines()[-1])
    assert (last["rows"] > 0 == last["lost"]) if log else last["type"] == "checked", last
    return 1000 * min(times), int(done.stderr.split()[-1]) / 1000


def run():
    print("| What grows | Usual size | ms | MB | Ten times: ms | MB | Linear |")
    print("|---|--:|--:|--:|--:|--:|---|")
    are_met = []
    with tempfile.TemporaryDirectory() as folder:
        for name, (size, make) in CASES.items():
            usual, large = (cost(Path(folder), *make(n)) for n in (size, 10 * size))
            are_met.append(all(more <= MOST_GROWTH * less for less, more in zip(usual, large)))
            figures = " | ".join(f"{figure:.0f}" for figure in (*usual, *large))
            print(f"| {name} | {size:,} | {figures} | {verdict(are_met[-1])} |")
    return all(are_met)
