"""The stream of rows, its losses, sampling, and the budget."""
import os
import pty
import re
import subprocess
import time
from collections import defaultdict

import pytest
from letters import NOTE, Call, numbered, play, program, stats, value, values
from support import CONTRACE, ROOT, TIMEOUT, build, contrace, resume, running, started, tracing


def test_the_fields_of_events():
    result = contrace(
        "-e",
        """
        event entered = call parse_header when len < 4096
            with offset = conn->offset, far = offset > 10
        event left = return parse_header when result < 0
        event brief = return parse_header when result > 0
            with moved = conn->offset - old(conn->offset)
        emit entered, left, brief(moved, conn->name, comm, uid)
    """,
        "--",
        build("functions.c", "-O2 -g -w"),
        "parse",
    )
    rows = [(record["name"], record["values"]) for record in result.of_type("event")]
    conn = rows[0][1]["conn"]
    assert rows[2][1].pop("duration") > 0 and re.fullmatch("0x[0-9a-f]+", conn)
    assert rows == [
        ("entered", {"conn": conn, "len": 20, "offset": 10, "far": False}),
        ("brief", {"moved": 20, "conn->name": "alpha", "comm": "functions", "uid": 0}),
        ("left", {"conn": conn, "len": 5000, "result": -1}),
        ("entered", {"conn": conn, "len": 0, "offset": 30, "far": True}),
    ]
    assert {record["pid"] for record in result.of_type("event")} == {result.records[0]["pid"]}


def test_strings_in_rows_and_keys_stay_text():
    words = ["", "x" * 255, "y" * 256, "NULL", "\x1b[2J\xff"]
    text = NOTE + "emit e(word); stat n = count(e) per word"
    result = play(text, [Call(word=word) for word in words])
    expected = [
        {"word": ""},
        {"word": "x" * 255},
        {"word": "y" * 255, "word_cut": True},
        {"word": None},
        {"word": "\x1b[2J\ufffd", "word_hex": "1b5b324aff"},
    ]
    assert [record["values"] for record in result.of_type("event")] == expected
    assert [record["key"] for record in stats(result, "n")] == [expected[i] for i in (0, 4, 1, 2)]
    assert b"\x1b" not in play(text, [Call(word=word) for word in words], "--text").stdout


def test_a_contract_and_events_share_one_probe():
    result = play(
        NOTE + "contract note { pre value < 2 }; emit e(value, word)",
        [Call(n, word="w") for n in range(3)],
    )
    assert [record["values"] for record in result.of_type("event")] == [
        {"value": n, "word": "w"} for n in range(3)
    ]
    assert (result.violation["values"], len(result.records[0]["probes"])) == ({"value": 2}, 1)


def assert_in_order(rows):
    by_thread = defaultdict(list)
    for row in rows:
        by_thread[row["tid"]].append(row["values"]["value"])
    assert all(numbers == sorted(set(numbers)) for numbers in by_thread.values())
    assert [row["t"] for row in rows] == sorted(row["t"] for row in rows)


def test_rows_of_hopping_threads_come_in_order():
    result = numbered(NOTE + "emit e(value)", 30000, threads=4)
    assert (len(result.of_type("event")), result.status) == (120000, 0)
    assert_in_order(result.of_type("event"))


def test_one_row_arrives_while_the_target_sleeps():
    with running(build("calls.c"), "serve") as target, tracing(
        "-p", target.pid, "-e", "event said = call puts(const char *text); emit said"
    ) as tracer:
        target.stdin.write(b"\n\n")
        assert tracer.next_record()["values"] == {"text": "served"}


def test_a_stalled_reader_fills_the_ring_and_every_row_is_accounted_for():
    text = NOTE + "emit e(value); stat kept = count(e); stat folded = fold(0, folded + 1) on e"
    with running(program(), "numbered", env={"COUNT": "200000", "THREADS": "2"}) as target, tracing(
        "-p", target.pid, "-e", text
    ) as tracer:
        resume(target)
        assert target.wait(TIMEOUT) == 0
        result = tracer.result()
    rows, lost = result.of_type("event"), result.summary["losses"]["row_ring_full"]
    assert (len(rows) + lost, result.calls["note"], result.summary["lost"], result.status) == (
        400000,
        400000,
        lost,
        3,
    )
    assert_in_order(rows)
    assert [(record["value"], record["incomplete"]) for record in result.of_type("stat")] == [
        (400000, False),
        (len(rows), True),
    ]


@pytest.mark.parametrize("reader", ["", "; stat updates = count(s)"], ids=["kernel", "user space"])
@pytest.mark.parametrize(
    "body, counted, advice",
    [
        ("top(e.value, 5000)", lambda rows: sum(row["count"] for row in rows[0]), "limit mode"),
        ("top(e.word, 5000)", lambda rows: sum(row["count"] for row in rows[0]), "limit mode"),
        ("count(e) per value", sum, "--table-size"),
        ("count(e) per word, key", sum, "--table-size"),
    ],
)
def test_one_value_more_than_a_table_holds(body, counted, advice, reader):
    text = f"{NOTE}stat s = {body}{reader}"
    assert numbered(text, 1000, "--table-size", "1000").status == 0
    result = numbered(text, 1001, "--table-size", "1000")
    assert (counted(values(result, "s")), result.summary["losses"], result.status) == (
        1000,
        {"table_full": 1},
        3,
    )
    assert (
        all(record["incomplete"] for record in result.of_type("stat")) and advice in result.stderr
    )


def test_a_full_table_of_intervals():
    result = numbered(NOTE + "stat s = count(e) from e for 1h", 11, "--table-size", "10")
    assert (len(stats(result, "s", "open")), result.summary["lost"], result.status) == (10, 1, 3)


def test_periodic_reports_are_whole_while_values_pour_in():
    text = (
        NOTE + "stat n = count(e); stat spread = variance(e.key + (1 << 62)); "
        "stat keyed = variance(e.key + (1 << 62)) per key"
    )
    result = contrace("-e", text, "--every", "2ms", "--", program(), "busy")
    counts = values(result, "n")
    assert len(counts) > 10 and counts == sorted(counts) and counts[-1] == result.calls["note"]
    assert set(values(result, "spread") + values(result, "keyed")) <= {0, None}


def test_tables_update_in_place_on_a_terminal():
    ours, theirs = pty.openpty()
    with started(
        CONTRACE,
        "-e",
        NOTE + "stat sizes = histogram(e.key + 100)",
        "--every",
        "200ms",
        "--",
        program(),
        "busy",
        stdout=theirs,
        env={"TERM": "xterm", "NO_COLOR": "1"},
    ):
        os.close(theirs)
        output = subprocess.run(["cat"], stdin=ours, capture_output=True).stdout.decode()
    panels = re.findall(
        r"\x1b\[\?7l(.*?)\x1b\[\?7h(?:calls \d+\r\n)?\x1b\[(\d+)F\x1b\[J", output, re.DOTALL
    )
    assert len(panels) > 2 and all(text.count("\n") == int(lines) for text, lines in panels)
    assert re.search(r"64 to 127 +\d+ █{40}", output.rsplit("\x1b[J")[-1])


def test_sampling_at_a_fixed_rate():
    result = numbered("event e = call note sample 0.25; stat n = count(e)", 100000)
    assert value(result, "n") + result.summary["events"]["e"]["sampled_out"] == 100000
    assert (
        24000 < value(result, "n") < 26000
        and stats(result, "n")[0]["estimate"]
        and result.status == 0
    )


@pytest.mark.parametrize("key", ["key", "word"])
def test_risky_keys_are_watched_more(key):
    text = f"""event failed = call note when value < 0
        stat risk = count(failed) per {key}
        event e = call note when value > 0 sample risk > 2 and load >= 0 and load <= 1 ? 1 : 0
        stat seen = count(e) per {key}"""
    calls = [Call(-1, 1, "eve")] * 3 + [Call(-1, 2, "bob")]
    calls += [
        Call(1, n, word, milliseconds=1500)
        for n, word in enumerate(["new", "eve", "bob"])
        for _ in range(50)
    ]
    assert [
        (record["key"][key], record["value"]) for record in stats(play(text, calls), "seen")
    ] == [({"key": 1, "word": "eve"}[key], 50)]


def calls_made(output):
    return int(re.search(r"calls (\d+)", output)[1])


def test_the_budget_sheds_the_hottest_probe_by_detaching_it():
    text = "event e = return note; event o = call other; stat hot = count(e); stat cool = count(o)"
    result = contrace("-e", text, "--budget", "10%", "--", program(), "busy")
    unbudgeted = contrace("-e", text, "--", program(), "busy")

    # With the breakpoints in place, the target could not make so many calls.
    assert (
        calls_made(result.stderr)
        > 10 * calls_made(unbudgeted.stderr)
        == 10 * value(unbudgeted, "hot")
    )
    assert value(result, "cool") == calls_made(result.stderr) // 1000000
    assert list(result.summary["shed"]) == ["note"] and "over their budget" in result.stderr
    assert (
        list(result.summary["losses"]),
        result.status,
        stats(result, "hot")[0]["incomplete"],
    ) == (["budget"], 3, True)


def test_the_budget_is_on_only_for_a_running_target_with_no_contract_named():
    with started(build("calls.c"), "spin") as target:
        time.sleep(0.1)
        by_default = contrace("-p", target.pid, "--heap", "track", "--duration", "2s")
        named = contrace("-p", target.pid, "sprintf", "memcpy", "--duration", "0.5s")
    assert (by_default.status, by_default.violations, by_default.checks["unknown"]) == (3, [], 0)
    assert by_default.summary["shed"] and (named.status, named.summary["shed"]) == (0, {})


@pytest.mark.parametrize(
    "example, name, expected",
    [
        ("allocations", "common", lambda found: found[0][0] == {"value": 100, "count": 30}),
        ("descriptors", "bytes", lambda found: found == [7 * 3]),
        ("users", "most_at_once", lambda found: found == [2]),
        ("latency", "calls", lambda found: found == [3]),
    ],
)
def test_the_examples(example, name, expected):
    result = contrace(
        "-f", ROOT / f"examples/{example}.contract", "--", build(ROOT / "examples/sessions.c")
    )
    assert expected(values(result, name) or values(result, name, "closed")), result.records
    assert result.status == 0
