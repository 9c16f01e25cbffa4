"""System calls, tracepoints and USDT probes. Kernel functions are in test_whole_system.py."""
import pytest
from support import assert_refused, build, contrace, line_of, read_line, resume, running, tracing

OPENS = """event opened = return syscall:openat when result >= 0 with fd = result
    event failed = return syscall:openat when result < 0; emit failed(filename, dfd, result)
    event closed = call syscall:close; event handled = call handle
    rule leak = no_response(opened, closed, 200ms) per pid, fd
    rule mixed = follows_within(handled when leaks == 1, opened, 1min)
    contract syscall:openat { pre exists: filename != "/missing" }
    event renamed = call tracepoint:task:task_rename; emit renamed(newcomm)"""
SALES = "event sold = call usdt:shop:sold(const char *item, int count, short off, int n, long left)"


@pytest.fixture
def system_calls():
    return build("system_calls.c", "-O2 -g -w")


def assert_opens(result):
    assert [event["values"] for event in result.of_type("event")] == [
        {"filename": "/missing", "dfd": -100, "result": -2},
        {"newcomm": "null"},
    ]
    assert [flag["rule"] for flag in result.of_type("flag")] == ["mixed", "leak"]
    assert result.violation["function"] == "syscall:openat"
    assert result.violation["site"]["line"] == line_of("system_calls.c", "the open")
    assert result.calls["syscall:openat"] == 3 and result.summary["lost"] == 0


def test_system_calls_and_functions_mix_in_one_rule(system_calls):
    assert_opens(contrace("-e", OPENS, "--", system_calls, "opens"))


def test_a_system_call_has_only_its_own_arguments_and_results(system_calls):
    text = "contract syscall:read { post result >= 0 }; event e = call syscall:rename; emit e"
    result = contrace("-e", text, "--", system_calls, "interrupted")
    assert result.of_type("event")[0]["values"] == {"oldname": "/missing", "newname": "/absent"}
    assert [result.checks[name] for name in ("held", "violated", "unknown")] == [1, 0, 1]


def test_members_of_a_system_calls_argument_come_from_the_kernels_types(system_calls):
    text = """event slept = return syscall:clock_nanosleep
        emit slept(rqtp->tv_nsec, duration > 290ms)
        event looked = return syscall:newfstatat; emit looked(statbuf->st_rdev)"""
    result = contrace("-e", text, "--", system_calls, "opens")
    assert [list(event["values"].values()) for event in result.of_type("event")] == [
        [0x103],
        [300_000_000, True],
    ]


def test_a_tracepoints_fields_are_named_and_its_strings_are_read():
    text = "event ran = call tracepoint:sched:sched_process_exec; emit ran"
    result = contrace("-e", text, "--", "sh", "-c", "/bin/true; /bin/true")
    events = result.of_type("event")
    assert [event["values"]["filename"] for event in events] == ["/bin/true"] * 2
    assert events[0]["pid"] != events[1]["pid"]


def test_every_return_of_100_blocked_threads_is_seen(system_calls):
    text = "event back = return syscall:read; stat n = sum(back.result)"
    result = contrace("-e", text, "--", system_calls, "blocked_threads")
    assert result.of_type("stat")[0]["value"] == result.calls["syscall:read"] == 100


def test_a_kill_at_a_system_call_does_not_claim_to_prevent_it(system_calls):
    text = "contract syscall:prctl { pre option != 15; on violation { kill } }"
    result = contrace("-e", text, "--", system_calls, "opens")
    assert result.violation["responses"] == {"kill": "applied"}
    assert not result.violation["prevented"]
    assert result.summary["signal"] == 9


def assert_sales(result):
    assert [list(event["values"].values()) for event in result.of_type("event")] == [
        ["refund", -1, -3, -42, 101],
        ["refund", 0, -3, -42, 101],
        ["tea", 1, -3, 42, 100],
        ["tea", 2, -3, 42, 98],
    ]
    assert "enabled 4" in result.stderr


@pytest.mark.parametrize("flags", ["-O0 -g", "-O2", "-O2 -no-pie", "-O2 -static"])
def test_usdt_arguments_are_read_wherever_they_are(flags):
    assert_sales(contrace("-e", SALES + "; emit sold", "--", build("marks.c", flags)))


def test_a_usdt_semaphore_is_up_only_while_it_is_traced():
    text = "contract usdt:shop:sold { pre arg1 != 2 }; event e = call usdt:shop:opened"
    with running(build("marks.c")) as target:
        with tracing("-p", target.pid, "-e", text) as tracer:
            resume(target)
            assert read_line(target.stdout) == b"enabled 4\n"
            result = tracer.interrupt()
        target.communicate(b"\n")
    assert target.returncode == 0
    assert result.calls == {"usdt:shop:sold": 4, "usdt:shop:opened": 1}
    assert result.violation["site"]["line"] == line_of("marks.c", "sold, item")


def test_list_and_explain_know_the_other_points():
    program = build("marks.c")
    listed = contrace("list", "usdt:*opened", "--", program).records
    assert [(record["name"], record["signature"]) for record in listed] == [
        ("usdt:shop:opened", "()")
    ]
    probes = contrace(
        "explain", "-e", f"{SALES}; event e = call syscall:read", "--", program
    ).of_type("probe")
    assert [(probe["function"], probe["traps"]) for probe in probes] == [
        ("syscall:read", 0),
        *[("usdt:shop:sold", 1)] * 2,
    ]


@pytest.mark.parametrize(
    "text, phrase",
    [
        ("event e = call syscall:opnat", "did you mean 'openat'"),
        ("event e = call tracepoint:sched:sched_swich", "did you mean 'sched_switch'"),
        ("event e = call tracepoint:shced:sched_switch", "did you mean 'sched'"),
        ("event e = call kernel:vfs_raed", "did you mean 'vfs_read'"),
        ("event e = call usdt:shop:sald", "did you mean 'usdt:shop:sold'"),
        ("event e = call kernal:vfs_read", "did you mean 'kernel'"),
        ("event e = call syscall:read when cuont > 1", "did you mean 'count'"),
        ("event e = return tracepoint:sched:sched_switch", "does not return"),
        ("contract usdt:shop:sold { post arg0 > 0 }", "does not return"),
        ("event e = call usdt:shop:opened(int n)", "only 0 arguments"),
        ("contract syscall:read { pre fits(buf, count) }", "only in user space"),
    ],
)
def test_points_that_do_not_exist_are_refused(text, phrase):
    assert_refused(contrace("-e", text, "--", build("marks.c")), phrase)


@pytest.mark.parametrize(
    "arguments, phrase",
    [
        (["--all", "--on-violation", "kill"], "--allow-changes"),
        (["--all", "-p", "1"], "two targets"),
        (["--all", "--heap", "track"], "are for -p and --"),
        (["--cgroup", "/missing"], "cannot read the cgroup"),
        (["--cgroup", "/tmp"], "no folder of the cgroup v2"),
        (["explain", "--all"], "for a live run"),
    ],
)
def test_wide_targets_are_refused_before_anything_is_attached(arguments, phrase):
    assert_refused(contrace(*arguments), phrase)
