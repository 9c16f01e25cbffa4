"""How a run ends, and what becomes of the target."""
import os
import random
import select
import signal
import time

import pytest
from leftovers import serve
from support import CONTRACE, TIMEOUT, build, contrace, read_line, resume, running, started, tracing


@pytest.fixture
def server():
    with running(build("calls.c"), "serve") as target:
        resume(target)
        yield target


def has_ended(pidfd):
    return bool(select.select([pidfd], [], [], TIMEOUT)[0])


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_gives_the_summary_and_leaves_the_target(server, signal_number):
    with tracing("-p", server.pid, "strcpy") as tracer:
        serve(server)
        assert tracer.next_record()["buffer"]["name"] == "small"
        result = tracer.interrupt(signal_number)
    assert (result.status, result.calls["strcpy"]) == (
        1,
        22,
    ) and "exit_status" not in result.summary
    serve(server)


def test_a_closed_pipe_ends_contrace_and_not_the_target(server):
    with tracing("-p", server.pid) as tracer:
        tracer.process.stdout.close()
        assert tracer.process.wait(TIMEOUT) == 0
    serve(server)


def test_killing_contrace_at_any_moment_leaves_the_target_running():
    choose = random.Random(1)
    with started(build("calls.c"), "spin") as target:
        for budget in ["off"] * 20 + ["20%"] * 4:
            with started(CONTRACE, "-p", target.pid, "--heap", "track", "--budget", budget):
                time.sleep(choose.uniform(0, 0.25))
        result = contrace("-p", target.pid, "--heap=track", "--budget=off", "--duration=300ms")
        assert target.poll() is None
    assert (result.status, result.checks["unknown"]) == (0, 0) and result.calls["sprintf"] > 0


def test_two_tracers_on_one_target(server):
    with tracing("-p", server.pid, "--heap", "track") as first, tracing("-p", server.pid) as second:
        serve(server)
        results = [first.interrupt(), second.interrupt()]
    assert results[0].calls == results[1].calls
    assert [result.violation["buffer"]["room"] for result in results] == [8, 8]


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 42", 42), ("kill -SEGV $$", 139)])
def test_a_started_programs_status_is_passed_on(script, status):
    result = contrace("--", "sh", "-c", script)
    assert result.status == result.summary["exit_status"] == status


def test_a_running_targets_status_is_only_reported():
    script = "echo paused; read line; exit 42"
    with running("sh", "-c", script) as target, tracing("-p", target.pid) as tracer:
        resume(target)
        result = tracer.result()
    assert (result.status, result.summary["exit_status"]) == (0, 42)


def test_a_started_program_gets_our_signals():
    with tracing("--", "sh", "-c", "trap 'exit 9' TERM; echo up; read line") as tracer:
        assert read_line(tracer.process.stderr) == b"up\n"
        tracer.process.send_signal(signal.SIGTERM)
        assert tracer.process.wait(TIMEOUT) == 9


@pytest.mark.parametrize(
    "script, ending", [("read line", signal.SIGTERM), ("trap '' TERM; read line", signal.SIGKILL)]
)
def test_a_started_program_ends_with_the_duration(script, ending):
    with tracing("--duration", "0.5s", "--", "sh", "-c", script) as tracer:
        tracer.process.wait(TIMEOUT)
        result = tracer.result()
    assert (result.status, result.summary["signal"]) == (0, ending)


def test_a_started_program_does_not_outlive_contrace():
    with tracing("--", "sh", "-c", "echo $$; read line") as tracer:
        pidfd = os.pidfd_open(int(read_line(tracer.process.stderr)))
        tracer.process.kill()
        assert has_ended(pidfd)


def test_a_started_program_runs_as_the_user_who_called_sudo(tmp_path):
    result = contrace(
        "-o", tmp_path / "log", "--", "id", env={"SUDO_UID": "65534", "SUDO_GID": "65534"}
    )
    assert result.stdout.startswith(b"uid=65534(nobody) gid=65534") and b"root" not in result.stdout
    assert (tmp_path / "log").stat().st_uid == 65534


@pytest.mark.parametrize(
    "command",
    [
        ["ls", "/proc/self/fd"],
        [
            "grep",
            "-E",
            "^Sig(Blk|Ign)|^TracerPid|open files",
            "/proc/self/status",
            "/proc/self/limits",
        ],
    ],
)
def test_a_started_program_inherits_nothing_of_ours(command):
    with started(*command) as alone:
        assert contrace("-o", "/dev/null", "--", *command).stdout == alone.communicate()[0]


def test_a_child_is_unharmed_whether_or_not_it_is_traced():
    for flags, copies in ([], 13), (["--no-follow"], 3):
        result = contrace(*flags, "--", build("calls.c"), "forks")
        assert (result.status, result.calls["strcpy"]) == (0, copies) and "child 7" in result.stderr


def test_an_exec_raises_no_alarm_and_loses_nothing():
    result = contrace("--", build("calls.c"), "execs")
    assert (result.status, result.summary["lost"], result.summary["exit_status"]) == (0, 0, 0)


def test_a_stalled_reader_loses_no_count(tmp_path):
    sites = 3000
    source = tmp_path / "many.c"
    source.write_text(
        '#include "target.h"\nchar small[8], spare[64];\nint main(void) { pause_for_tracer();\n'
        + "strcpy(small, text(8));\n" * sites
        + "}\n"
    )
    with running(build(source, "-O0 -w")) as target, tracing("-p", target.pid, "strcpy") as tracer:
        resume(target)
        assert target.wait(TIMEOUT) == 0
        result = tracer.result()
    assert result.summary["violations"] == len(result.summary["by_site"]) == sites
    assert 0 < result.summary["losses"]["ring_full"] == sites - len(result.violations)


def test_a_reader_that_has_stopped_cannot_keep_contrace_from_ending():
    emit = "event copied = call strcpy; emit copied"
    with running(build("calls.c"), "spin") as target, tracing(
        "-p", target.pid, "-e", emit
    ) as tracer:
        resume(target)
        time.sleep(0.3)
        tracer.process.send_signal(signal.SIGTERM)
        assert tracer.process.wait(TIMEOUT) == 2
        assert b"stopped reading" in tracer.process.stderr.read()
        assert len(tracer.result().of_type("event")) > 100
        assert target.poll() is None
