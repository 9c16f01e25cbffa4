"""log, kill, --dry-run and --suppress."""
import signal

import pytest
from support import assert_refused, build, contrace

SHORT = "contract strcpy { pre short: strlen(src) < 10 %s}"


def overflow(scenario, *arguments, **options):
    return contrace(*arguments, "--", build("overflows.c", "-O2 -g -w"), scenario, **options)


@pytest.mark.parametrize(
    "arguments, is_killed",
    [
        (["-e", SHORT % ""], False),
        (["-e", SHORT % "", "--on-violation", "kill"], True),
        (["-e", SHORT % "; on violation { log; kill }"], True),
        (["-e", SHORT % "; on violation { log }", "--on-violation", "kill"], False),
        (["-e", SHORT % "; on violation { kill }", "--dry-run"], False),
    ],
)
def test_kill_comes_before_the_write(arguments, is_killed, tmp_path):
    (tmp_path / "memory").write_bytes(bytes(4096))
    with open(tmp_path / "memory", "r+b") as memory:
        result = overflow("until_killed", *arguments, stdin=memory)
    written = (tmp_path / "memory").read_bytes().rstrip(b"\0")
    assert written == (b"xxxxx" if is_killed else b"a longer string")
    assert result.violation["prevented"] == is_killed == ("survived" not in result.stderr)
    assert result.summary.get("signal") == (signal.SIGKILL if is_killed else None)
    assert result.status == 1


def test_a_dry_run_reports_the_response():
    violation = overflow("global", "--on-violation", "kill", "--dry-run").violation
    assert violation["responses"] == {"kill": "dry-run"}


def test_a_kill_at_the_return_prevents_nothing():
    violation = overflow("fortified", "sprintf", "--on-violation", "kill").violation
    assert (violation["at"], violation["prevented"]) == ("return", False)
    assert violation["responses"] == {"kill": "applied"}


def test_repeats_are_counted_and_printed_at_a_falling_rate():
    result = overflow("repeats")
    assert [violation["count"] for violation in result.violations] == [1, 10, 100, 1000, 10000]
    assert result.summary["violations"] == result.summary["by_site"][0]["count"] == 12345


@pytest.mark.parametrize(
    "text, left",
    [
        ("# nothing\n", ["strcpy", "memcpy"]),
        ("contract:strcpy", ["memcpy"]),
        ("\ufeff# known\r\n\r\ncontract: str*  # why\r\n", ["memcpy"]),
        ("function:first_caller", ["memcpy"]),
        ("function:inlined_*", ["strcpy"]),
        ("function:memcpy", ["strcpy"]),
        ("function:first_caller contract:memcpy", ["strcpy", "memcpy"]),
        ("file:programs/overflows.c", []),
        ("file:flows.c", ["strcpy", "memcpy"]),
        ("file:overflows.c function:first_caller", ["memcpy"]),
        ("module:overflows contract:memcpy", ["strcpy"]),
        ("module:'lib c*'\nmodule:libc.so.6", ["strcpy", "memcpy"]),
    ],
)
def test_suppressions(text, left, tmp_path):
    (tmp_path / "known").write_bytes(text.encode())
    result = overflow("two_sites", "--suppress", tmp_path / "known")
    assert [violation["contract"] for violation in result.violations] == left
    assert (result.summary["suppressed"], result.status) == (2 - len(left), 1 if left else 0)


def test_a_suppressed_violation_kills_nothing(tmp_path):
    (tmp_path / "known").write_text("file:overflows.c\n")
    result = overflow("two_sites", "--suppress", tmp_path / "known", "--on-violation", "kill")
    assert result.status == 0 and "survived" in result.stderr


@pytest.mark.parametrize(
    "line, phrase",
    [
        ("fucntion:f", "did you mean 'function'"),
        ("file:", "one pattern"),
        ("file:'a", "not closed"),
    ],
)
def test_a_bad_suppression(line, phrase, tmp_path):
    (tmp_path / "known").write_text(f"contract:a\n{line}\n")
    assert_refused(overflow("global", "--suppress", tmp_path / "known"), "known:2:1", phrase)
