"""Prints made-up logs for the examples: simulate.py charges|reserve SEED [labelled]"""
import csv
import datetime
import random
import sys
from collections.abc import Iterator

Row = list[object]
START = datetime.datetime(2024, 1, 1)


def walk(rng: random.Random, moves: dict[str, list[float]], count: int) -> Iterator[str]:
    state = next(iter(moves))
    for _ in range(count):
        yield state
        (state,) = rng.choices(list(moves), moves[state])


def charges(rng: random.Random) -> Iterator[Row]:
    moves = {
        "Usual": [0.98, 0.015, 0.005],
        "Travelling": [0.14, 0.85, 0.01],
        "Suspicious": [0.18, 0.02, 0.8],
    }
    shops = ["GROCER", "PHARMACY", "HOTEL", "AIRLINE", "WIRE", "GIFT CARD"]
    habits = {
        "Usual": ([70, 26, 1, 1, 1, 1], 3.5),
        "Travelling": ([20, 5, 50, 23, 1, 1], 5.0),
        "Suspicious": ([5, 3, 4, 4, 44, 40], 6.2),
    }
    yield ["date", "description", "amount", "HiddenState"]
    for i, state in enumerate(walk(rng, moves, 5000)):
        weights, size = habits[state]
        charge = [rng.choices(shops, weights)[0], round(rng.lognormvariate(size, 0.7), 2)]
        date = START + datetime.timedelta(hours=8 * i)
        yield [date.isoformat(), *(charge if i % 90 else ["PAYROLL", -3200]), state]


def reserve(rng: random.Random) -> Iterator[Row]:
    moves = {"Full": [0.98, 0.015, 0.005], "Drawn": [0.2, 0.75, 0.05], "Out": [0.02, 0.1, 0.88]}
    effects = {"Full": (50.0, 200), "Drawn": (49.96, 420), "Out": (49.89, 650)}
    yield ["time", "frequency", "imports", "Reserve"]
    for i, state in enumerate(walk(rng, moves, 10000)):
        frequency, imports = effects[state]
        time = (START + datetime.timedelta(minutes=i)).isoformat()
        yield [time, round(rng.gauss(frequency, 0.02), 3), round(rng.gauss(imports, 90)), state]


def main(arguments: list[str]) -> None:
    logs = {"charges": charges, "reserve": reserve}
    if len(arguments) < 2 or arguments[0] not in logs or arguments[2:] not in ([], ["labelled"]):
        sys.exit(__doc__)
    rows = logs[arguments[0]](random.Random(arguments[1]))
    csv.writer(sys.stdout).writerows(row if arguments[2:] else row[:-1] for row in rows)


if __name__ == "__main__":
    main(sys.argv[1:])
