"""What a run holds in the kernel and changes in its target, all of which must go with it."""
import re
import signal
import subprocess
from pathlib import Path

from support import build, read_line, resume, running, tracing, eventually


def bpf_objects(pid):
    """Pairs of a kind and an id."""
    infos = "".join(path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir())
    return set(re.findall(r"^(map|prog|link)_id:\s*(\d+)", infos, re.M))


def bpftool(*words, check=True):
    command = ["/usr/sbin/bpftool", "--json", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, check=check).stdout


def loaded_objects():
    return {
        (kind, number)
        for kind in ("map", "prog", "link")
        for number in re.findall(r'{"id":(\d+)', bpftool(kind, "show", check=False))
    }


def descriptors(pid):
    return len(list(Path(f"/proc/{pid}/fd").iterdir()))


def fingerprint(pid):
    """Its code, mappings, descriptors, tracer and signals. The kernel keeps its [uprobes] page."""
    maps = [line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
    maps = [fields for fields in maps if not fields[-1].startswith("[uprobes")]
    code = []
    with open(f"/proc/{pid}/mem", "rb") as memory:
        for fields in maps:
            if "x" in fields[1] and fields[-1].startswith("/"):
                start, end = (int(address, 16) for address in fields[0].split("-"))
                memory.seek(start)
                code.append(hash(memory.read(end - start)))
    status = re.findall(
        r"^(?:TracerPid|Sig[PBIC]).*", Path(f"/proc/{pid}/status").read_text(), re.M
    )
    return maps, code, descriptors(pid), status


def serve(target):
    resume(target)
    assert read_line(target.stdout) == b"served\n"


def attach_and_detach(cycles):
    """Every fifth run is killed. Gives the number of BPF objects that came and went."""
    held = set()
    with running(build("calls.c"), "serve") as target:
        resume(target)
        serve(target)
        before = fingerprint(target.pid)
        for cycle in range(cycles):
            with tracing("-p", target.pid, "--heap", ["inspect", "track"][cycle % 2]) as tracer:
                serve(target)
                held |= bpf_objects(tracer.process.pid)
                if cycle == 0:
                    assert held <= loaded_objects() and fingerprint(target.pid) != before
                if cycle % 5 == 4:
                    tracer.interrupt(signal.SIGKILL)
                    eventually(lambda: fingerprint(target.pid) == before)
                else:
                    result = tracer.interrupt()
                    assert (result.calls["strcpy"], result.summary["violations"]) == (22, 1)
                    assert fingerprint(target.pid) == before
        serve(target)
    eventually(lambda: not held & loaded_objects())
    return len(held)
