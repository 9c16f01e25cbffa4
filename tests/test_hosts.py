"""The host's name in records, and the recordings of several hosts in one replay."""
import json
import socket

import pytest
from letters import NOTE, Call, play, stats
from schema import parse_record
from support import ROOT, assert_refused, contrace

EVENTS = """event opens = call note when value == 1; event closes = call note when value == 2
    emit opens(key, pid); emit closes(key, pid)\n"""
JOB = NOTE + EVENTS + "emit e\ncontract note { pre small: value < 4 }\n"
PLAIN = "event e = call note; event opens = call note; event closes = call note\n"
LEAK = PLAIN + "rule leak = no_response(opens, closes, 1s) per "
START_US = 1_800_000_000_000_000


@pytest.fixture
def record(tmp_path):
    """Records a real run, and then moves it, its rows and its end to those seconds."""

    def make(host, start, calls, end, final=True):
        path = tmp_path / f"{host}-{start}"
        play(JOB, list(calls.values()), "--host", host, "--record", path)
        records = [parse_record(line) for line in path.read_bytes().splitlines()]
        rows = iter(calls)
        violations = (time for time, call in calls.items() if call.value >= 4)
        for each in records:
            if each["type"] == "recording":
                each["start_us"] = START_US + int(start * 1e6)
            elif each["type"] == "row":
                each["ns"] = int((next(rows) - start) * 1e9)
            elif each["type"] == "violation":
                each["t"] = next(violations) - start
            elif each["type"] == "end":
                each.update(ns=int((end - start) * 1e9), final=final)
        path.write_text("".join(json.dumps(each, separators=(",", ":")) + "\n" for each in records))
        return path

    return make


def test_records_name_the_host():
    text = JOB + 'stat n = count(e) per host; alarm here = e when host == "web-1"'
    result = play(text, [Call(9)], "--host", "web-1")
    kinds = {"ready", "event", "violation", "flag", "stat", "summary"}
    assert {(each["type"], each["host"]) for each in result.records} == {
        (k, "web-1") for k in kinds
    }
    assert stats(result, "n")[0]["key"] == {"host": "web-1"}
    assert play(NOTE, [Call()]).summary["host"] == socket.gethostname()
    assert_refused(contrace("--host", "", "list"), "--host")


def test_a_parameter_named_host_comes_first():
    text = "event e = call note(int host); emit e(host, row.host)"
    (event,) = play(text, [Call(key=7)], "--host", "web-1").of_type("event")
    assert event["values"] == {"host": 7, "row.host": "web-1"}


def test_recordings_merge_by_time_however_they_come(record, tmp_path):
    a = record("a", 0, {1: Call(1), 4: Call(9), 6: Call(3)}, 7)
    b = record("b", 2, {3: Call(8), 5: Call(2)}, 9)
    (tmp_path / "both").write_bytes(b.read_bytes() + b"\n" + a.read_bytes().replace(b"\n", b"\r\n"))
    text = PLAIN + "emit e(value); stat total = sum(e.value) per host; stat all = count(e)"
    result = contrace("replay", "-e", text, a, b)
    assert [(each["t"], each["host"]) for each in result.of_type("event")] == [
        *zip([1, 3, 4, 5, 6], "ababa")
    ]
    assert [(each["t"], each["host"], each["values"]["value"]) for each in result.violations] == [
        (3, "b", 8),
        (4, "a", 9),
    ]
    assert [(each["key"]["host"], each["value"]) for each in stats(result, "total")] == [
        ("a", 13),
        ("b", 10),
    ]
    assert (result.status, result.calls, result.summary["t"]) == (1, {"note": 5}, 9)
    assert (result.checks["held"], result.summary["by_site"][0]["count"]) == (3, 2)
    assert "host" not in result.summary and result.stderr == ""
    assert contrace("replay", "-e", text, b, a) == result
    assert contrace("replay", "-e", text, tmp_path / "both") == result
    assert contrace("replay", "-e", text, "-", input=a.read_bytes() + b.read_bytes()) == result
    assert b"3.000000  b violation" in contrace("replay", "-e", text, "--text", a, b).stdout


def test_a_rule_can_span_hosts_or_keep_them_apart(record):
    a = record("a", 0, {1: Call(1, 7)}, 5)
    b = record("b", 0, {1.5: Call(2, 7)}, 5)
    assert contrace("replay", "-e", LEAK + "key", a, b).status == 0
    (flag,) = contrace("replay", "-e", LEAK + "host, key", a, b).of_type("flag")
    assert (flag["t"], flag["host"], flag["incomplete"]) == (2, "a", False)
    assert "add 'host'" in contrace("replay", "-e", LEAK + "pid", a, b).stderr


@pytest.mark.parametrize("key", ["host", "row.host"])
def test_the_end_of_one_recording_raises_no_false_alarm(record, key):
    short = record("a", 0, {1: Call(1)}, 1.5, final=False)
    again, long = record("a", 1.7, {8: Call(3)}, 9), record("b", 0, {8: Call(3)}, 9)
    apart = contrace("replay", "-e", LEAK + key, short, again, long)
    assert (apart.status, apart.summary["pending"]["obligations"]) == (0, 1)
    (flag,) = contrace("replay", "-e", LEAK + "key", short, long).of_type("flag")
    assert flag["incomplete"]


def test_what_a_host_owes_is_judged_at_its_own_end(record):
    text = PLAIN + "mon m = Always(opens implies Sometime(closes)) per host"
    owing = [record(host, 0, {1: Call(1)}, 2, final=host == "a") for host in "ab"]
    result = contrace("replay", "-e", text, *owing, record("c", 0, {8: Call(3)}, 9))
    assert [(each["t"], each["host"], each["provisional"]) for each in result.violations] == [
        (2, "a", False),
        (2, "b", True),
    ]


def test_a_cut_recording_spoils_no_other_and_a_repeat_is_refused(record, tmp_path):
    a = record("a", 0, {1: Call(1), 2: Call(2)}, 3).read_bytes()
    b = record("b", 0, {1: Call(1)}, 3).read_bytes()
    job = ["replay", "-e", PLAIN + "stat n = count(e)", "-"]
    result = contrace(*job, input=a[: a.index(b'{"type":"end"') - 9] + b)
    assert (result.summary["rows"], result.summary["losses"]) == (2, {"cut_recording": 1})
    assert_refused(contrace(*job, input=a + b + a), "count twice")
    damaged = contrace(*job, input=a + b.replace(b'"ns"', b'"ns', 1))
    assert (
        damaged.status == 2 and f"-:{a.count(10) + 2}: this recording is damaged" in damaged.stderr
    )
    (tmp_path / "a").write_bytes(a)
    (tmp_path / "log.csv").write_text("x\n1\n")
    assert_refused(contrace(*job[:-1], tmp_path / "a", tmp_path / "log.csv"), "log.csv is no file")


def test_a_recording_without_a_host_takes_one_from_the_option(record):
    old, new = ROOT / "tests/data/format_1.recording", record("new", 0, {1: Call(1)}, 2)
    job = ["replay", "-e", NOTE + "stat n = count(e) per host", old, new]
    assert_refused(contrace(*job), "--host")
    result = contrace(*job, "--host", "old")
    assert [(each["key"]["host"], each["value"]) for each in stats(result, "n")] == [
        ("new", 1),
        ("old", 6),
    ]
    assert result.violation["host"] == "old"
