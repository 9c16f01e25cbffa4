"""Responses and actions, on this kernel and in the guests."""
import re
import signal
import subprocess
import time

import pytest
from guest import run_in_guest
from steering_cases import (
    ASKED,
    CASES,
    IS_FULL,
    SHORT,
    assert_prints,
    on_asking,
    outcomes,
    steered,
    victims,
)
from support import (
    ROOT,
    TIMEOUT,
    Result,
    assert_refused,
    build,
    contrace,
    line_of,
    read_line,
    resume,
    running,
    started,
    tracing,
)

SET = "action change(int n) before call next_batch %s { set batch_size = n }"


def steer(scenario, orders, actions, *arguments):
    return contrace(*on_asking(orders, actions), *arguments, "--", steered(), scenario)


def status_of(pid, field):
    with open(f"/proc/{pid}/status") as status:
        return re.search(rf"{field}:\s+(\S+)", status.read())[1]


def await_status(pid, field, is_wanted):
    deadline = time.monotonic() + TIMEOUT
    while not is_wanted(status_of(pid, field)):
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("name", CASES)
def test_on_this_kernel(name):
    command, check = CASES[name](1000)
    done = subprocess.run(
        command, capture_output=True, stdin=subprocess.DEVNULL, timeout=None if IS_FULL else TIMEOUT
    )
    check(Result(done.returncode, done.stdout, done.stderr.decode()))


@pytest.mark.parametrize("kernel, cpu", [("6.1", "qemu64"), ("6.12", "max")])
def test_in_a_guest(kernel, cpu, tmp_path):
    cases = {name: make(1000 if IS_FULL else 8) for name, make in CASES.items()}
    commands = {name: command for name, (command, _) in cases.items()}
    results = run_in_guest(kernel, cpu, commands, tmp_path, timeout=None if IS_FULL else 600)
    for name, (_, check) in cases.items():
        check(results[name])


def gdb(*arguments):
    command = ["gdb", "-batch", "-nx", "-ex", "bt", "-ex", "info threads", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT).stdout


@pytest.mark.parametrize("more", ["", "; post result == dst"])
def test_gdb_opens_the_core_from_before_the_write(more, tmp_path):
    text = SHORT.replace("; on", more + "; on")
    arguments = ["-e", text, "--on-violation", "core", "--core-dir", tmp_path, "--max-cores", 1]
    result = contrace(*arguments, "--", victims(), "copies", env={"ROUNDS": "8"})
    (core,) = tmp_path.iterdir()
    assert [v["core"] for v in result.violations if "core" in v] == [str(core)]
    assert result.summary["responses"] == {"core": {"applied": 1, "failed": 7}}
    assert core.stat().st_mode & 0o777 == 0o600
    shown = gdb(victims(), core)
    line = line_of("victims.c", "the long copy")
    assert re.search(rf'#1 .* copy_long_name \(place=.* "intact"\) at .*victims.c:{line}', shown)
    assert "in_threads" not in shown and len(re.findall(r"\d +Thread 0x", shown)) > 1


def test_a_core_that_cannot_be_written_leaves_nothing(tmp_path):
    arguments = ["-e", SHORT, "--on-violation", "core,skip", "--core-dir", tmp_path]
    limited = ["sh", "-c", "trap '' XFSZ; ulimit -f 8; exec \"$@\"", "sh"]
    result = contrace(*arguments, "--", victims(), "once", prefix=limited)
    assert result.violation["responses"] == {"core": "failed", "skip": "applied"}
    assert "File too large" in result.violation["problem"] and not list(tmp_path.iterdir())
    assert_prints(result, "now intact")


def test_a_stopped_target_waits_for_a_debugger_and_then_goes_on(tmp_path):
    arguments = ["-e", SHORT, "--on-violation", "core,stop", "--core-dir", tmp_path]
    with running(victims(), "once") as target, tracing("-p", target.pid, *arguments) as tracer:
        resume(target)
        assert tracer.next_record()["responses"] == {"core": "applied", "stop": "applied"}
        await_status(target.pid, "State", lambda state: state == "T")
        assert '"intact"' in gdb("-p", target.pid)
        tracer.interrupt(signal.SIGKILL)
        assert status_of(target.pid, "State") == "T"
        target.send_signal(signal.SIGCONT)
        assert read_line(target.stdout) == b"now a name that is too long\n"


def test_a_handled_term_prevents_nothing():
    result = contrace("-e", SHORT, "--on-violation", "term", "--", victims(), "handles_term")
    assert_prints(result, "now a name that is too long")
    assert (result.violation["responses"], result.violation["prevented"]) == (
        {"term": "applied"},
        False,
    )


def test_under_a_debugger_it_says_so():
    with running(victims(), "once") as target, started("strace", "-o/dev/null", "-p", target.pid):
        await_status(target.pid, "TracerPid", lambda tracer: tracer != "0")
        with tracing("-p", target.pid, "-e", SHORT, "--on-violation", "skip") as tracer:
            assert target.communicate(b"\n")[0] == b"now a name that is too long\n"
            violation = tracer.result().violation
    assert (violation["responses"], violation["prevented"]) == ({"skip": "failed"}, False)
    assert "debugger" in violation["problem"]


@pytest.mark.parametrize(
    "flags, compiler", [("-O0 -g -w -static", "gcc"), ("-O2 -g -w", "musl-gcc")]
)
def test_other_c_libraries(flags, compiler):
    program = build("victims.c", flags, compiler)
    result = contrace("read", "--on-violation", "skip", "--", program, "reads_too_much")
    assert_prints(result, "-1 Bad address")
    for name in ("bodies", "threaded_call"):
        command, check = CASES[name](1)
        result = contrace(*command[2:-2], build("steered.c", flags, compiler), command[-1])
        if name == "threaded_call" and "-static" in flags:
            assert_refused(result, "lacks the functions to start a thread")
        else:
            check(result)


def test_a_dry_run_changes_nothing(tmp_path):
    every = ["--on-violation", "core,skip,stop,term,kill", "--core-dir", tmp_path, "--dry-run"]
    result = contrace("-e", SHORT, *every, "--", victims(), "once")
    assert set(result.violation["responses"].values()) == {"dry-run"}
    assert_prints(result, "now a name that is too long")
    assert not list(tmp_path.iterdir())
    command, _ = CASES["bodies"](1)
    result = contrace("--dry-run", *command[2:])
    assert [outcome for _, outcome in outcomes(result)] == ["dry-run"] * 3
    assert_prints(result, "100 1 6 1; 0 0 0 0 0; 0 0 0  0")


@pytest.mark.parametrize(
    "action, last",
    [
        (SET % "", "applied"),
        (SET % "expires 50ms", "expired"),
        (SET % "when gate == 1", "expired"),
        ("action change(int n) when gate == 1 { set batch_size = n }", "expired"),
    ],
)
def test_each_invocation_ends_in_one_outcome(action, last):
    result = steer("unreached", "invoke change(asked.n)", action)
    seen = [(record["arguments"]["n"], record["outcome"]) for record in result.of_type("action")]
    assert seen == [(1, "superseded"), (2, "superseded"), (3, last)]
    assert result.summary["actions"] == {"superseded": 2, last: 1}


@pytest.mark.parametrize("point", ["before call next_batch", ""])
def test_a_guard_delays_an_action(point):
    action = f"action change(int n) {point} when gate == 1 {{ set batch_size = n }}"
    result = steer("guarded", "invoke change(asked.n)", action)
    assert_prints(result, "100 7")
    assert 0.19 < result.of_type("action")[0]["delay"] < TIMEOUT


@pytest.mark.parametrize(
    "argument, body, problem",
    [
        ("1 / (asked.n - 7)", "set batch_size = n", "undefined"),
        ("asked.n << 40", "set batch_size = n", "does not fit"),
        ("asked.n", "set batch_size = n; set settings.level = n * 1000", "does not fit"),
        ("asked.n", "set batch_size = n; set settings.next->high = n", "could not write"),
        ("asked.n", "set batch_size = n; set *(int *)&fixed = n", "could not write"),
        ("asked.n", "set batch_size = settings.next->high", "unknown"),
    ],
)
def test_a_failed_action_changes_nothing(argument, body, problem):
    action = f"action change(int n) before call next_batch {{ {body} }}"
    result = steer("guarded", f"invoke change({argument})", action)
    (record,) = result.of_type("action")
    assert record["outcome"] == "failed" and problem in record["problem"]
    assert record.get("statement") == (body.split("; ")[-1] if argument == "asked.n" else None)
    assert_prints(result, "100 100")


def test_a_call_that_never_returns_fails():
    action = "action leave before call next_batch { set gate = 1; call quit(5) }"
    result = steer("guarded", "invoke leave", action)
    (record,) = result.of_type("action")
    assert (record["outcome"], record["statement"]) == ("failed", "call quit(5)")
    assert result.summary["exit_status"] == 5


def test_each_detour_comes_before_the_very_next_call():
    action = "action change(int n) before call next_batch { set gate = n; set batch_size = n }"
    assert_prints(steer("second_calls", "invoke change(asked.n)", action), "7 8 9")


def test_two_checks_of_one_call_both_get_their_responses(tmp_path):
    text = """contract strcpy { pre strlen(src) < 10; on skip return dst; on violation { skip } }
        contract strcpy { pre strlen(src) < 11; on violation { core } }"""
    result = contrace("-e", text, "--core-dir", tmp_path, "--", victims(), "once")
    assert_prints(result, "now intact")
    assert [v["responses"] for v in result.violations] == [{"skip": "applied"}, {"core": "applied"}]


def test_a_skip_without_a_value_lets_the_call_fault():
    text = (
        """contract load_first { pre place != 0; on skip return *place; on violation { skip } }"""
    )
    result = contrace("-e", text, "--", victims(), "first_instructions")
    assert "unknown" in result.violation["problem"]
    assert (result.summary["violations"], result.summary["signal"]) == (1, signal.SIGSEGV)


def test_a_waiting_action_does_not_keep_a_debugger_from_a_stopped_target():
    actions = """action apart(int n) { set gate = n; set batch_size = n }
        action written(int n) before write position { set gate = n }"""
    arguments = on_asking("invoke written(1); invoke apart(1); stop", actions)
    with running(steered(), "batches") as target, tracing("-p", target.pid, *arguments) as tracer:
        resume(target)
        await_status(target.pid, "State", lambda state: state == "T")
        assert "batches" in gdb("-p", target.pid)
        target.send_signal(signal.SIGCONT)
        assert read_line(target.stdout) == b"saw 1\n"
        assert sorted(outcomes(tracer.result())) == [("apart", "applied"), ("written", "expired")]


def test_a_contract_can_invoke_an_action():
    text = "contract ask { pre n < 5; on violation { invoke change(n * 2) } }\n" + SET % ""
    result = contrace("-e", text, "--", steered(), "guarded")
    assert_prints(result, "14 14")
    assert result.of_type("action")[0]["cause"] == "ask"


def test_an_alarm_can_take_a_core_and_end_the_target(tmp_path):
    result = steer("guarded", "core; term", "", "--core-dir", tmp_path)
    (flag,) = result.of_type("flag")
    assert flag["responses"] == {"core": "applied", "term": "applied"}
    assert result.summary["signal"] == signal.SIGTERM and "guarded" in gdb(steered(), flag["core"])


@pytest.mark.parametrize(
    "action, phrase",
    [
        ("before call next_batch { set batch_sise = n }", "did you mean 'batch_size'"),
        ("{ set batch_sise = n }", "did you mean 'batch_size'"),
        ("before write positon { set gate = n }", "did you mean 'position'"),
        ("before write settings { set gate = n }", "name a member"),
        ("before write settings.next->high { set gate = n }", "fixed address"),
        ("before call next_batch { set fixed = n }", "const"),
        ("before call next_batch { set settings.low = 70000 }", "does not fit"),
        ("before call next_batch { set settings.next = n }", "cast it"),
        ("before call next_batch { set gate = 0.5 }", "floating-point"),
        ("before call next_batch { set n = 1 }", "set takes"),
        ("before call next_batch { call resise(n) }", "did you mean 'resize'"),
        ("before call next_batch { call resize(n, n) }", "resize(int n)"),
        ("before call syscall:write { set gate = n }", "user space"),
        ("hold { set gate = n }", "held at a point"),
    ],
)
def test_an_action_is_checked_before_anything_attaches(action, phrase):
    assert_refused(steer("guarded", "invoke act(1)", f"action act(int n) {action}"), phrase)


@pytest.mark.parametrize(
    "text, phrase",
    [
        ("alarm a = asked { invoke chnage(1) }", "did you mean 'change'"),
        ("alarm a = asked { invoke change }", "takes 1 argument"),
        ("alarm a = asked { skip }", "pre check"),
        ("contract refuse { post result > 0; on violation { skip } }", "pre check"),
        ("contract refuse { pre n > 0; on violation { skip } }", "on skip return"),
        ("contract refuse { pre n > 0; on skip return -1 errno EINVALL }", "'EINVAL'"),
    ],
)
def test_a_bad_response(text, phrase):
    assert_refused(contrace("-e", f"{ASKED}{text}\n{SET % ''}", "--", steered(), "x"), phrase)


def test_a_replay_lists_the_invocations():
    text = "event big = row when n > 5; alarm a = big { invoke change(big.n * 2) }\n" + SET % ""
    result = contrace("replay", "-e", text, "-", input=b"time,n\n1,3\n2,8\n")
    (record,) = result.of_type("action")
    assert (record["outcome"], record["arguments"]) == ("dry-run", {"n": 16})


def test_the_particles_get_their_pattern_back():
    folder = ROOT / "examples/steering"
    program = build(folder / "particles.c", "-O2 -g -lm")
    alone = subprocess.run([program], capture_output=True, text=True).stdout
    result = contrace("-f", folder / "particles.contract", "--", program)
    assert alone.splitlines()[-1].endswith("scattered")
    assert "scattered" in result.stderr and result.stderr.splitlines()[-1].endswith("in a ring")
    assert [record["arguments"]["on"] for record in result.of_type("action")] == [0, 1]
    assert result.summary["actions"] == {"applied": 2}
