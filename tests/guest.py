"""Runs shell commands on one of Debian's kernels, in QEMU, with no network."""
import io
import re
import shlex
import shutil
import subprocess
import tarfile
from pathlib import Path

from support import CONTRACE, ROOT, Result

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup /sys/fs/cgroup; ifconfig lo up; insmod /target.ko
export PATH=/usr/bin:/bin
{commands}
stty -F /dev/ttyS1 raw
tar -C /results -c . > /dev/ttyS1
poweroff -f
"""


def script(text, *files):
    """A shell script, which has the files as $1, $2 and so on."""
    return ["sh", "-c", text, "sh", *files]


def watching(arguments, text, *files):
    """Traces, from before the script starts until it ends. Only contrace's output is kept."""
    tracer = shlex.join(map(str, [CONTRACE, *arguments]))
    return script(
        f"""rm -f /tmp/out; {tracer} > /tmp/out & tracer=$!
        until grep -qs ready /tmp/out || ! kill -0 $tracer; do sleep 0.2; done
        ({text}) >&2
        kill $tracer; wait $tracer; status=$?; cat /tmp/out; exit $status""",
        *files,
    )


def copy_with_libraries(program, root):
    libraries = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    for path in [program, *re.findall(r"(/\S+) \(", libraries)]:
        copy = root / Path(path).relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)


def run_in_guest(kernel, cpu, runs, folder, timeout=600):
    """Takes {name: command}, and gives {name: Result}. Each Path in a command is copied in.

    The test module is loaded.
    """
    root = folder / "root"
    for name in ("proc", "sys", "dev", "tmp", "results"):
        (root / name).mkdir(parents=True)
    programs = {word for words in runs.values() for word in words if isinstance(word, Path)}
    for program in {CONTRACE, Path("/bin/busybox"), *programs}:
        copy_with_libraries(program, root)

    (root / "etc").mkdir(exist_ok=True)
    shutil.copy("/etc/ld.so.cache", root / "etc")
    shutil.copy(ROOT / "build/kernels" / kernel / "module/target.ko", root)

    lines = [
        f"{shlex.join(map(str, words))} > /results/{name}.out 2> /results/{name}.err; "
        f"echo $? > /results/{name}.status; echo {name} $(cut -d' ' -f1 /proc/uptime)"
        for name, words in runs.items()
    ]
    (root / "init").write_text(INIT.format(commands="\n".join(lines)))
    (root / "init").chmod(0o755)
    subprocess.run(
        "find . | cpio --quiet -o -H newc > ../initramfs", shell=True, cwd=root, check=True
    )

    # Multi-threaded emulation crashes when the kernel patches its own code.
    subprocess.run(
        [
            "qemu-system-x86_64",
            "-accel",
            "tcg,thread=single",
            "-cpu",
            cpu,
            "-smp",
            "2",
            "-m",
            "1G",
            "-nodefaults",
            "-display",
            "none",
            "-no-reboot",
            "-kernel",
            ROOT / "build/kernels" / kernel / "vmlinuz",
            "-initrd",
            folder / "initramfs",
            "-append",
            "console=ttyS0 quiet panic=-1",
            "-serial",
            f"file:{folder}/console",
            "-serial",
            f"file:{folder}/results",
        ],
        check=True,
        timeout=timeout,
    )
    archive = (folder / "results").read_bytes()
    assert archive, (folder / "console").read_text()
    with tarfile.open(fileobj=io.BytesIO(archive)) as results:

        def read(name):
            return results.extractfile("./" + name).read()

        return {
            name: Result(
                int(read(name + ".status")),
                read(name + ".out"),
                read(name + ".err").decode(errors="replace"),
            )
            for name in runs
        }
