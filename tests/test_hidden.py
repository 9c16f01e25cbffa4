"""Rules over hidden state, against the reference vector and an enumeration of all hidden paths."""
import json
import math
import random
import subprocess

import pytest
from hidden_oracle import Model, chances, random_model
from pytest import approx
from rule_oracle import Trace, expected, flag_points
from schema import parse_record
from support import BUILD, CONTRACE, ROOT, assert_refused, contrace
from traces import EVENTS, Row, points, replay, replay_rows

DECLARATION = "model m { observe output }\n"
PAIR = Model(["B", "S"], [0.8, 0.2], [[0.9, 0.1], [0.1, 0.9]], [[0.8, 0.2], [0.4, 0.6]])
CLOSE = DECLARATION + 'rule r = too_close(E: m == "S", T: 2s)'
VECTOR = [("time", "output"), (0, 1), (1, 1), (2, 0), (3, 0)]
PARAMETERS = (1, 2, 1, 2)


@pytest.fixture
def pair(tmp_path):
    return PAIR.save(tmp_path / "pair.json")


def column(result, *path):
    values = result.of_type("belief")
    for name in path:
        values = [value[name] for value in values]
    return values


def test_the_reference_vector(pair):
    result = replay(CLOSE, VECTOR, "--model", pair, "--every-row")
    assert column(result, "row") == [1, 2, 3, 4]
    assert column(result, "states", "S") == approx(
        [0.428571, 0.704545, 0.496599, 0.330919], abs=1e-6
    )
    assert column(result, "rules", "r", "ever") == approx([0, 27 / 44, 111 / 196, 1053 / 2209])
    assert column(result, "rules", "r", "now") == approx(
        [0, 0.613636, 0.474490, 0.297420], abs=1e-6
    )
    (flag,) = result.of_type("flag")
    assert (flag["row"], flag["probability"]) == (2, approx({"now": 27 / 44, "ever": 27 / 44}))
    assert result.status == 1
    total = sum(PAIR.weight(path, [1, 1, 0, 0]) for path, _ in PAIR.paths([1, 1, 0, 0]))
    assert result.summary["models"]["m"]["log_likelihood"] == approx(math.log(total))


def test_a_flag_for_the_sum_of_small_chances_is_no_event(pair):
    log = [("time", "output"), *((i, 0) for i in range(200))]
    result = replay(CLOSE + "; stat n = count(r)", log, "--model", pair)
    (flag,) = result.of_type("flag")
    assert flag["cumulative"] and flag["probability"]["now"] < 0.1
    assert result.of_type("stat")[0]["value"] == 0


def test_the_marginal_method_gives_the_published_figures(pair):
    result = replay(CLOSE, VECTOR, "--model", pair, "--every-row", "--marginal")
    assert column(result, "rules", "r", "ever") == approx(
        [0, 93 / 308, 0.501877, 0.550431], abs=1e-6
    )
    assert points(result, "r") == [3]


@pytest.mark.parametrize("threshold, rows", [(0.7, []), (0.45, [2, 3]), (0.25, [2, 3, 4])])
def test_each_rule_has_its_threshold(pair, threshold, rows):
    assert points(replay(f"{CLOSE} threshold {threshold}", VECTOR, "--model", pair), "r") == rows


@pytest.mark.parametrize(
    "text",
    [
        'event e = row when output >= 0 and m == "S"; rule r = too_close(e, 2s)',
        'event e = row when output > 5 or "B" != m; rule r = too_close(e, 2s)',
        'event a = row; event e = a when m == "S"; rule r = too_close(e, 2s)',
        'event a = row; rule r = too_close(a when not (m == "B"), 2s)',
        'event e = row when m == "B"; rule r = too_close(not e, 2s)',
        'event e = row when m == "S"; rule r = too_close(e and output < 5, 2s)',
        """chart c() {
            state Idle { on row when m == "S" -> Recent }
            state Recent { on row when m == "S" -> Flag resume Recent
                           on row when m != "S" -> Idle }
        }
        rule r = c()""",
    ],
)
def test_each_way_to_name_the_state_agrees(pair, text):
    result = replay(DECLARATION + text, VECTOR, "--model", pair, "--every-row")
    assert column(result, "rules", "r", "ever") == approx([0, 27 / 44, 111 / 196, 1053 / 2209])


class Scene:
    """A random model and trace. Each label needs its letter in the row, and one of some states."""

    def __init__(self, seed, length, data=("",)):
        rng = random.Random(seed)
        self.model = random_model(rng, 2 + seed % 2, 3)
        states = range(len(self.model.states))
        self.needs = {label: rng.sample(states, rng.randint(1, len(states))) for label in "PQRE"}
        self.needs["E"] = self.needs["E"][:1]
        self.outputs = [rng.randrange(3) for _ in range(length)]
        self.rows, time = [], 0
        for _ in range(length):
            letters = "".join(label for label in "PQRE" if rng.random() < 0.6)
            self.rows.append(Row(letters, time, rng.choice(data)))
            time += rng.choice([0, 1, 1, 2])
        self.rules = {f"r{i}": rule for i, rule in enumerate(expected(self.rows, *PARAMETERS))}

    def replay(self, folder, *arguments, model_keys="", ending="threshold 0.001"):
        text = f"model m {model_keys} {{ observe output }}\n"
        for label, states in self.needs.items():
            tests = " or ".join(f'm == "{self.model.states[state]}"' for state in states)
            text += f'event {label} = row when labels contains "{label}" and ({tests})\n'
        text += "".join(f"rule {name} = {rule} {ending}\n" for name, rule in self.rules.items())
        table = [(*row, output) for row, output in zip(self.rows, self.outputs)]
        model = self.model.save(folder / "m.json")
        header = ("labels", "time", "data", "output")
        return replay(text, [header, *table], "--model", model, "--every-row", *arguments)

    def chances(self, modelled, seen, end):
        """The model takes the rows with the indexes `modelled`, and the rules those in `seen`."""

        def flags(path):
            rows = [
                self.rows[i]._replace(
                    labels=[
                        x for x in self.rows[i].labels if path[modelled.index(i)] in self.needs[x]
                    ]
                )
                for i in seen
            ]
            return flag_points(Trace(rows, end), *PARAMETERS)

        return chances(self.model, [self.outputs[i] for i in modelled], flags)

    def truth(self, modelled, seen):
        """By rule, at the last row seen. A deadline at its time has not fired yet."""
        time = self.rows[seen[-1]].time
        found = self.chances(modelled, seen, time)
        for name, rule in self.rules.items():
            later = set() if "per_period" in rule else {f"t{time}"}
            yield name, {
                "now": sum(weight for at, weight in found[rule].items() if len(seen) in at),
                "ever": sum(weight for at, weight in found[rule].items() if at - later),
            }


@pytest.mark.parametrize("seed", range(30))
def test_every_library_rule_equals_the_enumeration(tmp_path, seed):
    scene = Scene(seed, 8 - 2 * (seed % 2))
    result = scene.replay(tmp_path)
    for count, rules in enumerate(column(result, "rules"), 1):
        for name, truth in scene.truth(range(count), range(count)):
            assert rules[name] == approx(truth, abs=1e-9), (scene.rules[name], count)
    timed = [flag for flag in result.of_type("flag") if "row" not in flag]
    for name, rule in scene.rules.items():
        if "per_period" not in rule and "no_response" not in rule:
            continue
        for time in range(1, scene.rows[-1].time + 1):
            limit = time - ("per_period" in rule)
            before = [i for i, row in enumerate(scene.rows) if row.time <= limit]
            found = scene.chances(before, before, time)[rule]
            truth = sum(weight for at, weight in found.items() if f"t{time}" in at)
            now = [f["probability"]["now"] for f in timed if (f["rule"], f["t"]) == (name, time)]
            assert truth < 0.001 or now == approx([truth], abs=1e-9), (rule, time)
            assert truth or not any(now)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("model_keys", ["", "per data"])
def test_keyed_rules_equal_the_enumeration(tmp_path, seed, model_keys):
    scene = Scene(seed, 8 - seed % 2, "ab")
    result = scene.replay(tmp_path, model_keys=model_keys, ending="per data")
    for count, rules in enumerate(column(result, "rules"), 1):
        seen = [i for i in range(count) if scene.rows[i].data == scene.rows[count - 1].data]
        for name, truth in scene.truth(seen if model_keys else range(count), seen):
            # That rule judges a key only from its first row, and the oracle knows no keys.
            if "too_few_per_period" not in scene.rules[name]:
                assert rules[name] == approx(truth, abs=1e-9), (scene.rules[name], count)


def test_a_key_that_is_silent_for_long_catches_up(tmp_path, pair):
    rng = random.Random(1)
    keys = ["x", *rng.choices(range(40), k=9000), "x"]
    table = [(i, key, rng.randrange(2)) for i, key in enumerate(keys)]
    finer = 'rule r = too_close(m == "S", 10h) per data\n'
    whole = 'rule x = too_close(data == "x" and m == "S", 10h)'
    log = [("time", "data", "output"), *table]
    last = replay(DECLARATION + finer + whole, log, "--model", pair, "--every-row").records[-2]
    assert last["rules"]["r"] == approx(last["rules"]["x"], abs=1e-9)
    assert 0 < last["rules"]["x"]["ever"] < 1


@pytest.mark.parametrize("seed", range(30))
def test_pruned_bounds_enclose_the_truth(tmp_path, seed):
    scene = Scene(seed, 40)
    exact = column(scene.replay(tmp_path, "--configurations", 100000), "rules")
    pruned = column(scene.replay(tmp_path, "--configurations", 1 + seed % 3), "rules")
    widest = 0
    for truths, estimates in zip(exact, pruned, strict=True):
        for name, estimate in estimates.items():
            assert set(truths[name]) == {"now", "ever"}
            for which, truth in truths[name].items():
                low, high = estimate.get(f"{which}_bounds", [estimate[which]] * 2)
                assert low - 1e-9 <= truth <= high + 1e-9, scene.rules[name]
                widest = max(widest, high - low)
    assert widest > 0


def test_bounds_hold_when_too_much_is_pruned_to_be_followed(tmp_path, pair):
    rng = random.Random(2)
    log = [("time", "output"), *((i, rng.randrange(2)) for i in range(18))]
    text = DECLARATION + 'rule r = burst_before(Q: output == 1, E: m == "S", N: 7, T: 20s)'
    exact, pruned = (
        column(
            replay(text, log, "--model", pair, "--every-row", "--configurations", n), "rules", "r"
        )
        for n in (1000000, 4)
    )
    for truth, estimate in zip(exact, pruned, strict=True):
        for which in ("now", "ever"):
            low, high = estimate.get(f"{which}_bounds", [estimate[which]] * 2)
            assert low - 1e-9 <= truth[which] <= high + 1e-9
    assert pruned[-1]["ever_bounds"][1] - pruned[-1]["ever_bounds"][0] > 0.1


def test_bounds_across_the_threshold_are_undecided_and_no_flag(pair):
    text = DECLARATION + 'rule r = no_response(P: m == "S", Q: output == 9, T: 5s) threshold 0.65'
    log = [("time", "output"), *((i, i % 2) for i in range(9))]
    result = replay(text, log, "--model", pair, "--configurations", 1)
    flags = result.of_type("flag")
    assert flags and all(flag["undecided"] and flag["incomplete"] for flag in flags)
    assert (result.status, result.summary["flags"]) == (3, 0)
    assert result.summary["monitors"]["r"]["undecided"] == len(flags)
    assert replay(text, log, "--model", pair).status == 0


def test_a_pruned_rule_becomes_exact_again(pair):
    text = (
        DECLARATION
        + 'rule r = no_response(P: m == "S" and time != 12, Q: time == 12, T: 3s) threshold 0.01'
    )
    log = [("time", "output"), *((i, i % 2) for i in [*range(14), 17])]
    exact, pruned = (
        replay(text, log, "--model", pair, "--configurations", n).of_type("flag")[-1]
        for n in (99, 4)
    )
    assert pruned["t"] == 16
    assert pruned["probability"]["now_bounds"] == approx([exact["probability"]["now"]] * 2)


@pytest.mark.parametrize("seed", range(10))
def test_certain_states_give_the_plain_verdicts(tmp_path, seed):
    scene = Scene(2 * seed + 1, 300, "ab")
    scene.model = scene.model._replace(emissions=[[1, 0, 0], [0, 1, 0], [0, 0, 1]])
    hidden = scene.replay(tmp_path, model_keys="per data", ending="threshold 1")
    rows = [
        row._replace(labels="".join(x for x in row.labels if state in scene.needs[x]))
        for row, state in zip(scene.rows, scene.outputs)
    ]
    plain = replay_rows("".join(f"rule {n} = {r} per data\n" for n, r in scene.rules.items()), rows)
    assert plain.summary["flags"] > 100
    for name, rule in scene.rules.items():
        for key in "ab":
            assert points(hidden, name, data=key) == points(plain, name, data=key), rule


def test_a_user_chart_with_variables_and_forks(tmp_path):
    chart = """chart spree(E, int LIMIT) {
        var total = 0
        state Idle { on E; on E -> Adding { total = E.amount } }
        state Adding {
            on E when total + E.amount <= LIMIT and m != "C" { total = total + E.amount }
            on E when total + E.amount > LIMIT -> Flag
            on E when total + E.amount <= LIMIT and m == "C" -> End
        }
    }
    event e = row when m != "A"
    rule r = spree(e, 9)"""
    rng = random.Random(3)
    model, amounts = random_model(rng, 3, 2), [rng.randrange(1, 7) for _ in range(7)]
    outputs = [rng.randrange(2) for _ in amounts]

    def flags(path):
        totals, found = [], set()
        for row, (state, amount) in enumerate(zip(path, amounts), 1):
            if state:
                found |= {row for total in totals if total + amount > 9}
                totals = [t + amount for t in totals if t + amount <= 9 and state != 2] + [amount]
        return {"r": found}

    log = [("amount", "output"), *zip(amounts, outputs)]
    result = replay(DECLARATION + chart, log, "--model", model.save(tmp_path / "m"), "--every-row")
    truth = chances(model, outputs, flags)["r"]
    assert column(result, "rules", "r")[-1] == approx(
        {
            "now": sum(weight for at, weight in truth.items() if 7 in at),
            "ever": sum(weight for at, weight in truth.items() if at),
        },
        abs=1e-9,
    )


def test_statistics_and_alarms_read_surprise_and_probability(pair):
    text = """stat total = sum(surprise(m))
        stat shady = probability(m == "S")
        alarm odd = start(surprise(m) > 1.5)
        alarm calm = end(probability(m == "S") > 0.5)"""
    result = replay(DECLARATION + text, VECTOR, "--model", pair)
    values = {record["name"]: record["value"] for record in result.of_type("stat")}
    likelihood = result.summary["models"]["m"]["log_likelihood"]
    assert values == approx({"total": -likelihood / math.log(2), "shady": 0.330919}, abs=1e-6)
    assert (points(result, "odd"), points(result, "calm")) == ([1], [3])


def test_an_impossible_output_is_reported_and_gives_no_nan(pair):
    log = [*VECTOR[:2], (1, ""), (2, 1)]
    text = CLOSE + "; stat most = max(surprise(m))"
    result = replay(text, log, "--model", pair, "--every-row")
    assert column(result, "states", "S")[1] == approx(3 / 7 * 0.9 + 4 / 7 * 0.1)
    assert column(result, "rules", "r", "now")[1] == approx(3 / 7 * 0.9)
    assert result.summary["models"]["m"]["impossible"] == 1
    assert "row 2 is impossible" in result.stderr
    assert result.of_type("stat")[0]["value"] > 900


def test_ten_million_rows_need_no_more_memory_than_one(tmp_path, pair):
    def run(rows):
        lines = (
            f'BEGIN {{ print "time,output"; for (i = 0; i < {rows}; i++) print i "," (i % 7 > 4) }}'
        )
        text = CLOSE + ' threshold 0.99; stat s = probability(m == "S")'
        command = [CONTRACE, "replay", "--model", pair, "-e", text, "-"]
        with subprocess.Popen(["awk", lines], stdout=subprocess.PIPE) as log:
            timed = ["/usr/bin/time", "-f", "%M", "-q", *command]
            done = subprocess.run(timed, stdin=log.stdout, capture_output=True)
        return int(done.stderr), [parse_record(line) for line in done.stdout.splitlines()]

    (small, first), (large, last) = run(1_000_006), run(10_000_004)
    assert BUILD.name != "build" or large < small + 1024
    assert last[-2]["value"] == approx(first[-2]["value"], abs=1e-12)
    assert last[-1]["models"]["m"]["rows"] == 10_000_004
    ratio = last[-1]["models"]["m"]["log_likelihood"] / first[-1]["models"]["m"]["log_likelihood"]
    assert ratio == approx(10, rel=1e-4)
    assert last[:-2] == first[:-2] and last[0]["probability"]["ever"] > 0.99


@pytest.mark.parametrize(
    "text, phrase",
    [
        (DECLARATION + 'rule r = too_close(m == "X", 1s)', "no state 'X'; its states are B, S"),
        ("model m { observe size }", "it observes 'output', not 'size'"),
        ("model m { observe output cut 2 }", "other cut points"),
        ("model m { observe output; observe size }", "1 observations, not 2"),
        ("model m { observe output; states B, T }", "no state 'T'"),
        ("model other { observe output }", "no --model file has a model called 'other'"),
        ("model m { observe output cut 2, 1 }", "above the one before"),
        ('model m { observe output match "(" }', "pattern is wrong"),
        ("model m { }", "observes nothing"),
        ("stat n = count(row)", "need a declaration"),
        (DECLARATION + 'event e = row when m == "S"; stat n = count(e)', "only a rule's events"),
        (DECLARATION + 'event e = row when m == "S"; emit e', "only a rule's events"),
        (DECLARATION + 'alarm a = start(m == "S")', "probability("),
        (DECLARATION + "rule r = too_close(m > 1, 1s)", "a state's name"),
        (DECLARATION + "rule r = too_close(m, 1s)", "a model is no event"),
        (DECLARATION + "event e = row when surprise(m) > 1", "derive this from an event"),
        (DECLARATION + "stat s = surprise(output)", "write surprise(MODEL)"),
        (DECLARATION + 'event e = row when m == "S" or e; rule r = too_close(e, 1s)', "itself"),
        (DECLARATION + "rule r = too_close(output > 0, 1s) threshold 0.5", "no hidden state"),
        (DECLARATION + "stat s = chain_surprise(m)", 'no "chain"'),
        ("model m { observe m }", "hides what the model observes"),
        (CLOSE + " threshold 2", "a threshold is a probability"),
        ('model m per a { observe output }; rule r = too_close(m == "S", 1s) per b', "its keys"),
        (CLOSE[:-8] + ' and n == "S", 1s); model n { observe output }', "only one model"),
    ],
)
def test_declarations_that_do_not_suit_are_refused(pair, text, phrase):
    result = contrace("replay", "-e", text, "--model", pair, "-", input=b"time,output\n0,1\n")
    assert_refused(result, phrase)


@pytest.mark.parametrize(
    "change, phrase",
    [
        ({"initial": [0.8, 0.3]}, '"initial" sum to 1.1, not to 1'),
        ({"transitions": [[0.9, 0.1], [0.5, 0.4]]}, "the transitions from S sum to 0.9"),
        ({"transitions": [[1.1, -0.1], [0.5, 0.5]]}, "entry 2 of the transitions from B"),
        ({"emissions": [[1, 0], [1, 0]]}, "the emissions in B must be a list of 3"),
        ({"emissions": []}, "for each of the 2 states"),
        ({"states": ["B", "B"]}, "a name of its own"),
        ({"observations": [{"of": "output"}]}, "an observation needs"),
        ({"chain": {"counts": [[0, 7, 1]]}}, "entry 1 of the chain"),
    ],
)
def test_a_damaged_model_is_refused(pair, change, phrase):
    file = json.loads(pair.read_text())
    file["models"][0] |= change
    pair.write_text(json.dumps(file))
    assert_refused(contrace("check", "-e", CLOSE, "--model", pair), "pair.json", phrase)


@pytest.mark.parametrize(
    "text, phrase",
    [("{", "no model file"), ("[]", "no model file"), ('{"version": 2}', "use a newer one")],
)
def test_other_files_are_no_models(tmp_path, text, phrase):
    (tmp_path / "m.json").write_text(text)
    assert_refused(contrace("check", "-e", CLOSE, "--model", tmp_path / "m.json"), phrase)


def test_a_model_must_be_learned_before_it_runs():
    assert_refused(contrace("replay", "-e", CLOSE, "-", input=b""), "contrace learn", "--model")
    assert contrace("check", "-e", EVENTS + CLOSE).status == 0


def test_a_model_of_format_1_opens():
    text = 'model mood { observe amount; observe description }; stat s = probability(mood == "S")'
    log = [("amount", "description"), (900, "WIRE")]
    result = replay(text, log, "--model", ROOT / "tests/data/format_1.model")
    assert result.of_type("stat")[0]["value"] == approx(
        0.25 * 0.25 / (0.25 * 0.25 + 0.75 * 0.5 / 11)
    )
