"""Temporal monitors, against the meaning of formulas on finite traces."""
import functools
import random

import pytest
from support import assert_refused, contrace
from traces import replay

PAST = ["not", "and", "or", "prev", "Once", "SoFar", "Since"]
FUTURE = ["not", "and", "or", "implies", "next", "then", "Always", "Sometime", "Until"]
BINARY = {"and", "or", "implies", "then", "Until", "Since"}


@functools.cache
def holds(formula, rows, i):
    """Positions 0 and len(rows) + 1 are outside the trace."""
    n, inside = len(rows), 1 <= i <= len(rows)
    if isinstance(formula, str):
        return formula == "true" or (formula != "false" and inside and formula in rows[i - 1])
    kind, f, *g = formula

    def at(operand, position=i):
        return holds(operand, rows, position)

    return {
        "not": lambda: not at(f),
        "and": lambda: at(f) and at(*g),
        "or": lambda: at(f) or at(*g),
        "implies": lambda: not at(f) or at(*g),
        "next": lambda: i <= n and at(f, i + 1),
        "prev": lambda: i >= 1 and at(f, i - 1),
        "then": lambda: any(
            holds(f, rows[: j - 1], i) and holds(*g, rows[j - 1 :], 1)
            for j in range(max(i, 1), n + 2)
        ),
        "Always": lambda: not inside or (at(f) and at(formula, i + 1)),
        "SoFar": lambda: not inside or (at(f) and at(formula, i - 1)),
        "Sometime": lambda: inside and (at(f) or at(formula, i + 1)),
        "Once": lambda: inside and (at(f) or at(formula, i - 1)),
        "Until": lambda: inside and (at(*g) or (at(f) and at(formula, i + 1))),
        "Since": lambda: inside and (at(*g) or (at(f) and at(formula, i - 1))),
    }[kind]()


def random_formula(rng, depth, kinds):
    if not depth or rng.random() < 0.1:
        return rng.choice(["p", "q", "r", "p", "q", "r", "true", "false"])
    kind = rng.choice(kinds)
    kinds = PAST if kind in PAST[3:] else kinds
    second = [random_formula(rng, depth - 1, FUTURE if kind == "then" else kinds)]
    return (kind, random_formula(rng, depth - 1, kinds), *second[: kind in BINARY])


def spell(formula):
    if isinstance(formula, str):
        return formula if len(formula) > 1 else f"({formula} == 1)"
    kind, *operands = formula
    parts = list(map(spell, operands))
    if kind[0].isupper():
        return f"{kind}({', '.join(parts)})"
    return f"({kind} {parts[0]})" if len(parts) == 1 else f"({parts[0]} {kind} {parts[1]})"


@pytest.mark.parametrize("seed", range(8))
def test_random_formulas_mean_what_the_definitions_say(seed):
    rng = random.Random(seed)
    for _ in range(12):
        formulas = [
            (rng.choice(["Always", "next", "Sometime"]), random_formula(rng, 4, FUTURE + PAST))
            for _ in range(20)
        ] + [("and", random_formula(rng, 4, FUTURE + PAST), ("next", "true")) for _ in range(20)]
        traces = [
            tuple("".join(rng.sample("pqr", rng.randrange(4))) for _ in range(rng.randint(1, 7)))
            for _ in range(12)
        ]
        table = [
            (key, *(int(name in trace[i]) for name in "pqr"))
            for i in range(7)
            for key, trace in enumerate(traces)
            if i < len(trace)
        ]
        text = "".join(f"mon m{i} = {spell(f)} per k\n" for i, f in enumerate(formulas))
        result = replay(text, [("k", *"pqr"), *table])
        found = {(v["check"], v["key"]["k"]) for v in result.violations}
        for i, formula in enumerate(formulas):
            for key, trace in enumerate(traces):
                assert ((f"m{i}", key) not in found) == holds(formula, trace, 1), (formula, trace)


def where(text, rows, header=("x", "y")):
    return [v.get("row", v["at"]) for v in replay(text, [header, *rows]).violations]


@pytest.mark.parametrize(
    "rows, wanted",
    [
        ([(5, 5)], []),
        ([(0, 3)], []),
        ([(30, 27)], [1]),
        ([(5, 27), (0, 5)], []),
        ([(5, 27)], ["end"]),
        ([(5, 27), (6, 27), (0, 6), (9, 3), (0, 5)], [4]),
    ],
)
def test_values_are_frozen_where_a_rule_is_called(rows, wanted):
    text = """min Reaches(int k) = Sometime(y == k)
    mon m = Always(x > 0 implies (Reaches(x) and x <= y))"""
    assert where(text, rows) == wanted


@pytest.mark.parametrize(
    "formula, rows, wanted",
    [
        ("Always(x > 0)", [], []),
        ("Sometime(x > 0)", [], ["end"]),
        ("next (x > 0)", [(1, 1)], ["end"]),
        ("next not (x > 0)", [(1, 1)], []),
        ("x > 0", [(0, 0), (1, 0), (0, 0)], [1, 3]),
        ("Until(x > 0, y > 0)", [(0, 0), (0, 0)], [1]),
    ],
)
def test_ends_of_the_trace_and_rearming(formula, rows, wanted):
    assert where(f"mon m = {formula}", rows) == wanted


def test_a_row_that_cannot_be_judged_is_skipped_and_counted():
    result = replay("mon m = x > 0 trace 2", [("x", "y"), (1, 0), (2, 0), ("", 0), (0, 0)])
    assert (result.violation["incomplete"], result.checks["unknown"]) == (True, 1)
    assert [(row["row"], row["values"]["x"]) for row in result.violation["trace"]] == [
        (2, 2),
        (4, 0),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "min A(F) = F or A(F)\nmon m = A(x > 0)",
        "min A(F) = F then next A(F)\nmon m = A(x > 0)",
        "min A(F) = F or next A(not F)\nmon m = A(x > 0)",
        "mon m = prev Sometime(x > 0)",
        "min A(int k) = x == k\nmon m = Once(A(x))",
        "mon m = x > 0 then prev (x > 0)",
    ],
)
def test_formulas_without_a_bound_on_memory_are_refused(text):
    assert_refused(contrace("check", "-e", text), "-e:")


def test_verdicts_survive_the_sweeping_of_settled_obligations():
    text = """min Reaches(int k) = Sometime(y == k)
    mon m = Always(Reaches(x))"""
    rows = [(i, i - 3) for i in range(30000)] + [(i, i) for i in range(29997, 30000)]
    assert where(text, rows) == []
    assert where(text, rows[:20000] + rows[20001:]) == ["end"]
