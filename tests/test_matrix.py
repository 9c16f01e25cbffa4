"""Every function x place x build: each smallest overflow is reported once, and no exact fit is."""
import re
import subprocess
from pathlib import Path

import matrix
import pytest
from support import TIMEOUT, contrace, running, tracing

BUILDS = [
    (compiler, f"{level} {rest}".strip())
    for compiler in ("gcc", "clang")
    for level in ("-O0", "-O2")
    for rest in ("-g", "", "-g -static")
]
BUILDS += [
    ("gcc", "-O2 -g -no-pie -fno-pie -fstack-protector-strong -fcf-protection"),
    ("gcc", "-O2 -g -gdwarf-4 -fno-plt -fno-omit-frame-pointer"),
    ("gcc", "-O2 -g -static-pie"),
    ("clang", "-O2 -g -gdwarf-4 -fstack-protector-strong -fno-omit-frame-pointer"),
]

CPU_FLAGS = Path("/proc/cpuinfo").read_text().split()
VARIANTS = {
    "sse2": ("-AVX512F,-AVX512VL,-AVX2,-AVX,-AVX_Fast_Unaligned_Load,-SSSE3", "sse2"),
    "avx2": ("-AVX512F,-AVX512VL", "avx2"),
    "evex": ("-AVX512F", "avx512vl"),
}


@pytest.mark.parametrize("heap", ["track", "inspect"])
@pytest.mark.parametrize("compiler, flags", BUILDS)
def test_started(compiler, flags, heap):
    result = contrace("--heap", heap, "--", *matrix.command(compiler, flags, heap))
    matrix.assert_all_caught(result, result.stderr, "-g" in flags.split(), heap)
    assert result.status == 1


@pytest.mark.parametrize("heap", ["track", "inspect"])
@pytest.mark.parametrize("flags", ["-O2 -g", "-O2 -g -static"])
def test_attached(flags, heap):
    with running(*matrix.command("gcc", flags, heap), stderr=subprocess.PIPE) as target, tracing(
        "-p", target.pid, "--heap", heap
    ) as tracer:
        target.stdin.write(b"\n")
        result = tracer.result()
        matrix.assert_all_caught(result, target.stderr.read().decode(), heap=heap)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_calls_that_the_compiler_replaces(compiler):
    result = contrace("--", *matrix.command(compiler, "-O2 -g -fbuiltin", "track"))
    sites = [violation["site"]["function"].split("_", 1)[1] for violation in result.violations]
    assert sorted(sites) == sorted(matrix.planted(result.stderr))


# The guests cover sse2 and avx2 whatever this machine's processor has.
@pytest.mark.parametrize("variant", [name for name in VARIANTS if VARIANTS[name][1] in CPU_FLAGS])
def test_string_function_variants(variant):
    env = {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=" + VARIANTS[variant][0]}
    command = matrix.command("gcc", "-O2 -g", "track")
    probes = contrace("explain", "strcpy", "strncat", "memcpy", "--", *command, env=env)
    chosen = {probe["function"]: probe.get("variant") for probe in probes.of_type("probe")}
    assert variant in chosen["strcpy"] and variant in chosen["strncat"]
    assert variant.rstrip("2") in chosen["memcpy"]

    result = contrace("--", *command, env=env)
    matrix.assert_all_caught(result, result.stderr)


def test_address_sanitizer_agrees_with_the_matrix():
    flags = "-O0 -g -fsanitize=address -fsanitize-recover=address"
    options = "halt_on_error=0:suppress_equal_pcs=0:symbolize=0:detect_leaks=0:print_legend=0"
    log = subprocess.run(
        list(map(str, matrix.command("clang", flags, "track"))),
        text=True,
        env={"ASAN_OPTIONS": options},
        capture_output=True,
        timeout=TIMEOUT,
    ).stderr
    cases = re.findall(r"^case (\w+) ([01]) \d+ \d+\n(.*?)(?=^case |\Z)", log, re.M | re.S)
    flagged = {(name, overflows) for name, overflows, report in cases if "-overflow" in report}

    assert len(cases) == 2 * len(matrix.CASES)
    assert {overflows for _, overflows in flagged} == {"1"}
    intercepted = [
        "strcpy",
        "strcat",
        "strncpy",
        "strncat",
        "memcpy",
        "memmove",
        "sprintf",
        "vsprintf",
        "snprintf",
        "vsnprintf",
        "fgets",
        "read",
        "recv",
        "realpath",
        "wcscat",
        "wcsncat",
    ]
    assert {(f"{f}_{p}", "1") for f in intercepted for p in matrix.PLACES} <= flagged
