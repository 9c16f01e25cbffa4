"""Conditions, variables, alarms and safety properties, on logs."""
import pytest
from support import assert_refused, contrace
from traces import EVENTS, Row, parse, points, replay, replay_rows


def test_start_and_end_treat_undefined_as_not_true():
    text = """event e = row
    condition c = e.x / e.y > 0
    alarm up = start(c); alarm down = end(c); safety s = c"""
    steps = [(1, 0), (1, 1), (1, 1), (1, 0), (0, 1), (1, 1)]
    result = replay(text, [("x", "y"), *steps])
    assert [points(result, name) for name in ("up", "down", "s")] == [[2, 6], [4], [5]]


@pytest.mark.parametrize(
    "text, trace, wanted",
    [
        ("event any = row\nalarm a = any when [P, Q)", "P@0 -@1 PQ@2 P@3 Q@4", [1, 2, 4]),
        ("alarm a = P and Q", "P@0 PQ@1 Q@2", [2]),
        ("alarm a = P or Q", "P@0 R@1 Q@2", [1, 3]),
        ("alarm a = Q when time(Q) - time(P) > 2s", "Q@0 P@1 Q@3 Q@4", [4]),
        ("alarm a = Q when not defined(time(P))", "Q@0 P@1 Q@3", [1]),
        ('alarm a = Q when value(P, data) == "a"', "Pa@0 Qb@1 Pb@2 Qa@3", [2]),
        ("alarm a = start(now - time(P) > 5s)", "P@0 P@5 -@20", ["t10"]),
        ("alarm a = start(now - time(P) >= 5s)", "P@0 P@5 -@20", ["t5", "t10"]),
        ("var n = 0\non P { n = n + 1 }\non Q { n = 0 }\nsafety a = n < 2", "P@0 P@1 P@1", [2]),
        ("var n = 0\non P { n = n + 1; n = n * 3 }\nalarm a = P when n == 12", "P@0 P@1", [2]),
        ("var n = 0\non P { n = n + 1 }\nalarm a = P when old(n) == 1", "P@0 P@1 P@2", [2]),
        (
            "stat ps = count(P); stat qs = count(Q); stat open = ps - qs\n"
            "alarm a = start(open > 1)",
            "P@0 P@1 P@1 Q@2 Q@2 PQ@3 P@4",
            [2, 7],
        ),
        ("rule r = too_close(E, 2s)\nalarm a = r when [P, Q)", "E@0 E@1 P@1 E@2 Q@2 E@3", [4]),
    ],
)
def test_operators(text, trace, wanted):
    assert points(replay_rows(text, parse(trace)), "a") == wanted


def test_keys_have_their_own_conditions():
    result = replay_rows("alarm a = P when old([P, Q)) per data", parse("Pa@0 Pb@1 Qb@1 Pb@2 Pa@3"))
    assert (points(result, "a", data="a"), result.summary["flags"]) == ([5], 1)


@pytest.mark.parametrize(
    "text, phrase",
    [
        ("condition c = not d\ncondition d = c\nsafety s = c", "depends on itself"),
        ("alarm a = P when now > 5s", "now - time(e)"),
        ("condition c = [P, Q)\nalarm a = c", "start("),
        ("on P { n = 1 }", "var n"),
        ("condition c = [P, Q)\nmon m = E implies c", "only alarms"),
    ],
)
def test_mistakes_are_named(text, phrase):
    assert_refused(contrace("check", "-e", EVENTS + text), phrase)


@pytest.mark.parametrize(
    "text, wanted",
    [
        ('alarm a = row when user == "root"', [1]),
        ("alarm a = row when not defined(user)", [2]),
        ("event e = row when ok; alarm a = e", [1, 3]),
        ("event e = row when not ok; alarm a = e", [2]),
        ("safety a = ok", [2]),
        ('event e = row when not match(user, "^r"); alarm a = e', [3]),
        ('alarm a = row when match(user, "n$")', [3]),
    ],
)
def test_empty_cells_truth_values_and_matches(text, wanted):
    table = [("user", "ok"), ("root", "true"), ("", "FALSE"), ("ann", 1)]
    assert points(replay(text, table), "a") == wanted


@pytest.mark.parametrize(
    "text",
    [
        "alarm a = E when [P, Q) per data",
        'alarm a = E when labels == "E" per data',
        "mon m = Always(not E or Once(R)) per data",
        "mon m = Always(P implies Sometime(Q)) per data trace 3",
    ],
)
def test_keys_that_remember_nothing_take_no_room(text):
    rows = [Row(label, 0, f"k{i}") for i in range(300) for label in "PQ"] + parse("Pz@1 Ez@1")
    summary = replay_rows(text, rows, "--table-size", 10).summary
    assert (summary["lost"], summary["flags"] + summary["violations"]) == (0, 1)
