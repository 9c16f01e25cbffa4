"""The same results on Debian's kernels: 6.1 has no uprobe_multi, and a stricter verifier."""
import matrix
import pytest
import random_programs
from guest import run_in_guest
from support import CONTRACE, build
from test_allocators import CLAIMS
from test_field_cases import SUCCESSORS, assert_confined_and_checked, bindings
from test_probes import FUNCTIONS, assert_main_threads_exit_hides_nothing, assert_rounds

HARD_PLACES = {
    "far_caller": 33,
    "other_threads_stack": 33,
    "under_signal": 33,
    "thread_arena": 37,
    "mapped_chunk": 37,
}


STATISTICS = """event moved = call memmove; event joined = call strncat; emit joined(src, n)
    stat total = sum(moved.n); stat by_word = variance(joined.n) per src
    stat usual = mode(joined.src)
    stat guess = limit mode(joined.src); stat share = freq(joined) + 0 * freq(moved)"""


@pytest.fixture(
    scope="module", params=[("6.1", "qemu64"), ("6.12", "max")], ids=lambda machine: machine[0]
)
def results(request, tmp_path_factory):
    """One boot for each kernel. The first processor has only sse2, and the second avx2."""
    calls, functions = build("calls.c"), build("functions.c", "-O2 -g -w")
    overflows = build("overflows.c", "-O2 -g -w")
    runs = {
        heap: ["--heap", heap, "--", *matrix.command("gcc", "-O2 -g", heap)]
        for heap in ("track", "inspect")
    }
    runs |= {name: ["strcpy", "--heap", "inspect", "--", overflows, name] for name in HARD_PLACES}
    musl = build("allocators.c", "-O2 -static", "musl-gcc")
    jemalloc = build("allocators.c", "-O2 -Wl,--no-as-needed -l:libjemalloc.so.2")
    runs |= {
        name: ["-e", CLAIMS, "--heap", "inspect", "--", program, scenario]
        for name, program, scenario in [
            ("jemalloc", jemalloc, "measured_block"),
            ("musl", musl, "thread_locals"),
            ("mappings", musl, "mappings"),
        ]
    }
    runs |= {
        "sound": [
            "memcpy",
            "--heap",
            "inspect",
            "--",
            build("sound.c", "-O2 -g -w"),
            "false_headers",
        ],
        "threads": [*FUNCTIONS, "--heap", "inspect", "--", calls, "threads"],
        "statistics": ["-e", STATISTICS, "strcpy", "--budget", "100%", "--", calls, "thousand"],
        "seccomp": ["-e", SUCCESSORS, "--", bindings(), "confined"],
        "main_thread": ["strncat", "--", calls, "main_thread_exits"],
        "kill": ["strcpy", "--on-violation", "kill", "--", overflows, "two_sites"],
        "lengths": ["-e", "contract say { pre strlen(words) > 0 }", "--", functions, "lengths"],
        "recursion": [
            "-e",
            "contract depth { post result == levels }",
            "--",
            functions,
            "deep_recursion",
        ],
    }
    commands = {name: [CONTRACE, "-v", *words] for name, words in runs.items()}
    commands |= {
        "values": random_programs.live_values(seed=100),
        "random": random_programs.loading(random_programs.program(seed=100)),
        "largest": random_programs.loading(random_programs.LARGEST),
    }
    return run_in_guest(*request.param, commands, tmp_path_factory.mktemp("guest"))


def test_guest(results):
    for heap in ("track", "inspect"):
        matrix.assert_all_caught(results[heap], results[heap].stderr, heap=heap)
    assert {name: results[name].violation["buffer"]["room"] for name in HARD_PLACES} == HARD_PLACES
    assert results["sound"].status == 0 < results["sound"].checks["within_bound"]
    assert [results[name].checks["held"] for name in ("jemalloc", "musl", "mappings")] == [4, 16, 4]
    assert_confined_and_checked(results["seccomp"])
    assert_rounds(results["threads"], 20000)
    statistics = [record["value"] for record in results["statistics"].of_type("stat")]
    assert statistics == [6000, 0, "more", "more", 1 / 3]
    assert len(results["statistics"].of_type("event")) == 1000
    assert_main_threads_exit_hides_nothing(results["main_thread"])
    assert results["kill"].violation["prevented"] and results["kill"].summary["signal"] == 9
    assert results["lengths"].checks == {"held": 12, "within_bound": 0, "violated": 2, "unknown": 2}
    assert (results["recursion"].checks["held"], results["recursion"].summary["lost"]) == (64, 36)
    random_programs.assert_replay_agrees(results["values"], seed=100)
    random_programs.assert_ran(results["random"])
    random_programs.assert_ran(results["largest"])
