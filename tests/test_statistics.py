"""Statistics against brute force, and their layers, intervals and timers."""
import math
import random
from collections import Counter, defaultdict
from fractions import Fraction

import pytest
from letters import NOTE, Call, numbered, play, program, stats, value, values
from support import assert_refused, contrace


def variance(xs):
    return Fraction(len(xs) * sum(x * x for x in xs) - sum(xs) ** 2, len(xs) ** 2)


def mode(xs):
    (first, count), *rest = Counter(xs).most_common(2)
    return None if rest and rest[0][1] == count else first


def median(xs):
    middle = [
        a for a in set(xs) if 2 * sum(x < a for x in xs) < len(xs) > 2 * sum(x > a for x in xs)
    ]
    return middle[0] if middle else None


def top(xs):
    return [
        {"value": x, "count": n}
        for x, n in sorted(Counter(xs).items(), key=lambda p: (-p[1], p[0]))[:5]
    ]


def histogram(xs):
    def bucket(x):
        near, far = 2 ** abs(x).bit_length() // 2, 2 ** abs(x).bit_length() - 1
        return (near, far) if x >= 0 else (-far, -near)

    return [
        {"low": low, "high": high, "count": n}
        for (low, high), n in sorted(Counter(map(bucket, xs)).items())
    ]


def close_to(number):
    return pytest.approx(float(number), rel=1e-15)


ORDERED = {
    "mode(X)": mode,
    "median(X)": median,
    "top(X, 5)": top,
    "quantile(X, 0.99)": lambda xs: sorted(xs)[-(-99 * len(xs) // 100) - 1],
    "quantile(X, 0)": min,
}
NUMERIC = {
    "sum(X)": sum,
    "min(X)": min,
    "max(X)": max,
    "histogram(X)": histogram,
    "mean(X)": lambda xs: close_to(Fraction(sum(xs), len(xs))),
    "variance(X)": lambda xs: close_to(variance(xs)),
    "stddev(X)": lambda xs: close_to(math.sqrt(variance(xs))),
    **ORDERED,
}


def random_calls(seed):
    choose = random.Random(seed)
    numbers = [choose.randrange(-(2**k), 2**k) for k in range(64)] + [
        0,
        -(2**63),
        2**63 - 1,
    ]
    words = ["w" * choose.randrange(1, 250) + str(i) for i in range(20)] + ["", "a b", '"\\']
    # The wide values differ by so little that squares in floating point would cancel.
    return [
        Call(
            choose.choice(numbers),
            choose.randrange(-2, 3),
            choose.choice(words),
            2**64 - 1 - choose.randrange(7),
            choose.randrange(4),
        )
        for _ in range(6000)
    ]


@pytest.mark.parametrize("keys", [[], ["key"], ["word", "key"]], ids=str)
@pytest.mark.parametrize("place", ["kernel", "user space"])
def test_random_workloads_from_four_threads(place, keys):
    calls = random_calls(len(keys))
    wanted = [
        (body.replace("X", "e." + field), field, oracle)
        for field, oracles in [("value", NUMERIC), ("wide", NUMERIC), ("word", ORDERED)]
        for body, oracle in oracles.items()
    ] + [("count(e)", "value", len)]
    clauses = (" when e.key != 1" if keys else "") + (" per " + ", ".join(keys) if keys else "")
    text = NOTE + "".join(f"stat s{i} = {body}{clauses}\n" for i, (body, _, _) in enumerate(wanted))
    if place == "user space":
        text += "".join(f"stat updates{i} = count(s{i})\n" for i in range(len(wanted)))
    result = play(text, calls, "--table-size", "20000")

    groups = defaultdict(list)
    for call in calls:
        if not keys or call.key != 1:
            groups[tuple(getattr(call, key) for key in keys)].append(call)
    for i, (body, field, oracle) in enumerate(wanted):
        found = {
            tuple(record.get("key", {}).values()): record["value"]
            for record in stats(result, f"s{i}")
        }
        assert found == {
            key: oracle([getattr(call, field) for call in group]) for key, group in groups.items()
        }, body
    assert not any(record["incomplete"] or record["estimate"] for record in result.of_type("stat"))
    assert (result.summary["rows"], result.status) == (0 if place == "kernel" else len(calls), 0)


def test_a_million_distinct_values_fit_by_default():
    result = numbered(
        NOTE + "stat middle = median(e.value); stat last = quantile(e.word, 1)", 1_000_001
    )
    assert (value(result, "middle"), value(result, "last"), result.status) == (
        500_000,
        "w999999",
        0,
    )


def test_only_what_a_monitor_reads_sends_rows():
    text = NOTE + "event o = call other\nstat n = count(e); stat m = count(o); stat gap = n - m\n"
    calls = [Call()] * 7 + [Call(word="other")] * 3
    result = play(text + "stat average = sum(e.value + 3) / count(e)", calls)
    assert (value(result, "gap"), value(result, "average"), result.summary["rows"]) == (4, 3, 0)
    assert play(text + "stat peak = max(m)", calls).summary["rows"] == 3
    places = contrace("explain", "-e", text + "stat peak = max(m)", "--", program()).of_type(
        "statistic"
    )
    assert {place["name"]: place["takes_rows"] for place in places} == {
        "n": False,
        "m": True,
        "gap": False,
        "peak": True,
    }


PORTS = "".join(
    f'event {name} = call note when word == "{name}" with port = key\n'
    for name in ("open", "send", "close")
)
TRANSFERS = [
    ("open", 1, 0),
    ("send", 1, 10),
    ("open", 2, 0),
    ("send", 2, 5),
    ("send", 1, 30),
    ("close", 1, 0),
    ("send", 1, 7),
    ("close", 2, 0),
]


def transfers(step=0):
    return [
        Call(size, port, word, milliseconds=(i + 1) * step)
        for i, (word, port, size) in enumerate(TRANSFERS)
    ]


@pytest.mark.parametrize(
    "interval, step",
    [
        ("from open until close per port", 0),
        ("when send.port == open.port from open until close when close.port == opening.port", 0),
        ("from open for 1.35s per port", 300),
    ],
)
def test_bytes_per_port(interval, step):
    result = play(
        PORTS
        + f"stat sent = sum(send.value) {interval}\nstat typical = mean(sent.closed); emit typical",
        transfers(step),
    )
    assert values(result, "sent", "closed") == [40, 5]
    assert values(result, "typical", "update") == [40, 22.5]
    assert [
        record["t"] - record["opened"] for record in stats(result, "sent", "closed") if step
    ] == [pytest.approx(1.35, abs=1e-5)] * (2 if step else 0)


def test_intervals_overlap_and_the_open_ones_are_listed():
    result = play(
        PORTS + "stat n = count(send) from open until close when close.port == open.port\n"
        "stat closings = count(n.closed)",
        transfers()[:7],
    )
    assert (
        values(result, "n", "closed"),
        values(result, "n", "open"),
        value(result, "closings"),
    ) == ([3], [3], 1)


@pytest.mark.parametrize(
    "options, closed",
    [
        ("", [2, 4]),
        ("include_open", [3, 7]),
        ("include_close", [5, 9]),
        ("include_open include_close", [6, 12]),
    ],
)
def test_one_event_closes_an_interval_and_opens_the_next(options, closed):
    text = (
        NOTE
        + "event odd = call note when value % 2 == 1\nstat s = sum(e.value) from odd until odd "
        f"{options}"
    )
    assert values(play(text, [Call(n) for n in range(1, 6)]), "s", "closed") == closed


def test_folds_choices_and_complements():
    result = play(
        PORTS
        + """
        event big = call note when value >= 10
        event o = call other
        stat users = fold(0, users + (open ? 1 : -1)) on open or close
        stat rises = fold(0, send.value) on send when send.value > rises; emit rises
        stat last = fold("", send.word) on send
        stat smooth = fold(0.0, 0.5 * smooth + 0.5 * send.value) on send
        stat either = count(send or big); stat rest = count(not send)
        stat both = count(send and not big)
        stat large = count(send.value >= 10); stat peak = max(users); stat spread = variance(smooth)
    """,
        transfers() + [Call(word="other")],
    )
    smooth = [5, 5, 17.5, 12.25]
    assert values(result, "rises", "update") == [10, 30]
    assert [
        value(result, name)
        for name in ("users", "peak", "last", "smooth", "either", "rest", "both", "large")
    ] == [0, 2, "send", smooth[-1], 4, 4, 2, 2]
    assert value(result, "spread") == close_to(variance([Fraction(x) for x in smooth]))


def test_an_upper_layer_never_sees_half_a_step():
    text = (
        NOTE + "stat a = count(e); stat gap = a - b; stat b = count(e); stat worst = max(gap); "
        "stat n = count(gap)"
    )
    result = play(text, [Call()] * 5)
    assert (value(result, "worst"), value(result, "n")) == (0, 10)


def test_keyed_layers():
    result = play(
        NOTE + "stat n = count(e) per key; stat all = count(e); stat share = 100 * n / all\n"
        "stat most = max(n); stat twice = sum(2 * n) per key",
        [Call(key=1)] * 3 + [Call(key=2)],
    )
    assert (values(result, "share"), value(result, "most"), values(result, "twice")) == (
        [75, 25],
        3,
        [12, 2],
    )


def test_timers_fire_while_nothing_happens():
    result = play(
        NOTE
        + """
        stat ticks = count(every(100ms)); emit ticks
        stat once = count(after(250ms))
        stat quiet = count(after(600ms, e)); emit quiet
        stat window = count(e) from every(400ms) until every(400ms)
    """,
        [Call(milliseconds=1), Call(milliseconds=1000)],
    )
    ticks = [record["t"] for record in stats(result, "ticks", "update")]
    assert ticks == [pytest.approx(0.1 * n) for n in range(1, len(ticks) + 1)] and len(ticks) >= 10
    assert (
        value(result, "once"),
        value(result, "quiet"),
        values(result, "window", "closed")[0],
    ) == (1, 1, 0)


def test_what_cannot_be_read_is_counted_and_marks_the_result():
    text = (
        NOTE + 'event named = call note when word != "x"\n'
        "stat lengths = sum(strlen(e.word)); stat by_word = count(e) per word; "
        "stat n = count(named); stat all = count(e)"
    )
    result = play(text, [Call(word="abc"), Call(word="NULL")])
    assert [(record["value"], record["incomplete"]) for record in result.of_type("stat")] == [
        (3, True),
        (1, True),
        (1, True),
        (2, False),
    ]
    assert (
        stats(result, "lengths")[0]["unknown"] == result.summary["events"]["named"]["unknown"] == 1
    )


@pytest.mark.parametrize(
    "text, phrase",
    [
        ("stat s = count(f)", "no event or statistic 'f'"),
        ("stat s = summ(e.n)", "did you mean 'sum'"),
        ("stat s = s + 1", "depends on itself"),
        ("stat a = max(b); stat b = max(a)", "depends on itself"),
        ("stat s = e.n", "put it in a statistic"),
        ("stat s = sum(e.text)", "takes numbers"),
        ("stat s = limit sum(e.n)", "limit monitors for"),
        ("stat s = quantile(e.n, 99)", "from 0 to 1"),
        ("stat s = fold(0, s + 1)", "on EVENT"),
        ("stat s = count(e) from e", "needs an end"),
        ("stat s = count(e) until e", "needs a start"),
        ("stat s = count(e) from e for 5", "a time such as"),
        ("stat s = freq(e) * freq(e) > 0", "shares times numbers"),
        ("stat s = limit freq(e)", "compare this share"),
        ("stat h = histogram(e.n); stat s = h + 1", "is a table"),
        ("stat e = count(e)", "already an event"),
        ("stat c = count(e); stat s = mean(c.closed)", "never closes"),
        ("emit f", "no event 'f'"),
        ("stat c = count(e) per n; stat s = fold(0, c) on e", "add that key"),
        ("stat s = sum(e.txet)", "'text'"),
        ("event r = call g() with x = result", "return event"),
        ("event r = call g() sample risk", "no statistic 'risk'"),
        ("emit e(text, text + 1, text + 2, text + 3)", "at most 3 strings"),
    ],
)
def test_check_names_the_mistake(text, phrase):
    assert_refused(
        contrace("check", "-e", "event e = call f(int n, char *text)\n" + text), "-e:2:", phrase
    )


def test_check_warns_that_descriptors_mix_processes():
    text = "event e = call close(int fd); stat s = count(e) per "
    assert "per pid, fd" in contrace("check", "-e", text + "fd").stderr
    assert contrace("check", "-e", text + "pid, fd").stderr == ""


@pytest.mark.parametrize(
    "body",
    [
        'count(e) when e.word == "a" and n > 0',
        "fold(1, s * (1 << 62) * n) on e",
        "sum(usual)",
        "count(e) per word",
        "n * (1 << 63) * (1 << 63)",
    ],
)
def test_a_value_that_fails_makes_its_statistic_incomplete(body):
    result = play(
        NOTE + f"stat n = count(e); stat usual = mode(comm) on e; stat s = {body}",
        [Call(word="NULL")] * 3,
    )
    assert "s" in result.summary["incomplete"] or stats(result, "s")[0]["incomplete"]
    assert "n" not in result.summary["incomplete"]


def test_arithmetic_on_a_wide_sum():
    assert (
        value(play(NOTE + "stat s = sum(e.value) / count(e)", [Call(2**63 - 1)] * 3), "s")
        == 2**63 - 1
    )


def test_a_full_table_leaves_the_others_their_room():
    text = NOTE + "event o = call other; stat full = mode(e.value); stat s = mode(o.key)"
    result = play(
        text, [Call(n) for n in range(100)] + [Call(key=7, word="other")], "--table-size", "10"
    )
    assert (value(result, "s"), result.summary["incomplete"]) == (
        7,
        {"full": {"unknown": 0, "refused": 90}},
    )


def test_shared_layers_are_worked_out_once():
    layers = "".join(f"stat s{n} = s{n - 1} + s{n - 2}\n" for n in range(2, 90))
    assert (
        value(play(NOTE + "stat s0 = count(e); stat s1 = count(e)\n" + layers, [Call()]), "s89")
        == 2880067194370816120
    )


def test_keys_must_agree():
    mixed = "stat p = count(e) per key; stat q = count(e) per value, tid; stat z = p + q"
    assert_refused(play(NOTE + mixed, []), "add that key")
    typed = "event o = call other(char *key); stat s = freq(e) > freq(o) per key"
    assert_refused(play(NOTE + typed, []), "another type")
    assert_refused(play("event e = call note sample 0.5; stat s = freq(e)", []), "is sampled")
