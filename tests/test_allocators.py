"""fits() on other allocators, operator new, thread-local storage and mappings."""
import pytest
from support import attach, build, contrace

JEMALLOC = "libjemalloc.so.2"
OTHERS = ["libtcmalloc_minimal.so.4", "libmimalloc.so.2"]

CLAIMS = """contract claim(void *p, size_t size, int is_true) {
    pre sound: not is_true or fits(p, size)
    pre sharp: is_true or not fits(p, size)
}"""


def claims(program, scenario, heap, preload="", **env):
    """Each call makes two checks, of which one holds at once."""
    command = ["env", f"LD_PRELOAD={preload}", program, scenario]
    result = contrace("-e", CLAIMS, "--heap", heap, "--", *command, env=env)
    assert (result.violations, result.status) == ([], 0), result.stderr
    result.checks["held"] -= result.calls["claim"]
    return result


def tally(held=0, within_bound=0, unknown=0):
    return {"held": held, "within_bound": within_bound, "violated": 0, "unknown": unknown}


@pytest.mark.parametrize("heap", ["inspect", "track"])
def test_jemallocs_bounds_equal_its_usable_sizes(heap):
    checks = claims(build("allocators.c"), "random_blocks", heap, JEMALLOC, TIGHT="1").checks
    assert checks["unknown"] == 0 and checks["held"] >= (6000 if heap == "track" else 3000)


def test_jemallocs_block_may_span_two_leaves_of_its_tree():
    result = claims(build("allocators.c"), "block_across_gigabytes", "inspect", JEMALLOC)
    assert result.checks == tally(held=1, within_bound=1)


@pytest.mark.parametrize("heap", ["inspect", "track"])
@pytest.mark.parametrize(
    "compiler, flags", [("gcc", "-O2"), ("musl-gcc", "-O2"), ("musl-gcc", "-O2 -static")]
)
def test_most_random_blocks_are_bounded_and_none_wrongly(compiler, flags, heap):
    checks = claims(build("allocators.c", flags, compiler), "random_blocks", heap).checks
    assert checks["unknown"] < 9000 / 4


@pytest.mark.parametrize("preload", OTHERS)
def test_an_allocator_that_cannot_be_inspected_is_tracked(preload):
    checks = claims(build("allocators.c"), "random_blocks", "track", preload).checks
    assert checks["held"] >= 3000 and checks["within_bound"] == 0


@pytest.mark.parametrize("preload", ["", JEMALLOC])
def test_a_measured_block_is_exact_up_to_the_size_that_was_asked_for(preload):
    result = claims(build("allocators.c"), "measured_block", "track", preload)
    assert result.checks == tally(held=2, within_bound=1)


@pytest.mark.parametrize("preload", ["", JEMALLOC, *OTHERS])
def test_every_operator_new(preload):
    program = build("operators.cc", "-O2 -g", "g++")
    checks = claims(program, "every_new", "track", preload).checks
    # The first round takes the slow path, which in these two returns through other code.
    assert checks["held"] >= (10 if preload in OTHERS else 20)


@pytest.mark.parametrize("preload", ["", JEMALLOC])
def test_bad_alloc_is_caught_and_leaves_no_size_behind(preload):
    program = build("operators.cc", "-O2 -g", "g++")
    result = claims(program, "new_after_bad_alloc", "track", preload)
    assert result.checks == tally(held=2) and "caught" in result.stderr


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", "-O2"),
        ("gcc", "-O2 -no-pie"),
        ("gcc", "-O2 -static"),
        ("musl-gcc", "-O2"),
        ("musl-gcc", "-O2 -static"),
    ],
)
def test_thread_local_variables_are_exact(compiler, flags):
    result = attach(["-e", CLAIMS], [build("allocators.c", flags, compiler), "thread_locals"])
    assert result.checks == tally(held=16)


def test_an_arena_that_has_outlived_its_thread():
    result = claims(build("allocators.c"), "inherited_arena", "inspect")
    assert result.checks == tally(held=1, within_bound=1)


def test_a_shared_mapping_ends_only_where_nothing_follows():
    result = claims(build("allocators.c"), "mappings", "inspect")
    assert result.checks == tally(held=1, within_bound=1, unknown=1)
