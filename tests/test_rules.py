"""Charts and the library of rules, on logs."""
import random

import pytest
import rule_oracle
from support import assert_refused, contrace
from traces import EVENTS, Row, parse, points, replay, replay_rows

VECTORS = [
    ("held_throughout(P, Q, R)", "P@0 Q@1 Q@2 R@3", [4], "P@0 Q@1 -@2 R@3"),
    ("lapses(P, Q, R)", "P@0 Q@1 -@2 R@3", [4], "P@0 Q@1 R@2 -@3"),
    ("too_close(E, 5s)", "E@0 E@4 E@8", [2, 3], "E@0 E@5"),
    ("too_far(E, 5s)", "E@0 E@6", [2], "E@0 E@5 -@20"),
    ("follows_within(P, Q, 5s)", "P@0 Q@5 Q@5", [2], "PQ@0 Q@6"),
    ("no_response(P: P, Q: Q, T: 5s)", "P@0 P@2 Q@6", ["t5"], "P@0 Q@5 P@6 -@10"),
    ("not_restored(P, Q, 5s)", "P@0 P@2 -@9", ["t5"], "P@0 Q@5 PQ@6 -@20"),
    ("mistimed(P, Q, 2s, 5s)", "P@0 Q@1 P@2 Q@8", [2, 4], "P@0 Q@2 Q@9"),
    ("lands_in_window(P, Q, 2s, 5s)", "P@0 Q@1 Q@5", [3], "P@0 Q@1 Q@6"),
    ("burst_after(Q, E, 2, 5s)", "Q@0 E@1 E@2 E@5 E@5", [4], "Q@0 E@1 E@2 E@6"),
    ("too_many_in_scope(P, Q, R, 2)", "P@0 Q@1 P@2 Q@3 Q@4 R@5", [6], "P@0 Q@1 Q@2 QR@3"),
    ("too_many_between(E, Q, 2)", "E@0 Q@1 Q@2 Q@3 E@4", [5], "E@0 Q@1 Q@2 E@3 Q@4 E@5"),
    ("too_few_in_scope(P, Q, R, 2)", "P@0 Q@1 R@2", [3], "P@0 Q@1 Q@2 R@3 P@4"),
    ("too_few_between(E, Q, 2)", "E@0 Q@1 E@2 E@3", [3, 4], "E@0 Q@1 Q@2 E@3"),
    (
        "burst_after(Q, E, 2, 5s) per data",
        "QEa@0 QEb@1 QEa@2 QEa@3",
        [4],
        "QEa@0 QEb@1 QEa@2 QEb@3",
    ),
    ("too_many_per_period(E, 2, 5s)", "E@0 E@1 E@4 E@4", [3], "-@0 E@3 E@4 E@5 E@6"),
    ("too_few_per_period(E, 2, 5s)", "E@0 E@5 E@6 -@15", ["t5", "t15"], "E@0 E@4 -@9"),
    ("burst_before(Q, E, 2, 5s)", "E@0 E@1 E@2 Q@5", [4], "E@0 E@1 E@2 EQ@6"),
    ("too_few_before(Q, E, 2, 5s)", "E@0 E@3 Q@6", [3], "-@0 E@1 E@3 Q@6"),
]


@pytest.mark.parametrize("rule, flagging, where, quiet", VECTORS, ids=[v[0] for v in VECTORS])
def test_vectors(rule, flagging, where, quiet):
    flagged = replay_rows(f"rule r = {rule}", parse(flagging))
    assert points(flagged, "r", **({"data": "a"} if " per " in rule else {})) == where
    assert (flagged.status, flagged.summary["flags"]) == (1, len(where))
    clean = replay_rows(f"rule r = {rule}", parse(quiet))
    assert (clean.status, clean.of_type("flag")) == (0, [])


def random_rows(rng, count, data=("",)):
    shares = [rng.choice([0.1, 0.3, 0.8]) for _ in "PQRE"]
    steps = rng.choice([[0, 1], [0, 0, 1, 2, 3], [1, 4, 9]])
    rows, time = [], 0
    for _ in range(count):
        labels = "".join(label for label, share in zip("PQRE", shares) if rng.random() < share)
        rows.append(Row(labels or "-", time, rng.choice(data)))
        time += rng.choice(steps)
    return rows


def random_parameters(rng):
    return rng.randrange(4), rng.randint(1, 7), *sorted([rng.randrange(7), rng.randrange(7)])


@pytest.mark.parametrize("seed", range(8))
def test_random_traces_match_the_definitions(seed):
    rng = random.Random(seed)
    for _ in range(40):
        rows = random_rows(rng, rng.randint(1, 70))
        wanted = rule_oracle.expected(rows, *random_parameters(rng))
        result = replay_rows("".join(f"rule r{i} = {r}\n" for i, r in enumerate(wanted)), rows)
        for i, (rule, where) in enumerate(wanted.items()):
            assert sorted(points(result, f"r{i}"), key=str) == sorted(where, key=str), (rule, rows)


@pytest.mark.parametrize("seed", range(4))
def test_each_key_is_a_trace_of_its_own(seed):
    rng = random.Random(seed)
    for _ in range(10):
        rows = [Row("E", 0, key) for key in "abc"] + random_rows(rng, 90, ["a", "b", "c", ""])
        parameters = random_parameters(rng)
        rules = list(rule_oracle.expected(rows, *parameters))
        text = "".join(f"rule r{i} = {rule} per data\n" for i, rule in enumerate(rules))
        result = replay_rows(text, rows)
        for key in "abc":
            numbers = [i for i, row in enumerate(rows, 1) if row.data == key]
            trace = rule_oracle.Trace([rows[i - 1] for i in numbers], rows[-1].time)
            for i, where in enumerate(rule_oracle.flag_points(trace, *parameters).values()):
                wanted = {p if isinstance(p, str) else numbers[p - 1] for p in where}
                assert set(points(result, f"r{i}", data=key)) == wanted, (rules[i], key, rows)


FORKING = """
chart burst(Q, E, int N, time T) {
    state Idle { on E; on E -> Counting }
    state Counting {
        var seen = 1
        timer over
        entry { start over for T }
        on over -> End
        state Inner {
            on E { seen = seen + 1 }
            on Q when seen > N -> Flag resume Inner
        }
    }
}
rule mine = burst(Q, E, 2, 5s)
rule theirs = burst_before(Q, E, 2, 5s)
"""


def test_a_nondeterministic_chart_flags_when_any_run_does():
    rng = random.Random(5)
    result = replay_rows(FORKING, [Row(rng.choice("EEQ-"), i * 3 // 4) for i in range(400)])
    assert points(result, "mine") == points(result, "theirs") != []


def test_actions_run_from_exit_through_the_transition_to_entry():
    chart = """chart order(E, Q) {
        var log = 0
        on Q when log == 12345 -> Flag
        state A { exit { log = log * 10 + 2 }
            state A1 { exit { log = log * 10 + 1 }; on E -> B { log = log * 10 + 3 } } }
        state B { entry { log = log * 10 + 4 }
            state B1 { entry { log = log * 10 + 5 } } }
    }
    rule r = order(E, Q)"""
    assert points(replay_rows(chart, parse("Q@0 E@1 Q@2 Q@3 E@4 Q@5")), "r") == [3, 6]


def test_a_flag_is_an_event():
    text = "rule r = too_close(E, 5s)\nrule twice = too_close(r, 2s)\nstat n = count(r)"
    result = replay_rows(text, parse("E@0 E@3 E@4 E@8"))
    assert (points(result, "twice"), result.of_type("stat")[0]["value"]) == ([3], 3)


def test_a_short_window_is_marked_partial():
    flags = replay_rows("rule r = too_few_before(Q, E, 1, 5s)", parse("Q@0 Q@5")).of_type("flag")
    assert [flag.get("partial", False) for flag in flags] == [True, False]


def test_idle_keys_take_no_room_and_a_full_table_is_a_loss():
    rule = "rule r = no_response(P, Q, 5s) per data"
    answered = [Row(label, 0, f"k{i}") for i in range(500) for label in "PQ"]
    assert replay_rows(rule, answered, "--table-size", 10).status == 0
    full = replay_rows(rule, answered[::2], "--table-size", 10)
    assert (full.status, full.summary["lost"]) == (3, 490)
    assert "--table-size" in full.stderr


def test_text_is_matched_by_regular_expressions():
    text = """event denied = row when line contains "Failed" with ip = match(line, "from ([0-9.]+)")
    rule r = too_many_per_period(denied, 1, 1min) per ip"""
    lines = ["Failed from 10.0.0.1", "Failed from 10.0.0.2", "Fine from 10.0.0.1", "Failed"]
    table = [("time", "line"), *enumerate(lines + lines[:1])]
    assert points(replay(text, table), "r", ip="10.0.0.1") == [5]


def test_list_gives_each_rule_its_meaning():
    charts = contrace("list").of_type("chart")
    assert {chart["name"] for chart in charts} == {v[0].split("(")[0] for v in VECTORS}
    assert all(chart["meaning"].endswith(".") for chart in charts)


@pytest.mark.parametrize(
    "text, phrase",
    [
        ("rule r = no_respons(P, Q, 5s)", "no_response"),
        ("rule r = no_response(P, Q)", "T"),
        ("rule r = no_response(P, Q, 0s)", "T > 0"),
        ("rule r = mistimed(P, Q, 5s, 2s)", "T1 <= T2"),
        ("rule r = too_close(Z, 5s)", "'Z'"),
        ("chart c(E) { state A { on E -> B } }\nrule r = c(E)", "'B'"),
        ('event m = row when match(labels, "(") == "x"\nemit m', "parenthesis"),
    ],
)
def test_mistakes_are_named(text, phrase):
    assert_refused(contrace("replay", "-e", EVENTS + text, "-", input=b"time,labels\n"), phrase)


def test_a_timer_that_never_lets_time_pass_is_stopped():
    text = """chart c(E) { state A { timer t; entry { start t at 1s }; on t -> A; on E -> Flag } }
    rule r = c(E)"""
    result = replay_rows(text, parse("-@0 E@5"))
    assert "no delay" in result.stderr and result.of_type("flag")[0]["incomplete"]


def test_keys_that_only_look_like_numbers_stay_apart():
    ids = ["1.10", "1.1", "0x10", "16", "1e3", "1000", "-0", "0", "16"]
    result = replay("rule r = too_close(row, 1min) per id", [("time", "id"), *enumerate(ids)])
    assert [(flag["key"], flag["row"]) for flag in result.of_type("flag")] == [({"id": 16}, 9)]


def test_an_event_argument_takes_a_guard():
    result = replay_rows('rule r = too_close(E when data == "a", 5s)', parse("Ea@0 Eb@1 Ea@2"))
    assert points(result, "r") == [3]


def test_a_match_copes_with_long_text_and_bad_bytes():
    text = 'event e = row with n = strlen(match(m, "<((?:[^>]|>>)*)>")); emit e(n)'
    result = contrace("replay", "-e", text, "-", input=b"m\n<\xe9" + b"x" * 50000 + b">\n")
    assert result.of_type("event")[0]["values"] == {"n": 50001}


def test_every_reports_at_the_end_of_each_period_with_rows():
    result = replay_rows("stat n = count(E)", parse("E@0 E@10 E@11 E@45"), "--every", "10s")
    assert [(s["t"], s["value"]) for s in result.of_type("stat")] == [(10, 1), (20, 3), (45, 4)]


def test_check_counts_what_was_written():
    (counts,) = contrace("check", "-e", EVENTS + "rule r = too_close(E, 1s)").records
    assert (counts["contracts"], counts["events"], counts["statistics"]) == (0, 4, 1)


def test_many_keys_come_and_go_without_being_confused():
    rng = random.Random(1)
    keys = [*range(20000), *(f"k{i}" for i in range(20000))]
    rows = [Row(rng.choice("EEP"), time, rng.choice(keys)) for time in range(200000)]
    latest, close = {}, []
    for number, row in enumerate(rows, 1):
        if row.labels == "E":
            close += [number] * (row.time - latest.get(row.data, -30000) < 30000)
            latest[row.data] = row.time
    result = replay_rows("rule r = too_close(E, 30000s) per data", rows)
    assert [flag["row"] for flag in result.of_type("flag")] == close
