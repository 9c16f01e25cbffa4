"""Random expressions and whole random programs, for programs/functions.c."""
import random

from support import CONTRACE, build, contrace
from test_language import EDGES, OPERATORS

FORMS = [
    *(f"({{}} {symbol} {{}})" for symbol in [*OPERATORS, "and", "or", "implies"]),
    *["(- {})", "(not {})", "({} ? {} : {})", "min({}, {})", "max({}, {})"],
]
PAIR = "event e = call pair(int64_t a, uint64_t b)\n"
INPUT = "".join(
    f"{a} {b}\n"
    for a in [-(2**63), -12345, -1, 0, 1, 5, 64, 2**63 - 1]
    for b in [0, 1, 3, 63, 2**32, 2**63, 2**64 - 1]
)


def command(*arguments):
    """Calls pair() with each line of INPUT, here or in a guest."""
    program = build("functions.c", "-O2 -g -w")
    script = f"printf %s '{INPUT}' | \"$@\""
    return ["sh", "-c", script, "sh", CONTRACE, *arguments, "--", program, "pairs"]


def expressions(seed, count=60):
    """{text: the texts of its operands}, with each operand before its uses."""
    choose = random.Random(seed)
    made = {"a": [], "b": []}
    while len(made) < count:
        form = choose.choice(FORMS)
        small = [text for text in made if len(text) < 50]
        operands = [
            choose.choice(choose.choice([["a", "b"], small, small, list(map(str, EDGES))]))
            for _ in range(form.count("{}"))
        ]
        made[form.format(*operands)] = [text for text in operands if text in made]
    return made


def emitting(seed):
    names = ", ".join(f"v{i} = {text}" for i, text in enumerate(expressions(seed)))
    return f" with {names}\nemit e"


def live_values(seed):
    return command("-e", PAIR.strip() + emitting(seed))


def assert_replay_agrees(live, seed):
    """User space goes on past 64 bits, where the kernel gives up. Nothing else may differ."""
    made = expressions(seed)
    log = "a,b\n" + INPUT.replace(" ", ",")
    replayed = contrace("replay", "-e", "event e = row" + emitting(seed), "-", input=log.encode())
    rows = [[event["values"] for event in run.of_type("event")] for run in (live, replayed)]
    assert len(rows[0]) == len(rows[1]) == INPUT.count("\n"), (live.stderr, replayed.stderr)
    compared = 0
    for in_kernel, in_user_space in zip(*rows):
        too_wide = set()
        for i, (text, operands) in enumerate(made.items()):
            ours, theirs = in_kernel.get(f"v{i}"), in_user_space.get(f"v{i}")
            if ours is None and (
                too_wide.intersection(operands) or not -(2**63) <= (theirs or 0) < 2**64
            ):
                too_wide.add(text)
            else:
                assert ours == theirs, (text, in_kernel["a"], in_kernel["b"])
                compared += ours is not None
    assert compared > len(made) * len(rows[0]) / 2


DECLARATIONS = [
    "contract pair as c@ { pre X; post X > old(X) }",
    "contract pair as c@ { inv fits((char *)b, X) }",
    'contract pair as c@ { pre strlen((char *)b) > X or comm contains "@" }',
    "contract pair as c@ { pre X; on skip return; on violation { log; skip } }",
    "contract pair as c@ { pre Always(X implies next (X)) per tid }",
    "contract pair as c@ { pre X; on violation { invoke a@(1) } }\n"
    "action a@(int n) before call pair when X { set limit = n }",
    "event e@ = return pair when X with x = X; emit e@(x, duration)",
    "event e@ = call pair sample 0.5; stat s@ = count(e@)",
    *(
        f"event e@ = call pair with x = X; stat s@ = {statistic}"
        for statistic in [
            "sum(e@.x) per b",
            "variance(e@.x) when e@.a > 0 per comm, a",
            "histogram(e@.x)",
            "top(e@.comm, 3)",
            "median(e@.x) per a",
            "limit mode(e@.x)",
            "limit median(e@.x)",
            "limit freq(e@) > 0.5",
            "fold(0, e@.x) on e@",
        ]
    ),
]


def program(seed, count=len(DECLARATIONS)):
    choose = random.Random(seed)
    texts = list(expressions(seed))
    pieces = "\n".join(
        declaration.replace("@", str(i))
        for i, declaration in enumerate(choose.sample(DECLARATIONS, count))
    ).split("X")
    return "".join(piece + choose.choice(texts) for piece in pieces[:-1]) + pieces[-1]


# As many checks, literals and statistics as there can be.
LARGEST = (
    "contract pair {\n"
    + "".join(f'pre a != {i} or comm == "{i % 256}"\n' for i in range(1024))
    + "}\n"
    + PAIR
    + "".join(f"stat s{i} = sum(e.a)\n" for i in range(256))
)


def loading(text):
    checked = contrace("check", "-e", text)
    assert checked.status == 0, checked.stderr
    return command("-e", text)


def assert_ran(result):
    assert result.status in (0, 1) and result.summary["calls"]["pair"] == INPUT.count("\n"), result
