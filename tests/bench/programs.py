"""Whole programs: a shell beside Valgrind and ltrace, nginx, an empty job and large binaries."""
import contextlib
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from peers import (
    CONTRACE,
    LIBC,
    Target,
    peak_megabytes,
    race,
    start,
    start_bpftrace,
    start_contrace,
    stop,
    summary_in,
)
from servers import Nginx, serving
from table import row, section

SHELL_WORK = """declare -A m; for ((i = 0; i < %d; i++)); do s="k$((i * 7 %% 311))-${i}x"
    m[${s%%-*}]+="${s^^}"; printf -v t "%%s:%%5d" "${s//k/key}" $i; done; declare -p m t"""
CC1 = subprocess.check_output(["gcc", "-print-prog-name=cc1"], text=True).strip()
JDK = "/usr/lib/jvm/java-17-openjdk-amd64"
# Each waits on its input.
LARGE = {
    "cc1, of 47 MB": [CC1, "-quiet", "-o", "/dev/null"],
    "Python, with 10 MB of DWARF": ["/usr/bin/python3.11d", "-c", "input()"],
    "a JVM, with 257 MB of DWARF": [f"{JDK}/bin/jshell", "-s", "--execution", "local"],
}


def shell(folder):
    bash = ["bash", "-c", SHELL_WORK % 5000]
    modes = {"inspect": 0.25, "track": 1}
    traced = [[CONTRACE, "--heap", mode, "-o", folder / mode, "--", *bash] for mode in modes]
    outputs = [folder / f"{i}.out" for i in range(4)]
    *ours, valgrind, alone = race([*traced, ["valgrind", "-q", *bash], bash], outputs, 3)
    assert len({output.read_bytes() for output in outputs}) == 1
    for (mode, most), seconds in zip(modes.items(), ours):
        summary = summary_in(folder / mode)
        assert summary["checks"]["held"] and not summary["violations"] + summary["lost"]
        row(f"A busy shell, whole family, `{mode}`", "s", seconds, "Valgrind", valgrind, most)
    row("The same, `inspect`", "s", ours[0], "untraced", alone)


def beside_ltrace(folder):
    bash = ["bash", "-c", SHELL_WORK % 200]
    text = "event copied = call strcpy; emit copied"
    ours = [CONTRACE, "--text", "-e", text, "-o", folder / "ours", "--", *bash]
    theirs = ["ltrace", "-e", "strcpy", "-o", folder / "theirs", *bash]
    seconds = race([ours, theirs], ["/dev/null"] * 2, 3)
    printed = (folder / "ours").read_text().count(" copied ")
    # ltrace sees no calls from inside libc.
    assert 1 <= printed / (folder / "theirs").read_text().count("->strcpy(") < 1.1
    row("Printing a shell's strcpy calls", "s", seconds[0], "ltrace", seconds[1])


def nginx():
    jobs = {"untraced": None, "strcpy": ["strcpy"], "the family, with its budget": []}
    rates = {name: [] for name in jobs}
    with serving(Nginx) as server:
        for name, job in list(jobs.items()) * 7:
            with contextlib.ExitStack() as cleanup:
                tracer = None if job is None else start_contrace(cleanup, server, *job)[0]
                server.load(1)  # uses up the burst that the budget allows
                rates[name].append(server.load(2) / 2)
                assert not tracer or '"violations":0' in stop(tracer).splitlines()[-1]
    costs = {name: 1e6 / statistics.median(found) for name, found in rates.items()}
    for name, lost in zip(list(jobs)[1:], (0.05, 0.2)):
        work = f"An nginx request under wrk, {name}"
        row(work, "µs", costs[name], "untraced", costs["untraced"], 1 / (1 - lost))


def empty_job(folder):
    """bpftrace puts its probe in a copy of libc, which only its own program maps."""
    libc = shutil.copy(LIBC, folder)
    timed = ["env", f"LD_LIBRARY_PATH={folder}", "/usr/bin/time", "-f", "%M", "-o"]
    text = "event e = call getppid; stat n = count(e)"
    ours = [*timed, folder / "a", CONTRACE, "-e", text, "--", "/bin/true"]
    probe = f"uprobe:{libc}:getppid {{ @n = count(); }}"
    theirs = [*timed, folder / "b", "bpftrace", "-e", probe, "-c", "/bin/true"]
    seconds = race([ours, theirs], [folder / "ours", folder / "theirs"], 9)
    assert summary_in(folder / "ours")["calls"] == {"getppid": 0}
    assert "Attaching 1 probe" in (folder / "theirs").read_text()
    peaks = [int((folder / name).read_text()) / 1000 for name in "ab"]
    row("A whole run of an empty job", "ms", seconds[0] * 1e3, "bpftrace", seconds[1] * 1e3, 0.25)
    row("Its peak memory", "MB", peaks[0], "bpftrace", peaks[1], 0.25)


def life_cycle(attach):
    """Milliseconds to attach and to detach, and megabytes: the medians of several runs."""
    runs = []
    for _ in range(9):
        with contextlib.ExitStack() as cleanup:
            target = Target(cleanup)
            began = time.perf_counter()
            tracer = attach(cleanup, target)
            attached = time.perf_counter()
            target.time("stack", 1000)
            memory, stopping = peak_megabytes(tracer), time.perf_counter()
            assert re.search(r'"strcpy":1000\b|@n: 1000\b', stop(tracer))
            runs.append(((attached - began) * 1e3, (time.perf_counter() - stopping) * 1e3, memory))
    return [statistics.median(column) for column in zip(*runs)]


def attaching():
    with contextlib.ExitStack() as cleanup:
        entry = start_contrace(cleanup, Target(cleanup), "strcpy")[1]["probes"][0]["entry"]
    theirs = life_cycle(
        lambda cleanup, target: start_bpftrace(cleanup, target, target.libc, entry, "@n = count()")
    )
    for label, job in ("strcpy", ["strcpy"]), ("the family", ["--budget", "off"]):
        ours = life_cycle(lambda cleanup, target: start_contrace(cleanup, target, *job)[0])
        for i, (work, unit) in enumerate(
            [("Attaching", "ms"), ("Detaching", "ms"), ("Memory", "MB")]
        ):
            row(f"{work}, {label}", unit, ours[i], "bpftrace, one probe", theirs[i])


def large_binary(name):
    times = []
    for _ in range(5):
        with contextlib.ExitStack() as cleanup:
            target = start(cleanup, *LARGE[name], stderr=subprocess.DEVNULL)
            time.sleep(2 if "JVM" in name else 0.3)
            began = time.perf_counter()
            tracer, ready = start_contrace(cleanup, target)
            times.append(time.perf_counter() - began)
            assert ready["probes"] and '"lost":0' in stop(tracer)
    work = f"Attaching the family to {name}"
    row(work, "ms", statistics.median(times) * 1e3, "the limit", 1000, 1)


def run():
    section("Whole programs")
    for part in (shell, beside_ltrace, empty_job):
        with tempfile.TemporaryDirectory() as folder:
            part(Path(folder))
    nginx()
    attaching()
    for name in LARGE:
        large_binary(name)
