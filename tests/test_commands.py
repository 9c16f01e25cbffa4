"""check, list and explain, and the errors of the command line."""
import errno
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import (
    CONTRACE,
    ROOT,
    TIMEOUT,
    assert_refused,
    build,
    contrace,
    read_line,
    resume,
    running,
    started,
)

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
GOOD = """# A comment.
contract strcpy(char *dst, const char *src) {
    pre bounds: fits(dst, strlen(src) + 1)   # why
}
contract "libfoo.so":parse_header
{
    pre sane: len <= 4096 and
        conn->state != 0
    post moved: result < 0
        or conn->offset > old(conn->offset)
    on violation { log; kill }
}
contract 0x401000(_, int (*compare)(void *, void *), char *names[], size_t count, ...) as sorter {
    pre count <= sizeof(bad_string); inv names[0] != "é"
}
"""


@pytest.mark.parametrize(
    "saved",
    [
        GOOD,
        "\ufeff" + GOOD.replace("\n", "\r\n"),
        GOOD.replace("\n", "\r"),
        GOOD.rstrip().replace("    ", "\t\u00a0"),
    ],
)
def test_check_accepts_a_file_however_it_was_saved(saved, tmp_path):
    (tmp_path / "a.contract").write_bytes(saved.encode())
    result = contrace("check", tmp_path / "a.contract")
    assert (result.status, result.records[0]["contracts"]) == (0, 3), result.stderr


def test_an_error_shows_the_line_with_a_caret(tmp_path):
    (tmp_path / "a.contract").write_text(GOOD.replace("strlen(src)", "strlen(scr)"))
    result = contrace("check", "a.contract", cwd=tmp_path)
    assert result.status == 2
    assert result.stderr.splitlines() == [
        "a.contract:3:34: error: 'scr' is not a parameter; did you mean 'src'? "
        "(a global is 'global.scr')",
        "        pre bounds: fits(dst, strlen(scr) + 1)   # why",
        "                                     ^~~",
    ]


@pytest.mark.parametrize(
    "body, phrase",
    [
        ("pre strlne(s)", "did you mean 'strlen'"),
        ("per n > 0", "did you mean 'pre'"),
        ("pre strlen(n)", "pointer to char"),
        ("pre fits(n, 1)", "pointer first"),
        ("pre fits(s)", "2 arguments"),
        ("pre fits(s, s)", "integer is needed"),
        ("pre result > 0", "only in a post"),
        ("post old(result)", "outside old()"),
        ("inv result", "only in a post"),
        ("pre old(n)", "post or inv"),
        ("pre n = 3", "compare with '=='"),
        ("pre 0 < n < 9", "do not chain"),
        ("pre n > 1.5", "floating point"),
        ('pre n == "x"', "not a string"),
        ('pre "x"', "not a number"),
        ("pre n->x", "no member"),
        ("pre *n", "cast it"),
        ("pre &n", "no address"),
        ('pre s == "x', "not closed"),
        ("pre (n", "expected ')'"),
        ("pre n > 18446744073709551616", "64 bits"),
        ("pre n > 10kb", "units"),
        ("pre n ≥ 1", "plain ASCII"),
        ("pre a: n; pre a: n", "already has a check"),
        ("on violation { explode }", "term or kill"),
        ("pre " + "(" * 5000 + "n" + ")" * 5000, "levels deep"),
        ("pre n" + " + n" * 5000, "levels deep"),
        ("pre n" + " * n" * 100, "operations; split it"),
        ("post old(n + 1);" * 25, "old() values"),
        ("pre n;" * 1025, "1024 checks"),
    ],
    ids=lambda value: value[:20],
)
def test_check_names_the_mistake(body, phrase):
    assert_refused(
        contrace("check", "-e", f"contract f(int n, char *s) {{ {body} }}"), "-e:1:", phrase
    )


def test_check_explains_a_file_that_it_cannot_read(tmp_path):
    (tmp_path / "wide").write_text(GOOD, encoding="utf-16")
    assert_refused(contrace("check", tmp_path / "wide"), "UTF-8")
    assert_refused(contrace("check", tmp_path / "absent"), "No such file")
    assert_refused(contrace("check", tmp_path), "directory")


def test_check_with_a_target_knows_its_names():
    program = build("functions.c", "-O2 -g -w")
    assert contrace("check", "-e", "contract say { pre words }", "--", program).status == 0
    assert_refused(contrace("check", "-e", "contract say { pre word }", "--", program), "'words'")


def test_the_built_in_contracts_and_the_examples_pass_check():
    for path in [*ROOT.glob("contracts/*.contract"), *ROOT.glob("examples/**/*.contract")]:
        assert contrace("check", path).status == 0


def test_list_shows_the_family():
    listed = {record["name"]: record for record in contrace("list").records}
    assert set(listed) >= set(
        "strcpy stpcpy strcat strncpy stpncpy strncat memcpy memmove mempcpy wcscpy "
        "sprintf vsprintf snprintf gets fgets read recv getcwd realpath".split()
    )
    assert "post" in listed["sprintf"] and all(record["meaning"] for record in listed.values())
    assert [record["name"] for record in contrace("list", "st?cpy").records] == ["strcpy", "stpcpy"]
    assert b"after the write" in contrace("list", "--text", "gets").stdout


def test_list_shows_a_targets_functions():
    with running(build("functions.c", "-O2 -g -w"), "parse") as target:
        listed = contrace("list", "-p", target.pid, "parse_h", "strcpy").records
    signatures = {record["name"]: record.get("signature") for record in listed}
    assert signatures["parse_header"] == "(conn_t *conn, size_t len) -> int"
    assert signatures["strcpy"] == "(char *dst, const char *src) -> char *"


def test_explain_attaches_nothing_and_runs_nothing(tmp_path):
    result = contrace("explain", "strcpy", "sprintf", "--", "touch", tmp_path / "ran")
    probes = {probe["function"]: probe for probe in result.of_type("probe")}
    assert (probes["strcpy"]["emulated"], probes["strcpy"]["traps"]) == (True, 1)
    assert probes["sprintf"]["returns"] and probes["malloc"]["tracks_heap"]
    assert any("inlined" in spot["text"] for spot in result.of_type("blind_spot"))
    assert not (tmp_path / "ran").exists()
    assert b"Blind spots" in contrace("explain", "--text", "--", "true").stdout


@pytest.mark.parametrize(
    "arguments, phrase",
    [
        ([], "no target"),
        (["strcpy"], "no target"),
        (["chekc"], "did you mean 'check'"),
        (["-p", "abc"], "process id"),
        (["-p", "4194305"], "no process 4194305"),
        (["-p"], "needs a value"),
        (["-p", "1", "--", "true"], "two targets"),
        (["--"], "no command"),
        (["--hepa"], "'--heap'"),
        (["--heap", "all", "--", "true"], "track or inspect"),
        (["--duration", "soon", "--", "true"], "30s"),
        (["strcyp", "--", "true"], "did you mean 'strcpy'"),
        (["-e", "# nothing", "--", "true"], "no contract or probe event"),
        (["--", "/no/such/program"], "No such file"),
        (["-o", "/no/such/file", "--", "true"], "cannot write"),
        (["-e", 'contract "libz.so":f {}', "--", "true"], "has not loaded"),
    ],
)
def test_bad_arguments(arguments, phrase):
    assert_refused(contrace(*arguments), phrase)


@pytest.fixture
def server():
    """A target that must still work after contrace has refused it."""
    with running(build("calls.c"), "serve") as target:
        resume(target)
        yield target
        resume(target)
        assert read_line(target.stdout) == b"served\n"


def test_without_privileges(server):
    # By descriptor, since the build folder may be closed to other users.
    with open(CONTRACE, "rb") as binary:

        def as_nobody(*arguments):
            return subprocess.run(
                [*NOBODY, f"/proc/self/fd/{binary.fileno()}", *arguments],
                text=True,
                pass_fds=[binary.fileno()],
                capture_output=True,
                cwd="/",
            )

        refused = as_nobody("-p", str(server.pid))
        assert (refused.returncode, refused.stdout) == (2, "") and "sudo" in refused.stderr
        assert as_nobody("check", "-e", GOOD).returncode == 0
        assert as_nobody("explain", "--", "true").returncode == 0


@pytest.mark.parametrize(
    "error, phrase", [(errno.ENOSYS, "CONFIG_BPF_SYSCALL"), (errno.EPERM, "CAP_BPF")]
)
def test_a_kernel_without_bpf(server, error, phrase):
    assert_refused(contrace("-p", server.pid, prefix=[build("forbid_bpf.c"), str(error)]), phrase)


def test_a_kernel_without_btf(server):
    hide = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs none /sys/kernel/btf && exec "$@"',
        "sh",
    ]
    assert_refused(contrace("-p", server.pid, prefix=hide), "CONFIG_DEBUG_INFO_BTF")


def test_a_missing_function_in_a_running_target(server):
    assert_refused(
        contrace("-p", server.pid, "-e", "contract srve { pre true }"), "did you mean 'serve'"
    )


def test_a_32_bit_target():
    program = build("calls.c", "-m32", "clang")
    assert_refused(contrace("--", program, "thousand"), "32-bit")
    with started(program, "spin") as target:
        assert_refused(contrace("-p", target.pid), "32-bit")
        assert target.poll() is None


def test_a_static_stripped_target():
    assert_refused(
        contrace("strcpy", "--", build("calls.c", "-static -s"), "thousand"), "static and stripped"
    )


def test_a_thread_or_a_zombie_is_no_target():
    with running(build("calls.c"), "threads") as target:
        resume(target)
        read_line(target.stdout)
        thread = max(
            int(path.name)
            for path in Path(f"/proc/{target.pid}/task").iterdir()
            if int(path.name) != target.pid
        )
        assert_refused(contrace("-p", thread), f"use -p {target.pid}")
        target.kill()
        os.waitid(os.P_PID, target.pid, os.WEXITED | os.WNOWAIT)
        assert_refused(contrace("-p", target.pid), "has exited")


def test_the_binary_needs_no_other_file(tmp_path):
    moved = shutil.copy(CONTRACE, tmp_path)
    done = subprocess.run(
        [moved, "strcpy", "--", build("overflows.c", "-O2 -g -w"), "global"],
        capture_output=True,
        cwd="/",
        env={},
    )
    assert done.returncode == 1 and b'"violation"' in done.stdout


def test_the_demo():
    shown = subprocess.check_output([ROOT / "scripts/demo"], text=True, timeout=TIMEOUT)
    assert "strcpy needs 24 bytes where 20 fit" in shown and "strcpy(name, visitor);" in shown
