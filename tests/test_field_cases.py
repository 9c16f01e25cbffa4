"""Faults that other tracers have had, and that no other file tests."""
import shutil
import subprocess

import pytest
from servers import Go, serving, under_load
from support import assert_refused, attach, build, contrace, read_line, resume, running, tracing
from test_fits import plugin

SUCCESSORS = """contract nearby { post result == number + 1 }
    contract far_away { post result == number + 1 }"""


def bindings(flags=""):
    return build("bindings.c", f"-O2 -g -w {flags}")


def test_an_ifunc_that_is_resolved_and_one_that_is_not():
    job = """event copied = call strcpy; emit copied(src)
        event compared = call memcmp(const char *a, const char *b, size_t n)
        emit compared(a, b, n)"""
    with running(bindings("-Wl,-z,lazy"), "ifuncs") as target:
        resume(target)
        assert read_line(target.stdout) == b"paused\n"
        with tracing("-p", target.pid, "-e", job) as tracer:
            resume(target)
            rows = [list(event["values"].values()) for event in tracer.result().of_type("event")]
    assert rows == [row for n in (1, 2, 3) for row in (["x" * n], ["x" * n, "other", n])]


def test_old_symbols_that_moved_from_libpthread_to_libc():
    names = ["pthread_key_create", "pthread_cond_destroy"]
    program = bindings("-DOLD -Wl,--no-as-needed -l:libpthread.so.0")
    result = attach([f"-econtract {name} {{}}" for name in names], [program, "old_symbols"])
    assert result.calls == {name: 5 for name in names}


@pytest.mark.parametrize("point", ["scale", '"libx.so":scale', '"libx":scale'])
def test_the_one_of_two_installed_libraries_that_the_target_uses(point, tmp_path):
    for version in 1, 2:
        shutil.copy(plugin(), tmp_path / f"libx.so.{version}")
    (tmp_path / "libx.so").symlink_to("libx.so.1")
    program = build("uses_plugin.c", f"-O2 -L{tmp_path} -l:libx.so.2")
    env = {"LD_LIBRARY_PATH": str(tmp_path)}
    result = attach(["-e", f"contract {point} {{ pre number < 5 }}"], [program], env)
    assert result.records[0]["probes"][0]["module"] == str(tmp_path / "libx.so.2")
    assert result.checks["held"] == 5


@pytest.mark.parametrize("flags", ["-pie", "-no-pie", "-static"])
def test_two_code_segments(flags):
    program = bindings(f"{flags} -Wl,--section-start=far_code=0x10000000")
    assert subprocess.check_output(["readelf", "-lW", program], text=True).count(" R E ") == 2
    result = attach(["-e", SUCCESSORS], [program, "two_places"])
    assert (result.calls, result.checks["held"]) == ({"nearby": 5, "far_away": 5}, 10)


def test_a_containers_program_and_not_the_hosts_at_the_same_path(tmp_path):
    shutil.copy(build("calls.c"), tmp_path / "program")
    script = f"mount -t tmpfs t {tmp_path} && cp {bindings()} {tmp_path}/program && "
    script += f"exec {tmp_path}/program two_places"
    unshare = ["unshare", "--mount", "--pid", "--fork", "--kill-child"]
    assert attach(["-e", SUCCESSORS], [*unshare, "sh", "-c", script]).checks["held"] == 10


def test_a_32_bit_child_is_unharmed_and_counts_as_lost():
    result = contrace(
        "strcpy", "--", "sh", "-c", f"{build('calls.c', '-m32', 'clang')} thousand; exit $?"
    )
    assert (result.status, result.summary["exit_status"], result.summary["lost"]) == (3, 0, 1)


def test_a_postcondition_on_go_is_refused_and_one_on_its_c_code_pairs_up():
    with serving(Go) as server, under_load(server):
        assert_refused(contrace("-p", server.pid, "-e", 'contract "main.descend" {}'), "Go code")
        job = "contract sprintf { post result > 6 }"
        result = contrace("-p", server.pid, "-e", job, "--duration", "500ms")
    returned = result.checks["held"]
    assert result.status == 0 and returned > 100
    assert returned + result.summary["pending"]["returns"] == result.calls["sprintf"]


def test_postconditions_leave_a_seccomp_allow_list_unharmed():
    assert_confined_and_checked(contrace("-e", SUCCESSORS, "--", bindings(), "confined"))


def assert_confined_and_checked(result):
    assert (result.status, result.summary["exit_status"], result.checks["held"]) == (0, 0, 10)
