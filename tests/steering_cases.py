"""Responses and actions that work alike on every kernel. Each case gives a command and a check.

With FULL=1, each runs at its full size everywhere.
"""
import os
import re
import shlex
from collections import Counter

from guest import script
from support import CONTRACE, build

IS_FULL = bool(os.environ.get("FULL"))
SHORT = "contract strcpy { pre short: strlen(src) < 10; on skip return dst }"
ASKED = "event asked = call ask; event finished = call finish\n"
CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def victims():
    return build("victims.c", "-O2 -g -w")


def steered():
    return build("steered.c", "-O2 -g -w")


def traced(arguments, program, scenario, **environment):
    settings = [f"{name}={value}" for name, value in environment.items()]
    return ["env", *settings, CONTRACE, *arguments, "--", program, scenario]


def on_asking(orders, actions):
    return ["-e", f"{ASKED}alarm wanted = asked {{ {orders} }}\n{actions}"]


def outcomes(result):
    return [(record["name"], record["outcome"]) for record in result.of_type("action")]


def assert_prints(result, line):
    assert line in result.stderr.splitlines(), (result.stderr, result.records[-6:])


def skip_case(rounds, **environment):
    def check(result):
        assert_prints(result, f"unchanged {rounds}")
        assert result.summary["responses"] == {"skip": {"applied": rounds}}
        assert result.summary["prevented"] == result.summary["violations"] == rounds
        assert all(violation["prevented"] for violation in result.violations)

    arguments = ["strcpy", "--heap", "inspect", "--on-violation", "skip"]
    return traced(arguments, victims(), "overflows", ROUNDS=rounds, **environment), check


@case
def skip(rounds):
    return skip_case(rounds)


@case
def skip_with_signals_blocked(rounds):
    return skip_case(rounds, BLOCK=1)


def signal_case(response, rounds, is_protected=True, **environment):
    def check(result):
        counts = {"stop": 0, "term": 0, "kill": 0, response: rounds * is_protected}
        endings = " ".join(f"{name} {count}" for name, count in counts.items())
        assert_prints(result, f"unchanged {rounds * is_protected} {endings}")
        applied = [v for v in result.violations if v["responses"][response] == "applied"]
        assert len({violation["pid"] for violation in applied}) == rounds
        assert {violation["prevented"] for violation in applied} == {is_protected}
        assert is_protected or result.summary["prevented"] == 0

    arguments = ["-e", SHORT, "--on-violation", response]
    return traced(arguments, victims(), "children", ROUNDS=rounds, **environment), check


@case
def stop(rounds):
    return signal_case("stop", rounds)


@case
def term(rounds):
    return signal_case("term", rounds)


@case
def kill(rounds):
    return signal_case("kill", rounds)


@case
def stop_with_signals_blocked(rounds):
    return signal_case("stop", 3, BLOCK=1)


@case
def term_with_signals_blocked(rounds):
    return signal_case("term", 3, is_protected=False, BLOCK=1)


@case
def core(rounds):
    def check(result):
        assert Counter(re.findall("in core: (.*)", result.stderr)) == {"intact": rounds}
        assert_prints(result, "unchanged 0")
        assert len({violation["core"] for violation in result.violations}) == rounds
        assert result.summary["prevented"] == 0

    text = f"""folder=$(mktemp -d); ROUNDS={rounds} BLOCK=1 {CONTRACE} -e {shlex.quote(SHORT)} \
        --on-violation core --core-dir $folder --max-cores {rounds} -- $1 copies
        $2 $folder/* >&2; rm -r $folder"""
    return script(text, victims(), build("read_cores.c")), check


@case
def skip_sets_errno(rounds):
    def check(result):
        assert_prints(result, "-1 Bad address")
        assert result.violation["prevented"]

    return traced(["read", "--on-violation", "skip"], victims(), "reads_too_much"), check


@case
def first_instructions(rounds):
    def check(result):
        assert_prints(result, "-5 42")
        assert [violation["prevented"] for violation in result.violations] == [False, True]

    text = """contract load_first { pre place != 0; on skip return 42 }
        contract store_first { pre value > 0 }"""
    return traced(["-e", text, "--on-violation", "skip"], victims(), "first_instructions"), check


def batch_case(rounds, action):
    def check(result):
        assert_prints(result, f"saw {rounds}")
        assert outcomes(result) == [("change", "applied")] * rounds
        numbers = sorted(record["arguments"]["n"] for record in result.of_type("action"))
        assert numbers == list(range(1, rounds + 1))

    arguments = on_asking("invoke change(asked.n)", f"action change(int n) {action}")
    return traced(arguments, steered(), "batches", ROUNDS=rounds), check


@case
def set_at_a_call(rounds):
    return batch_case(rounds, "before call next_batch { set batch_size = n }")


@case
def call_that_reaches_its_own_point(rounds):
    return batch_case(rounds, "after call next_batch { call resize(n) }")


@case
def threaded_sets(rounds):
    return batch_case(rounds, "{ set gate = n; set batch_size = n }")


@case
def bodies(rounds):
    def check(result):
        assert_prints(result, "7 70 6 1; -7 1 1234 0.25 7; 1 -9 2.5 hello 2.5 1")
        assert outcomes(result) == [(name, "applied") for name in ("first", "member", "all")]

    actions = """
        action first(int n) before call next_batch { set gate = 1; set batch_size = n }
        action member(long n) before call handle { set request->high = n * 10 }
        action all(int n, double x) before call scale {
            set settings.low = -n; set settings.is_fast = 1; set settings.level = 1234
            set settings.ratio = 0.25; set settings.high = n; call note(-9, x, "hello")
        }"""
    orders = "invoke all(asked.n, 2.5); invoke first(asked.n); invoke member(7)"
    return traced(on_asking(orders, actions), steered(), "first_calls"), check


HELD = """alarm enough = finished { release at_call; release at_write }
    action at_call(int n) before call next_batch hold { set batch_size = n }
    action at_write(int n) before write position hold { set position = n }"""
HOLDING = on_asking("invoke at_call(asked.n); invoke at_write(asked.n)", HELD)


@case
def held_against_overwriting(rounds):
    def check(result):
        assert_prints(result, "missed 0 0, then 100 100")
        assert outcomes(result) == [("at_call", "applied"), ("at_write", "applied")]

    return traced(HOLDING, steered(), "overwrites", ROUNDS=rounds), check


@case
def writer_blocks_the_signal(rounds):
    def check(result):
        assert_prints(result, "missed 0 5, then 100 100")
        assert outcomes(result) == [("at_call", "applied"), ("at_write", "failed")]

    return traced(HOLDING, steered(), "overwrites", ROUNDS=5, BLOCK=1), check


@case
def threaded_call(rounds):
    def check(result):
        assert_prints(result, "0 7 1 apart 0.5 0")
        assert outcomes(result) == [("both", "applied")]

    action = 'action both(int n) { call note(n, 0.5, "apart"); set batch_size = n }'
    return traced(on_asking("invoke both(asked.n)", action), steered(), "asleep"), check


@case
def write_events(rounds):
    def check(result):
        changes = [(record["name"], record["values"]) for record in result.of_type("event")]
        assert changes == [
            ("changed", {"value": -3, "old": 0}),
            ("raised", {"value": 1 << 40, "old": 0}),
            ("changed", {"value": 5, "old": -3}),
            ("changed", {"value": 6, "old": 5}),
        ]
        assert [record["value"] for record in result.of_type("stat")] == [3 * rounds + 2]
        assert result.summary["lost"] == 0

    text = """event moved = write position; event raised = write settings.high
        event changed = write position when value != old(value)
        stat moves = count(moved); emit changed; emit raised"""
    return traced(["-e", text], steered(), "writes", ROUNDS=rounds), check


EVERYTHING = """contract refuse { pre n == 0; on skip return -1; on violation { skip } }
    alarm often = asked { invoke both(asked.n); invoke written(asked.n); invoke plain(asked.n) }
    alarm rarely = asked when asked.n % 8 == 0 { invoke apart(asked.n) }
    action both(int n) before call scale {
        set settings.low = n; call note(n, 0.5, "own"); set settings.high = -n
    }
    action written(int n) before write position { set position = n; set gate = n }
    action plain(int n) before call next_batch { set batch_size = n }
    action apart(int n) { call ask(1) }"""


@case
def killed_while_steering(rounds):
    kills = 500 if IS_FULL else max(rounds // 40, 4)

    def check(result):
        assert result.status == 0, result.stderr
        assert_prints(result, f"killed {kills}")
        assert int(re.search(r"sound after (\d+) calls", result.stderr)[1]) >= kills

    text = f"""out=$(mktemp); $1 endure >&2 & target=$!
        for round in $(seq {kills}); do
            : > $out; {CONTRACE} -p $target -e {shlex.quote(ASKED + EVERYTHING)} >> $out & tracer=$!
            until grep -q '"both".*applied' $out; do
                kill -0 $tracer && kill -0 $target || exit 1; sleep 0.01
            done
            sleep 0.0$(( $(od -An -N2 -tu2 /dev/urandom) % 2000 + 1000 ))
            kill -9 $tracer; wait $tracer
            if grep -q '^State:.[tT]' /proc/$target/task/*/status; then kill -9 $target; exit 2; fi
        done
        echo killed $round >&2; rm $out; kill -USR1 $target; wait $target"""
    return script(text, steered()), check
