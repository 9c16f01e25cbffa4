"""Records, the terminal report, and output files."""
import datetime
import os
import pty
import re
import stat
import subprocess

from support import CONTRACE, PROGRAMS, assert_refused, build, contrace, line_of, started

ALL_BYTES = bytes(range(1, 256))


def overflows():
    return build("overflows.c", "-O2 -g -w")


def say(words, *arguments, name=b"plain"):
    return contrace(
        "-e",
        'contract say { pre strlen(words) == 0 or comm == "" }',
        *arguments,
        "--",
        build("functions.c", "-O2 -g -w"),
        "say_environment",
        env={"WORDS": os.fsdecode(words), "NAME": os.fsdecode(name)},
    )


def test_the_records_of_a_run():
    ready, violation, summary = contrace("strcpy", "--", overflows(), "global").records
    assert (ready["type"], ready["schema"], ready["heap"]) == ("ready", 1, "track")
    assert {
        key: violation[key]
        for key in ("contract", "check", "function", "pid", "tid", "comm", "prevented")
    } == {
        "contract": "strcpy",
        "check": "bounds",
        "function": "strcpy",
        "pid": ready["pid"],
        "tid": ready["pid"],
        "comm": "overflows",
        "prevented": False,
    }
    assert list(violation["values"]) == ["dst", "src", "strlen(src)", "strlen(src) + 1"]
    assert violation["values"]["dst"] == violation["buffer"]["address"]

    site, buffer = violation["site"], violation["buffer"]
    assert (site["file"], site["line"]) == (
        str(PROGRAMS / "target.h"),
        line_of("target.h", "the overflow"),
    )
    located = subprocess.check_output(
        ["addr2line", "-e", site["module"], site["offset"]], text=True
    )
    assert located.startswith(f"{site['file']}:{site['line']}")
    assert violation["stack"][0] == site and "main" in [
        frame["function"] for frame in violation["stack"]
    ]
    assert (buffer["name"], buffer["declared"]["line"]) == (
        "name",
        line_of("overflows.c", "the global"),
    )

    times = [
        datetime.datetime.fromisoformat(record["time"]) for record in (ready, violation, summary)
    ]
    assert (
        times == sorted(times)
        and abs(times[0].timestamp() - datetime.datetime.now().timestamp()) < 120
    )
    assert abs((times[1] - times[0]).total_seconds() - violation["t"]) < 1e-3
    assert (summary["violations"], summary["flags"], summary["lost"], summary["losses"]) == (
        1,
        0,
        0,
        {},
    )


def test_the_site_is_the_users_line_under_fortify():
    program = build("overflows.c", "-O2 -g -w -D_FORTIFY_SOURCE=2")
    assert contrace("--", program, "heap").violation["site"]["line"] == line_of(
        "target.h", "the overflow"
    )


def test_strings_are_shown_only_on_request():
    assert b"secret" not in say(b"secret").stdout + say(b"secret", "--text").stdout
    assert say(b"secret", "--show-data").violation["values"]["words"] == "secret"


def test_any_bytes_survive_in_json():
    violation = say(ALL_BYTES, "--show-data", name=b'\x1b[2J"\xff').violation
    assert bytes.fromhex(violation["values"]["words_hex"]) == ALL_BYTES
    assert violation["values"]["words"].startswith(ALL_BYTES[:127].decode())
    assert bytes.fromhex(violation["comm_hex"]) == b'\x1b[2J"\xff'
    assert "words_cut" not in violation["values"]


def test_a_cut_string_says_so():
    values = say("é".encode() * 200, "--show-data").violation["values"]
    assert (values["words_cut"], values["strlen(words)"]) == (True, 400)
    assert bytes.fromhex(values["words_hex"]) == ("é".encode() * 200)[:255]


def test_no_control_character_reaches_the_terminal():
    text = say(
        ALL_BYTES[:160] + "\u009b\u202e".encode(), "--show-data", "--text", name=b"\x1b[2J"
    ).stdout.decode()
    assert "\\x1b[2J" in text and "ABC" in text
    assert all(character.isprintable() or character == "\n" for character in text)


def test_a_terminal_gets_the_report():
    ours, theirs = pty.openpty()
    with started(
        CONTRACE,
        "strcpy",
        "--",
        overflows(),
        "far_caller",
        stdout=theirs,
        env={"TERM": "xterm", "NO_COLOR": ""},
    ) as process:
        os.close(theirs)
        coloured = subprocess.run(["cat"], stdin=ours, capture_output=True).stdout.decode()
        assert process.wait() == 1
    text = re.sub(r"\x1b\[[0-9;]*m", "", coloured)
    assert text != coloured
    for expected in [
        "strcpy needs 34 bytes where 33 fit: 1 too many",
        "strcpy(pointer, text(room));",
        "distant, 33 bytes, on the stack, in far_caller",
        "descend",
        "1 violation in 2 calls",
    ]:
        assert expected in text


def test_a_started_programs_stdout(tmp_path):
    result = contrace("--", "echo", "hello")
    assert "hello\n" in result.stderr and result.summary
    assert contrace("-o", tmp_path / "log", "--", "echo", "hello").stdout == b"hello\n"


def test_an_output_file_is_private_and_survives_an_error(tmp_path):
    log = tmp_path / "log"
    log.write_text("earlier\n" * 10000)
    assert contrace("-o", log, "-e", "contract absent {}", "--", "true").status == 2
    assert log.read_text() == "earlier\n" * 10000
    assert contrace("-o", log, "--", "true").status == 0
    assert "earlier" not in log.read_text() and stat.S_IMODE(log.stat().st_mode) == 0o600


def test_another_users_link_is_not_followed(tmp_path):
    (tmp_path / "precious").write_text("kept")
    for name, destination in [("file", tmp_path / "precious"), ("folder", tmp_path)]:
        (tmp_path / name).symlink_to(destination)
        os.lchown(tmp_path / name, 65534, 65534)
    assert_refused(contrace("-o", tmp_path / "file", "--", "true"), "symbolic link")
    assert_refused(contrace("-o", tmp_path / "folder/precious", "--", "true"), "symbolic link")
    assert (tmp_path / "precious").read_text() == "kept"


def test_a_full_disk_is_an_error(tmp_path):
    assert_refused(contrace("-o", "/dev/full", "--", "touch", tmp_path / "ran"), "No space left")
    assert not (tmp_path / "ran").exists()
