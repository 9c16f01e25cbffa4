"""Children, programs started by exec, libraries loaded later, and several targets."""
import os
import random
import re
import select
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import (
    CONTRACE,
    TIMEOUT,
    attach,
    build,
    contrace,
    line_of,
    read_line,
    resume,
    running,
    started,
    tracing,
    eventually,
)

SYSTEM_CALLS = ["getppid", "write", "clone", "clone3", "vfork", "exit_group", "pipe2", "wait4"]
STRACE = [Path("/usr/bin/strace"), "-qf", "--trace=" + ",".join(SYSTEM_CALLS)]
COUNTS = "event worked = call work; stat total = count(worked); stat each = count(worked) per pid\n"
COUNTS += "".join(f"event {name} = call syscall:{name}\n" for name in SYSTEM_CALLS)
GREETS = "event greeted = call greet; emit greeted(visitor, greetings)"


@pytest.fixture
def family():
    return build("family.c", "-O2 -g -w")


def strace_counts(log):
    """Of entries, since an exec in another thread may keep a call from returning."""
    entered = re.findall(r"^(?:\[pid +\d+\] )?(\w+)\(", log, re.M)
    return {f"syscall:{name}": entered.count(name) for name in SYSTEM_CALLS}


def assert_tree_counted(result, tally, strace):
    total, *each = [record["value"] for record in result.of_type("stat")]
    assert (result.status, result.summary["lost"]) == (0, 0), result.stderr
    assert total == sum(each) == result.calls["work"] == result.calls["strcpy"] == tally == 720
    assert result.checks["held"] == tally
    calls = {name: count for name, count in result.calls.items() if name.startswith("syscall:")}
    assert calls == strace_counts(strace) and calls["syscall:exit_group"] == 201


@pytest.mark.parametrize("is_attached", [False, True])
def test_counts_over_200_processes_are_exact(tmp_path, family, is_attached):
    tally = tmp_path / "tally"
    tally.touch()
    arguments, env = ["strcpy", "-e", COUNTS], {"TALLY": str(tally)}
    if is_attached:
        result = attach(arguments, [family, "tree"], env)
    else:
        result = contrace(*arguments, "--", family, "tree", env=env)
    strace = subprocess.run([*STRACE, family, "tree"], capture_output=True, text=True)
    assert_tree_counted(result, tally.stat().st_size, strace.stderr)


@pytest.mark.parametrize(
    "flags, compiler",
    [
        ("-O2 -g -w", "gcc"),
        ("-O1 -g -w -no-pie", "gcc"),
        ("-O2 -g -w -static", "gcc"),
        ("-O2 -g -w", "musl-gcc"),
    ],
)
def test_a_program_that_exec_starts_is_checked_from_its_first_call(family, flags, compiler):
    contract = "contract work { pre generation == 0 }"
    program = {"PROGRAM": str(build("family.c", flags, compiler))}
    result = attach(["strcpy", "-e", contract], [family, "overflow_after_exec"], program)
    global_read, overflow = result.violations
    assert global_read["values"] == {"generation": 7}
    assert (overflow["buffer"]["name"], overflow["buffer"]["room"]) == ("buffer", 24)
    assert overflow["site"]["line"] == line_of("target.h", "the overflow")
    assert overflow["pid"] != result.records[0]["pid"] and result.summary["lost"] == 0


def test_a_function_that_only_a_later_program_has_is_waited_for(family):
    text = "event worked = call work; emit worked; stat n = count(worked) per rounds"
    result = contrace("-e", text, "--", "sh", "-c", f"{family} leaf; {family} leaf")
    assert [event["values"] for event in result.of_type("event")] == [
        {"rounds": n} for n in (1, 2, 3)
    ] * 2
    assert [record["value"] for record in result.of_type("stat")] == [2, 2, 2]
    assert result.status == 0 and "waiting for work" in result.stderr


def test_a_function_that_never_comes_is_an_error():
    result = contrace("-e", "event e = call no_such_function", "--", "sh", "-c", "/bin/true")
    assert result.status == 2 and "no traced process has no_such_function" in result.stderr


def test_a_grandchild_inherits_exact_heap_sizes(family):
    buffer = contrace("strcpy", "--", family, "overflow_in_grandchild").violation["buffer"]
    assert (buffer["region"], buffer["room"], buffer["bound"]) == ("heap", 21, "exact")


def test_what_one_process_does_to_its_heap_raises_no_alarm_in_another(family):
    result = contrace("strcpy", "--", family, "heaps_diverge")
    assert (result.status, result.calls["strcpy"], result.checks["unknown"]) == (0, 3, 0)


@pytest.mark.parametrize("flags", ["-O2 -g -w", "-O2 -g -w -static"])
def test_a_child_that_exits_does_not_cut_a_blocked_write_short(flags):
    family = build("family.c", flags)
    text = "contract syscall:write { post result == count }"
    result = contrace("strcpy", "-e", text, "--", family, "long_write")
    assert (result.status, result.calls["syscall:write"], result.calls["strcpy"]) == (0, 7, 6)


@pytest.mark.parametrize("scenario", ["undisturbed", "job_control"])
def test_the_target_sees_no_extra_stop_and_no_eintr(family, scenario):
    assert attach([], [family, scenario]).summary["exit_status"] == 0


def test_no_follow_leaves_children_alone(family):
    result = contrace("strcpy", "--no-follow", "--", family, "overflow_after_exec")
    assert (result.status, result.calls["strcpy"]) == (0, 0)


def test_children_that_were_there_before_are_traced_until_the_last_ends(family):
    with running(family, "workers") as target:
        resume(target)
        assert read_line(target.stdout) == b"forked\n"
        with tracing("-p", target.pid, "-e", "event e = call work") as tracer:
            target.kill()
            target.communicate(b"x" * 50)
            assert tracer.result().calls == {"work": 50}


def code_at(pid, probe):
    maps = Path(f"/proc/{pid}/maps").read_text().splitlines()
    base = next(int(line.split("-")[0], 16) for line in maps if line.endswith(probe["module"]))
    with open(f"/proc/{pid}/mem", "rb") as memory:
        memory.seek(base + int(probe["offset"], 16))
        return memory.read(1)


def test_several_targets_are_traced_and_no_other_process_gets_a_breakpoint(family):
    leaf = [family, "leaf"]
    with running(*leaf) as first, running(*leaf) as second, running(*leaf) as other:
        arguments = ["-p", first.pid, "-p", second.pid, "strcpy", "-e", COUNTS]
        with tracing(*arguments) as tracer:
            probes = [p for p in tracer.ready["probes"] if p["module"] != "kernel"]
            for target, has_breakpoint in (first, True), (second, True), (other, False):
                assert {code_at(target.pid, p) == b"\xcc" for p in probes} == {has_breakpoint}
            for target in other, first, second:
                target.communicate(b"\n")
            result = tracer.result()
    each = {record["key"]["pid"]: record["value"] for record in result.of_type("stat")[1:]}
    assert each == {first.pid: 3, second.pid: 3} and result.calls["syscall:getppid"] == 6


def assert_greetings(result):
    visitors = [tuple(event["values"].values()) for event in result.of_type("event")]
    assert visitors == [pair for n in (10, 11, 12) for pair in (("first", 0), ("x" * n, 1))]
    assert (result.violation["buffer"]["name"], result.summary["lost"]) == ("greeting", 0)


@pytest.mark.parametrize("flags, env", [([], {}), ([], {"DEAF": "1"}), (["--no-follow"], {})])
def test_a_library_is_probed_before_its_constructor(family, flags, env):
    library = {"LIBRARY": str(build("late.c", "-O2 -g -w -shared -fPIC"))}
    assert_greetings(attach(["strcpy", "-e", GREETS, *flags], [family, "loads"], library | env))


def test_each_child_has_its_own_choice_of_variant(family):
    script = f"{family} leaf; GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2,-AVX512VL {family} leaf"
    text = "event copied = call strcpy when comm == 'family'; stat n = count(copied)"
    result = contrace("-e", text.replace("'", '"'), "--", "sh", "-c", script)
    assert result.of_type("stat")[0]["value"] == 6


def test_a_deleted_program_is_followed(tmp_path, family):
    program = shutil.copy(family, tmp_path)
    with running(program, "overflow_after_exec") as target:
        Path(program).unlink()
        with tracing("-p", target.pid, "strcpy") as tracer:
            resume(target)
            assert tracer.result().violation["buffer"]["name"] == "buffer"


def test_a_target_in_its_own_namespaces_has_both_pids(family):
    unshare = ["unshare", "--pid", "--mount", "--fork", "--mount-proc"]
    violation = contrace("strcpy", "--", *unshare, family, "overflow_after_exec").violation
    assert violation["ns_pid"] == 2 < violation["pid"] and violation["buffer"]["room"] == 24


def test_contrace_itself_runs_in_a_namespace(family):
    unshare = ["unshare", "--pid", "--mount", "--fork", "--mount-proc"]
    text = "event e = call syscall:getppid"
    result = contrace("strcpy", "-e", text, "--", family, "overflow_after_exec", prefix=unshare)
    assert result.violation["pid"] < 100 and "ns_pid" not in result.violation
    assert result.calls["syscall:getppid"] == 1


def test_a_rule_kills_the_process_that_its_flag_is_about(family):
    text = """event worked = call work; event never = call syscall:reboot
        rule r = no_response(worked, never, 50ms) per pid { kill }"""
    with running(family, "workers") as target, tracing("-p", target.pid, "-e", text) as tracer:
        target.stdin.write(b"\nx")
        flag = tracer.next_record()
        assert flag["responses"] == {"kill": "applied"} and flag["pid"] != target.pid
        target.communicate()
    assert target.returncode == 0


def test_a_debugger_can_attach_and_then_children_count_as_lost(family):
    with running(family, "overflow_after_exec") as target:
        with tracing("-p", target.pid, "strcpy") as tracer, started(
            "strace", "-o/dev/null", "-p", target.pid, stderr=subprocess.PIPE
        ) as debugger:
            assert b"attached" in debugger.stderr.readline()
            resume(target)
            late = tracer.result()
    assert late.summary["losses"]["descendants"] == 1 and "a moment late" in late.stderr


def stat_fields(pid):
    """From the state on."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def kernel_seconds(pid):
    return int(stat_fields(pid)[12]) / os.sysconf("SC_CLK_TCK")


def test_a_target_that_waits_for_contrace_goes_on_when_that_is_killed(family):
    """Left alone, it would spin before its fork for two seconds."""
    with running(family, "workers") as target, tracing("-p", target.pid, "strcpy") as tracer:
        tracer.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, tracer.process.pid, os.WSTOPPED)
        before, deadline = kernel_seconds(target.pid), time.monotonic() + 1.9
        resume(target)
        eventually(lambda: kernel_seconds(target.pid) > before + 0.05)
        assert (
            stat_fields(target.pid)[0] == "R" and not select.select([target.stdout], [], [], 0)[0]
        )
        tracer.process.kill()
        assert read_line(target.stdout) == b"forked\n" and time.monotonic() < deadline


def test_killing_contrace_never_hurts_a_process_that_forks(family):
    choose = random.Random(1)
    with started(family, "churn") as target:
        for _ in range(15):
            with tracing("-p", target.pid, "strcpy"):
                time.sleep(choose.uniform(0, 0.03))
            target.stdout.read(1 << 16)
            assert target.stdout.read(1) == b"."


def test_a_stalled_reader_does_not_hold_up_a_process_that_forks(family):
    text = "event e = call work; emit e"
    with started(family, "churn") as target:
        with started(CONTRACE, "-p", target.pid, "-e", text) as tracer:
            read_line(tracer.stdout)
            for _ in range(1000):
                assert select.select([target.stdout], [], [], TIMEOUT)[0]
                assert target.stdout.read(1) == b"."
