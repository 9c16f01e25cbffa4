"""Seeds and runs the fuzz targets: python3 tests/fuzzing.py SECONDS [TARGET...]

What a run learns stays in build/fuzz/TARGET for the next, and an input that fails goes beside it.
"""
import os
import re
import subprocess
import sys

import manual
from support import ROOT, SANITIZED, SANITIZER_SETTINGS, build

REGRESSIONS = ROOT / "tests/fuzz/regressions"


def files(*patterns):
    return [path.read_bytes() for pattern in patterns for path in sorted(ROOT.glob(pattern))]


def snippets(kind):
    return [block.text.encode() for block in manual.blocks(kind)]


def contracts():
    (given,) = files("tests/reader/given.contract")
    whole = files("contracts/*.contract", "examples/**/*.contract")
    declarations = [part for text in whole for part in text.split(b"\n\n")]
    return whole + declarations + [each + given for each in snippets("contract")]


def times():
    section = (ROOT / "docs/logs.md").read_text().split("## Times")[1]
    texts = re.findall(r"`([^`]*\d[^`]*)`", section)
    formats = ["%d/%m/%Y", "%Y-%m-%d %H:%M:%S.%f", "ms"]
    return [f"{form}\n{text}\n{text}".encode() for text in texts for form in ["", *formats]]


def logs():
    (table,) = files("tests/reader/charges.csv")
    names, *rows = [line.split(b",") for line in table.splitlines()]
    objects = [
        b'{"%s":%s,"%s":%s,"%s":"%s","%s":{"a":["%s"]}}' % sum(zip(names, row), ()) for row in rows
    ]
    dialects = [table.replace(b",", b";"), table.decode().encode("utf-16")]
    quoted = table.replace(b"CHECK", b'"CH""E\nCK"').replace(b"900", b'"1,234.5"')
    return [table, *dialects, quoted, b"\n".join(objects), b"[" + b",\n".join(objects) + b"]"]


def modules():
    small = " -w -Wl,-z,noseparate-code"
    return [
        build(source, flags + small, compiler).read_bytes()
        for source, flags, compiler in [
            ("entries.c", "-O2 -g", "gcc"),
            ("steered.c", "-O2 -g", "gcc"),
            ("marks.c", "-O0 -gdwarf-4 -no-pie", "clang"),
            ("plugin.c", f"-O2 -g -shared -fPIC -Wl,--version-script={MAP}", "gcc"),
            ("unwinding.cc", "-O0 -g", "clang++"),
        ]
    ]


def heaps():
    """No file holds a heap, so these are the starts of a main arena and of a thread's."""
    return [
        b"".join(word.to_bytes(8, "little") for word in words)
        for words in [
            [0x40_02A0, 0, 0x291, *[0] * 81, 0x21, 0, 0, 0, 0x31, 0, 0, 0, 0, 0, 0xFD21],
            [0x40_0050, 2**26 + 48, 2**26, 2**16, 2**16, 0, 0, 0, 0x25, 0, 0, 0, 0xFFB1],
        ]
    ]


MAP = ROOT / "tests/programs/plugin.map"
SEEDS = {
    "language": contracts,
    "suppressions": lambda: snippets("suppressions"),
    "times": times,
    "log": logs,
    "model": lambda: files("tests/data/*.model"),
    "recording": lambda: files("tests/data/*.recording"),
    "module": modules,
    "heap": heaps,
    "sound_heap": heaps,
}


def fuzz(target, folder, *options, **run_options):
    """Runs the seeds and the inputs that once failed, and then mutations of them."""
    corpus = folder / target
    corpus.mkdir(parents=True, exist_ok=True)
    failed = [path.read_bytes() for path in sorted(REGRESSIONS.glob(f"{target}-*"))]
    for number, seed in enumerate(SEEDS[target]() + failed):
        (corpus / f"seed-{number}").write_bytes(seed)
    limits = ["-timeout=20", "-rss_limit_mb=2048", "-close_fd_mask=3"]
    return subprocess.run(
        [SANITIZED / "fuzzer", f"--target={target}", f"-artifact_prefix={corpus}-", *limits]
        + [*options, corpus],
        stdin=subprocess.DEVNULL,
        env={**os.environ, **SANITIZER_SETTINGS},
        **run_options,
    )


if __name__ == "__main__":
    seconds, *targets = sys.argv[1:]
    runs = [
        fuzz(target, ROOT / "build/fuzz", f"-max_total_time={seconds}")
        for target in targets or SEEDS
    ]
    sys.exit(any(run.returncode for run in runs))
