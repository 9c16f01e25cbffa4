"""Runs the examples of the README and of every page in docs/."""
import json
import os
import pty
import re
import shutil
import subprocess

import pytest
from guest import run_in_guest, script
from manual import BLOCKS, PAGES, blocks
from prometheus import promtool
from support import CONTRACE, ROOT, TIMEOUT, build, contrace, started

FILES = ROOT / "tests/reader"
ONLY_IN_A_GUEST = r"--all( |$)|--cgroup|kernel:|syscall:|tracepoint:"
KINDS = "(event|stat|rule|alarm|condition|model|var|chart|action)"
# These would change the machine, or run the tests again. The named test does what each does.
TESTED_ELSEWHERE = {
    r"scripts/(demo|setup build|test)": "test_the_demo",
    r"make( deb| install| uninstall)?$|apt install": "test_both_ways_of_installing_work",
    r"systemctl|journalctl": "test_the_unit_follows_a_service",
}


def each_block(kind):
    return pytest.mark.parametrize("block", blocks(kind), ids=lambda b: f"{b.page}:{b.line}")


def test_every_block_is_of_a_kind_that_is_tested_or_is_no_example():
    tested, pictures = {"sh", "contract", "suppressions", "promql", "ini"}, {"text", "mermaid"}
    assert not [block for block in BLOCKS if block.kind not in tested | pictures]
    assert sum(page.read_text().count("```") for page in PAGES) == 2 * len(BLOCKS)
    tests = "".join(path.read_text() for path in ROOT.glob("tests/test_*.py"))
    assert all(f"def {name}" in tests for name in TESTED_ELSEWHERE.values())


def declaration(name, page):
    """From the snippets of that page, or else from what the manual takes as given."""
    texts = [block.text for block in blocks("contract", page)]
    text = "\n".join([*texts, (FILES / "given.contract").read_text()])
    found = re.search(rf"^{KINDS} {name}\b(.*\{{$(?s:.*?)^\}}|.*)", text, re.M)
    return found and found[0]


@each_block("contract")
def test_a_snippet_passes_check(block):
    text = block.text
    while (result := contrace("check", "-e", text)).status:
        # The error may not say which name is lacking, but it quotes the line.
        names = re.findall(r"there is no [\w ]+ '(\w+)'", result.stderr)
        names = names or re.findall(r"\w+", result.stderr.partition("\n")[2])
        found = {declaration(name, block.page) for name in names}
        more = sorted(each for each in found if each and each not in text)
        assert more, result.stderr
        text = "\n".join([*more, text])


@each_block("suppressions")
def test_suppressions_are_read(block, tmp_path):
    (tmp_path / "known").write_text(block.text)
    assert contrace("list", "--suppress", tmp_path / "known").status == 0


@each_block("promql")
def test_queries_parse_and_name_real_metrics(block, tmp_path):
    rules = [{"record": f"q{i}", "expr": line} for i, line in enumerate(block.text.splitlines())]
    (tmp_path / "rules").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "rules")
    job = ["-e", "stat a = count(row); stat b = histogram(x)", "--metrics", tmp_path / "m"]
    contrace("replay", *job, "-", input=b"x\n1\n")
    for name in re.findall(r"contrace_\w+", block.text):
        assert name + "{" in (tmp_path / "m").read_text()


def commands_of(page, in_guest):
    return [
        (command, shown)
        for block in blocks("sh", page)
        for command, shown in block.commands()
        if in_guest == bool(re.search(ONLY_IN_A_GUEST, command))
        and not any(re.match(f"(sudo )?({known})", command) for known in TESTED_ELSEWHERE)
    ]


def greeter():
    return build(ROOT / "examples/greeter.c", "-O2 -g -fno-inline")


def furnish(folder, page):
    """Makes it look like the top folder, with the files that the reader is taken to have."""
    shutil.copytree(FILES, folder, dirs_exist_ok=True)
    shutil.copytree(ROOT / "examples", folder / "examples")
    (folder / "build/examples/hidden").mkdir(parents=True)
    (folder / "build/examples/hidden/server").symlink_to(build(ROOT / "examples/hidden/server.c"))
    (folder / "build/contrace").symlink_to(FILES / "contrace")
    (folder / "server").symlink_to(build(ROOT / "examples/sessions.c"))
    for block in blocks("contract", page):
        if block.file_name:
            (folder / block.file_name).write_text(block.text)
    for command, _ in commands_of(page, False):
        for log in re.findall(r" (\w+\.csv)\b", command):
            if not (folder / log).exists():
                shutil.copy(FILES / "charges.csv", folder / log)


def run_on_a_terminal(text, folder):
    ours, theirs = pty.openpty()
    env = {"PATH": f"{FILES}:{os.environ['PATH']}", "CONTRACE": CONTRACE, "TERM": "dumb"}
    env["ONLY_IN_A_GUEST"] = ONLY_IN_A_GUEST
    prologue = "sudo() { \"$@\"; }; trap 'kill $(jobs -p) 2> /dev/null || true' EXIT\n"
    shell = ["timeout", TIMEOUT, "bash", "-euo", "pipefail", "-c", prologue + text]
    output = b""
    with started(*shell, cwd=folder, env=env, stdout=theirs, stderr=subprocess.PIPE) as process:
        os.close(theirs)
        with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError):
            while True:
                output += terminal.read(65536)
        errors = process.communicate()[1].decode()
    assert process.returncode == 0, errors
    return re.sub(r"\x1b\[[\d;]*m|\r", "", output.decode())


def pattern_of(line):
    """Pids, times and `...` stand for anything."""
    parts = re.split(r"4242|\d+\.\d+|\.\.\.", line.strip().replace("examples/", "...examples/"))
    return ".*".join(map(re.escape, parts))


@pytest.mark.parametrize("page", [page.name for page in PAGES if commands_of(page.name, False)])
def test_the_commands_run_and_print_what_is_shown(page, tmp_path):
    commands = commands_of(page, False)
    furnish(tmp_path, page)
    with started(greeter(), stdout=subprocess.DEVNULL) as target:
        text = "".join(f"echo '<next>'\n{command}\n" for command, _ in commands)
        output = run_on_a_terminal(text.replace("4242", str(target.pid)), tmp_path)
    for (command, shown), printed in zip(commands, output.split("<next>\n")[1:], strict=True):
        lines = (line.strip() for line in printed.splitlines())
        for wanted in (line for line in shown if line.strip() != "..."):
            assert any(re.fullmatch(pattern_of(wanted), line) for line in lines), (wanted, printed)


def test_the_commands_for_the_whole_system_run_in_a_guest(tmp_path):
    setting = """mkdir -p /sys/fs/cgroup/shop; echo $$ > /sys/fs/cgroup/shop/cgroup.procs
        program=$1; contrace() { "$program" --duration 2s "$@"; }; sudo() { "$@"; }
        "$2" > /dev/null & target=$!; trap 'kill $target' EXIT; shift 2; cp "$@" .\n"""
    named = [block for block in blocks("contract") if block.file_name]
    for block in named:
        (tmp_path / block.file_name).write_text(block.text)
    files = [*FILES.glob("*.contract"), *(tmp_path / block.file_name for block in named)]
    runs = {
        str(number): script(
            setting + command.replace("DIR", "/sys/fs/cgroup/shop").replace("4242", "$target"),
            *[CONTRACE, greeter(), *files],
        )
        for number, (command, _) in enumerate(commands_of(None, True))
    }
    results = run_in_guest("6.12", "qemu64", runs, tmp_path)
    assert results
    for result in results.values():
        assert result.status in (0, 1) and result.summary, result.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.S), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (path, anchor)
    assert page.name == "README.md" or f"(docs/{page.name})" in PAGES[0].read_text()
