"""docs/limits.md: past a limit comes a refusal or a counted loss, in bounded time and memory."""
import pytest
from shapes import SHAPES, each
from support import BUILD, ROOT, SANITIZED, assert_refused, build, contrace

# AddressSanitizer reserves terabytes, and is ten times slower.
CAPS = ["prlimit", "--cpu=50"] if BUILD == SANITIZED else ["prlimit", "--cpu=5", f"--as={2**30}"]
HUGE = 40000
TABLE_SIZE = 2**20
SUM = "stat s = sum(x)"

# The most that each shape can have, and a phrase of the refusal.
LIMITS = {
    "chain": (199, "200 levels"),
    "brackets": (98, "200 levels"),
    "wide_check": (48, "96 operations"),
    "wide_row": (4096, "4096 different values"),
    "wide_aggregates": (255, "256 statistics"),
    "contracts": (1024, "1024 checks"),
    "checks": (1024, "1024 checks"),
    "empty_contracts": (4096, "4096 declarations"),
    "charts": (4096, "4096 declarations"),
    "parameters": (64, "64 parameters"),
    "events": (64, "64 events"),
    "statistics": (256, "256 statistics"),
    "layers": (199, "200 layers"),
    "keys": (6, "6 keys"),
    "conditions": (255, "256 conditions"),
    "rule_calls": (63, "64 rules"),
    "states": (256, "256 states"),
    "nested_states": (32, "32 deep"),
    "chart_variables": (32, "32 of these"),
    "actions": (32, "32 actions"),
    "statements": (16, "16 statements"),
    "hidden_states": (32, "32 states"),
    "observations": (16, "16 observations"),
    "fields": (128, "128 fields"),
    "literal": (255, "255 bytes"),
}


@pytest.fixture
def capped(tmp_path):
    def run(command, text, *arguments, log="time,x\n1,1\n2,3\n"):
        (tmp_path / "contract").write_text(text)
        (tmp_path / "log").write_text(log)
        logs = [tmp_path / "log"] if command == "replay" else []
        return contrace(command, "-f", tmp_path / "contract", *arguments, *logs, prefix=CAPS)

    return run


@pytest.mark.parametrize("shape", LIMITS)
def test_a_limit_of_the_language(capped, shape):
    most, phrase = LIMITS[shape]
    assert capped("check", SHAPES[shape](most)).status == 0
    assert_refused(capped("check", SHAPES[shape](most + 1)), phrase)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_huge_contract_is_run_or_refused(capped, shape):
    text = SHAPES[shape](HUGE)
    result = capped("replay" if "contract" not in text and "call" not in text else "check", text)
    if result.status not in (0, 1):
        assert_refused(result)


@pytest.mark.parametrize("command, shape", [("check", "constant_chain"), ("replay", "field_chain")])
def test_fields_that_double_each_other_are_refused(capped, command, shape):
    assert capped(command, SHAPES[shape](10)).status == 0
    assert_refused(capped(command, SHAPES[shape](100)), "200000 parts")


def test_sizes_of_files(capped):
    assert capped("check", SUM.ljust(2**24)).status == 0
    assert_refused(capped("check", SUM.ljust(2**24 + 1)), "16 MiB")
    assert_refused(capped("check", SUM + ";" * 10**7), "1000000 words")
    assert_refused(capped("check", SUM, "--suppress", "/dev/zero"), "16 MiB")
    assert_refused(capped("check", "model m { observe x }", "--model", "/dev/zero"), "256 MiB")


@pytest.mark.parametrize(
    "make_log, phrase",
    [
        pytest.param(lambda: "time,x\n1," + "7" * (2**24 + 2**20), "16 MB", id="cell"),
        pytest.param(lambda: '{"x":"' + "a" * 2**24 + '"}', "16 MB", id="object"),
        pytest.param(
            lambda: '{"time":1,"x":' + "[" * 10**5 + "]" * 10**5, "2048 deep", id="nesting"
        ),
        pytest.param(lambda: "time,x\n9223372036854775807,1\n", "out of range", id="last_time"),
    ],
)
def test_limits_of_a_log(capped, make_log, phrase):
    assert_refused(capped("replay", SUM, log=make_log()), phrase)


def test_a_log_spans_292_years(capped):
    log = "time,x\n1700-01-01,1\n{}-01-01,1\n"
    assert capped("replay", SUM, log=log.format(1992)).status == 0
    assert_refused(capped("replay", SUM, log=log.format(1993)), "292 years")


def test_a_timer_beyond_the_end_of_time_never_fires(capped):
    text = "stat s = count(every(1000000h))"
    result = capped("replay", text, log="time,x\n2260-01-01,1\n2261-01-01,1\n")
    assert [record["value"] for record in result.of_type("stat")] == [0]


def test_a_line_of_a_recording(capped):
    header = (ROOT / "tests/data/format_1.recording").read_text().splitlines()[0]
    log = header + '\n{"type":"row","x":[' + "[]," * 2**23 + "0]}\n"
    assert_refused(capped("replay", "event e = call note", log=log), "16 MB")


def counting_to(count):
    return "time,x\n" + "".join(f"{i},{i}\n" for i in range(count))


EVENTS = "event e = row; event never = row when x < 0\n"


@pytest.mark.parametrize(
    "text, room",
    [
        pytest.param("stat s = mode(x)", TABLE_SIZE, id="values"),
        pytest.param(EVENTS + "rule r = too_close(e, 1000h) per x", TABLE_SIZE, id="keys"),
        pytest.param(EVENTS + "rule r = no_response(e, never, 1000h)", 2 * TABLE_SIZE, id="runs"),
    ],
)
def test_what_a_full_table_refuses_is_counted(capped, text, room):
    result = capped("replay", text, log=counting_to(room + 100))
    assert result.status == 3 and result.summary["losses"]["table_full"] in (100, 101)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(EVENTS + "stat s = count(e) from e until never", id="intervals"),
        pytest.param("max R(int k) = Always(x >= k); mon m = Always(R(x))", id="obligations"),
    ],
)
def test_what_stays_open_is_bounded(capped, text):
    result = capped("replay", text, "--table-size", 100, log=counting_to(5000))
    assert (result.status, result.summary["losses"]) == (3, {"table_full": 4900})


def test_types_that_nest_and_branch(tmp_path):
    """A walk of every path through this type would take 4^24 steps."""
    source = tmp_path / "nested.c"
    source.write_text(
        "union u0 { char c; };\n"
        + each("union u$ { union u@ a, b, c, d; };", 24)
        + "\nint take(union u24 *nested) { return 0; }\nint main(void) { return 0; }"
    )
    program = build(source, "-O0 -g")
    text = "contract take(union u15 whole) { pre sizeof(union u24) == 1 }"
    assert contrace("check", "-e", text, "--", program, prefix=CAPS).status == 0
