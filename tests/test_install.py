"""What make install and the Debian package put on a machine."""
import json
import os
import re
import shutil
import subprocess
from pathlib import Path


import pytest
from guest import run_in_guest, script
from manual import blocks
from schema import parse_record
from support import CONTRACE, ROOT, TIMEOUT, build, contrace, running

UNIT = ROOT / "packaging/contrace@.service"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=4 * TIMEOUT, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


def assert_catches_an_overflow(prefix, folder):
    """With nothing but what was installed."""
    run("gcc", "-g", prefix / "share/doc/contrace/examples/greeter.c", "-o", folder / "greeter")
    done = subprocess.run(
        ["contrace", "strcpy", "--on-violation", "kill", "--", "./greeter"],
        executable=prefix / "bin/contrace",
        cwd=folder,
        capture_output=True,
        timeout=TIMEOUT,
    )
    (found,) = [each for each in map(parse_record, done.stdout.splitlines()) if "buffer" in each]
    assert (done.returncode, found["buffer"]["need"], found["buffer"]["room"]) == (1, 24, 20)
    assert json.loads((prefix / "share/contrace/records.schema.json").read_text())["oneOf"]


def clone(folder):
    """Of the working tree, so that what is not yet committed is tested too."""
    git = ["git", f"--git-dir={folder}/origin", f"--work-tree={ROOT}"]
    run("git", "init", "-q", "--bare", folder / "origin")
    run(*git, "add", "-A", cwd=ROOT)
    run(*git, "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-qm", "All")
    run("git", "clone", "-q", (folder / "origin").as_uri(), folder / "clone")
    return folder / "clone"


def test_both_ways_of_installing_work_with_the_sources_gone(tmp_path):
    source, prefix, root = clone(tmp_path), tmp_path / "my prefix", tmp_path / "root"
    make = ["make", "-s", "-C", source, f"-j{os.cpu_count()}", "BUILD=build", "CFLAGS=-O0"]
    run(*make, "install", f"PREFIX={prefix}")
    run(*make, "install", f"DESTDIR={tmp_path}/staged")
    assert files_in(tmp_path / "staged/usr/local") == files_in(prefix)
    run(*make, "uninstall", f"DESTDIR={tmp_path}/staged")
    assert not files_in(tmp_path / "staged")
    run(*make, "deb")
    package = shutil.move(*source.glob("build/*.deb"), tmp_path)
    shutil.rmtree(source)
    shutil.rmtree(tmp_path / "origin")

    # With a copy of this machine's list of packages, dpkg checks the dependencies.
    (tmp_path / "dpkg/updates").mkdir(parents=True)
    shutil.copytree("/var/lib/dpkg/info", tmp_path / "dpkg/info", copy_function=os.symlink)
    for own in (tmp_path / "dpkg/info").glob("contrace.*"):
        own.unlink()
    shutil.copy("/var/lib/dpkg/status", tmp_path / "dpkg")
    root.mkdir()
    dpkg = ["dpkg", f"--instdir={root}", f"--admindir={tmp_path}/dpkg", f"--log={tmp_path}/log"]
    run(*dpkg, "--force-script-chrootless", "--install", package)
    for installed in (prefix, root / "usr"):
        assert_catches_an_overflow(installed, tmp_path)
        page = run("man", "--warnings", "-M", installed / "share/man", "contrace")
        assert "warning" not in page and "\nOPTIONS\n" in page
        assert long_options() <= set(re.findall(r"--[a-z-]+", page))
    unit = (prefix / "lib/systemd/system/contrace@.service").read_text()
    assert f'"{prefix}/bin/contrace"' in unit
    assert run("dpkg-deb", "-f", package, "Version") == run(CONTRACE, "--version").split(" ")[1]
    run(*dpkg, "--force-script-chrootless", "--purge", "contrace")
    assert not files_in(root)


def long_options():
    text = (ROOT / "src/cli/options.c").read_text()
    return {"--" + name for name in re.findall(r'\{"([a-z-]+)", \w+_argument', text)}


def test_the_help_and_the_manual_have_every_option_and_command():
    text = contrace("--help").stdout.decode()
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    commands = re.findall(r'\{"(\w+)", command_', (ROOT / "src/cli/main.c").read_text())
    assert set(re.findall(r"--[a-z][a-z-]+", text)) == long_options()
    assert long_options() <= set(re.findall(r"--[a-z-]+", manual))
    assert set(re.findall(r"^  contrace ([a-z]+) ", text, re.M)) == set(commands)
    assert text.splitlines()[2] == "Examples:"


def completions(line, folder):
    text = """. /usr/share/bash-completion/bash_completion; . "$1"
        COMP_LINE=$2 COMP_POINT=${#2}; read -ra COMP_WORDS <<< "$2"
        [[ $2 == *' ' ]] && COMP_WORDS+=('')
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _contrace 2> /dev/null; echo "${COMPREPLY[@]}"
    """
    completion = ROOT / "packaging/completion.bash"
    return set(run("bash", "-c", text, "-", completion, f"{CONTRACE} {line}", cwd=folder).split())


def test_completion(tmp_path):
    (tmp_path / "my.contract").touch()
    assert completions("--", tmp_path) == long_options()
    assert completions("rep", tmp_path) >= {"replay"}
    assert completions("--heap ", tmp_path) == {"track", "inspect"}
    assert completions("-p 1 strc", tmp_path) == {"strcpy", "strcat"}
    assert str(os.getpid()) in completions("-p ", tmp_path)
    assert completions("--duration ", tmp_path) == set()
    for line in ["-f m", "--sarif m", "check m", "replay -e x m", "strcpy -- cat m"]:
        assert completions(line, tmp_path) == {"my.contract"}


def capabilities(text):
    names = re.findall(r"^CapabilityBoundingSet=(.+)$", text, re.M)[-1].lower().split()
    return [name.removeprefix("cap_") for name in names]


def is_enough(names, folder, seconds):
    """To end another user's process, whose program is deleted, once its child makes a call."""
    shell = shutil.copy("/bin/dash", folder)
    text = "event e = call nanosleep(); alarm a = e { kill }"
    with running(
        *["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "/proc/self/fd/2"],
        *["-c", "echo paused; sleep 0.1; while :; do sleep 0.2 || exit 7; done"],
        stderr=os.open(shell, os.O_RDONLY),
    ) as target:
        os.unlink(shell)
        limits = ["setpriv", "--no-new-privs", "--bounding-set=-all,+" + ",+".join(names)]
        contrace("-p", target.pid, "-e", text, "--duration", seconds, prefix=limits)
        return target.poll() == 7


def test_each_capability_of_the_unit_is_needed(tmp_path):
    names = capabilities(UNIT.read_text())
    assert is_enough(names, tmp_path, TIMEOUT)
    for name in names:
        assert not is_enough(set(names) - {name}, tmp_path, 2), name


SERVICE = """[Service]
Restart=always
ExecStart=/usr/bin/setpriv --reuid=65534 --regid=65534 --clear-groups %s
"""
BOOT = """chmod 755 /; metrics=/var/lib/prometheus/node-exporter
    mkdir -p /etc/contrace /etc/systemd/system /run $metrics; touch /etc/os-release
    cd /etc/systemd/system; ln -s "$1" /bin/contrace; cp "$3" "$4" "$5" .
    sed 's|@PREFIX@||' "$2" > contrace@.service; echo '[Unit]' > sysinit.target
    echo '[Service]
        StandardOutput=append:/tmp/records
        StandardError=append:/tmp/errors' >> contrace@.service
    echo "CONTRACE_OPTIONS=strcpy --metrics $metrics/greeter.prom" > /etc/contrace/greeter.env
    systemctl --root=/ enable contrace@greeter
    container=test unshare -pfm --mount-proc /lib/systemd/systemd --unit=test.service >&2
    cat /tmp/records; cat /tmp/errors $metrics/* >&2"""
TEST = """[Unit]
SuccessAction=exit-force
FailureAction=exit-force
[Service]
Type=oneshot
TimeoutStartSec=200
ExecStart=/bin/sh /etc/systemd/system/test.sh
"""
STEPS = """
    await() { until [ "$(grep -c "type.:.$1.*$2" /tmp/records)" -ge $3 ]; do sleep 0.5; done; }
    systemctl start greeter; await violation count.:1, 1
    systemctl %s greeter; await violation count.:1, 2
    systemctl stop greeter; await summary '' 2"""


@pytest.mark.parametrize("kernel, upset", [("6.1", "restart"), ("6.12", "kill -s KILL")])
def test_the_unit_follows_a_service_under_systemd(kernel, upset, tmp_path):
    """The newer kernel gets the fewer capabilities that the manual gives for it."""
    unit, (fewer,) = tmp_path / "unit", blocks("ini")
    unit.write_text(UNIT.read_text() + (fewer.text if kernel == "6.12" else ""))
    greeter = build(ROOT / "examples/greeter.c", "-O2 -g")
    files = {"greeter.service": SERVICE % greeter, "test.service": TEST, "test.sh": STEPS % upset}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    programs = ["/lib/systemd/systemd", "/usr/bin/systemctl", "/usr/bin/setpriv"]
    command = script(BOOT, CONTRACE, unit, *map(tmp_path.joinpath, files), greeter)
    result = run_in_guest(kernel, "qemu64", {"a": command + list(map(Path, programs))}, tmp_path)[
        "a"
    ]
    first, second = result.of_type("ready")
    assert {each["pid"] for each in result.violations} == {first["pid"], second["pid"]}
    assert first["pid"] != second["pid"] and result.summary["lost"] == 0
    assert re.search(r'^contrace_violations_total\{.*watch="greeter"\} [1-9]', result.stderr, re.M)
