"""Kernel functions, --cgroup and --all, and the other features, on Debian's kernels in QEMU."""

from pathlib import Path

import pytest
from guest import run_in_guest, script, watching
from support import CONTRACE, build
from test_descendants import COUNTS, GREETS, STRACE, assert_greetings, assert_tree_counted
from test_points import OPENS, SALES, assert_opens, assert_sales

MODULE = (
    "contract kernel:write_target(_, _, size_t count) { pre bounds: count <= sizeof(bad_string) }"
)
WRITES = """event wrote = return kernel:vfs_write when file->f_path.dentry->d_name.name == "target"
    emit wrote(count, result, file->f_mode & 2, writes, PIDTYPE_PGID, duration > 0)
    event inner = return kernel:write_target(_, const char *bytes, size_t count) -> long
    emit inner(strnlen(bytes, 5), result)
    event asked = call write; rule quick = follows_within(asked, wrote, 1min)
    stat callers = top(wrote.caller, 1)"""
BLOCKED = """event a = return kernel:read_target() -> long; stat na = count(a)
    event b = return kernel:vfs_read; stat nb = count(b)"""
MONITORS = """event worked = call work; model m on worked per pid { states Only; observe rounds }
    rule close = too_close(worked, 1min) per pid; stat usual = median(worked.rounds)
    alarm big = worked when worked.rounds == 3
    contract work { pre rising: Always(rounds == 1 implies next rounds == 3) }"""
# A program with a loader that is new cannot be made to wait, so each pauses the first time.
OTHER_LIBCS = """mkdir -p /box$(dirname $1); cp $1 /box$1; cp -r /lib /lib64 /box
    for program in "unshare -m -p -f chroot /box $1" $2 $3; do
        sleep 3 | PAUSE=1 $program overflow; $program overflow
    done"""
IN_CGROUP = (
    """$1 overflow; sh -c "echo 0 > /sys/fs/cgroup/service/inner/cgroup.procs; exec $1 leaf" """
)
# The next run removes what a killed one has left in tracefs, but not what another is defining.
KILLED_THEN_TWO = """$1 strcpy -- sh -c 'kill -9 $PPID' > /dev/null
    $1 strcpy -- $2 leaf > /tmp/other & $1 strcpy -- $2 leaf && wait $! && cat /tmp/other"""


def whole_system_runs(family):
    musl, static = build("family.c", "-O2 -g -w", "musl-gcc"), build(
        "family.c", "-O2 -g -w -static"
    )
    killing = "contract syscall:write { pre count != 5; on violation { kill } }"
    return {
        "all": watching(["--all", "strcpy"], "unshare -m -p -f $1 overflow", family),
        "other_libcs": watching(
            ["--all", "strcpy"],
            OTHER_LIBCS,
            family,
            musl,
            static,
            Path("/lib/ld-musl-x86_64.so.1"),
        ),
        "groups": ["mkdir", "-p", "/sys/fs/cgroup/service/inner"],
        "cgroup": watching(
            ["--cgroup", "/sys/fs/cgroup/service", "strcpy", "-e", COUNTS], IN_CGROUP, family
        ),
        "itself": watching(
            [
                "--all",
                "-e",
                "event w = call syscall:write; stat n = count(w) per comm",
                "--every",
                "100ms",
            ],
            "sleep 1; echo",
        ),
        "spared": script(
            f"""{CONTRACE} --all --allow-changes --duration 4s -e '{killing}' |
            {{ read ready; echo $ready; echo 1234 >&2
               sh -c 'echo 4321; echo survived >&2' >/dev/null; cat; }}"""
        ),
    }


def target_runs(family):
    calls, late = build("system_calls.c", "-O2 -g -w"), build("late.c", "-O2 -g -w -shared -fPIC")
    runs = {
        "module": ["-e", MODULE, "--", calls, "writes_to_module"],
        "writes": ["-e", WRITES, "--", calls, "writes_to_module"],
        "blocked": ["-e", BLOCKED, "--", calls, "blocks_in_module"],
        "opens": ["-e", OPENS, "--", calls, "opens"],
        "usdt": ["-e", SALES + "; emit sold", "--", build("marks.c")],
        "tree": [
            "strcpy",
            "--heap",
            "inspect",
            "-e",
            COUNTS,
            "--",
            family,
            "tree",
        ],
        "heap": ["strcpy", "--", family, "overflow_in_grandchild"],
        "library": [
            "strcpy",
            "--heap",
            "inspect",
            "-e",
            GREETS,
            "--",
            family,
            "loads",
        ],
        "undisturbed": ["strcpy", "--heap", "inspect", "--", family, "undisturbed"],
        "recorded": ["-e", MONITORS, "--record", "/tmp/recording", "--", family, "leaf"],
        "learned": ["learn", "-e", MONITORS, "-o", "/tmp/model", "/tmp/recording"],
        "monitors": ["-e", MONITORS, "--model", "/tmp/model", "--", family, "leaf"],
    }
    return {"prepare": script("touch /tmp/tree", late)} | {
        name: ["env", f"TALLY=/tmp/{name}", f"LIBRARY={late}", CONTRACE, *words]
        for name, words in runs.items()
    }


@pytest.fixture(
    scope="module", params=[("6.1", "qemu64"), ("6.12", "max")], ids=lambda machine: machine[0]
)
def results(request, tmp_path_factory):
    family = build("family.c", "-O2 -g -w")
    runs = target_runs(family) | whole_system_runs(family)

    runs["killed"] = script(KILLED_THEN_TWO, CONTRACE, family)
    runs["tally"] = ["cat", "/tmp/tree"]
    runs["strace"] = [*STRACE, family, "tree"]
    runs["leftovers"] = script(
        "mount -t tracefs t /sys/kernel/tracing; cat /sys/kernel/tracing/uprobe_events"
    )
    return run_in_guest(*request.param, runs, tmp_path_factory.mktemp("guest"))


def check_kernel_functions(results):
    module = results["module"]
    assert module.violation["values"] == {"count": 28, "sizeof(bad_string)": 27}, module
    assert (module.checks["held"], module.violation["site"]["function"]) == (1, "proc_reg_write")
    writes = results["writes"]
    assert [list(event["values"].values()) for event in writes.of_type("event")] == [
        [5, 27],
        [27, 27, 2, 3, 2, True],
        [5, 28],
        [28, 28, 2, 4, 2, True],
    ]
    assert writes.summary["flags"] == 2 and writes.of_type("stat")[0]["value"][0]["count"] == 2
    blocked = results["blocked"]
    by_kprobe, by_fexit = [record["value"] for record in blocked.of_type("stat")]
    assert blocked.calls == {"read_target": 100, "vfs_read": 100} and by_fexit == 100
    assert by_kprobe + blocked.summary["losses"].get("missed", 0) == 100


def check_other_features(results):
    assert_opens(results["opens"])
    assert_sales(results["usdt"])
    assert_tree_counted(results["tree"], len(results["tally"].stdout), results["strace"].stderr)
    assert results["heap"].violation["buffer"]["room"] == 21
    assert_greetings(results["library"])
    assert results["undisturbed"].status == 0
    monitors = results["monitors"]
    assert [flag["rule"] for flag in monitors.of_type("flag")] == ["close", "close", "big"]
    assert monitors.violation["row"] == 2 and monitors.summary["models"]["m"]["rows"] == 3
    assert [summary["calls"]["strcpy"] for summary in results["killed"].of_type("summary")] == [
        3,
        3,
    ]
    assert results["leftovers"].stdout == b""


def check_whole_system(results):
    violation = results["all"].violation
    assert violation["ns_pid"] == 1 < violation["pid"] and violation["buffer"]["name"] == "buffer"
    others = results["other_libcs"].summary
    assert [site["count"] for site in others["by_site"]] == [2, 2, 2], others
    cgroup = results["cgroup"]
    assert (cgroup.status, cgroup.calls["work"], cgroup.calls["syscall:getppid"]) == (0, 3, 3)
    writers = {record["key"]["comm"] for record in results["itself"].of_type("stat")}
    assert writers == {"sh"}
    spared = results["spared"]
    assert "1234" in spared.stderr and "survived" not in spared.stderr
    assert spared.summary["violations"] >= 2


def test_guest(results):
    """One test for each boot, since the tests are shared out among processes."""
    check_kernel_functions(results)
    check_other_features(results)
    check_whole_system(results)
