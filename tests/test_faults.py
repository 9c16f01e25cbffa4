"""Full disks, targets that change in mid-attach, reused pids, and what a run leaves behind."""
import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from leftovers import attach_and_detach, bpf_objects, bpftool, descriptors, serve
from support import (
    CONTRACE,
    TIMEOUT,
    Result,
    Tracer,
    assert_refused,
    build,
    contrace,
    read_line,
    resume,
    running,
    started,
    tracing,
    eventually,
)

COPIES = "event copied = call strcpy; emit copied"
ROWS = "event e = row; emit e(time)"


@pytest.fixture
def small_disk(tmp_path):
    """64 KiB, in a mount namespace that ends with the test."""
    script = f"mount -t tmpfs -o size=64k disk {tmp_path} && echo paused && read line"
    with running("unshare", "--mount", "sh", "-c", script) as holder:
        yield Path(f"/proc/{holder.pid}/root{tmp_path}")


def fill(disk):
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(1 << 20))


@pytest.mark.parametrize("option", ["-o", "--record"])
def test_a_disk_that_fills_ends_the_trace_on_a_whole_record(small_disk, option):
    with started(build("calls.c"), "spin") as target:
        result = contrace("-p", target.pid, "-e", COPIES, option, small_disk / "log")
        assert target.poll() is None
    text = (small_disk / "log").read_text()
    assert result.status == 2 and "No space left" in result.stderr
    assert len([json.loads(line) for line in text.splitlines()]) > 100 and text.endswith("\n")


def test_a_file_is_not_emptied_for_records_that_find_no_room(small_disk):
    (small_disk / "log").write_text("earlier\n")
    fill(small_disk)
    assert_refused(contrace("-o", small_disk / "log", "--", "true"), "No space left")
    assert (small_disk / "log").read_text() == "earlier\n"


def test_a_replay_replaces_a_file_only_with_its_whole_output(small_disk):
    def replay(rows, ending=""):
        log = "time\n" + "".join(f"{row}\n" for row in range(rows)) + ending
        return contrace("replay", "-e", ROWS, "-o", "out", "-", input=log.encode(), **place)

    place = {
        "prefix": [
            "nsenter",
            f"--mount=/proc/{small_disk.parts[2]}/ns/mnt",
            f"--wdns={Path('/', *small_disk.parts[4:])}",
        ]
    }
    out = small_disk / "out"
    assert replay(5).status == 0
    good = out.read_bytes()
    assert_refused(replay(10000), "No space left")
    assert replay(100, "no time\n").status == 2
    assert out.read_bytes() == good
    assert replay(7).status == 0 and len(Result(0, out.read_bytes(), "").of_type("event")) == 7
    assert os.listdir(small_disk) == ["out"] and out.stat().st_mode & 0o777 == 0o600


def test_head_ends_a_flood_and_the_target_lives_on():
    with started(build("calls.c"), "spin") as target:
        pipeline = f"{CONTRACE} -p {target.pid} -e '{COPIES}' | head -2"
        done = subprocess.run(pipeline, shell=True, capture_output=True, timeout=TIMEOUT)
        assert target.poll() is None
    assert [json.loads(line)["type"] for line in done.stdout.splitlines()] == ["ready", "event"]
    assert done.stderr == b""


@contextlib.contextmanager
def changing_in_mid_attach(script, share):
    """The shell runs its script when that share of the time for an attach has passed."""
    with running("sh", "-c", f"echo paused; read line; {script}", env={"PAUSE": ""}) as target:
        arguments = ["-p", target.pid, "strcpy", "--heap", "track"]
        began = time.monotonic()
        with tracing(*arguments):
            duration = time.monotonic() - began
        with started(CONTRACE, *arguments, stderr=subprocess.PIPE) as process:
            time.sleep(share * duration)
            resume(target)
            yield target, process


SHARES = [0.01, 0.02, 0.04, 0.08, 0.2, 0.5, 0.7, 0.8, 0.9, 0.95, 1, 1.1]


def test_a_target_that_exits_in_mid_attach():
    for share in SHARES:
        with changing_in_mid_attach("exit 7", share) as (target, process):
            stdout, stderr = process.communicate(timeout=TIMEOUT)
            assert target.wait() == 7
        result = Result(process.returncode, stdout, stderr.decode())
        if result.status == 2:
            assert_refused(result, "exited")
        else:
            assert (result.status, result.summary["violations"]) == (0, 0)


def test_a_target_that_execs_in_mid_attach_is_traced():
    for share in SHARES:
        with changing_in_mid_attach(f"exec {build('calls.c')} serve", share) as (target, process):
            tracer = Tracer(process)
            assert read_line(target.stdout) == b"paused\n"
            resume(target)
            serve(target)
            result = tracer.interrupt()
        # The shell makes a call of its own.
        assert result.calls["strcpy"] in (22, 23) and result.violation["buffer"]["name"] == "small"


def test_children_that_exit_in_mid_attach_are_no_error():
    with started(build("family.c", "-O2 -g -w"), "churn") as target:
        for _ in range(6):
            with tracing("-p", target.pid, "strcpy") as tracer:
                for _ in range(4):  # children, each of which ends with a dot
                    assert target.stdout.read(1 << 16)
                result = tracer.interrupt()
            assert "error" not in result.stderr and "unplanned" not in result.summary["losses"]
            assert result.checks["held"] > 0


def outlive_a_pid():
    """Runs in a PID namespace of its own, where it can choose the next number."""
    job = """event said = call puts; event wrote = call syscall:write
        event never = call syscall:reboot
        rule r = no_response(said, never, 1s) per pid { kill }"""
    command = [sys.argv[1], "serve"]
    with running(*command) as first, running(*command) as second, contextlib.ExitStack() as heirs:
        with tracing("-p", first.pid, "-p", second.pid, "strcpy", "-e", job) as tracer:
            resume(first)
            serve(first)
            first.communicate()
            heir = second
            while heir.pid != first.pid:
                Path("/proc/sys/kernel/ns_last_pid").write_text(str(first.pid - 1))
                heir = heirs.enter_context(running(*command))
            resume(heir)
            serve(heir)
            while (flag := tracer.next_record())["type"] != "flag":
                continue
            serve(heir)
            result = tracer.interrupt()
    assert flag["key"] == {"pid": heir.pid}
    assert [result.calls[name] for name in ("strcpy", "puts", "syscall:write")] == [22, 1, 1]


def test_a_stranger_with_a_dead_targets_pid_is_neither_traced_nor_killed():
    unshare = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
    code = "import test_faults; test_faults.outlive_a_pid()"
    command = [*unshare, sys.executable, "-c", code, build("calls.c")]
    subprocess.run(command, cwd=Path(__file__).parent, check=True, timeout=TIMEOUT)


def test_attaching_again_and_again_leaves_nothing_behind():
    assert attach_and_detach(10) > 100


def test_children_that_come_and_go_leave_no_descriptor():
    script = "echo paused; while read line; do seq 100 | xargs -n1 true; echo served; done"
    with running("sh", "-c", script) as target, tracing("-p", target.pid, "strcpy") as tracer:
        idle = descriptors(tracer.process.pid)
        serve(target)
        serve(target)
        # It keeps the files of those programs.
        eventually(lambda: descriptors(tracer.process.pid) <= idle + 6)


@pytest.mark.parametrize("keys, name", [("", "unkeyed"), ("per pid", "accumulators")])
def test_a_sum_that_stays_torn_is_left_out_and_marked(keys, name):
    """The test tears the kernel's cell as a thread would that is stopped in mid-update."""

    def store(value):
        bpftool("map", "update", "id", number, "key", *cell["key"], "value", *value)

    def next_marked(is_incomplete):
        readings = (tracer.next_record() for _ in range(1000))
        return next(reading for reading in readings if reading["incomplete"] == is_incomplete)

    job = f"event e = call memmove; stat total = sum(e.n) {keys}"
    with running(build("calls.c"), "serve") as target:
        with tracing("-p", target.pid, "-e", job, "--every", "20ms") as tracer:
            resume(target)
            serve(target)
            ours = bpf_objects(tracer.process.pid)
            maps = json.loads(bpftool("map", "show", "name", name, check=False))
            maps = maps if isinstance(maps, list) else [maps]
            (number,) = [found["id"] for found in maps if ("map", str(found["id"])) in ours]
            (cell,) = json.loads(bpftool("map", "dump", "id", number))
            whole = cell.get("value") or ["0"] * len(cell["values"][0]["value"])
            store(whole[:8] + ["0xff"] + whole[9:])
            torn = next_marked(True)
            assert torn["value"] == 0 and torn["unknown"] > 0
            store(whole)
            assert next_marked(False)["value"] == (120 if keys else 0)
            assert tracer.interrupt(signal.SIGTERM).status == 0
