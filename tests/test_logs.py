"""The log reader: formats, times and numbers as people save them, and what it refuses."""
import json
import os
import pty
import random
import subprocess
import time
from datetime import datetime, timedelta

import pytest
from schema import parse_record
from support import CONTRACE, assert_refused, contrace, read_line, started

EMIT = "event e = row; emit e(user, amount)"
CLEAN = "time,user,amount\n0,ann,12.5\n1.5,bob,1200\n4,zoë,-3\n"
ROWS = [(0, "ann", 12.5), (1.5, "bob", 1200), (4, "zoë", -3)]
OBJECTS = [{"time": t, "user": user, "amount": amount} for t, user, amount in ROWS]
# More than the reader takes in one piece.
MANY = 30000


@pytest.fixture
def replay(tmp_path):
    def run(*contents, flags=(), source=EMIT):
        paths = [tmp_path / name for name in ["a.log", "b.log"][: len(contents)]]
        for path, content in zip(paths, contents):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return contrace("replay", "-e", source, *flags, *paths)

    return run


def values_of(record):
    values = record["values"]
    return list(values.values()) if isinstance(values, dict) else values


def rows(result):
    assert (result.status, result.stderr) == (0, "")
    return [(event["t"], *values_of(event)) for event in result.of_type("event")]


def assert_broken(result, *phrases):
    """Unlike a refusal, the rows before the broken one may have been printed."""
    sentences = [line for line in result.stderr.splitlines() if not line.startswith("    ")]
    assert (result.status, len(sentences)) == (2, 1), result
    assert not result.of_type("summary")
    for phrase in phrases:
        assert phrase in result.stderr


def with_times(*times):
    return "time,user,amount\n" + "".join(f'"{text}",a,1\n' for text in times)


def with_amounts(*amounts, delimiter=","):
    lines = [["time", "user", "amount"], *(["0", "a", f'"{amount}"'] for amount in amounts)]
    return "".join(delimiter.join(line) + "\n" for line in lines)


def first_clock(result):
    assert result.status == 0, result
    return datetime.fromisoformat(result.of_type("event")[0]["time"].rstrip("Z"))


SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "sep line": "sep=|\r\n" + CLEAN.replace(",", "|"),
    "bom": "\ufeff" + CLEAN,
    "utf-16le": ("\ufeff" + CLEAN).encode("utf-16le"),
    "utf-16be": ("\ufeff" + CLEAN).encode("utf-16be"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last break": CLEAN.rstrip(),
    "header case": CLEAN.replace("time,user,amount", ' TIME ,"User",Amount:'),
    "title": "[export] Payments; by user\nDate,2024-03-05\n\n" + CLEAN,
    "padded title": "Payments,,\n,,\n" + CLEAN,
    "repeated header": CLEAN.replace("1.5,", "Time,User,Amount\n1.5,"),
    "joined files": CLEAN.replace("1.5,", "\ufefftime,user,amount\n1.5,"),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "spaces": CLEAN.replace(",", " , ").replace("bob", '" bob "'),
    "trailing delimiters": CLEAN.replace("12.5", "12.5,,"),
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "other columns": 'n,amount,time,user\n"x\n""y""",12.5,0,ann\n5" disk,1200,1.5,bob\n,-3,4,zoë',
    "json lines": "".join(json.dumps(item) + "\r\n\n" for item in OBJECTS),
    "json array": json.dumps(OBJECTS),
    "indented json": "\ufeff" + json.dumps(OBJECTS, indent=2, ensure_ascii=False),
    "json strings": "\n".join(
        json.dumps({key.upper(): str(value) for key, value in item.items()}) for item in OBJECTS
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_read_alike(replay, form):
    assert rows(replay(SAVED[form])) == ROWS


def test_cells_may_be_empty_absent_or_span_lines(replay):
    result = replay('time\tuser\tamount\n0\t\t7\n1\t"a\nb"\n2\t007\t1\n')
    assert rows(result) == [(0, None, 7), (1, "a\nb", None), (2, "007", 1)]


def test_files_of_any_format_form_one_stream(replay):
    later = '{"amount": 1, "user": "dee", "time": 9}'
    assert rows(replay(CLEAN, later)) == [*ROWS, (9, "dee", 1)]
    assert rows(replay("", CLEAN)) == ROWS
    assert_broken(replay(later, CLEAN), "b.log:2", "backwards")
    assert_broken(replay(CLEAN, "time,user\n9,dee\n"), "b.log", "amount")


def test_a_log_needs_no_time_unless_it_is_used(replay):
    log = "user,amount\nann,1\nuser,amount\nbob,2\n"
    assert rows(replay(log)) == [(0, "ann", 1), (0, "bob", 2)]
    assert_refused(replay(log, flags=["--every", "1s"]), "a.log", "--time", "user, amount")


def test_json_members(replay):
    log = (
        '{"time": 1700000000.123, "req": {"User-Id": 18446744073709551615}}\n'
        '{"time": 1700000000.124, "req": null, "tags": [1, "a"]}\n'
    )
    result = replay(log, source="event e = row; emit e(req_user_id, tags)")
    assert rows(result) == [(0, 2**64 - 1, None), (0.001, None, '[1,"a"]')]
    assert_broken(replay(log, source="stat s = sum(tag)"), "a.log", "did you mean 'tags'")


@pytest.mark.parametrize("form", ["csv", "utf-16", "json", "array"])
def test_rows_survive_the_ends_of_pieces(replay, form):
    chance = random.Random(1)
    expected = [(i, "é😀\n" * chance.randrange(4) + "x", chance.randrange(999)) for i in range(MANY)]
    text = "time,user,amount\r\n" + "".join('%d,"%s",%d\r\n' % row for row in expected)
    objects = [json.dumps(dict(zip(OBJECTS[0], row)), ensure_ascii=False) for row in expected]
    log = {
        "csv": text,
        "utf-16": text.encode("utf-16"),
        "json": "\n".join(objects),
        "array": f"[{','.join(objects)}]",
    }[form]
    assert rows(replay(log)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-15T14:05:09Z",
        "2024-03-15 14:05:09",
        "2024-03-15T16:35:09.000+02:30",
        "2024-03-15 09:05:09,000 -0500",
        "2024-03-16T00:05:09+10",
        "2024-03-15 14:05:09 UTC",
        "20240315T140509Z",
        "2024-03-15-14.05.09.000000",
        "2024/03/15 14:05:09",
        "15.03.2024 14:05:09",
        "15/03/2024 14:05:09",
        "3/15/2024 2:05:09 PM",
        "March 15, 2024, 2:05:09\u202fpm",
        "Fri Mar 15 14:05:09 2024",
        "Fri Mar 15 14:05:09 UTC 2024",
        "Fri, 15 Mar 2024 14:05:09 GMT",
        "[15/Mar/2024:07:05:09 -0700]",
        "15-Mar-24 14:05:09",
        "1710511509",
        "1710511509000",
        "1710511509000000",
        "1710511509000000000",
        "1.710511509e9",
    ],
)
def test_spellings_of_one_instant(replay, text):
    assert first_clock(replay(with_times(text))) == datetime(2024, 3, 15, 14, 5, 9)


def test_dates_against_python(replay):
    chance = random.Random(2)
    steps = [0, *sorted(chance.randrange(200 * 365 * 86400) for _ in range(2000))]
    dates = [datetime(1971, 1, 1) + timedelta(seconds=step) for step in steps]
    for pattern in ["%Y-%m-%dT%H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d/%m/%Y %T", "%a %b %e %T %Y"]:
        result = replay(with_times(*(date.strftime(pattern) for date in dates)))
        assert [row[0] for row in rows(result)] == steps


@pytest.mark.parametrize(
    "times, flags, seconds",
    [
        (["2024-03-15T14:05:09.25", "2024-03-15T14:05:09.750001"], [], 0.500001),
        (["Dec 31 23:59:58", "Jan  1 00:00:01"], [], 3),
        (["Feb 28 12:00:00", "Feb 29 12:00:00", "Mar  1 12:00:00"], [], 2 * 86400),
        (["23:59:30", "0:01"], [], 90),
        (["11:59 PM", "12:01 AM"], [], 120),
        (["01/02/2020", "13/02/2020"], [], 12 * 86400),
        (["01/02/2020", "01/13/2020"], [], 11 * 86400),
        (["01/02/2020 9:00", "01/03/2020 9:01"], ["--time-format", "%m/%d/%Y"], 86460),
        (["01/02/2020", "01/03/2020"], ["--time-format", "%d/%m/%Y"], 29 * 86400),
        (["200102 1-5 +0100", "200102 1-75 +0000"], ["--time-format", "%y%m%d %H-%f %z"], 3600.25),
        (["100", "350"], ["--time-format", "ms"], 0.25),
        (["-1.5", "2"], [], 3.5),
        (["Jan  1 00:00:01", "Dec 31 23:59:58"], ["--reverse"], 3),
        (["23:59:58", "00:00:02", "23:59:59", "00:00:03"], ["--sort"], 5),
    ],
)
def test_time_between_rows(replay, times, flags, seconds):
    assert rows(replay(with_times(*times), flags=flags))[-1][0] == seconds


@pytest.mark.parametrize(
    "header, cells, flags",
    [
        ("Date,Time", "2024-03-15,14:05:09", []),
        ("Time,Date", "2:05:09 PM,3/15/2024", []),
        ("date,time", "2024-03-15 00:00:00,14:05:09", []),
        ("date,time", "2024-03-15 14:05:09,0.25", []),
        ("time,timestamp", "0.25,1710511509", []),
        ("Day,Wall Clock", "15.03.2024,14:05:09", ["--time", "day,wall clock"]),
        ("time,seen", "7,2024-03-15T14:05:09", ["--time", "Seen"]),
    ],
)
def test_time_columns(replay, header, cells, flags):
    result = replay(f"{header},user,amount\n{cells},a,1\n", flags=flags)
    assert first_clock(result) == datetime(2024, 3, 15, 14, 5, 9)


@pytest.mark.parametrize(
    "amounts, delimiter, expected",
    [
        (["1,234", "2.5"], ",", [1234, 2.5]),
        (["1,234", "2,5"], ",", [1.234, 2.5]),
        (["1,234"], ";", [1.234]),
        (["1.234", "1.234,5"], ";", [1234, 1234.5]),
        (["1.234"], ",", [1.234]),
        (["1,234,567", "1 234", "1'234.5"], ",", [1234567, 1234, 1234.5]),
        (["+1e3", "\u22122", ".5"], ",", [1000, -2, 0.5]),
        (["0.1234567890123456789", "1e-30"], ",", [0.12345678901234568, 1e-30]),
        (["10.0.0.1", "1-2", "9" * 40], ",", ["10.0.0.1", "1-2", "9" * 40]),
    ],
)
def test_numbers(replay, amounts, delimiter, expected):
    assert [row[2] for row in rows(replay(with_amounts(*amounts, delimiter=delimiter)))] == expected


def test_another_column_shows_the_decimal_mark(replay):
    assert rows(replay("time;user;amount\n0;a;2.000\n0,5;b;3\n")) == [(0, "a", 2000), (0.5, "b", 3)]


def test_doubtful_numbers_are_warned_of(replay):
    result = replay(with_amounts("1", "12 kg", "n/a", "", "2"), source="stat s = sum(amount * 1)")
    assert result.of_type("stat")[0]["value"] == 3
    assert result.stderr.count("warning") == 1 and "a.log:3: '12 kg'" in result.stderr
    assert "decimal point" in replay(with_amounts("1.234", delimiter=";")).stderr


@pytest.mark.parametrize(
    "log, phrases",
    [
        (with_times(3, 2, 1), ["a.log:3", "--reverse"]),
        (with_times(1, 3, 2), ["a.log:4", "--sort"]),
        (with_times("20:00", "08:00"), ["a.log:3", "backwards"]),
        (with_times("01/02/2020"), ["a.log:2", "--time-format '%m/%d/%Y'"]),
        (with_times("13/02/2020", "02/14/2020"), ["a.log:3", "--time-format"]),
        (with_times("13/02/20"), ["a.log:2", "--time-format"]),
        (with_times("2023-02-29"), ["a.log:2", "not a date"]),
        (with_times("2024-03-15 25:00"), ["a.log:2", "--time-format"]),
        (with_times("2024-03-15 10:00 CST"), ["a.log:2", "--time-format"]),
        (with_times("20240315140509"), ["a.log:2", "--time-format"]),
        (with_times("2024-03-15", "10:00"), ["a.log:3", "same kind"]),
        (with_times(1, ""), ["a.log:3", "no time"]),
        ("date,user,amount\n45366,a,1\n", ["a.log:2", "bare number"]),
        (with_amounts("1,234"), ["a.log:2", "1,234", "decimal commas"]),
        (with_amounts("1.5", "2,5"), ["a.log:3", "2,5", "decimal commas"]),
        (CLEAN.replace("amount", "amuont"), ["a.log", "did you mean 'amuont'"]),
        ("role,amount\nuser,1\nadmin,2\n", ["a.log", "user"]),
        ("time,user,User,amount\n", ["a.log:1", "two columns"]),
        (CLEAN + "time,amount,user\n5,1,a\n", ["a.log:5", "header differs"]),
        (CLEAN.partition("\n")[2], ["a.log:1", "header"]),
        (CLEAN.replace("bob", '"bob'), ["a.log:3", "quote"]),
        (CLEAN.replace("bob", '"bob').replace("zoë", '"zoë"'), ["a.log:3", "quote"]),
        ('Log\r\n\r\ntime,user,amount\r\n0,"a\r\nb",1\r\n\r\n1,a,1,5\r\n', ["a.log:7", "4 cells"]),
        (CLEAN.replace("bob", "b\0b"), ["a.log:3", "NUL"]),
        (CLEAN.encode("utf-16")[:-1], ["a.log:4", "UTF-16"]),
        ('{"time": 1}\n\n{"time": 2\n{"time": 3}\n', ["a.log:3", "JSON"]),
        ('[{"time": 1},\n', ["a.log:2", "array"]),
        ("[1, 2]", ["a.log:1", "JSON object"]),
        ('{"user": 1, "User": 2}', ["a.log:1", "two members"]),
    ],
)
def test_broken_logs(replay, log, phrases):
    assert_broken(replay(log), *phrases)


def test_flags_that_do_not_fit(replay, tmp_path):
    assert_refused(replay(CLEAN, flags=["--time", "tme"]), "a.log", "did you mean 'time'")
    assert_refused(replay(CLEAN, flags=["--time-format", "%H:%M"]), "a.log:2", "%H:%M")
    assert_broken(replay(CLEAN, flags=["--reverse"]), "a.log:3", "--sort")
    assert_refused(contrace("replay", "-e", EMIT, tmp_path / "absent"), "absent", "No such file")


def test_rows_before_a_broken_one_are_delivered(replay):
    broken = CLEAN + "5,a,1,2\n"
    assert len(replay(broken).of_type("event")) == len(ROWS)
    assert_refused(replay(broken, flags=["--sort"]), "a.log:5")
    assert_refused(replay(broken, flags=["--reverse"]), "a.log:5")


def test_sort_is_stable_and_reverse_reverses(replay):
    ordered = [(i // 3, f"u{i}", i) for i in range(MANY)]
    shuffled = random.Random(3).sample(ordered, MANY)

    def log(some):
        return "time,user,amount\n" + "".join("%d,%s,%d\n" % row for row in some)

    assert rows(replay(log(shuffled), flags=["--sort"])) == sorted(shuffled, key=lambda row: row[0])
    assert rows(replay(log(ordered[:9:-1]), log(ordered[9::-1]), flags=["--reverse"])) == ordered


@pytest.mark.parametrize(
    "pieces",
    [
        [b"time,user,amount\n0,ann,1\n1,bo", b"b,2\n"],
        [b'{"user": "ann", "amount": 1}\n{"user": "bo', b'b", "amount": 2}\n'],
    ],
)
def test_rows_on_a_pipe_do_not_wait(pieces):
    with started(CONTRACE, "replay", "-e", EMIT, "-") as process:
        for piece, expected in zip(pieces, [["ann", 1], ["bob", 2]]):
            process.stdin.write(piece)
            while (record := parse_record(read_line(process.stdout)))["type"] != "event":
                pass
            assert values_of(record) == expected


def test_an_error_does_not_wait_for_the_pipe_to_close():
    with started(CONTRACE, "replay", "-e", EMIT, "-", stderr=subprocess.PIPE) as process:
        process.stdin.write(with_times(2, 1).encode())
        assert process.wait(10) == 2
        assert b"stdin:3" in process.stderr.read()


def test_progress_is_erased_before_an_error():
    terminal, stderr = pty.openpty()
    with started(CONTRACE, "replay", "-e", EMIT, "-", stderr=stderr) as process:
        os.close(stderr)
        process.stdin.write(CLEAN.encode())
        read_line(process.stdout)
        time.sleep(0.3)
        process.stdin.write(b"0,late,1\n")
        assert process.wait(10) == 2
        shown = b""
        while not shown.endswith(b"\n"):
            shown += os.read(terminal, 4096)
    os.close(terminal)
    assert b"bytes read\r\r\033[Kcontrace: stdin:5" in shown


@pytest.mark.parametrize("mark, amount", [("point", 1234), ("comma", 1.234)])
def test_a_flag_settles_the_decimal_mark(replay, mark, amount):
    log = 'time,user,amount\n0,ann,"1,234"\n'
    assert_refused(replay(log), "a.log:2", "--decimal")
    assert rows(replay(log, flags=["--decimal", mark])) == [(0, "ann", amount)]


@pytest.mark.parametrize("cell, is_incomplete", [("12 kg", True), ("", False)])
def test_a_cell_that_is_no_number_makes_results_incomplete(replay, cell, is_incomplete):
    source = "event big = row when amount > 1; stat n = count(big); stat s = sum(amount)"
    found = replay(with_amounts("2", cell, "3"), source=source).of_type("stat")
    assert [(s["value"], s["incomplete"]) for s in found] == [
        (2, is_incomplete),
        (5, is_incomplete),
    ]
