"""Builds target programs, runs contrace on them, and parses what it prints."""
import contextlib
import functools
import hashlib
import os
import select
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from schema import parse_record

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / os.environ.get("BUILD", "build")
CONTRACE = BUILD / "contrace"
SANITIZED = ROOT / "build/sanitized"
# GLib's own allocator would hide its blocks from AddressSanitizer.
SANITIZER_SETTINGS = {"G_SLICE": "always-malloc", "UBSAN_OPTIONS": "print_stacktrace=1"}
PROGRAMS = ROOT / "tests/programs"
TIMEOUT = int(os.environ.get("TIMEOUT", 120))


@functools.cache
def build(source, flags="-O2 -g", compiler="gcc", name=None):
    """Compiles a file, which is in tests/programs unless its path is absolute."""
    source = PROGRAMS / source
    key = hashlib.sha256(f"{source} {flags} {compiler}".encode()).hexdigest()[:12]
    folder = BUILD / "targets" / os.environ.get("PYTEST_XDIST_WORKER", "main") / key
    folder.mkdir(parents=True, exist_ok=True)
    program = folder / (name or source.stem)
    subprocess.run(
        [
            compiler,
            "-D_GNU_SOURCE",
            "-U_FORTIFY_SOURCE",
            "-fno-builtin",
            "-pthread",
            f"-I{PROGRAMS}",
            "-o",
            program,
            source,
            *flags.split(),
        ],
        check=True,
    )
    return program


def line_of(source, marker):
    """The number of the one line of a test program that holds the marker."""
    lines = (PROGRAMS / source).read_text().splitlines()
    (number,) = [i for i, line in enumerate(lines, 1) if marker in line]
    return number


def address_of(program, symbol):
    table = subprocess.run(["nm", program], capture_output=True, text=True, check=True).stdout
    (address,) = [line.split()[0] for line in table.splitlines() if line.endswith(" " + symbol)]
    return int(address, 16)


@dataclass
class Result:
    status: int
    stdout: bytes
    stderr: str

    @functools.cached_property
    def records(self):
        return [parse_record(line) for line in self.stdout.splitlines()]

    def of_type(self, kind):
        return [record for record in self.records if record["type"] == kind]

    @property
    def violations(self):
        return self.of_type("violation")

    @property
    def violation(self):
        assert len(self.violations) == 1, (self.violations, self.summary)
        return self.violations[0]

    @property
    def summary(self):
        assert self.records and self.records[-1]["type"] == "summary", self.stderr
        return self.records[-1]

    @property
    def checks(self):
        return self.summary["checks"]

    @property
    def calls(self):
        return self.summary["calls"]


def contrace(*arguments, env=None, prefix=(), **options):
    options.setdefault("stdin", None if "input" in options else subprocess.DEVNULL)
    done = subprocess.run(
        [*prefix, CONTRACE, *map(str, arguments)],
        capture_output=True,
        timeout=TIMEOUT,
        env={**os.environ, **(env or {})},
        **options,
    )
    return Result(done.returncode, done.stdout, done.stderr.decode(errors="replace"))


def eventually(attempt):
    """The first result that is true."""
    deadline = time.monotonic() + TIMEOUT
    while not (result := attempt()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def read_line(stream):
    assert select.select([stream], [], [], TIMEOUT)[0], "no output came"
    return stream.readline()


@contextlib.contextmanager
def started(*command, env=None, **options):
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0, **options}
    with subprocess.Popen(
        list(map(str, command)), env={**os.environ, **(env or {})}, **options
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def running(*command, env=None, **options):
    """A test program that has reached its first pause_for_tracer()."""
    with started(*command, env={"PAUSE": "1", **(env or {})}, **options) as process:
        assert read_line(process.stdout) == b"paused\n"
        yield process


def resume(process):
    process.stdin.write(b"\n")


class Tracer:
    def __init__(self, process):
        self.process = process
        self.lines = []
        self.ready = self.next_record()
        assert self.ready["type"] == "ready"

    def next_record(self):
        self.lines.append(read_line(self.process.stdout))
        assert self.lines[-1], self.process.stderr.read()
        return parse_record(self.lines[-1])

    def result(self):
        stdout, stderr = self.process.communicate(timeout=TIMEOUT)
        return Result(self.process.returncode, b"".join(self.lines) + stdout, stderr.decode())

    def interrupt(self, signal_number=signal.SIGINT):
        self.process.send_signal(signal_number)
        return self.result()


@contextlib.contextmanager
def tracing(*arguments, prefix=(), **options):
    with started(*prefix, CONTRACE, *arguments, stderr=subprocess.PIPE, **options) as process:
        yield Tracer(process)


def attach(arguments, command, env=None):
    """Attaches to a paused test program, and lets it run to its end."""
    with running(*command, env=env) as target, tracing("-p", target.pid, *arguments) as tracer:
        target.communicate(b"\n", timeout=TIMEOUT)
        return tracer.result()


def assert_refused(result, *phrases):
    """Exit 2, nothing on stdout, and one sentence that holds all of the phrases."""
    sentences = [line for line in result.stderr.splitlines() if not line.startswith("    ")]
    assert (result.status, result.stdout, len(sentences)) == (2, b"", 1), result
    for phrase in phrases:
        assert phrase in result.stderr
