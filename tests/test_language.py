"""What expressions mean in the kernel, on real calls."""
import operator
import random

import pytest
from support import assert_refused, build, contrace


def trace(contract, scenario, *arguments, flags="-O2 -g", compiler="gcc", **options):
    program = build("functions.c", flags + " -w", compiler)
    return contrace("-e", contract, *arguments, "--", program, scenario, **options)


def values_of(head, terms, scenario, kind="pre", **options):
    """The terms' values at the first call, from a check that fails once it has read them all."""
    checks = "\n".join(f"{kind} min(0, (long)({term})) > 0" for term in terms)
    result = trace(f"contract {head} {{ {checks} }}", scenario, **options)
    first = [violation["values"] for violation in result.violations[: len(terms)]]
    assert len(first) == len(terms), result.stderr
    return {term: values[f"(long)({term})"] for term, values in zip(terms, first)}


def assert_values(head, expected, scenario, **options):
    assert values_of(head, list(expected), scenario, **options) == expected


BUILDS = [
    ("gcc", "-O0 -g"),
    ("gcc", "-O2 -g"),
    ("gcc", "-O2 -gdwarf-3 -no-pie"),
    ("clang", "-O0 -g"),
    ("clang", "-O2 -g"),
]


@pytest.mark.parametrize("compiler, flags", BUILDS)
def test_members_globals_and_sizes_from_dwarf(compiler, flags):
    assert_values(
        "parse_header",
        {
            "len": 20,
            "conn->offset": 10,
            "(*conn).state == OPEN": 1,
            "conn->next->state": -2,
            "conn->next->state == BROKEN": 1,
            "conn->ready": 1,
            "conn->level": 9,
            "conn->delta": -33,
            "conn->port": -2,
            "conn->tag[1]": -1,
            "conn->inner.id": 77,
            "conn->counts[1][2]": 6,
            "conn->counts[conn->ready][len - 20]": 4,
            "strlen(conn->name)": 5,
            "*(conn->name + 1)": 108,
            "&conn->counts[1][0] - &conn->counts[0][0]": 3,
            "((struct conn *)(void *)conn)->offset": 10,
            "limit": 4096,
            "negative": -7,
            "calls": 0,
            "last.offset": 99,
            "strlen(motto)": 8,
            'banner == "hello"': 1,
            "sizeof(banner)": 27,
            "sizeof(conn->name)": 12,
            "sizeof *conn": 72,
            "sizeof(struct conn)": 72,
            "sizeof(conn_t)": 72,
            "global.limit": 4096,
            "pid == row.tid": 1,
            "uid": 0,
        },
        "parse",
        compiler=compiler,
        flags=flags,
    )


def test_globals_without_debug_information():
    head = "parse_header(_, size_t len)"
    assert_values(
        head,
        {
            "len": 20,
            "limit": 4096,
            "sizeof(banner)": 27,
            "(long)negative": -7,
            "strlen((char *)motto)": 8,
        },
        "parse",
        flags="-O2",
    )
    # Without a type, a set top bit could mean either of two numbers.
    assert (
        trace(f"contract {head} {{ pre negative > 0 }}", "parse", flags="-O2").checks["unknown"]
        == 3
    )


@pytest.mark.parametrize("compiler, flags", BUILDS)
def test_the_calling_convention(compiler, flags):
    options = {"compiler": compiler, "flags": flags}
    assert_values(
        "mixed",
        {
            "count": -4,
            "pair.first": 11,
            "pair.second": -12,
            "small": -13,
            "large.words[3]": 14,
            "flag": 1,
        },
        "shapes",
        **options,
    )
    assert_values(
        "eight",
        {"a": -1, "c": 4000000000, "d": -4, "g": -7, "h": 8, "result": 4000000009},
        "shapes",
        kind="post",
        **options,
    )
    assert_values("make_large", {"seed": 15}, "shapes", **options)


def test_a_parameter_that_callers_do_not_pass_is_refused():
    assert_values("ignores_first", {"used": 17}, "shapes", compiler="clang")
    assert_refused(
        trace("contract ignores_first { pre unused == 16 }", "shapes", compiler="clang"), "removed"
    )


def test_written_signatures():
    assert_values(
        "mixed(double, int count, struct pair pair, signed char small)",
        {"count": -4, "pair.second": -12, "small": -13},
        "shapes",
    )
    assert_values(
        "eight(int a, _, unsigned int c, const short d, _, _, int g, long h) -> uint32_t",
        {"a": -1, "c": 4000000000, "d": -4, "g": -7, "h": 8, "result": 4000000009},
        "shapes",
        kind="post",
        flags="-O2",
    )


def test_pre_post_inv_and_old():
    result = trace(
        """contract parse_header {
        pre sane: len <= 4096 and conn->state != 0
        post moved: result < 0 or conn->offset > old(conn->offset)
        inv small: conn->offset < 30 and conn->offset >= old(conn->offset)
    }""",
        "parse",
    )
    seen = [(v["check"], v["at"], v["values"]) for v in result.violations]
    assert ("sane", "entry", {"len": 5000}) in seen
    assert ("moved", "return", {"result": 0, "conn->offset": 30, "old(conn->offset)": 30}) in seen
    assert {
        (row["check"], row["at"]): (row["held"], row["violated"])
        for row in result.summary["by_check"]
    } == {
        ("sane", "entry"): (2, 1),
        ("moved", "return"): (2, 1),
        ("small", "entry"): (1, 2),
        ("small", "return"): (0, 3),
    }
    assert result.calls == {"parse_header": 3}


@pytest.mark.parametrize(
    "condition, verdict",
    [
        ("X == 0", "unknown"),
        ("not X", "unknown"),
        ("false and X", "violated"),
        ("X and false", "violated"),
        ("X and true", "unknown"),
        ("X or true", "held"),
        ("true || X", "held"),
        ("X or false", "unknown"),
        ("false implies X", "held"),
        ("X implies true", "held"),
        ("X implies false", "unknown"),
        ("X ? 1 : 1", "unknown"),
        ("true ? 1 : X", "held"),
        ("1 / (len - len)", "unknown"),
        ("false implies false implies false", "held"),
        ("not 1 == 2", "held"),
        ("-1 < len", "held"),
        (
            "1 + 2 * 3 == 7 && 1 << 2 + 1 == 8 && (7 & ~2) == 5 && 'a' == 0x61 && 010 == 0b1000",
            "held",
        ),
    ],
)
def test_three_valued_logic(condition, verdict):
    condition = condition.replace("X", "conn->next->next->offset")
    assert trace(f"contract parse_header {{ pre {condition} }}", "parse").checks[verdict] == 3


def truncating_divide(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def shift(direction):
    return lambda a, b: direction(a, b) if 0 <= b < 64 else None


OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<<": shift(operator.lshift),
    ">>": shift(operator.rshift),
    "/": lambda a, b: truncating_divide(a, b) if b else None,
    "%": lambda a, b: a - b * truncating_divide(a, b) if b else None,
}
EDGES = [0, 1, 2, 3, 7, 63, 64, 2**31, 2**32 - 1, 2**32, 2**62, 2**63 - 1]


def random_expression(choose, depth, a, b):
    """Its text, and its value by Python's unbounded integers; None is unknown."""
    if not depth:
        constant = choose.choice(EDGES)
        return choose.choice([("a", a), ("b", b), ("a", a), ("b", b), (str(constant), constant)])
    (left, x), (right, y) = (random_expression(choose, choose.randrange(depth), a, b) for _ in "lr")
    symbol = choose.choice(list(OPERATORS))
    value = None if None in (x, y) else OPERATORS[symbol](x, y)
    return (
        f"({left} {symbol} {right})",
        int(value) if value is not None and -(2**63) <= value < 2**64 else None,
    )


@pytest.mark.parametrize("seed", range(6))
def test_random_arithmetic_equals_pythons(seed):
    choose = random.Random(seed)
    a = [-(2**63), -1, -12345, 2**63 - 1, 5, -(2**32)][seed]
    b = [2**64 - 1, 2**63, 3, 0, 2**32 + 1, 31][seed]
    expressions = [random_expression(choose, 3, a, b) for _ in range(400)]
    checks = "\n".join(
        f"pre c{i}: {text} == {value or 0}" for i, (text, value) in enumerate(expressions)
    )
    result = trace(f"contract pair {{ {checks} }}", "pairs", input=f"{a} {b}\n".encode())
    verdicts = [
        next(name for name in ("held", "violated", "unknown") if row[name])
        for row in result.summary["by_check"]
    ]
    assert list(zip(expressions, verdicts)) == [
        (expression, "unknown" if expression[1] is None else "held") for expression in expressions
    ]


def test_extreme_values_are_printed_whole():
    result = trace(
        "contract pair { pre a > b }", "pairs", input=b"-9223372036854775808 18446744073709551615\n"
    )
    assert result.violation["values"] == {"a": -(2**63), "b": 2**64 - 1}


def test_strings_of_any_length():
    lengths = [0, 1, 254, 255, 256, 511, 512, 513, 4095, 4096, 70000, 2**20, 300]
    checks = "\n".join(f"pre is{n}: strlen(words) == {n}" for n in lengths)
    result = trace(f"contract say {{ {checks}; pre cut: strnlen(words, 301) == 301 }}", "lengths")
    rows = {row["check"]: (row["held"], row["unknown"]) for row in result.summary["by_check"]}
    assert rows == {**{f"is{n}": (1, 2) for n in lengths}, "is0": (2, 2), "cut": (8, 1)}


def test_a_string_on_a_page_that_is_not_resident():
    assert trace("contract say { pre strlen(words) == 7 }", "untouched_literal").checks["held"] == 1


def test_string_tests():
    words = "/etc/" + "ab" * 3000 + "abc"
    assert_values(
        "say",
        {
            'words contains "ababc"': 1,
            'words contains "abd"': 0,
            'words contains ""': 1,
            'words == "/etc/"': 0,
            '"/etc/" != words': 1,
            'strncmp(words, "/etc/x", 5)': 0,
            'strncmp(words, "/etc/x", 6)': -1,
            'strcmp(words, "/etc")': 1,
            "strcmp(words, words)": 0,
            "words contains words + 5000": 1,
            'comm == "pl\\x61in"': 1,
            'comm contains "ai"': 1,
            "words[1]": ord("e"),
        },
        "say_environment",
        env={"WORDS": words},
    )


def test_a_contract_on_the_users_own_copy():
    result = trace("contract my_copy { pre bounds: fits(to, strlen(from) + 1) }", "own_copy")
    assert (result.violation["buffer"]["room"], result.checks["held"]) == (10, 1)


def test_duration():
    result = trace("contract nap { post quick: duration < 250ms }", "naps")
    assert 300e6 <= result.violation["values"]["duration"] < 30e9


def test_recursive_calls_pair_with_their_own_entries():
    result = trace("contract depth { post result == levels }", "recursion")
    assert (result.checks["held"], result.status) == (41, 0)


def test_returns_beyond_the_kernels_depth_are_counted_as_lost():
    result = trace("contract depth { post result == levels }", "deep_recursion")
    assert (result.checks["held"], result.summary["losses"], result.status) == (
        64,
        {"return_depth": 36},
        3,
    )


def test_calls_that_never_return_are_pending():
    result = trace("contract maybe_jump { post result == number }", "jumps")
    assert (result.checks["held"], result.summary["pending"]["returns"], result.status) == (
        5,
        5,
        0,
    )


def test_postconditions_leave_coroutines_unharmed():
    result = trace(
        "contract yield { post result == from }", "coroutines", flags="-O2 -g -DCOROUTINES"
    )
    assert (result.checks["held"], result.summary["pending"]["returns"], result.status) == (
        19,
        1,
        0,
    )


def test_a_return_that_cannot_be_watched_safely_is_refused():
    assert_refused(
        trace(
            "contract ends_in_jump { post result > 0 }", "coroutines", flags="-O2 -g -DCOROUTINES"
        ),
        "ends_in_jump",
        "could crash",
    )


def test_postconditions_leave_exceptions_unharmed():
    result = contrace(
        "-e",
        "contract halve { post result * 2 == number }",
        "--",
        build("unwinding.cc", "-O2 -g", "g++"),
        "exceptions",
    )
    assert result.violation["values"]["number"] == 6
    assert "caught 5" in result.stderr
    assert (result.checks["held"], result.summary["pending"]["returns"]) == (4, 5)


@pytest.mark.parametrize(
    "contract, phrases",
    [
        ("parse_header { pre conn->ofset > 0 }", ["-e:1:35:", "no member 'ofset'", "'offset'"]),
        ("parse_header { pre len < limmit }", ["'limmit'", "did you mean 'limit'"]),
        ("parse_header { pre *conn }", ["name a member"]),
        (
            "parse_haeder { pre true }",
            ["no function 'parse_haeder'", "did you mean 'parse_header'"],
        ),
        ("parse_header(struct nothing *p) { pre p->x }", ["does not define 'struct nothing'"]),
        ("mixed { pre scale > 1 }", ["floating point"]),
        ("say { post result == 0 }", ["returns nothing"]),
    ],
)
def test_names_that_the_target_lacks(contract, phrases):
    assert_refused(trace("contract " + contract, "parse"), *phrases)


def test_a_name_without_debug_information_asks_for_a_signature():
    assert_refused(
        trace("contract parse_header { pre len < 5 }", "parse", flags="-O2"),
        "no debug information",
        "write the signature",
    )


def test_postconditions_leave_a_later_plugins_exceptions_unharmed():
    plugin = build("unwinding.cc", "-O2 -g -shared -fPIC", "g++")
    result = contrace(
        "-e", "contract apply { post result > 0 }", "--", build("host.c", "-O2 -g -DLOADS"), plugin
    )
    assert "caught 1" in result.stderr and result.status == 0


@pytest.mark.parametrize("flags", ["-O0 -g", "-O2 -g"])
def test_a_function_still_sees_its_own_return_address(flags):
    result = contrace(
        "-e", "contract knows_caller { post result == 1 }", "--", build("host.c", flags)
    )
    assert "caller known 1" in result.stderr and result.checks["held"] == 1


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("flags", ["-O0 -g", "-O2 -g"])
def test_classes_that_travel_by_address(compiler, flags):
    program = build("unwinding.cc", flags, compiler)
    assert (
        contrace(
            "-e", "contract regrow { pre size == 42 }", "--", program, "by_hidden_pointer"
        ).checks["held"]
        == 1
    )
