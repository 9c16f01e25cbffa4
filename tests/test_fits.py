"""fits() beyond the matrix: the hard places, and the programs that must raise no alarm."""
import re
import select
import struct
import subprocess

import pytest
from support import (
    PROGRAMS,
    attach,
    build,
    contrace,
    eventually,
    line_of,
    read_line,
    resume,
    running,
    tracing,
)

SOUND = re.findall(r"SCENARIO\((\w+)\)", (PROGRAMS / "sound.c").read_text())
ON_STACK = SOUND[:8]
HEAP_MODES = ["track", "inspect"]


def plugin():
    return build(
        "plugin.c",
        f"-O2 -g -shared -fPIC -Wl,--version-script={PROGRAMS}/plugin.map",
        name="libplugin.so",
    )


def overflow(scenario, *arguments, flags="-O2 -g", **options):
    return contrace(*arguments, "--", build("overflows.c", flags + " -w"), scenario, **options)


def assert_silent(result):
    assert (result.violations, result.status) == ([], 0), result.stderr
    assert sum(result.calls.values()) > 0


@pytest.mark.parametrize("heap", HEAP_MODES)
@pytest.mark.parametrize("scenario", SOUND)
def test_no_alarm(scenario, heap):
    assert_silent(
        contrace("--no-follow", "--heap", heap, "--", build("sound.c", "-O2 -g -w"), scenario)
    )


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", "-O0 -g"),
        ("gcc", "-Os -g"),
        ("gcc", "-O3 -g -flto"),
        ("gcc", "-O2 -s"),
        ("clang", "-O0 -g"),
        ("clang", "-O2 -g"),
        ("clang", "-Os -g -fstack-clash-protection"),
    ],
)
@pytest.mark.parametrize("scenario", ON_STACK)
def test_no_alarm_on_the_stack(scenario, compiler, flags):
    result = contrace("--", build("sound.c", flags + " -w", compiler), scenario)
    assert_silent(result)
    assert result.checks["unknown"] == 0


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_no_alarm_for_a_temporary_in_a_variables_slot(compiler):
    assert_silent(contrace("--", build("unwinding.cc", "-O2 -g", compiler), "temporary"))


def test_operator_new():
    buffer = contrace("--", build("unwinding.cc", "-O2 -g", "g++"), "with_new").violation["buffer"]
    assert (buffer["room"], buffer["bound"]) == (21, "exact")


@pytest.mark.parametrize("compiler_flags", ["-O0 -g", "-O2 -g"])
@pytest.mark.parametrize(
    "scenario, name",
    [
        ("far_caller", "distant"),
        ("main_threads_stack", "lent"),
        ("other_threads_stack", "lent"),
        ("under_signal", "interrupted"),
    ],
)
def test_distant_stack_buffers(scenario, name, compiler_flags):
    result = overflow(scenario, "strcpy", flags=compiler_flags)
    buffer = result.violation["buffer"]
    assert (buffer["name"], buffer["room"], buffer["need"]) == (name, 33, 34)
    assert result.checks == {"held": 1, "within_bound": 0, "violated": 1, "unknown": 0}


def test_unwinding_passes_swapped_return_addresses():
    result = overflow("under_return_probe", "strcpy", "-e", "contract descend { post true }")
    returns = {probe["function"]: probe.get("returns") for probe in result.records[0]["probes"]}
    assert returns["descend"] == "return probe"
    assert result.violation["buffer"]["name"] == "watched"
    assert [frame["function"] for frame in result.violation["stack"]][1:5] == ["descend"] * 3 + [
        "under_return_probe"
    ]


@pytest.mark.parametrize("heap", HEAP_MODES)
@pytest.mark.parametrize("scenario", ["heap", "thread_arena", "second_thread_heap", "large_heap"])
def test_arenas(scenario, heap):
    result = overflow(scenario, "strcpy", "--heap", heap)
    buffer = result.violation["buffer"]
    assert (buffer["region"], buffer["room"], buffer["need"]) == ("heap", 37, 38)
    assert result.checks["unknown"] == 0


def test_a_chunk_with_its_own_mapping():
    buffer = overflow("mapped_chunk", "strcpy", "--heap", "inspect").violation["buffer"]
    assert (buffer["room"], buffer["bound"]) == (37, "upper")


def test_the_allocation_site_is_named():
    site = overflow("heap", "strcpy").violation["buffer"]["allocated"]
    assert (site["function"], site["line"]) == (
        "overflow_block",
        line_of("overflows.c", "the allocation"),
    )


def test_every_way_to_allocate():
    result = overflow("aligned", "strcpy")
    assert [violation["buffer"]["room"] for violation in result.violations] == [37, 38, 39, 40, 41]


def test_the_end_of_blocks_of_every_size():
    result = overflow("every_size", "strcpy")
    assert result.checks["held"] == result.checks["violated"] == result.calls["strcpy"] / 2 > 40


@pytest.mark.parametrize("heap", HEAP_MODES)
def test_an_old_block_whose_neighbour_is_already_damaged(heap):
    with running(build("overflows.c", "-O2 -g -w"), "damaged_before") as target:
        resume(target)
        assert read_line(target.stdout) == b"paused\n"
        with tracing("-p", target.pid, "--heap", heap) as tracer:
            resume(target)
            assert tracer.result().violation["buffer"]["room"] == 20


def test_a_stripped_global_is_bounded_but_not_accused():
    result = overflow("global", "strcpy", flags="-O2 -s")
    assert result.checks == {"held": 0, "within_bound": 2, "violated": 0, "unknown": 0}


def test_a_bound_proves_nothing_when_negated():
    contract = "contract strcpy { pre not fits(dst, 1) }"
    assert overflow("global", "-e", contract, flags="-O2 -s").checks["unknown"] == 2
    assert overflow("global", "-e", contract).checks["violated"] == 2


def test_a_library_that_is_loaded_later():
    result = attach(
        ["strcpy"],
        [build("overflows.c", "-O2 -g -w -DLOADS"), "in_plugin"],
        {"PLUGIN": str(plugin())},
    )
    assert result.violation["buffer"]["name"] == "own"
    assert result.violation["site"]["module"] == str(plugin())


def test_an_unloaded_library_lends_no_sizes():
    result = overflow(
        "after_unload", "strcpy", flags="-O2 -g -DLOADS", env={"PLUGIN": str(plugin())}
    )
    assert_silent(result)
    assert result.checks["held"] >= 1 and result.checks["unknown"] >= 1


def test_fortified_calls_give_one_violation_each():
    assert [
        (violation["contract"], violation["function"], violation["count"])
        for violation in overflow("fortified").violations
    ] == [
        ("strcpy", "__strcpy_chk", 1),
        ("memcpy", "__memcpy_chk", 1),
        ("sprintf", "__sprintf_chk", 1),
    ]


def test_calls_through_one_pointer_are_all_counted():
    assert overflow("through_pointers").summary["violations"] == 4


def test_very_large_debug_information_is_read_after_attaching(tmp_path):
    program, section = tmp_path / "heavy", tmp_path / "section"
    dump = f"--dump-section=.debug_info={section}"
    subprocess.run(["objcopy", dump, build("endless.c", "-O2 -g -w"), program], check=True)
    empty_unit = struct.pack("<IHIB", 40 << 20, 4, 0, 8).ljust((40 << 20) + 4, b"\0")
    section.write_bytes(section.read_bytes() + empty_unit)
    subprocess.run(["objcopy", f"--update-section=.debug_info={section}", program], check=True)
    with running(program, "overflows") as target, tracing("-p", target.pid, "strcpy") as tracer:
        eventually(lambda: resume(target) or select.select([tracer.process.stdout], [], [], 0)[0])
        result = tracer.interrupt()
    assert "reading the debug information of heavy" in result.stderr
    buffer = result.violations[0]["buffer"]
    assert (buffer["name"], buffer["room"], buffer["bound"]) == ("name", 20, "exact")
