"""Debian's own programs at real work: no alarm, the same output, and gdb's count of the calls."""
import os
import re
import subprocess

import pytest
from schema import parse_record
from support import ROOT, TIMEOUT, contrace

CC1 = subprocess.check_output(["gcc", "-print-prog-name=cc1"], text=True).strip()
GCC_HEADERS = subprocess.check_output(["gcc", "-print-file-name=include"], text=True).strip()
WORK = {
    "bash": [
        "bash",
        "-c",
        'declare -A m; for ((i = 0; i < 1500; i++)); do s="k$((i * 7 % 311))-${i}x"; '
        'm[${s%-*}]+="${s^^}"; printf -v t "%s:%5d" "${s//k/key}" $i; done; declare -p m t',
    ],
    "git": [
        "git",
        "diff",
        "--no-index",
        "--stat",
        "--patch",
        "--word-diff",
        "-M",
        "src/language",
        "src/probes",
    ],
    "perl": [
        "perl",
        "-e",
        r"for $f (<src/*/*.c>) { open F, $f; while (<F>) { s/(\w+)_(\w+)/$2$1/g; "
        r'$n{$_} .= "x" for split } } printf "%s %d\n", $_, length $n{$_} for sort keys %n',
    ],
    "python3": [
        "/usr/bin/python3",
        "-c",
        "import ast, json, pathlib, zlib, decimal, sqlite3\n"
        "for path in sorted(pathlib.Path('tests').glob('*.py')):\n"
        "    tree = json.dumps(ast.dump(ast.parse(path.read_text())))\n"
        "    print(zlib.crc32(zlib.compress(tree.encode())))",
    ],
    "sqlite3": [
        "sqlite3",
        ":memory:",
        "create table t as with recursive c(i) as (select 1 union all select i + 1 "
        "from c where i < 5000) select i, printf('%x-%s', i * 7919, hex(i)) s from c; "
        "create index x on t(s); "
        "select substr(s, 1, 2) k, count(*), group_concat(i) from t group by k",
    ],
    "make": ["make", "--dry-run", "--always-make", "all", "unit-tests"],
    "tar": [
        "tar",
        "--create",
        "--format=posix",
        "--pax-option=delete=atime,delete=ctime,exthdr.name=x",
        "--sort=name",
        "--transform=s/src/source/",
        "src",
        "bpf",
        "contracts",
    ],
    "objdump": ["objdump", "--disassemble", "--all-headers", "/usr/bin/true"],
    "cc1": [
        CC1,
        "-quiet",
        "-O2",
        "-g",
        "-w",
        "-D_GNU_SOURCE",
        "-I/usr/include/x86_64-linux-gnu",
        "-I/usr/include",
        "-I" + GCC_HEADERS,
        "tests/programs/calls.c",
        "-o",
        "-",
    ],
}


@pytest.mark.parametrize("heap", ["track", "inspect"])
@pytest.mark.parametrize("name", WORK)
def test_no_alarm_and_the_same_output(name, heap, tmp_path):
    alone = subprocess.run(WORK[name], cwd=ROOT, capture_output=True, stdin=subprocess.DEVNULL)
    traced = contrace(
        "--no-follow", "--heap", heap, "-o", tmp_path / "log", "--", *WORK[name], cwd=ROOT
    )
    records = [parse_record(line) for line in (tmp_path / "log").read_text().splitlines()]
    summary = records[-1]

    assert records[1:-1] == []
    assert len(alone.stdout) > 100 and traced.stdout == alone.stdout
    assert (summary["exit_status"], summary["lost"]) == (alone.returncode, 0)
    assert summary["checks"]["held"] + summary["checks"]["within_bound"] > 200
    print(name, heap, summary["checks"])


def count_with_gdb(command, functions):
    """Breaks on every variant that libc's debug symbols name, from the first constructor on."""
    script = [
        "set startup-with-shell off",
        "unset environment LINES",
        "unset environment COLUMNS",
        "starti",
        "tbreak _dl_start_user",
        "continue",
    ]
    script += [f"rbreak ^__{name}_\\(sse\\|ssse\\|avx\\|evex\\)" for name in functions]
    script += [
        "python for b in gdb.breakpoints(): b.ignore_count = 10**9",
        "continue",
        "info breakpoints",
    ]
    output = subprocess.run(
        ["gdb", "-nx", "-batch", *[f"-ex={line}" for line in script], "--args", *command],
        cwd=ROOT,
        capture_output=True,
        timeout=TIMEOUT,
        env={**os.environ, "DEBUGINFOD_URLS": ""},
    ).stdout.decode(errors="replace")
    hits = re.findall(
        r"\b__([a-z]+)_\w+[^\n]*\n(?: +at [^\n]*\n)?\tbreakpoint already hit (\d+)", output
    )
    return {name: sum(int(count) for hit, count in hits if hit == name) for name in functions}


@pytest.mark.parametrize(
    "name, functions", [("make", ["strcpy", "stpcpy", "mempcpy"]), ("tar", ["strcpy", "stpcpy"])]
)
def test_counts_equal_gdbs(name, functions):
    expected = count_with_gdb(WORK[name], functions)
    result = contrace(*functions, "--no-follow", "--", *WORK[name], cwd=ROOT)
    assert {function: result.calls[function] for function in functions} == expected
    assert sum(expected.values()) > 100
