"""Finding the right code, and counting each call exactly once."""
import os
import re
import shutil
import subprocess

import pytest
from support import (
    address_of,
    assert_refused,
    attach,
    build,
    contrace,
    line_of,
    read_line,
    resume,
    running,
    tracing,
)
from test_fits import plugin

FUNCTIONS = ["strcpy", "strncat", "memcpy", "memmove", "mempcpy"]


def assert_rounds(result, rounds):
    assert [result.calls[name] for name in FUNCTIONS] == [
        rounds,
        rounds,
        rounds,
        2 * rounds,
        rounds,
    ]


@pytest.mark.parametrize(
    "flags",
    [
        "-O2",
        "-O2 -s",
        "-O2 -no-pie -fno-pie",
        "-O2 -static",
        "-O2 -static-pie",
        "-O2 -fno-plt -Wl,-z,now",
        "-O2 -fcf-protection -Wl,-z,ibtplt",
        "-O2 -Wl,-z,noseparate-code",
        "-O2 -Wl,-z,max-page-size=0x200000",
    ],
)
def test_counts_do_not_depend_on_linking(flags):
    command = [build("calls.c", flags), "thousand"]
    assert_rounds(attach(FUNCTIONS, command), 1000)
    result = contrace("strncat", "memmove", "--", *command)
    assert (result.calls["strncat"], result.calls["memmove"]) == (1000, 2000)


@pytest.mark.parametrize("flags", ["-O2", "-O2 -static", "-O2 -static-pie"])
def test_tracing_starts_before_constructors(flags):
    result = contrace("strcpy", "--", build("calls.c", flags), "thousand", env={"EARLY": "1"})
    assert result.calls["strcpy"] == 1001


@pytest.mark.parametrize("flags", ["-O2 -g", "-O2 -g -static"])
def test_musl(flags):
    result = contrace("--", build("calls.c", flags, "musl-gcc"), "serve", input=b"\n")
    assert (result.calls["strcpy"], result.violation["buffer"]["name"]) == (22, "small")


def test_old_and_new_threads():
    with running(build("calls.c"), "threads") as target:
        resume(target)
        assert read_line(target.stdout) == b"paused\n"
        with tracing("-p", target.pid, *FUNCTIONS) as tracer:
            resume(target)
            result = tracer.result()
    assert_rounds(result, 20000)
    assert result.checks["unknown"] == result.checks["violated"] == 0


def assert_main_threads_exit_hides_nothing(result):
    assert result.calls["strncat"] == 100 or result.summary["losses"] == {"main_thread_exit": 1}


def test_threads_that_outlive_the_main_one():
    assert_main_threads_exit_hides_nothing(
        contrace("strncat", "--", build("calls.c"), "main_thread_exits")
    )


def test_a_contract_on_memcpy_is_not_about_memmove():
    result = attach(
        ["-e", "contract memcpy { pre dst + n <= src or src + n <= dst }"],
        [build("calls.c"), "thousand"],
    )
    assert (result.calls, result.checks["held"], result.status) == ({"memcpy": 1000}, 1000, 0)


MOVED = [
    "plain",
    "landing_pad",
    "moves_argument",
    "takes_stack",
    "has_side_entrance",
    "side_entrance",
]
UNMOVED = [
    "loops",
    "loops_from_afar",
    "loses_argument",
    "writes_first",
    "takes_own_address",
    "only_returns",
]


@pytest.mark.parametrize("names", [MOVED + UNMOVED, ["has_side_entrance"]])
def test_placement(names):
    contracts = [
        f"-econtract {name}(long *p, long n) {{ pre n == 5 and *p == 0 }}" for name in names
    ]
    result = contrace(*contracts, "--", build("entries.c"))
    assert {probe["function"]: probe["emulated"] for probe in result.records[0]["probes"]} == {
        name: name in MOVED for name in names
    }
    assert result.calls == {name: 10 for name in names}
    assert (result.checks["held"], result.status) == (10 * len(names), 0)


def uses_plugin(flags="", library=None):
    library = library or plugin()
    return build(
        "uses_plugin.c", f"-O2 -g {flags} -L{library.parent} -lplugin -Wl,-rpath,{library.parent}"
    )


@pytest.mark.parametrize("flags, factor", [("", 3), ("-DOLD", 2)])
def test_the_version_that_the_target_binds(flags, factor):
    result = contrace(
        "-e", f"contract scale {{ post result == {factor} * number }}", "--", uses_plugin(flags)
    )
    assert (result.calls, result.checks["held"]) == ({"scale": 5}, 5)


@pytest.mark.parametrize("flags", ["-Wl,-z,lazy", "-Wl,-z,now"])
@pytest.mark.parametrize("point", ["pick", '"libplugin.so":pick', '"libplugin":pick'])
def test_a_librarys_own_ifunc(point, flags):
    result = attach(
        ["-e", f"contract {point} {{ post result == number + 2 }}"], [uses_plugin(flags)]
    )
    assert result.checks["held"] == 5


def test_a_librarys_constructor_and_its_copied_global():
    result = contrace("strcpy", "--", uses_plugin())
    assert (result.calls["strcpy"], result.violation["buffer"]["name"]) == (3, "plugin_name")


def test_a_library_that_was_replaced_on_disk(tmp_path):
    library = tmp_path / "libplugin.so"
    shutil.copy(plugin(), library)
    with running(uses_plugin(library=library)) as target:
        library.unlink()
        library.write_text("an upgrade")
        with tracing("-p", target.pid, "-e", "contract scale { pre number < 5 }") as tracer:
            resume(target)
            assert tracer.result().checks["held"] == 5


@pytest.mark.parametrize("flags", ["-O2 -w", "-O2 -w -no-pie -fno-pie"])
def test_probing_a_stripped_program_by_address(flags, tmp_path):
    program = build("functions.c", flags)
    address, stripped = address_of(program, "parse_header"), tmp_path / "stripped"
    subprocess.run(["strip", "-o", stripped, program], check=True)
    result = contrace(
        "-e", f"contract {address:#x}(_, size_t len) {{ pre len <= 4096 }}", "--", stripped, "parse"
    )
    assert result.violation["values"] == {"len": 5000}
    assert_refused(contrace("-e", f"contract {address + 1:#x} {{}}", "--", stripped), "no function")
    assert_refused(
        contrace("-e", f"contract {address + 1:#x} {{}}", "--", program), f"start, {address:#x}"
    )


def split_debug_file(program, folder, debug_file):
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(
        ["objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug_file],
        check=True,
    )
    subprocess.run(
        [
            "objcopy",
            "--strip-all",
            f"--add-gnu-debuglink={debug_file}",
            program,
            folder / "stripped",
        ],
        check=True,
    )
    return folder / "stripped"


def assert_debug_file_is_used(stripped, **options):
    result = contrace(
        "strcpy",
        "-e",
        "contract descend { pre depth < 300 }",
        "--",
        stripped,
        "far_caller",
        **options,
    )
    assert result.violations[0]["values"] == {"depth": 300}
    declared = result.violations[1]["buffer"]["declared"]
    assert declared["line"] == line_of("overflows.c", "the distant buffer")


@pytest.mark.parametrize("flags", ["", " -Wl,--build-id=none"])
def test_a_debug_link(flags, tmp_path):
    debug_file = tmp_path / ".debug/program.debug"
    stripped = split_debug_file(build("overflows.c", "-O2 -g -w" + flags), tmp_path, debug_file)
    assert_debug_file_is_used(stripped)

    shutil.copy(build("overflows.c", "-O0 -g -w" + flags), debug_file)
    assert_refused(contrace("-e", "contract descend {}", "--", stripped), "no function 'descend'")


def test_a_debug_file_by_build_id(tmp_path):
    program = build("overflows.c", "-O2 -g -w -Wl,--build-id")
    build_id = re.search(
        r"Build ID: (\w+)", subprocess.check_output(["readelf", "-n", program], text=True)
    )[1]
    stripped = split_debug_file(
        program, tmp_path, tmp_path / f"debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    )
    mount = f'mount --bind {tmp_path}/debug /usr/lib/debug && exec "$@"'
    assert_debug_file_is_used(stripped, prefix=["unshare", "--mount", "sh", "-c", mount, "sh"])


def test_inlined_calls_get_a_warning(tmp_path):
    source = tmp_path / "inlined.c"
    source.write_text(
        "int twice(int n) { return 2 * n; }\nint main(int n, char **v) { return twice(n) - 2; }\n"
    )
    result = contrace("-e", "contract twice { pre n < 0 }", "--", build(source))
    assert "twice is inlined" in result.stderr and "never called: twice" in result.stderr


def test_the_tracer_in_a_pid_namespace():
    result = contrace(
        "strcpy",
        "--",
        build("overflows.c", "-O2 -g -w"),
        "global",
        prefix=["unshare", "--pid", "--fork", "--mount-proc"],
    )
    assert result.violation["pid"] == result.violation["tid"] == result.records[0]["pid"] < 10


def test_another_copy_of_the_program_gets_no_breakpoint():
    def probed_byte(process):
        with open(f"/proc/{process.pid}/maps") as maps, open(
            f"/proc/{process.pid}/mem", "rb"
        ) as memory:
            base = next(int(line.split("-")[0], 16) for line in maps if probe["module"] in line)
            return os.pread(memory.fileno(), 1, base + int(probe["offset"], 16))

    with running(build("calls.c"), "serve") as target, running(build("calls.c"), "serve") as other:
        with tracing("-p", target.pid, "strcpy", "--on-violation", "kill") as tracer:
            other.stdin.write(b"\n\n")
            assert read_line(other.stdout) == b"served\n"
            probe = contrace("explain", "-p", other.pid, "strcpy").records[0]
            assert probed_byte(target) == b"\xcc" != probed_byte(other)
            assert tracer.interrupt().calls["strcpy"] == 0
        assert probed_byte(target) == probed_byte(other)


def test_the_family_on_a_program_with_its_own_interceptors():
    program = build("calls.c", "-O1 -g -fsanitize=address")
    result = contrace("--", program, "thousand", env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert (result.status, result.calls["strcpy"]) == (0, 1000)
